import type * as api from "../generated/types.js";
import { timestamp } from "./clock.js";
import { currentScope } from "./context.js";
import { isSpanId, isTraceId } from "./ids.js";
import type { Recorder } from "./recorder.js";

type Attributes = Readonly<Record<string, unknown>>;

/** What a score or a piece of feedback is about. Without `traceId`, it is the active span. */
export interface Target {
  traceId?: string | undefined;
  spanId?: string | undefined;
  /** A record with a known id replaces the earlier one. */
  id?: string | undefined;
  metadata?: Attributes | undefined;
}

export interface MetricOptions {
  /** Defaults to `gauge`. */
  kind?: api.MetricKind | undefined;
  unit?: string | undefined;
  attributes?: Attributes | undefined;
}

export interface ScoreOptions extends Target {
  min: number;
  max: number;
  reason?: string | undefined;
  /** Of the scorer. */
  version?: string | undefined;
}

export interface FeedbackOptions extends Target {
  comment?: string | undefined;
  authorId?: string | undefined;
  authorType?: string | undefined;
}

/** The value that each kind of feedback takes. */
export interface FeedbackValues {
  thumbs: "up" | "down";
  rating: number;
  comment: unknown;
  correction: unknown;
}

export function logRecord(recorder: Recorder, level: api.Level, message: string, attributes?: Attributes): api.Log {
  return { ...here(), level, message: String(message), attributes: captured(recorder, attributes) };
}

export function metricRecord(recorder: Recorder, name: string, value: number, options: MetricOptions): api.Metric {
  const { kind = "gauge", unit, attributes } = options;
  return { ...here(), name, value, kind, unit, attributes: captured(recorder, attributes) };
}

export function scoreRecord(recorder: Recorder, scorerId: string, value: number, options: ScoreOptions): api.Score {
  const { min, max, reason, version } = options;
  if (!(min <= value && value <= max)) throw new RangeError(`the score ${value} is not from ${min} to ${max}`);
  return { ...about(recorder, options), scorer_id: scorerId, value, min, max, reason, version };
}

export function feedbackRecord(
  recorder: Recorder,
  kind: api.FeedbackKind,
  value: unknown,
  options: FeedbackOptions,
): api.Feedback {
  const { comment, authorId: author_id, authorType: author_type } = options;
  return { ...about(recorder, options), kind, value: recorder.capture(value), comment, author_id, author_type };
}

export function spanRecord(recorder: Recorder, span: api.Span): api.Span {
  checkIds(span.trace_id, span.span_id ?? "", span.parent_span_id);
  const [input, output] = [span.input, span.output].map((value) =>
    value == null ? undefined : recorder.capture(value),
  );
  const [attributes, metadata] = [span.attributes, span.metadata].map((values) => captured(recorder, values as object));
  return { ...span, input, output, attributes, metadata };
}

function here() {
  const scope = currentScope();
  return { time: timestamp(), trace_id: scope?.traceId, span_id: scope?.spanId };
}

function about(recorder: Recorder, { id, metadata, ...target }: Target) {
  const active = target.traceId === undefined ? currentScope() : undefined;
  const [trace_id, span_id] = [target.traceId ?? active?.traceId, target.spanId ?? active?.spanId];
  if (trace_id === undefined) throw new TypeError("there is no active span, and no traceId was given");
  checkIds(trace_id, span_id);
  return { id, time: timestamp(), trace_id, span_id, metadata: captured(recorder, metadata) };
}

function checkIds(traceId: unknown, ...spanIds: unknown[]): void {
  if (!isTraceId(traceId)) throw new TypeError(`"${traceId}" is not a trace id`);
  for (const id of spanIds) if (id != null && !isSpanId(id)) throw new TypeError(`"${id}" is not a span id`);
}

function captured(recorder: Recorder, values: object | undefined): object | undefined {
  return values && recorder.captureEach(values);
}
