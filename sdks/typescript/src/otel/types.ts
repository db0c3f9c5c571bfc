import type { Attributes, HrTime, Link, SpanContext, SpanStatus } from "@opentelemetry/api";

interface InstrumentationScope {
  readonly name: string;
  readonly version?: string | undefined;
}

/** What the bridge reads of a span of the OpenTelemetry SDK, in version 1 or 2. */
export interface SdkSpan {
  readonly name: string;
  readonly kind: number;
  readonly startTime: HrTime;
  readonly endTime: HrTime;
  readonly status: SpanStatus;
  readonly attributes: Attributes;
  readonly links: readonly Link[];
  readonly events: readonly { name: string; time: HrTime; attributes?: Attributes | undefined }[];
  readonly resource: { readonly attributes: Attributes };
  readonly parentSpanContext?: SpanContext | undefined;
  readonly instrumentationScope?: InstrumentationScope;
  readonly parentSpanId?: string | undefined;
  readonly instrumentationLibrary?: InstrumentationScope;
  spanContext(): SpanContext;
}
