import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

export function Loading(): ReactNode {
  return (
    <div className="state loading" role="status">
      Loading…
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Problem({ error, retry }: { error: unknown; retry?: () => unknown }): ReactNode {
  if (!(error instanceof Error)) return null;
  return (
    <div className="notice bad" role="alert">
      <span className="grow">{error.message}</span>
      {retry && (
        <button type="button" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

interface LoadedProps<T> {
  query: Pick<UseQueryResult<T>, "data" | "error"> & { refetch: () => unknown };
  children: (data: T) => ReactNode;
}

/** What was read stays on the page when reading it again fails. */
export function Loaded<T>({ query: { data, error, refetch }, children }: LoadedProps<T>): ReactNode {
  return (
    <>
      <Problem error={error} retry={refetch} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}
