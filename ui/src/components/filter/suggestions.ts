import { type Page, useGet } from "../../api/queries";
import type { Facet } from "../../api/types";
import { useSettled } from "../../lib/debounce";
import { quote } from "../../lib/filter";
import { count } from "../../lib/format";
import type { Selection } from "../../lib/params";
import type { Field } from "./vocabulary";

export interface Suggestion {
  /** Takes the place of the word before the caret. */
  text: string;
  hint: string;
}

const SHOWN = 10;

/** The term that ends at the end of `text`, without a `-` or `(` before it. A quoted value may have spaces. */
export function lastWord(text: string): string {
  const last = [...text.matchAll(/(?:"(?:\\.|[^"\\])*"?|[^\s()"])+/g)].at(-1);
  return last && last.index + last[0].length === text.length ? last[0].replace(/^-/, "") : "";
}

export function useSuggestions(word: string, fields: Field[], window: Selection, isWanted: boolean): Suggestion[] {
  const field = fields.find(({ text }) => word.startsWith(text));
  const typed = field ? word.slice(field.text.length).replace(/^"/, "") : "";
  const prefix = useSettled(typed, 100);
  const facets = useGet<Page<Facet>>(
    "facets",
    { field: field?.facet, prefix, from: window.from, to: window.to, limit: SHOWN },
    { enabled: isWanted && Boolean(field?.facet) },
  );
  if (!isWanted) return [];
  if (!field) return fields.filter(({ text }) => text.startsWith(word)).slice(0, SHOWN);
  const values = field.values?.map((value) => ({ value, count: null })) ?? facets.data?.items ?? [];
  // A name after a dot still needs its operator and value.
  const completed = (value: string): string => (field.text.endsWith(".") ? value : `${quote(value)} `);
  return values
    .filter(({ value }) => value.toLowerCase().startsWith(typed.toLowerCase()))
    .map((facet) => ({ text: field.text + completed(facet.value), hint: facet.count ? count(facet.count) : "" }))
    .filter(({ text }) => text !== word)
    .slice(0, SHOWN);
}
