// A view's state lives in its address, so that it can be shared and the back button undoes a change.

import { useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { useCallback } from "react";

export type Search = Record<string, string | undefined>;

export interface Place {
  to: string;
  id?: string;
  search?: Search;
}

/** As `from`, it overrides a page's default window. */
export const ALL_TIME = "all";

export const useSearchParams = (): Search => useSearch({ strict: false });

export const useParam = (name: string): string =>
  useSearch({ strict: false, select: (all: Search) => all[name] }) ?? "";

export const useProject = (): string => useParam("project") || "default";

export const usePathId = (): string => useParams({ strict: false }).id ?? "";

/** With `replace`, the change is too small for a step in the history. */
export function useSetParams(): (changes: Search, options?: { replace?: boolean }) => void {
  const navigate = useNavigate();
  return useCallback(
    (changes, options) =>
      void navigate({ to: ".", search: (now: Search) => ({ ...now, ...changes }), resetScroll: false, ...options }),
    [navigate],
  );
}

export function linkTo({ to, id, search }: Place) {
  return { to, params: { id }, search: ({ project }: Search) => ({ project, ...search }) };
}

export function useGo(): (place: Place) => void {
  const navigate = useNavigate();
  return useCallback((place) => void navigate(linkTo(place)), [navigate]);
}

export interface Selection extends Search {
  q: string;
  from?: string;
  to?: string;
}

/** The filter and window, as the API takes them. */
export function useSelection(defaultFrom = ALL_TIME): Selection {
  const { q = "", from = defaultFrom, to } = useSearchParams();
  return { q, from: from === ALL_TIME ? undefined : from, to };
}
