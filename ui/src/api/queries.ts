import {
  keepPreviousData,
  QueryCache,
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useProject } from "../lib/params";
import { ApiError, get, type Query, write } from "./client";

const mayPass = (error: Error): boolean => error instanceof ApiError && [0, 502, 503, 504].includes(error.status);

export const IDENTITY = ["identity"];

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    // A sign-in may end while a page is open.
    onError: (error, { queryKey }) => {
      const isSignedOut = error instanceof ApiError && error.status === 401 && queryKey[0] !== IDENTITY[0];
      if (isSignedOut) void queryClient.invalidateQueries({ queryKey: IDENTITY }, { cancelRefetch: false });
    },
  }),
  defaultOptions: {
    // The daemon is often on this machine, so the browser's being offline says nothing.
    queries: { staleTime: 1_000, networkMode: "always", retry: (count, error) => count < 2 && mayPass(error) },
    mutations: { networkMode: "always" },
  },
});

interface Options<T> {
  enabled?: boolean;
  /** The pause before the next read, or false for none. */
  refreshMs?: number | ((data: T | undefined) => number | false);
  /** Shows the last answer until that to a new question has come. */
  keepPrevious?: boolean;
}

export function useGet<T>(path: string, query: Query = {}, { enabled, refreshMs, keepPrevious }: Options<T> = {}) {
  const scoped = { project: useProject(), ...query };
  return useQuery<T>({
    queryKey: [path, scoped],
    queryFn: ({ signal }) => get<T>(path, scoped, signal),
    enabled,
    refetchInterval: typeof refreshMs === "function" ? ({ state }) => refreshMs(state.data) : refreshMs,
    placeholderData: keepPrevious ? keepPreviousData : undefined,
  });
}

export interface Page<T> {
  items: T[];
  next_cursor?: string | null;
}

export function usePages<P extends { next_cursor?: string | null }>(path: string, query: Query, refreshMs?: number) {
  const scoped = { project: useProject(), ...query };
  return useInfiniteQuery({
    queryKey: [path, scoped, "pages"],
    queryFn: ({ pageParam, signal }) => get<P>(path, { ...scoped, cursor: pageParam }, signal),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_cursor,
    // Each refresh reads every page again, so it stops once the reader has gone deep.
    refetchInterval: ({ state }) => (state.data?.pages.length ?? 0) <= 3 && refreshMs,
    placeholderData: keepPreviousData,
  });
}

export const useList = <T>(path: string, query: Query = {}, refreshMs?: number) =>
  usePages<Page<T>>(path, query, refreshMs);

export type List<T> = ReturnType<typeof useList<T>>;

export type Send = <T = unknown>(method: "POST" | "PUT" | "DELETE", path: string, body?: unknown) => Promise<T>;

/** A change, after which everything on the page is read again. */
export function useChange<T, Input = void>(change: (send: Send, input: Input) => Promise<T>) {
  const project = useProject();
  return useMutation({
    mutationFn: (input: Input) => change((method, path, body) => write(method, path, { project }, body), input),
    onSuccess: () => void queryClient.invalidateQueries(),
  });
}
