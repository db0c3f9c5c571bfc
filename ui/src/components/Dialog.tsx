import { X } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { type Send, useChange } from "../api/queries";
import { Problem } from "./States";

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

const showModal = (dialog: HTMLDialogElement | null): void => dialog?.showModal();

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const id = useId();
  return (
    <dialog ref={showModal} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
      <form method="dialog" className="dialog-close">
        <button type="submit" className="quiet" aria-label="Close">
          <X />
        </button>
      </form>
    </dialog>
  );
}

export type Fields = Record<string, string>;

interface ActionProps {
  label: string;
  title: string;
  /** On the button that does it, if that is not `label`. */
  confirm?: string;
  tone?: "primary" | "danger";
  /** Is given the form's fields by name. What it throws is shown in the form. */
  act: (send: Send, fields: Fields) => Promise<unknown>;
  children?: ReactNode;
}

/** A button that asks first, in a form. */
export function Action(props: ActionProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.tone === "primary" ? "primary" : undefined} onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {isOpen && (
        <Dialog title={props.title} onClose={() => setOpen(false)}>
          <ActionForm {...props} />
        </Dialog>
      )}
    </>
  );
}

function ActionForm({ label, confirm, tone, act, children }: ActionProps): ReactNode {
  const change = useChange(act);
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const fields = Object.fromEntries(new FormData(form)) as Fields;
        change.mutate(fields, { onSuccess: () => form.closest("dialog")?.close() });
      }}
    >
      {children}
      <Problem error={change.error} />
      <div className="row end">
        <button type="submit" className={tone ?? "primary"} disabled={change.isPending}>
          {confirm ?? label}
        </button>
      </div>
    </form>
  );
}

/** A button that acts at once. */
export function QuickAction({ label, act }: { label: string; act: (send: Send) => Promise<unknown> }): ReactNode {
  const change = useChange(act);
  return (
    <>
      <button type="button" disabled={change.isPending} onClick={() => change.mutate()}>
        {label}
      </button>
      {change.error && (
        <Dialog title={`${label} failed`} onClose={change.reset}>
          <Problem error={change.error} />
        </Dialog>
      )}
    </>
  );
}
