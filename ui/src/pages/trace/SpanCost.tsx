import type { ReactNode } from "react";
import type { CostLine, Span } from "../../api/types";
import { type Column, Table } from "../../components/Table";
import { Cost, Facts, Tokens } from "../../components/Values";
import { count, exactMoney, sentence, words } from "../../lib/format";
import { costOf, type Row } from "./tree";

const WHY_NOT_COUNTED: Record<string, string> = {
  sum_of_descendants: "its usage is the sum of the calls below it, which count",
  wraps_model_call: "it wraps another span of the same call, which counts",
  same_response: "another span has the same response, and that one counts",
  reported_by_step: "its durable step has reported this call, and the step counts",
};

const SOURCES: Record<string, string> = {
  builtin: "the built-in table",
  project: "this project's own price",
  reported: "what the sender reported",
};

const COLUMNS: Column<CostLine>[] = [
  { title: "Line", kind: "words", cell: (line) => sentence(words(line.kind)) },
  { title: "Tokens", kind: "number", cell: (line) => count(line.tokens) },
  { title: "Rate", kind: "number", cell: (line) => exactMoney(line.rate_per_million) },
  { title: "Amount", kind: "number", cell: (line) => exactMoney(line.amount) },
];

export function SpanCost({ span, row: { spent, index, end } }: { span: Span; row: Row }): ReactNode {
  const { cost, usage, counted, not_counted_reason } = span;
  const hasUsage = Boolean(usage?.input_tokens || usage?.output_tokens);
  const details = Object.entries({ ...usage?.input_details, reasoning: usage?.output_details?.reasoning });
  const hasSpenders = end > index + 1 && spent.priced + spent.unpriced > 0;
  return (
    <>
      {counted === false && <p className="notice">Not counted: {WHY_NOT_COUNTED[not_counted_reason ?? ""]}.</p>}
      {counted !== false && hasUsage && !cost && (
        <p className="notice held">
          {span.model ? `${span.model} has no price.` : "It names no model."} Its cost is unknown.
        </p>
      )}
      {cost?.usage_repaired && (
        <p className="notice">The input count left out the cached tokens, so they were added.</p>
      )}
      {cost && cost.lines.length > 0 && <Table label="Cost lines" columns={COLUMNS} rows={cost.lines} />}
      {!hasUsage && !cost && <p className="faint">This span used no tokens of its own.</p>}
      <Facts
        of={{
          Total: cost && <strong>{exactMoney(cost.total)}</strong>,
          "Priced by": cost && SOURCES[cost.price_source],
          "Tokens in": hasUsage && count(usage?.input_tokens),
          "Tokens out": hasUsage && count(usage?.output_tokens),
          ...Object.fromEntries(
            details.map(([name, tokens]) => [`Of those, ${words(name)}`, tokens ? count(tokens) : null]),
          ),
          "With all below it": hasSpenders && (
            <>
              <Cost of={costOf(spent)} /> for <Tokens of={spent} /> tokens
            </>
          ),
        }}
      />
    </>
  );
}
