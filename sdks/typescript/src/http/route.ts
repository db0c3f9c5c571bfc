export interface Route {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** Below `/api/v1/`. */
  path: string;
  query?: object;
  body?: unknown;
}

export interface RequestOptions {
  /** Gives the request up, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface IdempotentOptions extends RequestOptions {
  /** A request that repeats a key has no further effect. */
  idempotencyKey?: string | undefined;
}
