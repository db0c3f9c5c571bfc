import type * as api from "../generated/types.js";
import type { Span } from "./span.js";

/** What can be said about a span, when it starts or later. A field that is undefined is left as it is. */
export interface SpanFields {
  /** Any value. It is captured now, so later changes to it are not recorded. */
  input?: unknown;
  output?: unknown;
  /** Added to those already set. */
  attributes?: Readonly<Record<string, unknown>> | undefined;
  /** Added to what is already set. */
  metadata?: Readonly<Record<string, unknown>> | undefined;
  tags?: readonly string[] | undefined;
  sessionId?: string | undefined;
  threadId?: string | undefined;
  userId?: string | undefined;
  entity?: api.Entity | undefined;
  model?: string | undefined;
  provider?: string | undefined;
  modelParameters?: api.ModelParameters | undefined;
  /** Totals include their details. It replaces only the counts that it has. */
  usage?: api.Usage | undefined;
  /** The provider's id for the response, by which two spans of one call count once. */
  responseId?: string | undefined;
  /** In US dollars, for a model that the daemon has no price for. */
  reportedCost?: number | undefined;
  timeToFirstTokenMs?: number | undefined;
  links?: readonly api.Link[] | undefined;
  /** For correlation. It does not shape the tree. */
  externalParentSpanId?: string | undefined;
}

export interface SpanOptions extends SpanFields {
  /** Defaults to `generic`. */
  kind?: api.SpanKind | undefined;
  /** Takes the place of the active span. `null` starts a new trace. */
  parent?: Span | null | undefined;
  /** The W3C header of a caller in another service, in place of the active span. A malformed one starts a new trace. */
  traceparent?: string | readonly string[] | null | undefined;
  /** Overrides the client's setting for this span. */
  capturePayloads?: boolean | undefined;
}

type Shape = "text" | "number" | "json";

/** The fields that go on the wire as they are given, with their names there. */
export const PLAIN_FIELDS: ReadonlyMap<string, readonly [name: keyof api.Span, shape: Shape]> = new Map([
  ["tags", ["tags", "json"]],
  ["sessionId", ["session_id", "text"]],
  ["threadId", ["thread_id", "text"]],
  ["userId", ["user_id", "text"]],
  ["entity", ["entity", "json"]],
  ["model", ["model", "text"]],
  ["provider", ["provider", "text"]],
  ["modelParameters", ["model_parameters", "json"]],
  ["responseId", ["response_id", "text"]],
  ["reportedCost", ["reported_cost", "number"]],
  ["timeToFirstTokenMs", ["time_to_first_token_ms", "number"]],
  ["links", ["links", "json"]],
  ["externalParentSpanId", ["external_parent_span_id", "text"]],
]);
