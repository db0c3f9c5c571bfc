import { setTimeout } from "node:timers/promises";
import { MAX_DELAY_MS } from "../config.js";
import { ApiError, ConnectionError } from "../errors.js";

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Whether the same request may succeed later. */
export function isTransient(error: unknown): boolean {
  return error instanceof ConnectionError || hasStatus(error, 429, 502, 503, 504);
}

/** Doubles from 100 ms to 2 s, with jitter. The cap is low since a lease gets one fresh term after a restart. */
export function backoffMs(failures: number, error: unknown): number {
  const delay = Math.min(100 * 2 ** failures, 2_000) * (1 - Math.random() / 2);
  return Math.max(delay, (error instanceof ApiError && error.retryAfterMs) || 0);
}

/** Waits, but no longer than until the signal aborts. */
export async function pause(ms: number, signal?: AbortSignal, ref = true): Promise<void> {
  await setTimeout(Math.min(ms, MAX_DELAY_MS), undefined, { signal, ref }).catch(() => {});
}

interface RetryOptions {
  signal?: AbortSignal | undefined;
  /** Whether waiting keeps the process alive. */
  ref?: boolean;
  /** Hears of each transient error, and gives up by returning false. */
  proceed?(error: unknown, delayMs: number): boolean;
}

/** Repeats `attempt` after transient errors. */
export async function retry<T>(attempt: () => Promise<T>, { signal, ref, proceed }: RetryOptions): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const delayMs = backoffMs(failures, error);
      if (!isTransient(error) || proceed?.(error, delayMs) === false) throw error;
      await pause(delayMs, signal, ref);
      signal?.throwIfAborted();
    }
  }
}
