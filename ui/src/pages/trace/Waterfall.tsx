import { useVirtualizer } from "@tanstack/react-virtual";
import {
  type KeyboardEvent,
  type ReactNode,
  useCallback,
  useEffect,
  useEffectEvent,
  useMemo,
  useRef,
  useState,
} from "react";
import { duration } from "../../lib/format";
import { useKeys } from "../../lib/keys";
import { ROW_HEIGHT, SpanRow } from "./SpanRow";
import { type Row, unfolded } from "./tree";

interface Props {
  rows: Row[];
  lengthMs: number;
  selected: Row;
  matches: ReadonlySet<string>;
  onSelect: (row: Row) => void;
}

export function Waterfall({ rows, lengthMs, selected, matches, onSelect }: Props): ReactNode {
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());
  const selectedId = selected.span.span_id;
  const shown = useMemo(() => {
    // What is selected is never hidden.
    const closed = new Set(folded);
    for (let above = selected.parent; above && closed.size; above = above.parent) closed.delete(above.span.span_id);
    return closed.size ? unfolded(rows, closed) : rows;
  }, [rows, folded, selected]);
  const at = shown.indexOf(selected);
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
    useFlushSync: false,
  });
  const reveal = useEffectEvent((_id: string) => virtualizer.scrollToIndex(at));
  useEffect(() => reveal(selectedId), [selectedId]);

  const onFold = useCallback(
    (row: Row) => {
      const id = row.span.span_id;
      onSelect(row);
      setFolded((now) => new Set(now.has(id) ? [...now].filter((other) => other !== id) : [...now, id]));
    },
    [onSelect],
  );
  const moveTo = (index: number): void => onSelect(shown[Math.max(0, Math.min(shown.length - 1, index))] ?? selected);
  useKeys({ j: () => moveTo(at + 1), k: () => moveTo(at - 1) });
  const isOpen = shown[at + 1]?.parent === selected;
  const keys: Record<string, () => void> = {
    ArrowDown: () => moveTo(at + 1),
    ArrowUp: () => moveTo(at - 1),
    PageDown: () => moveTo(at + 20),
    PageUp: () => moveTo(at - 20),
    Home: () => moveTo(0),
    End: () => moveTo(shown.length),
    ArrowLeft: () => (isOpen ? onFold(selected) : onSelect(selected.parent ?? selected)),
    ArrowRight: () => (isOpen ? moveTo(at + 1) : folded.has(selectedId) && onFold(selected)),
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const action = event.altKey || event.metaKey ? undefined : keys[event.key];
    if (action) event.preventDefault();
    action?.();
  };

  const items = virtualizer.getVirtualItems();
  return (
    <div className="waterfall">
      <div className="span-row span-head" aria-hidden="true">
        <span>Span</span>
        <span className="number">{duration(lengthMs)}</span>
        <span className="number">Time</span>
        <span className="number">Tokens</span>
        <span className="number">Cost</span>
      </div>
      <div
        ref={scroller}
        className="span-list"
        role="tree"
        aria-label="Spans"
        aria-activedescendant={items.some(({ index }) => index === at) ? `span-${selectedId}` : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
        // A row leaves the page when it is scrolled away, and would take the focus with it.
        onFocus={({ currentTarget }) => currentTarget.focus({ preventScroll: true })}
      >
        <div style={{ height: virtualizer.getTotalSize() }}>
          {items.map(({ index, start }) => {
            const row = shown[index] as Row;
            const id = row.span.span_id;
            return (
              <SpanRow
                key={id}
                row={row}
                top={start}
                lengthMs={lengthMs}
                isSelected={id === selectedId}
                isFolded={shown[index + 1]?.parent !== row}
                isMatch={matches.has(id)}
                onSelect={onSelect}
                onFold={onFold}
              />
            );
          })}
        </div>
      </div>
    </div>
  );
}
