import { Clock } from "lucide-react";
import { type ReactNode, useId } from "react";
import { localTime } from "../../lib/format";
import { ALL_TIME, useParam, useSetParams } from "../../lib/params";
import { Input } from "../Fields";

const PRESETS = new Map([
  ["-15m", "Last 15 minutes"],
  ["-1h", "Last hour"],
  ["-24h", "Last 24 hours"],
  ["-7d", "Last 7 days"],
  ["-30d", "Last 30 days"],
  [ALL_TIME, "All time"],
]);

const isInstant = (bound: string): boolean => /^\d{4}-/.test(bound) && !Number.isNaN(Date.parse(bound));
const describe = (bound: string): string =>
  isInstant(bound)
    ? localTime(bound, "minute")
    : bound.replace(/^-(.+)/, "$1 ago").replace(ALL_TIME, "The start") || "now";
const fromInput = (local: unknown): string | undefined => (local ? new Date(String(local)).toISOString() : undefined);

function toInput(bound: string): string {
  if (!isInstant(bound)) return "";
  const date = new Date(bound);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

interface Props {
  defaultFrom?: string;

  /** Goes before the names of its parameters. */
  prefix?: string;
}

export function TimePicker({ defaultFrom = ALL_TIME, prefix = "" }: Props): ReactNode {
  const from = useParam(`${prefix}from`) || defaultFrom;
  const to = useParam(`${prefix}to`);
  const setParams = useSetParams();
  const id = useId();
  const choose = (from?: string, to?: string): void => {
    document.getElementById(id)?.hidePopover();
    setParams({ [`${prefix}from`]: from ?? ALL_TIME, [`${prefix}to`]: to });
  };
  return (
    <>
      <button type="button" popoverTarget={id} title={to ? `${from} to ${to}` : undefined}>
        <Clock /> {(!to && PRESETS.get(from)) || `${describe(from)} – ${describe(to)}`}
      </button>
      <div id={id} popover="auto" className="popover">
        {[...PRESETS].map(([preset, name]) => (
          <button type="button" key={preset} className="quiet" onClick={() => choose(preset)}>
            {name}
          </button>
        ))}
        <form
          key={from + to}
          className="stack"
          action={(fields) => choose(fromInput(fields.get("from")), fromInput(fields.get("to")))}
        >
          <Input label="From" name="from" type="datetime-local" step={1} defaultValue={toInput(from)} />
          <Input label="To" name="to" type="datetime-local" step={1} defaultValue={toInput(to)} />
          <button type="submit">Apply</button>
        </form>
      </div>
    </>
  );
}
