// Rules for the usual cases, to start a new one from.

import type { NewAlertRule } from "../../api/types";

export interface ReadyRule extends Pick<NewAlertRule, "source" | "q" | "threshold"> {
  id: string;
  title: string;
}

export const READY_RULES: ReadyRule[] = [
  { id: "run-failed", title: "A run failed", source: "runs", q: "status:failed" },
  { id: "waits-for-a-person", title: "A run waits for a person", source: "runs", q: "has:ask" },
  { id: "needs-attention", title: "A run needs attention", source: "runs", q: "status:needs_attention" },
  { id: "over-budget", title: "A run is over budget", source: "runs", q: "status:paused reason:budget_exceeded" },
  {
    id: "cost-per-hour",
    title: "Cost per hour is too high",
    source: "traces",
    threshold: { measure: "cost", above: 10, window_ms: 3_600_000 },
  },
  {
    id: "error-rate",
    title: "The error rate is too high",
    source: "traces",
    threshold: { measure: "error_rate", above: 0.1, window_ms: 900_000, min_count: 20 },
  },
];
