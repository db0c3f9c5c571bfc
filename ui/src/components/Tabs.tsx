import type { ReactNode } from "react";
import { useParam, useSetParams } from "../lib/params";

/** The open tab is the parameter `tab`. Tabs that are false are left out. */
export function Tabs({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const asked = useParam("tab");
  const setParams = useSetParams();
  const names = Object.keys(of).filter((name) => of[name] !== false);
  const open = names.find((name) => name.toLowerCase() === asked) ?? names[0] ?? "";
  return (
    <>
      <div className="tabs">
        {names.map((name) => (
          <button
            type="button"
            key={name}
            aria-pressed={name === open}
            onClick={() => setParams({ tab: name.toLowerCase() }, { replace: true })}
          >
            {name}
          </button>
        ))}
      </div>
      <div className="stack">{of[open]}</div>
    </>
  );
}
