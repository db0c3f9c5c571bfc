import { parseExact } from "./json";
import type { ErrorDetail } from "./types";

/** Where the daemon is served. Read once, since the page's address changes and its base is relative. */
export const ROOT = new URL(document.baseURI);

export type Query = Record<string, string | number | boolean | null | undefined>;

export class ApiError extends Error {
  readonly status: number;
  readonly place: ErrorDetail["place"];

  constructor(status: number, { message, place }: Pick<ErrorDetail, "message" | "place">) {
    super(message);
    this.status = status;
    this.place = place;
  }
}

/** A tag that makes each value one segment of a path. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function apiUrl(path: string, query: Query): string {
  const url = new URL(`api/v1/${path}`, ROOT);
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") url.searchParams.set(name, String(value));
  }
  return url.href;
}

async function send(path: string, query: Query, init: RequestInit): Promise<Response> {
  const response = await fetch(apiUrl(path, query), init).catch(() => {
    throw new ApiError(0, { message: "The daemon cannot be reached." });
  });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error ?? { message: `The server answered ${response.status}.` });
}

export async function get<T>(path: string, query: Query, signal?: AbortSignal): Promise<T> {
  const response = await send(path, query, { signal });
  // Keeping digits makes parsing several times slower, which a huge tree without payloads need not pay.
  return query.payloads === false ? response.json() : (parseExact(await response.text()) as T);
}

export async function write<T>(method: string, path: string, query: Query, body: unknown = {}): Promise<T> {
  const headers = { "Content-Type": "application/json" };
  const response = await send(path, query, { method, headers, body: JSON.stringify(body) });
  return parseExact((await response.text()) || "null") as T;
}

export async function exists(path: string, query: Query): Promise<boolean> {
  try {
    return (await send(path, query, {})).ok;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return false;
    throw error;
  }
}

/** Trades a key for a cookie, which links and event streams then carry too. */
export async function signIn(key: string): Promise<void> {
  await send("sign-in", {}, { method: "POST", headers: { Authorization: `Bearer ${key}` } });
}
