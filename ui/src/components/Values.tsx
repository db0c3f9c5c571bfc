// Small things that show one value.

import { Link } from "@tanstack/react-router";
import { Check, Copy } from "lucide-react";
import { Fragment, type ReactNode, useState } from "react";
import { compact, count, exactMoney, localTime, money, NONE, plural, utcTime, words } from "../lib/format";
import { linkTo, type Place } from "../lib/params";

export function To({ place, children }: { place: Place; children: ReactNode }): ReactNode {
  return <Link {...linkTo(place)}>{children}</Link>;
}

export function Time({ at, precision }: { at?: string | null; precision?: "minute" }): ReactNode {
  if (!at) return NONE;
  return (
    <time dateTime={at} title={utcTime(at)}>
      {localTime(at, precision)}
    </time>
  );
}

const TONES: Record<string, string[]> = {
  good: ["ok", "completed", "live", "active"],
  bad: ["error", "failed", "fatal"],
  busy: ["running", "ready", "info"],
  held: ["waiting", "paused", "needs_attention", "outcome_unknown", "warn", "stale"],
};

export const toneOf = (status: string): string =>
  Object.keys(TONES).find((tone) => TONES[tone]?.includes(status)) ?? "plain";

export function Badge({ status }: { status: string }): ReactNode {
  return <span className={`badge ${toneOf(status)}`}>{words(status)}</span>;
}

/** A cost that lacks some calls says so, and an unknown one is never $0. */
export function Cost({ of }: { of: { total_cost?: number | null; unpriced_count: number } }): ReactNode {
  const lacking = of.unpriced_count ? `${plural(of.unpriced_count, "call")} without a price` : "";
  if (of.total_cost == null) return <span title={lacking}>unpriced</span>;
  return (
    <span title={`${exactMoney(of.total_cost)}${lacking && `, and ${lacking}`}`}>
      {money(of.total_cost)}
      {lacking && "+"}
    </span>
  );
}

export function Tokens({ of }: { of: { input_tokens?: number | null; output_tokens?: number | null } }): ReactNode {
  const [input, output] = [of.input_tokens ?? 0, of.output_tokens ?? 0];
  return (
    <span title={`${count(input)} in, ${count(output)} out`}>{input + output ? compact(input + output) : NONE}</span>
  );
}

/** Leaves out those with no value. */
export function Facts({ of, inline }: { of: Record<string, ReactNode>; inline?: boolean }): ReactNode {
  const Group = inline ? "div" : Fragment;
  const known = Object.entries(of).filter(([, value]) => value != null && value !== false && value !== "");
  return (
    <dl className={inline ? "facts-inline" : "facts"}>
      {known.map(([name, value]) => (
        <Group key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Group>
      ))}
    </dl>
  );
}

export function CopyButton({ label, text }: { label: string; text: () => string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  // Browsers offer the clipboard only on HTTPS and on this machine.
  if (!isSecureContext) return null;
  return (
    <button
      type="button"
      className="quiet copy"
      aria-label={label}
      title={label}
      onClick={() => navigator.clipboard.writeText(text()).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      {isCopied ? <Check /> : <Copy />}
    </button>
  );
}
