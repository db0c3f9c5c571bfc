import { Api } from "./api.js";
import { LEVELS, type McpdOptions } from "./config.js";
import type { Stats } from "./export/queue.js";
import type * as api from "./generated/types.js";
import { currentScope, shared } from "./trace/context.js";
import type { SpanFields, SpanOptions } from "./trace/fields.js";
import { Recorder } from "./trace/recorder.js";
import { type Scoped, scoped } from "./trace/scoped.js";
import type { FeedbackOptions, FeedbackValues, MetricOptions, ScoreOptions } from "./trace/signals.js";
import { feedbackRecord, logRecord, metricRecord, scoreRecord, spanRecord } from "./trace/signals.js";
import { Span } from "./trace/span.js";

type Block<T> = (span: Span) => T;

/**
 * A client of an mcpd daemon. Recording never blocks or throws, and never keeps the process alive: what is still
 * queued when the process ends is sent then.
 *
 * @example
 * const mcpd = new Mcpd({ serviceName: "support" });
 * await mcpd.span("answer", { kind: "agent_run", input: question }, async (span) => {
 *   span.set({ output: await answer(question) });
 * });
 */
export class Mcpd extends Api implements AsyncDisposable {
  constructor(options: McpdOptions = {}) {
    super(new Recorder(options));
    shared.newest = this.recorder;
  }

  /**
   * Runs `block` with a new span active, and gives back its result. The span ends when the block returns, its promise
   * settles, or its generator is done. What the block throws is recorded and passed on.
   */
  span<T>(name: string, block: Block<T>): Scoped<T>;
  span<T>(name: string, options: SpanOptions, block: Block<T>): Scoped<T>;
  span(name: string, ...rest: [Block<unknown>] | [SpanOptions, Block<unknown>]): unknown {
    const [options, block] = rest.length === 1 ? [{}, rest[0]] : rest;
    return scoped(this.#starter(name, options ?? {}), block, { of: block, keepsResult: false });
  }

  /**
   * Makes a function that runs `fn` in a span, which is named after it. The argument, or the list if there are several,
   * is the input. The result, or the list of what it yields, is the output, unless `activeSpan()` was given one.
   */
  traced<This, Args extends unknown[], T>(
    fn: (this: This, ...args: Args) => T,
    { name = fn.name || "anonymous", ...options }: SpanOptions & { name?: string } = {},
  ): (this: This, ...args: Args) => Scoped<T> {
    const starter = (args: Args) => this.#starter(name, { input: args.length > 1 ? args : args[0], ...options });
    function tracedFn(this: This, ...args: Args) {
      return scoped(starter(args), () => fn.apply(this, args), { of: fn, keepsResult: true });
    }
    return Object.defineProperties(tracedFn, { name: { value: fn.name }, length: { value: fn.length } }) as never;
  }

  /** Starts a span that you end yourself, or with `using`. It is active only inside its `run`. */
  startSpan(name: string, options?: SpanOptions): Span {
    return new Span(this.recorder, name, options ?? {}, currentScope());
  }

  /** Records a span with no duration under the active one. */
  event(name: string, fields?: SpanFields): void {
    this.startSpan(name, { ...fields, kind: "event" });
  }

  log(level: api.Level, message: string, attributes?: Readonly<Record<string, unknown>>): void {
    const rank = LEVELS.indexOf(level);
    if (rank >= 0 && rank < LEVELS.indexOf(this.recorder.config.logLevel)) return;
    this.recorder.put("logs", () => logRecord(this.recorder, level, message, attributes));
  }

  metric(name: string, value: number, options: MetricOptions = {}): void {
    this.recorder.put("metrics", () => metricRecord(this.recorder, name, value, options));
  }

  /** Records an evaluation of the active span, or of the trace that `options` names. */
  score(scorerId: string, value: number, options: ScoreOptions): void {
    this.recorder.put("scores", () => scoreRecord(this.recorder, scorerId, value, options));
  }

  /** Records a person's judgement of the active span, or of the trace that `options` names. */
  feedback<Kind extends api.FeedbackKind>(
    kind: Kind,
    value: FeedbackValues[Kind],
    options: FeedbackOptions = {},
  ): void {
    this.recorder.put("feedback", () => feedbackRecord(this.recorder, kind, value, options));
  }

  /** Queues a finished span as it is, whatever the sampling and the active span. */
  record(span: api.Span): void {
    this.recorder.put("spans", () => spanRecord(this.recorder, span));
  }

  stats(): Stats {
    return this.recorder.queue.stats();
  }

  /** Waits until all that was queued before has been sent, or a batch is given up. It never rejects: see `stats`. */
  flush(): Promise<void> {
    return this.recorder.queue.flush();
  }

  /** Flushes for up to one timeout, and drops whatever is recorded later. It never rejects, and may be called again. */
  shutdown(): Promise<void> {
    return this.recorder.queue.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.shutdown();
  }

  /** A generator starts its span when it is first read, but under the span in which it was made. */
  #starter(name: string, options: SpanOptions): () => Span {
    const active = currentScope();
    return () => new Span(this.recorder, name, options, active);
  }
}
