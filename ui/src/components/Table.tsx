import { ArrowDown, ArrowUp } from "lucide-react";
import { type MouseEvent, type ReactNode, useRef } from "react";
import type { List } from "../api/queries";
import { useKeys } from "../lib/keys";
import { type Place, useGo, useParam, useSetParams } from "../lib/params";
import { Loaded } from "./States";

export interface Column<T> {
  title: string;
  cell: (row: T) => ReactNode;
  /** In rem. Columns without one share what is left. */
  width?: number;
  /** `number` is set right, `wrap` may take several lines, and `extra` is hidden in a narrow window. */
  kind?: string;
  /** The API's name for the order. */
  sort?: string;
}

interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  rowKey?: (row: T) => string;
  /** Where a click on the row leads. One of its cells must have the same link, for the keyboard. */
  opens?: (row: T) => Place | undefined;
  defaultSort?: string;
}

export function Table<T>({ label, columns, rows, rowKey, opens, defaultSort = "-time" }: TableProps<T>): ReactNode {
  const go = useGo();
  const open = (event: MouseEvent, row: T): void => {
    const place = opens?.(row);
    const isOwnClick = (event.target as Element).closest("a, button, summary, dialog") || getSelection()?.toString();
    if (place && !isOwnClick) go(place);
  };
  return (
    <table aria-label={label} className={opens ? "opens" : undefined}>
      <thead>
        <tr>
          {columns.map((column) => (
            <Heading key={column.title} column={column} defaultSort={defaultSort} />
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={rowKey?.(row) ?? index} onClick={(event) => open(event, row)}>
            {columns.map(({ title, kind, cell }) => (
              <td key={title} className={kind}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Heading<T>({ column, defaultSort }: { column: Column<T>; defaultSort: string }): ReactNode {
  const { title, width, kind, sort } = column;
  const order = useParam("sort") || defaultSort;
  const setParams = useSetParams();
  const direction = order === `-${sort}` ? "descending" : order === sort ? "ascending" : undefined;
  return (
    <th scope="col" className={kind} style={{ width: width && `${width}rem` }} aria-sort={direction}>
      {sort ? (
        <button type="button" onClick={() => setParams({ sort: direction === "descending" ? sort : `-${sort}` })}>
          {title}
          {direction && (direction === "descending" ? <ArrowDown /> : <ArrowUp />)}
        </button>
      ) : (
        title
      )}
    </th>
  );
}

interface ListTableProps<T> extends Omit<TableProps<T>, "rows"> {
  list: List<T>;
  empty: ReactNode;
  /** Changes the rows before they are shown. */
  adjust?: (rows: T[]) => T[];
}

/** A page's main table, which reads on as it is scrolled. */
export function ListTable<T>({ list, empty, adjust = (rows) => rows, ...table }: ListTableProps<T>): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const move = (step: number): void => {
    const rows = [...(box.current?.querySelectorAll("tbody > tr") ?? [])];
    const at = rows.findIndex((row) => row.contains(document.activeElement));
    rows[Math.max(0, at + step)]?.querySelector<HTMLElement>("a, summary, button")?.focus();
  };
  useKeys({ j: () => move(1), k: () => move(-1) });
  return (
    <Loaded query={list}>
      {({ pages }) => {
        const rows = adjust(pages.flatMap((page) => page.items));
        return (
          <div ref={box} aria-busy={list.isPlaceholderData}>
            {rows.length ? <Table {...table} rows={rows} /> : empty}
            <More of={list} />
          </div>
        );
      }}
    </Loaded>
  );
}

interface Paged {
  hasNextPage: boolean;
  isFetching: boolean;
  isError: boolean;
  fetchNextPage: () => unknown;
}

export function More({ of: { hasNextPage, isFetching, isError, fetchNextPage } }: { of: Paged }): ReactNode {
  const loadWhenSeen = (button: HTMLButtonElement): (() => void) => {
    const observer = new IntersectionObserver(([entry]) => entry?.isIntersecting && fetchNextPage());
    if (!isFetching && !isError) observer.observe(button);
    return () => observer.disconnect();
  };
  return (
    hasNextPage && (
      <button type="button" className="more" ref={loadWhenSeen} disabled={isFetching} onClick={() => fetchNextPage()}>
        Load more
      </button>
    )
  );
}
