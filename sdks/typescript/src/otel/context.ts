import { type Context, context, createContextKey, isSpanContextValid, TraceFlags, trace } from "@opentelemetry/api";
import type { ContextBridge, Scope } from "../trace/context.js";

/** The key that OpenTelemetry's own exporters set, so that their requests are not traced. */
const SUPPRESS_TRACING = createContextKey("OpenTelemetry SDK Context Key SUPPRESS_TRACING");
const OWN_SUPPRESSION = createContextKey("@mcpd/sdk suppressed tracing");
const SCOPES = Symbol.for("@mcpd/sdk.otel.scopes.v1");

const host = globalThis as { [SCOPES]?: WeakMap<object, Scope> };
host[SCOPES] ??= new WeakMap();

/** The scope that each OpenTelemetry span stands for, in all copies of this package. */
export const scopes = host[SCOPES];

/** The scope of a context's span. One that the processor never saw, as when it is not sampled, takes after `own`. */
export function scopeIn(where: Context, own: Scope | undefined): Scope | undefined {
  const span = trace.getSpan(where);
  const known = span && scopes.get(span);
  if (known) return known;
  const ids = span?.spanContext();
  if (!ids || !isSpanContextValid(ids)) return undefined;
  const { recorder, span: ownSpan, tally } = (ids.traceId === own?.traceId && own) || {};
  const sampled = (ids.traceFlags & TraceFlags.SAMPLED) !== 0;
  return { traceId: ids.traceId, spanId: ids.spanId, sampled, recorder, span: ownSpan, tally };
}

/** Makes each mcpd scope the active span of OpenTelemetry too, so that whichever span is innermost is found there. */
export const bridge: ContextBridge = {
  enter(scope, run) {
    let active = context.active();
    if (!scope) {
      // Were the SDK's requests traced, each export would make a span for the next.
      return context.with(
        trace.deleteSpan(active).setValue(SUPPRESS_TRACING, true).setValue(OWN_SUPPRESSION, true),
        run,
      );
    }
    if (active.getValue(OWN_SUPPRESSION)) active = active.deleteValue(SUPPRESS_TRACING).deleteValue(OWN_SUPPRESSION);
    const { traceId, spanId, sampled } = scope;
    const standIn = trace.wrapSpanContext({
      traceId,
      spanId,
      traceFlags: sampled ? TraceFlags.SAMPLED : TraceFlags.NONE,
    });
    scopes.set(standIn, scope);
    return context.with(trace.setSpan(active, standIn), run);
  },

  current: (own) => scopeIn(context.active(), own) ?? own,
};
