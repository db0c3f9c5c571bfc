import { useMemo } from "react";
import { type Page, useGet } from "../../api/queries";
import type { Span } from "../../api/types";
import { useSettled } from "../../lib/debounce";
import { allOf, quote } from "../../lib/filter";
import type { Row } from "./tree";

/** The spans that have `text`. Names are searched here, and payloads by the daemon, since they are not loaded. */
export function useMatches(traceId: string, rows: Row[], text: string): Row[] {
  const settled = useSettled(text.trim());
  const words = /^\w+$/.test(settled) ? `${settled}*` : quote(` ${settled}`);
  const { data } = useGet<Page<Span>>(
    "spans",
    { q: allOf(`trace:${traceId}`, words), sort: "time", limit: 1000 },
    { enabled: /[\p{L}\p{N}]/u.test(settled) },
  );
  return useMemo(() => {
    const needle = text.trim().toLowerCase();
    if (!needle) return [];
    const inPayloads = new Set(settled === text.trim() ? data?.items.map((span) => span.span_id) : []);
    const has = (field?: string | null): boolean => field?.toLowerCase().includes(needle) ?? false;
    return rows.filter(({ span }) => inPayloads.has(span.span_id) || [span.name, span.model, span.span_id].some(has));
  }, [rows, text, settled, data]);
}
