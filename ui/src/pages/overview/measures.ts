// The overview's charts, and how each is read from a timeseries.

import type { Timeseries, Totals } from "../../api/types";
import type { Plotted, Series } from "../../components/chart/plot";
import { compact, count, decimal, duration, money, percent } from "../../lib/format";

type Read = (totals: Totals) => number | null | undefined;

export interface Measure {
  title: string;
  format: Plotted["format"];
  tick?: Plotted["tick"];
  bars?: boolean;
  logarithmic?: boolean;
  /** Without a split. */
  series: (data: Timeseries) => [label: string, colour: Series["colour"], read: Read][];
  /** For each group of a split. */
  ofGroup: Read;
  /** How to list the traces behind a bucket. */
  opens: { q?: string; sort?: string };
}

export function scorersOf({ buckets }: Timeseries): string[] {
  return [...new Set(buckets.flatMap(({ scores }) => scores?.map(({ name }) => name) ?? []))].sort();
}

const scoreOf =
  (scorer?: string): Read =>
  ({ scores }) =>
    scores?.find(({ name }) => name === scorer)?.mean;

const errorRate: Read = ({ trace_count, error_rate }) => (trace_count ? error_rate : null);

export const measures = (scorer: string | undefined, isSplit: boolean): Measure[] => [
  {
    title: "Traces",
    format: compact,
    // A trace may be in several groups, so theirs do not stack.
    bars: !isSplit,
    series: () => [
      ["failed", "bad", (totals) => totals.error_count],
      ["others", 0, (totals) => totals.trace_count - totals.error_count],
    ],
    ofGroup: (totals) => totals.trace_count,
    opens: {},
  },
  {
    title: "Error rate",
    format: percent,
    bars: !isSplit,
    series: () => [["failed traces", "bad", errorRate]],
    ofGroup: errorRate,
    opens: { q: "status:error" },
  },
  {
    title: "Cost",
    format: money,
    tick: (usd) => `$${compact(usd)}`,
    bars: true,
    series: () => [["cost", 0, (totals) => totals.total_cost]],
    ofGroup: (totals) => totals.total_cost,
    opens: { sort: "-cost" },
  },
  {
    title: "Tokens",
    format: compact,
    bars: true,
    series: () => [
      ["in", 0, (totals) => totals.input_tokens],
      ["out", 1, (totals) => totals.output_tokens],
    ],
    ofGroup: (totals) => totals.input_tokens + totals.output_tokens,
    opens: { sort: "-tokens" },
  },
  {
    title: isSplit ? "Latency, p95" : "Latency",
    format: duration,
    tick: (ms) => `${count(ms / 1000)} s`,
    logarithmic: true,
    series: () => [
      ["p50", 0, (totals) => totals.latency_ms.p50],
      ["p95", 1, (totals) => totals.latency_ms.p95],
    ],
    ofGroup: (totals) => totals.latency_ms.p95,
    opens: { sort: "-duration" },
  },
  {
    title: isSplit && scorer ? `Score: ${scorer}` : "Scores",
    format: decimal,
    series: (data) => scorersOf(data).map((name, index) => [name, index, scoreOf(name)]),
    ofGroup: scoreOf(scorer),
    opens: { q: "has:score" },
  },
];

/** With `keys`, a series for each of those groups. */
export function plot(measure: Measure, data: Timeseries, keys?: (string | null)[]): Plotted {
  const { buckets, bucket_ms } = data;
  const groups = keys?.map((key, colour): Series => {
    const found = buckets.map(({ groups }) => groups.find((group) => (group.key ?? null) === key));
    return { label: key ?? "(none)", colour, values: found.map((group) => (group && measure.ofGroup(group)) ?? null) };
  });
  const whole = (): Series[] =>
    measure
      .series(data)
      .map(([label, colour, read]) => ({ label, colour, values: buckets.map((at) => read(at) ?? null) }));
  return {
    ...measure,
    times: buckets.map(({ time }) => Date.parse(time)),
    bucketMs: bucket_ms,
    series: groups ?? whole(),
  };
}
