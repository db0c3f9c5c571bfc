import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { write } from "../../api/client";
import { useChange } from "../../api/queries";
import type { BulkReply } from "../../api/types";
import { Dialog, type Fields } from "../../components/Dialog";
import { Loaded, Problem } from "../../components/States";
import { count, plural, sentence } from "../../lib/format";
import { useProject, useSelection } from "../../lib/params";
import { BudgetFields, readBudget } from "./actions";

/** Each with the runs that it is for. */
const ACTIONS = { retry: "failed", resume: "paused", cancel: "unfinished" };
type Name = keyof typeof ACTIONS;

export function Bulk(): ReactNode {
  const [open, setOpen] = useState<Name>();
  return (
    <>
      {(Object.keys(ACTIONS) as Name[]).map((action) => (
        <button type="button" key={action} onClick={() => setOpen(action)}>
          {sentence(action)} all…
        </button>
      ))}
      {open && (
        <Dialog title={`${sentence(open)} all ${ACTIONS[open]} runs that match`} onClose={() => setOpen(undefined)}>
          <Confirm action={open} />
        </Dialog>
      )}
    </>
  );
}

function Confirm({ action }: { action: Name }): ReactNode {
  const project = useProject();
  const shown = useSelection();
  // Neither the back button nor a run that starts later may add to what was counted.
  const [selection] = useState(shown);
  const [opened] = useState(() => new Date().toISOString());
  const bulk = { action, ...selection, to: selection.to ?? opened };
  const counted = useQuery({
    queryKey: ["runs/bulk", project, bulk],
    queryFn: () => write<BulkReply>("POST", "runs/bulk", { project }, { ...bulk, dry_run: true }),
  });
  const change = useChange((send, fields: Fields) =>
    send<BulkReply>("POST", "runs/bulk", { ...bulk, budget: readBudget(fields) }),
  );
  if (change.data) {
    return (
      <div className="stack" role="status">
        <p>
          {count(change.data.changed)} of {plural(change.data.count, "run")} changed.
        </p>
        {change.data.refusals.length > 0 && <p className="notice bad verbatim">{change.data.refusals.join("\n")}</p>}
      </div>
    );
  }
  return (
    <Loaded query={counted}>
      {(found) => (
        <form className="stack" action={(fields) => change.mutate(Object.fromEntries(fields) as Fields)}>
          <p>
            This is for <strong>{plural(found.count, `${ACTIONS[action]} run`)}</strong>
            {selection.q ? (
              <>
                , by the filter <code>{selection.q}</code>
              </>
            ) : (
              ", with no filter"
            )}
            , {selection.from || selection.to ? "in the chosen time" : "from all time"}.
          </p>
          {action === "resume" && <BudgetFields />}
          <Problem error={change.error} />
          <div className="row end">
            <button
              type="submit"
              className={action === "cancel" ? "danger" : "primary"}
              disabled={!found.count || change.isPending}
            >
              {sentence(action)} {plural(found.count, "run")}
            </button>
          </div>
        </form>
      )}
    </Loaded>
  );
}
