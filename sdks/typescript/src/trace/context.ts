import { AsyncLocalStorage } from "node:async_hooks";
import type { Tally } from "../worker/ledger.js";
import { formatTraceparent, type SpanContext } from "./propagation.js";
import type { Recorder } from "./recorder.js";
import type { Span } from "./span.js";

/** What new spans are opened under: an mcpd span, an attempt of a step, or an OpenTelemetry span. */
export interface Scope extends SpanContext {
  readonly recorder?: Recorder | undefined;
  readonly span?: Span | undefined;
  /** Present under a step. */
  readonly tally?: Tally | undefined;
}

/** Keeps another library's idea of the active span in step with ours. */
export interface ContextBridge {
  enter<T>(scope: Scope | undefined, run: () => T): T;
  /** The other library's active span, if that was opened inside `own`. */
  current(own: Scope | undefined): Scope | undefined;
}

interface Shared {
  readonly storage: AsyncLocalStorage<Scope | undefined>;
  bridge?: ContextBridge | undefined;
  /** That of the newest client, for a wrapper that is given none. */
  newest?: Recorder | undefined;
}

const KEY = Symbol.for("@mcpd/sdk.context.v1");
const host = globalThis as { [KEY]?: Shared };
host[KEY] ??= { storage: new AsyncLocalStorage() };

/** One for the process, however many copies of this package it loads. */
export const shared: Shared = host[KEY];

export function currentScope(): Scope | undefined {
  const own = shared.storage.getStore();
  return shared.bridge ? shared.bridge.current(own) : own;
}

export function enter<T>(scope: Scope | undefined, run: () => T): T {
  const { storage, bridge } = shared;
  return storage.run(scope, bridge ? () => bridge.enter(scope, run) : run);
}

/** For the SDK's own work, which must neither hold on to the caller's span nor be traced itself. */
export const untraced = <T>(run: () => T): T => enter(undefined, run);

/** The innermost mcpd span that the calling code runs in. */
export function activeSpan(): Span | undefined {
  return currentScope()?.span;
}

/** The W3C `traceparent` header that puts another service's spans under the active span or step. */
export function traceparent(): string | undefined {
  const scope = currentScope();
  return scope && formatTraceparent(scope);
}
