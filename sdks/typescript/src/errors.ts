import type { SpanError, Stop } from "./generated/types.js";

/**
 * Makes `instanceof` hold across copies of this package, since a process may load both its ESM and its CommonJS build.
 */
function brand(type: abstract new (...args: never[]) => Error, name: string): void {
  const mark = Symbol.for(`@mcpd/sdk.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown) {
      return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}

/** The daemon, or a proxy in front of it, refused a request. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly status: number,
    /** Such as `not_found`. It is absent if a proxy answered. */
    readonly code: string | undefined,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}
brand(ApiError, "ApiError");

/** No whole answer came, so it is not known whether the daemon got the request. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}
brand(ConnectionError, "ConnectionError");

/** Thrown from a step's body, asks for another attempt. Any other error fails the step for good. */
export class RetryableError extends Error {
  override readonly name: string = "RetryableError";
  /** The wait before the next attempt, in place of the step's backoff. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: ErrorOptions & { retryAfterMs?: number | undefined } = {}) {
    super(message, options);
    this.retryAfterMs = options.retryAfterMs;
  }
}
brand(RetryableError, "RetryableError");

/** Why a body was stopped: the daemon said so, the lease was lost, or the worker's drain ran out. */
export type StopReason = Stop | "lease_lost" | "shutdown";

/** The `reason` of a step's signal. It is named `AbortError`, which is how libraries tell an abort from a failure. */
export class StepStoppedError extends Error {
  override readonly name = "AbortError";

  constructor(readonly reason: StopReason) {
    super(`the step was stopped: ${reason}`);
  }
}
brand(StepStoppedError, "StepStoppedError");

const MAX_TEXT = 16_384;

/** Describes whatever was thrown, without throwing. */
export function describe(thrown: unknown): SpanError {
  try {
    const { message, name, stack, constructor: type } = Object(thrown);
    if (typeof message !== "string") return { message: String(thrown).slice(0, MAX_TEXT) || "an empty error" };
    // Many libraries leave `name` as it is in their subclasses.
    const kind = String(name === undefined || name === "Error" ? (type?.name ?? "Error") : name);
    return {
      message: message.slice(0, MAX_TEXT) || kind,
      kind,
      stack: typeof stack === "string" ? stack.slice(0, MAX_TEXT) : undefined,
    };
  } catch {
    return { message: "an error that cannot be read" };
  }
}

/** The second kind is what the OpenAI and Anthropic clients throw for an abort. */
export function isCancellation({ kind }: SpanError): boolean {
  return kind === "AbortError" || kind === "APIUserAbortError";
}
