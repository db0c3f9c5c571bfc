// How a rule and a delivery read.

import type { ReactNode } from "react";
import type { AlertDelivery, AlertMeasure, AlertRule } from "../../api/types";
import { count, duration, money, percent, words } from "../../lib/format";
import type { Place } from "../../lib/params";

export const rulePlace = (id: string): Place => ({ to: "/alerts/$id", id });

/** The list of what it matches, in its window if it has one. */
export const matchesPlace = ({ source, q, threshold }: AlertRule): Place => ({
  to: `/${source}`,
  search: { q, from: threshold ? `-${Math.ceil(threshold.window_ms / 1000)}s` : undefined },
});

export const amount = (measure: AlertMeasure, value: number): string =>
  (measure === "cost" ? money : measure === "error_rate" ? percent : count)(value);

export function fires({ source, threshold }: AlertRule): string {
  if (!threshold) return `for each ${source === "runs" ? "run" : "trace"}`;
  const { measure, above, window_ms, min_count } = threshold;
  const floor = min_count ? `, from ${count(min_count)} ${source}` : "";
  return `${words(measure)} above ${amount(measure, above)} in ${duration(window_ms)}${floor}`;
}

export function RuleState({ rule: { paused, firing } }: { rule: AlertRule }): ReactNode {
  const [state, tone] = paused ? ["paused", "held"] : firing ? ["firing", "bad"] : ["active", "good"];
  return <span className={`badge ${tone}`}>{state}</span>;
}

export function Outcome({ delivery: { status } }: { delivery: AlertDelivery }): ReactNode {
  const tone = status === "delivered" ? "good" : status === "failed" ? "bad" : "held";
  return <span className={`badge ${tone}`}>{status}</span>;
}
