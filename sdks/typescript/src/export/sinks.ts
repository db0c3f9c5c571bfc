import { type Config, MAX_DELAY_MS } from "../config.js";
import type * as api from "../generated/types.js";
import { decode } from "../json/decode.js";
import { encode } from "../json/encode.js";
import { batchJson, type EncodedBatch, type Exporter, type Outcome } from "./batch.js";

/** A batch as the daemon takes it. */
export interface SinkBatch extends api.Batch {
  /** What the OpenTelemetry bridge passed on, as OTLP/JSON `ResourceSpans`. */
  otlp?: unknown[];
}

/** Takes batches in place of the daemon, one at a time. If it throws, or takes three timeouts, the batch has failed. */
export interface Sink {
  export(batch: SinkBatch, options: { signal: AbortSignal; idempotencyKey: string }): void | Promise<void>;
}

/** Keeps what is recorded, for tests. Flush the client before looking. */
export class RecordingSink implements Sink {
  readonly spans: api.Span[] = [];
  readonly logs: api.Log[] = [];
  readonly metrics: api.Metric[] = [];
  readonly scores: api.Score[] = [];
  readonly feedback: api.Feedback[] = [];
  readonly otlp: unknown[] = [];

  export(batch: SinkBatch): void {
    for (const [list, record] of recordsOf(batch)) (this[list] as unknown[]).push(record);
  }
}

/** Writes each signal to standard error, as one line of JSON. */
export class ConsoleSink implements Sink {
  export(batch: SinkBatch): void {
    const lines = recordsOf(batch).map(([list, record]) =>
      encode({ signal: SIGNALS[list], ...record }, undefined, 128),
    );
    process.stderr.write(`${lines.join("\n")}\n`);
  }
}

const SIGNALS = { spans: "span", logs: "log", metrics: "metric", scores: "score", feedback: "feedback", otlp: "otlp" };

function recordsOf(batch: SinkBatch) {
  const lists = Object.keys(SIGNALS) as (keyof typeof SIGNALS)[];
  return lists.flatMap((list) => (batch[list] ?? []).map((record) => [list, record as object] as const));
}

export class SinkExporter implements Exporter {
  constructor(
    private readonly sink: Sink,
    private readonly config: Config,
  ) {}

  async export({ key, records }: EncodedBatch, signal: AbortSignal): Promise<Outcome> {
    const batch = decode(batchJson(this.config.resource, records)) as SinkBatch;
    let timer: NodeJS.Timeout | undefined;
    const expired = new Promise((_, reject) => {
      const limitMs = Math.min(3 * this.config.timeoutMs, MAX_DELAY_MS);
      timer = setTimeout(() => reject(new Error(`the sink took over ${limitMs} ms`)), limitMs).unref();
    });
    try {
      await Promise.race([this.sink.export(batch, { signal, idempotencyKey: key }), expired]);
      return { failed: 0 };
    } finally {
      clearTimeout(timer);
    }
  }
}
