import { Radio } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { ALL_TIME, useSearchParams, useSelection, useSetParams } from "../../lib/params";
import { Empty } from "../States";
import { SearchBar } from "./SearchBar";
import { TimePicker } from "./TimePicker";

interface Props extends ComponentProps<typeof SearchBar> {
  defaultFrom?: string;
  children?: ReactNode;
}

export function Toolbar({ defaultFrom, children, ...search }: Props): ReactNode {
  return (
    <div className="toolbar">
      <SearchBar {...search} />
      <TimePicker defaultFrom={defaultFrom} />
      {children}
    </div>
  );
}

/** New records belong only at the top of a list that is newest first and has no end. */
export function useIsLive(): boolean {
  const { live, to, sort = "-time" } = useSearchParams();
  return Boolean(live) && !to && sort === "-time";
}

export function LiveToggle({ isConnected }: { isConnected: boolean }): ReactNode {
  const isOn = useIsLive();
  const setParams = useSetParams();
  return (
    <button
      type="button"
      aria-pressed={isOn}
      onClick={() => setParams(isOn ? { live: undefined } : { live: "1", sort: undefined, to: undefined })}
    >
      <Radio /> {isOn && !isConnected ? "Connecting…" : "Live"}
    </button>
  );
}

/** An empty list, with the ways to widen it. `children` says how such records come to be. */
export function NoMatches({ noun, defaultFrom, children }: Props & { noun: string }): ReactNode {
  const { q, from, to } = useSelection(defaultFrom);
  const setParams = useSetParams();
  return (
    <Empty title={q ? `No ${noun} match` : from || to ? `No ${noun} in this time` : `No ${noun} yet`}>
      {!q && children && <p>{children}</p>}
      <div className="row">
        {q && (
          <button type="button" onClick={() => setParams({ q: undefined })}>
            Clear the filter
          </button>
        )}
        {(from || to) && (
          <button type="button" onClick={() => setParams({ from: ALL_TIME, to: undefined })}>
            Search all time
          </button>
        )}
      </div>
    </Empty>
  );
}
