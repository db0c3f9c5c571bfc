/**
 * Trace AI agents and run durable workflows with mcpd. Start with {@link Mcpd}.
 *
 * @packageDocumentation
 */

export { paginate, type Run, type RunRequest, type TailRecords } from "./api.js";
export { Mcpd } from "./client.js";
export type { McpdOptions } from "./config.js";
export { ApiError, ConnectionError, RetryableError, StepStoppedError, type StopReason } from "./errors.js";
export type { Stats } from "./export/queue.js";
export { ConsoleSink, RecordingSink, type Sink, type SinkBatch } from "./export/sinks.js";
export type * as api from "./generated/types.js";
export type { IdempotentOptions, RequestOptions } from "./http/route.js";
export { decode as parseJson } from "./json/decode.js";
export { encode as stringifyJson } from "./json/encode.js";
export { activeSpan, traceparent } from "./trace/context.js";
export type { SpanFields, SpanOptions } from "./trace/fields.js";
export type { Scoped } from "./trace/scoped.js";
export type { FeedbackOptions, FeedbackValues, MetricOptions, ScoreOptions, Target } from "./trace/signals.js";
export type { Span } from "./trace/span.js";
export type { StepResult, WorkerHooks, WorkerOptions, WorkerStats } from "./worker/options.js";
export type { StepContext } from "./worker/step.js";
export { Worker } from "./worker/worker.js";
export { type StepBody, type Workflow, type WorkflowOf, workflow } from "./workflow/builder.js";
export type {
  ChildOptions,
  CompensateOptions,
  LoopOptions,
  MapOptions,
  Predicate,
  RetryPolicy,
  SleepOptions,
  StepOptions,
  Typed,
  WaitOptions,
  WorkflowOptions,
} from "./workflow/options.js";
export { typed } from "./workflow/options.js";
export type { Sight } from "./workflow/templates.js";
export { wrapAnthropic, wrapAnthropic as wrap_anthropic } from "./wrappers/anthropic.js";
export type { WrapOpenAIOptions, WrapOptions } from "./wrappers/instrument.js";
export { wrapOpenAI, wrapOpenAI as wrap_openai } from "./wrappers/openai.js";
