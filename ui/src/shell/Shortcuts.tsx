import { Keyboard } from "lucide-react";
import { Fragment, type ReactNode, useState } from "react";
import { Dialog } from "../components/Dialog";
import { useKeys } from "../lib/keys";
import { DESTINATIONS } from "./sections";

const KEYS = [
  ["/", "Search"],
  ["j k", "Next or previous row"],
  ["← →", "Fold a span, or move along a chart"],
  ["e", "Next error in a trace"],
  ...DESTINATIONS.map(({ key, label }) => [`g ${key}`, `Go to ${label}`]),
] as const;

export function Shortcuts(): ReactNode {
  const [isOpen, setOpen] = useState(false);
  useKeys({ "?": () => setOpen(true) });
  return (
    <>
      <button type="button" className="quiet" aria-label="Keyboard shortcuts" onClick={() => setOpen(true)}>
        <Keyboard />
      </button>
      {isOpen && (
        <Dialog title="Keyboard shortcuts" onClose={() => setOpen(false)}>
          <dl className="facts">
            {KEYS.map(([keys, meaning]) => (
              <Fragment key={keys}>
                <dt>
                  <kbd>{keys}</kbd>
                </dt>
                <dd>{meaning}</dd>
              </Fragment>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}
