import { ChevronDown, ChevronRight, CircleAlert } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Cost, Tokens } from "../../components/Values";
import { nanos } from "../../lib/format";
import { KindIcon } from "./KindIcon";
import { costOf, type Row } from "./tree";

export const ROW_HEIGHT = 28;
const INDENT = 12;
const DEEPEST_INDENT = 8;

interface Props {
  row: Row;
  top: number;
  lengthMs: number;
  isSelected: boolean;
  isFolded: boolean;
  isMatch: boolean;
  onSelect: (row: Row) => void;
  onFold: (row: Row) => void;
}

export const SpanRow = memo(function SpanRow(props: Props): ReactNode {
  const { row, top, lengthMs, isSelected, isFolded, isMatch, onSelect, onFold } = props;
  const { span, depth, startMs, spent } = row;
  const hasChildren = row.end > row.index + 1;
  const spentAny = spent.priced + spent.unpriced > 0;
  // A span whose usage counts elsewhere shows its own, faintly.
  const repeated = !spentAny && span.counted === false;
  const share = (ms: number): string => `${(100 * ms) / lengthMs}%`;
  const width = span.duration_ns == null ? lengthMs - startMs : span.duration_ns / 1e6;
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the tree takes the keys for its rows.
    <div
      id={`span-${span.span_id}`}
      className={`span-row ${isMatch ? "match" : ""}`}
      role="treeitem"
      tabIndex={-1}
      aria-level={depth + 1}
      aria-selected={isSelected}
      aria-expanded={hasChildren ? !isFolded : undefined}
      data-kind={span.kind}
      data-status={span.status}
      style={{ top, height: ROW_HEIGHT }}
      onClick={({ target }) => (hasChildren && (target as Element).closest(".twist") ? onFold(row) : onSelect(row))}
    >
      <span className="span-name" style={{ paddingLeft: Math.min(depth, DEEPEST_INDENT) * INDENT }}>
        <span className="twist">{hasChildren && (isFolded ? <ChevronRight /> : <ChevronDown />)}</span>
        {depth > DEEPEST_INDENT && <small title="Depth">{depth}</small>}
        {span.status === "error" ? (
          <CircleAlert className="kind" role="img" aria-label="failed" />
        ) : (
          <KindIcon kind={span.kind} />
        )}
        <span className="clip" title={span.name}>
          {span.name}
        </span>
      </span>
      <span className="track">
        <i style={{ left: share(startMs), width: share(width) }} />
      </span>
      <span className="number">{span.status === "running" ? "running" : nanos(span.duration_ns)}</span>
      <span className={repeated ? "number repeated" : "number"}>
        {spentAny ? <Tokens of={spent} /> : repeated && span.usage && <Tokens of={span.usage} />}
      </span>
      <span className={repeated ? "number repeated" : "number"}>
        {spentAny ? (
          <Cost of={costOf(spent)} />
        ) : (
          span.cost && <Cost of={{ total_cost: span.cost.total, unpriced_count: 0 }} />
        )}
      </span>
    </div>
  );
});
