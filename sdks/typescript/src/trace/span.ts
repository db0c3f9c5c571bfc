import { describe, isCancellation } from "../errors.js";
import type { Entry } from "../export/queue.js";
import type * as api from "../generated/types.js";
import { encode, RawJson } from "../json/encode.js";
import type { Tally } from "../worker/ledger.js";
import { timestamp, wallTime } from "./clock.js";
import { enter, type Scope } from "./context.js";
import { PLAIN_FIELDS, type SpanFields, type SpanOptions } from "./fields.js";
import { newSpanId, newTraceId } from "./ids.js";
import { formatTraceparent, parseTraceparent } from "./propagation.js";
import { type Captured, MAX_VALUE_BYTES, type Recorder, sizeOf } from "./recorder.js";
import { combineUsage, override } from "./usage.js";

/** Stands for a record's ids, times and field names in the queue's count of bytes. */
const OVERHEAD_BYTES = 512;

/** A unit of work in a trace. No method throws, and once it has ended, none changes it. */
export class Span implements Disposable {
  readonly traceId: string;
  readonly spanId: string = newSpanId();
  /** Whether its trace is kept. One that is not still has ids, and its usage still counts towards a step. */
  readonly sampled: boolean;
  /** @internal */
  readonly recorder: Recorder;
  /** @internal */
  readonly tally: Tally | undefined;

  readonly #name: string;
  readonly #kind: api.SpanKind | undefined;
  readonly #parentId: string | undefined;
  readonly #isRecorded: boolean;
  readonly #captures: boolean;
  readonly #began = performance.now();
  readonly #startTime = wallTime(this.#began);
  #endTime: number | undefined;
  #entry: Entry | undefined;
  #input: Captured | undefined;
  #output: Captured | undefined;
  #usage: api.Usage | undefined;
  #attributes: Map<string, Captured> | undefined;
  #metadata: Map<string, Captured> | undefined;
  /** All other fields, by their names on the wire. */
  #fields: Map<keyof api.Span, Captured> | undefined;

  /** @internal */
  constructor(recorder: Recorder, name: string, options: SpanOptions, active: Scope | undefined) {
    const parent = parentOf(options, active);
    this.recorder = recorder;
    this.traceId = parent?.traceId ?? newTraceId();
    this.sampled = parent?.sampled ?? recorder.samples(this.traceId);
    this.tally = parent?.tally?.child();
    this.#name = name;
    this.#kind = options.kind;
    this.#parentId = parent?.spanId;
    this.#isRecorded = this.sampled && recorder.config.enabled;
    this.#captures = this.#isRecorded && (options.capturePayloads ?? recorder.config.capturePayloads);
    if (this.tally) this.tally.kind = options.kind;
    this.set(options);
    if (options.kind === "event") this.#endAt(this.#startTime);
    else this.#queue();
  }

  /** The W3C header that puts another service's spans under this one. */
  get traceparent(): string {
    return formatTraceparent(this);
  }

  /** Whether an input or output would be kept, and so is worth preparing. */
  get capturesPayloads(): boolean {
    return this.#captures;
  }

  /** @internal With this, a span is its own `Scope`. */
  get span(): Span {
    return this;
  }

  /** @internal */
  get hasOutput(): boolean {
    return this.#output !== undefined;
  }

  set(fields: SpanFields): this {
    if (this.#endTime !== undefined || !(this.#isRecorded || this.tally)) return this;
    for (const key in fields) {
      try {
        const value = fields[key as keyof SpanFields];
        if (value !== undefined) this.#setField(key, value);
      } catch (error) {
        this.recorder.warn("a span's field was left out", error);
      }
    }
    return this;
  }

  /** Marks the span as failed, or as cancelled if the error is an abort. It does not end it. */
  recordError(error: unknown): this {
    const described = describe(error);
    if (isCancellation(described)) return this.cancel();
    if (this.#endTime === undefined) this.#put("status", "error").#put("error", new RawJson(encode(described)));
    return this;
  }

  /** Marks the span as cancelled, unless it has failed. It does not end it. */
  cancel(): this {
    return this.#endTime !== undefined || this.#fields?.has("status") ? this : this.#put("status", "cancelled");
  }

  /** Records a child that has no duration. */
  event(name: string, fields?: SpanFields): void {
    new Span(this.recorder, name, { capturePayloads: this.#captures, ...fields, kind: "event" }, this);
  }

  /** Calls `block` with this span active, and does not end it. */
  run<T>(block: () => T): T {
    return enter(this, block);
  }

  /** Ends the span, after setting any last fields. Only the first end counts. */
  end(fields?: SpanFields): void {
    if (this.#endTime !== undefined) return;
    if (fields) this.set(fields);
    this.#endAt(this.#startTime + (performance.now() - this.#began));
  }

  [Symbol.dispose](): void {
    this.end();
  }

  /** @internal */
  toRecord(): string {
    const head = JSON.stringify({
      trace_id: this.traceId,
      span_id: this.spanId,
      parent_span_id: this.#parentId,
      name: typeof this.#name === "string" ? this.#name : describe(this.#name).message,
      kind: typeof this.#kind === "string" ? this.#kind : undefined,
      start_time: timestamp(this.#startTime),
      end_time: this.#endTime === undefined ? undefined : timestamp(this.#endTime),
      usage: this.#usage,
    });
    let json = head.slice(0, -1);
    if (this.#input !== undefined) json += `,${member("input", this.#input)}`;
    if (this.#output !== undefined) json += `,${member("output", this.#output)}`;
    if (this.#attributes) json += `,"attributes":${objectJson(this.#attributes)}`;
    if (this.#metadata) json += `,"metadata":${objectJson(this.#metadata)}`;
    for (const [name, value] of this.#fields ?? []) {
      // A span with no end is running, whatever has been marked on it.
      if (name !== "status" || this.#endTime !== undefined) json += `,${member(name, value)}`;
    }
    return `${json}}`;
  }

  #setField(key: string, value: unknown): void {
    const { recorder } = this;
    switch (key) {
      case "input":
        if (this.#captures) this.#input = recorder.capture(value);
        return;
      case "output":
        if (this.#captures) this.#output = recorder.capture(value);
        return;
      case "usage":
        this.#usage = combineUsage(this.#usage, value as api.Usage, override);
        return;
      case "attributes":
        this.#attributes = recorder.captureEach(value as object, this.#attributes);
        return;
      case "metadata":
        this.#metadata = recorder.captureEach(value as object, this.#metadata);
        return;
    }
    const field = PLAIN_FIELDS.get(key);
    if (!field || value === null) return;
    const [name, shape] = field;
    if (shape === "text") this.#put(name, String(value));
    else this.#put(name, new RawJson(encode(shape === "number" ? Number(value) : value, MAX_VALUE_BYTES)));
  }

  #put(name: keyof api.Span, value: Captured): this {
    this.#fields ??= new Map();
    this.#fields.set(name, value);
    return this;
  }

  #endAt(time: number): void {
    this.#endTime = time;
    const marks = this.tally?.report({
      model: this.#text("model"),
      provider: this.#text("provider"),
      responseId: this.#text("response_id"),
      usage: this.#usage,
      start: this.#startTime,
      end: time,
    });
    if (marks) this.#put("run_id", marks.runId).#put("step_id", marks.stepId);
    this.#queue();
  }

  #text(name: keyof api.Span): string | undefined {
    return this.#fields?.get(name) as string | undefined;
  }

  /** A start that is still waiting will be sent as the span is by then, so the end needs no entry of its own. */
  #queue(): void {
    if (!this.#isRecorded) return;
    const payloads = sizeOf(this.#input) + sizeOf(this.#output);
    const size = OVERHEAD_BYTES + payloads + total(this.#attributes) + total(this.#metadata) + total(this.#fields);
    if (this.#entry?.isWaiting) this.recorder.queue.resize(this.#entry, size);
    else this.#entry = this.recorder.queue.put("spans", this, size);
  }
}

function parentOf({ parent, traceparent }: SpanOptions, active: Scope | undefined): Scope | undefined {
  if (parent !== undefined) return parent ?? undefined;
  if (traceparent === undefined || traceparent === null) return active;
  const remote = parseTraceparent(traceparent);
  return remote && remote.traceId === active?.traceId ? { ...remote, tally: active.tally } : remote;
}

function member(name: string, value: Captured): string {
  return `${JSON.stringify(name)}:${typeof value === "string" ? JSON.stringify(value) : value.json}`;
}

function objectJson(values: Map<string, Captured>): string {
  return `{${Array.from(values, ([name, value]) => member(name, value)).join(",")}}`;
}

function total(values: Map<string, Captured> | undefined): number {
  let size = 0;
  if (values) for (const [name, value] of values) size += name.length + sizeOf(value);
  return size;
}
