/**
 * Joins OpenTelemetry's spans and mcpd's into one trace. It needs `@opentelemetry/api`, which the rest does not.
 *
 * @packageDocumentation
 */

import { type Context, type HrTime, TraceFlags } from "@opentelemetry/api";
import type { Mcpd } from "../client.js";
import { shared } from "../trace/context.js";
import type { Recorder } from "../trace/recorder.js";
import { bridge, scopeIn, scopes } from "./context.js";
import { readCall, readKind } from "./conventions.js";
import { toResourceSpans } from "./otlp.js";
import type { SdkSpan } from "./types.js";
import { readUsage } from "./usage.js";

export type { SdkSpan };

const milliseconds = ([seconds, nanos]: HrTime) => seconds * 1e3 + nanos / 1e6;

let processors = 0;

/**
 * A span processor that sends OpenTelemetry's spans to mcpd. Spans of either kind then nest in one another, and the
 * usage of those inside a durable step counts once towards the step and its budget, even if the application exports
 * them too. OpenTelemetry must have a context manager, as it does after `register()`.
 *
 * @example
 * new NodeTracerProvider({ spanProcessors: [new McpdSpanProcessor(mcpd)] }).register();
 */
export class McpdSpanProcessor {
  readonly #recorder: Recorder;
  readonly #reported = new WeakSet<SdkSpan>();
  #isShutDown = false;

  /** Spans under an mcpd span or step go through the client of that. Others go through `mcpd`. */
  constructor(mcpd: Mcpd) {
    this.#recorder = mcpd.recorder;
    processors++;
    shared.bridge = bridge;
  }

  onStart(span: SdkSpan, parentContext: Context): void {
    const { traceId, spanId, traceFlags } = span.spanContext();
    const found = scopeIn(parentContext, shared.storage.getStore());
    const parent = found?.traceId === traceId ? found : undefined;
    const tally = parent?.tally?.child();
    if (tally) tally.kind = readKind(span.attributes);
    const sampled = (traceFlags & TraceFlags.SAMPLED) !== 0;
    scopes.set(span, { traceId, spanId, sampled, tally, recorder: parent?.recorder, span: parent?.span });
  }

  /** Runs before any processor's `onEnd`, so the application's own exporter sends the marks too. */
  onEnding(span: SdkSpan): void {
    const tally = scopes.get(span)?.tally;
    if (!tally || this.#reported.has(span)) return;
    this.#reported.add(span);
    const { attributes } = span;
    tally.kind = readKind(attributes);
    const times = { start: milliseconds(span.startTime), end: milliseconds(span.endTime) };
    const marks = tally.report({ ...readCall(attributes), usage: readUsage(attributes), ...times });
    // Not through `setAttribute`, which drops what is past the SDK's limits.
    if (marks) Object.assign(attributes, { "mcpd.run_id": marks.runId, "mcpd.step_id": marks.stepId });
  }

  onEnd(span: SdkSpan): void {
    // An older SDK has no `onEnding`.
    this.onEnding(span);
    const scope = scopes.get(span);
    if (!scope?.sampled || this.#isShutDown) return;
    const recorder = scope.recorder ?? this.#recorder;
    recorder.put("otlp", () => toResourceSpans(span, recorder.config));
  }

  forceFlush(): Promise<void> {
    return this.#recorder.queue.flush();
  }

  /** Flushes, and leaves the client running. */
  shutdown(): Promise<void> {
    if (!this.#isShutDown && --processors === 0) shared.bridge = undefined;
    this.#isShutDown = true;
    return this.forceFlush();
  }
}
