// Columns that several tables share.

import { count, NONE } from "../lib/format";
import { places } from "../lib/places";
import type { Column } from "./Table";
import { Cost, Time, To, Tokens } from "./Values";

interface Spending {
  input_tokens: number;
  output_tokens: number;
  total_cost?: number | null;
  unpriced_count: number;
}

export const number = <T,>(title: string, cell: Column<T>["cell"], sort?: string): Column<T> => ({
  title,
  cell,
  sort,
  width: 5.75,
  kind: "number",
});

export const time = <T,>(title: string, at: (row: T) => string | null | undefined, sort?: string): Column<T> => ({
  title,
  cell: (row) => <Time at={at(row)} />,
  sort,
  width: 8.5,
});

export const spending = <T extends Spending>(isSortable: boolean): Column<T>[] => [
  number("Tokens", (row) => <Tokens of={row} />, isSortable ? "tokens" : undefined),
  number("Cost", (row) => <Cost of={row} />, isSortable ? "cost" : undefined),
];

export const failures = <T extends { error_count: number }>(): Column<T> =>
  number("Failed", ({ error_count }) => (error_count ? <span className="bad-text">{count(error_count)}</span> : NONE));

export const traceLink = <T extends { trace_id?: string | null; span_id?: string | null }>(): Column<T> => ({
  title: "Trace",
  width: 6,
  cell: ({ trace_id, span_id }) =>
    trace_id && (
      <To place={places.trace(trace_id, span_id)}>
        <code>{trace_id.slice(0, 8)}</code>
      </To>
    ),
});
