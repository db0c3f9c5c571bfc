/** A span's place in a trace. */
export interface SpanContext {
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
}

const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;

/** Reads a W3C `traceparent` header. A later version may have more fields. */
export function parseTraceparent(header: unknown): SpanContext | undefined {
  const [, version, traceId, spanId, flags, more] =
    (typeof header === "string" && TRACEPARENT.exec(header.trim())) || [];
  if (!traceId || !spanId || (version === "00" && more !== undefined)) return undefined;
  return { traceId, spanId, sampled: (Number(`0x${flags}`) & 1) === 1 };
}

export function formatTraceparent({ traceId, spanId, sampled }: SpanContext): string {
  return `00-${traceId}-${spanId}-${sampled ? "01" : "00"}`;
}
