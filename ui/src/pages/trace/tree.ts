// A trace's spans in the order that they are drawn. Nothing here recurses, since a chain may be thousands deep.

import type { Span } from "../../api/types";

export interface Row {
  span: Span;
  index: number;
  depth: number;
  parent?: Row;
  /** The index after that of its last descendant. */
  end: number;
  /** In milliseconds from the start of the trace. */
  startMs: number;
  /** Of the span and all below it, each call once. */
  spent: { input_tokens: number; output_tokens: number; nanoDollars: number; priced: number; unpriced: number };
}

const NANO = 1e9;

/** `Date` stops at the millisecond. */
export const preciseMs = (time: string): number =>
  Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);

function spentBy({ counted, usage, cost }: Span): Row["spent"] {
  const [input_tokens, output_tokens] =
    counted === false ? [0, 0] : [usage?.input_tokens ?? 0, usage?.output_tokens ?? 0];
  const total = counted === false ? undefined : cost?.total;
  const unpriced = Number(total === undefined && input_tokens + output_tokens > 0);
  return {
    input_tokens,
    output_tokens,
    nanoDollars: Math.round((total ?? 0) * NANO),
    priced: Number(total !== undefined),
    unpriced,
  };
}

export function costOf({ nanoDollars, priced, unpriced }: Row["spent"]) {
  return { total_cost: priced ? nanoDollars / NANO : null, unpriced_count: unpriced };
}

/** The earliest span of the cycle that `span` hangs from. */
function cycleAbove(span: Span, parentOf: (span: Span) => Span | undefined): Span {
  const path = new Set<Span>();
  let at = span;
  for (; !path.has(at); at = parentOf(at) ?? at) path.add(at);
  const walked = [...path];
  return walked.slice(walked.indexOf(at)).reduce((a, b) => (preciseMs(b.start_time) < preciseMs(a.start_time) ? b : a));
}

/** `spans` are in start order. One whose parent has not come is a root. */
export function rowsOf(spans: Span[], traceStart: string): Row[] {
  const byId = new Map(spans.map((span) => [span.span_id, span]));
  const parentOf = (span: Span): Span | undefined => byId.get(span.parent_span_id ?? "");
  const children = Map.groupBy(spans, parentOf);
  const origin = preciseMs(traceStart);
  const rows: Row[] = [];
  const placed = new Set<Span>();
  const walk = (top: Span): void => {
    const stack: [Span, Row?][] = [[top]];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const [span, parent] = next;
      if (placed.has(span)) continue;
      const index = rows.length;
      const depth = parent ? parent.depth + 1 : 0;
      const row = {
        span,
        index,
        depth,
        parent,
        end: index + 1,
        startMs: preciseMs(span.start_time) - origin,
        spent: spentBy(span),
      };
      placed.add(span);
      rows.push(row);
      for (const child of children.get(span)?.toReversed() ?? []) stack.push([child, row]);
    }
  };
  children.get(undefined)?.forEach(walk);
  for (const span of spans) if (!placed.has(span)) walk(cycleAbove(span, parentOf));

  for (const { parent, end, spent } of rows.toReversed()) {
    if (!parent) continue;
    parent.end = Math.max(parent.end, end);
    for (const key of Object.keys(spent) as (keyof Row["spent"])[]) parent.spent[key] += spent[key];
  }
  return rows;
}

export function unfolded(rows: Row[], folded: ReadonlySet<string>): Row[] {
  const shown: Row[] = [];
  for (let row = rows[0]; row; row = rows[folded.has(row.span.span_id) ? row.end : row.index + 1]) shown.push(row);
  return shown;
}

/** Failed spans with no failed span below them, earliest first: where errors began, not where they passed through. */
export function errorOrigins(rows: Row[]): Row[] {
  const failed = rows.filter(({ span }) => span.status === "error");
  const origins = failed.filter(({ end }, at) => (failed[at + 1]?.index ?? end) >= end);
  return origins.sort((a, b) => a.startMs - b.startMs);
}

/** The model call before this one, for choice under the same parent. */
export function callBefore(rows: Row[], { index, parent, span }: Row): Span | undefined {
  if (span.kind !== "model_generation") return;
  const earlier = rows.slice(0, index).filter((row) => row.span.kind === "model_generation" && row.end <= index);
  return (earlier.findLast((row) => row.parent === parent) ?? earlier.at(-1))?.span;
}
