import type { Attributes, HrTime } from "@opentelemetry/api";
import type { Config } from "../config.js";
import { isPayload } from "./conventions.js";
import type { SdkSpan } from "./types.js";

/** One span as an OTLP/JSON `ResourceSpans`. */
export function toResourceSpans(span: SdkSpan, { resource, capturePayloads }: Config): object {
  const { traceId, spanId, traceState } = span.spanContext();
  const { name, version } = span.instrumentationScope ?? span.instrumentationLibrary ?? {};
  const kept = capturePayloads ? undefined : (key: string) => !isPayload(key);
  const own = span.resource.attributes;
  const isUnnamed = String(own["service.name"]).startsWith("unknown_service");
  const origin = {
    "service.version": resource.service_version,
    "deployment.environment.name": own["deployment.environment"] ? undefined : resource.environment,
    ...own,
    "service.name": (isUnnamed && resource.service_name) || own["service.name"],
  };
  const record = {
    traceId,
    spanId,
    traceState: traceState?.serialize(),
    parentSpanId: span.parentSpanContext?.spanId ?? span.parentSpanId,
    name: span.name,
    // OTLP keeps 0 for a kind that is not given.
    kind: span.kind + 1,
    startTimeUnixNano: nanoseconds(span.startTime),
    endTimeUnixNano: nanoseconds(span.endTime),
    attributes: keyValues(span.attributes, kept),
    status: span.status,
    events: span.events.map((event) => ({
      name: event.name,
      timeUnixNano: nanoseconds(event.time),
      // Some conventions send messages as events.
      attributes: capturePayloads || event.name === "exception" ? keyValues(event.attributes) : [],
    })),
    links: span.links.map(({ context, attributes }) => ({
      traceId: context.traceId,
      spanId: context.spanId,
      attributes: keyValues(attributes),
    })),
  };
  return { resource: { attributes: keyValues(origin) }, scopeSpans: [{ scope: { name, version }, spans: [record] }] };
}

const nanoseconds = ([seconds, nanos]: HrTime) => String(BigInt(seconds) * 1_000_000_000n + BigInt(Math.trunc(nanos)));

function keyValues(attributes: Attributes = {}, isKept: (key: string) => boolean = () => true): object[] {
  const given = Object.entries(attributes).filter(([key, value]) => value !== undefined && isKept(key));
  return given.map(([key, value]) => ({ key, value: anyValue(value) }));
}

function anyValue(value: unknown): object {
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  if (Number.isSafeInteger(value)) return { intValue: value };
  if (typeof value === "number") return { doubleValue: Number.isFinite(value) ? value : String(value) };
  return Array.isArray(value) ? { arrayValue: { values: value.map(anyValue) } } : {};
}
