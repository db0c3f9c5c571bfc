import { type Config, type McpdOptions, resolveConfig } from "../config.js";
import { describe } from "../errors.js";
import type { ListName } from "../export/batch.js";
import { HttpExporter } from "../export/http.js";
import { Queue } from "../export/queue.js";
import { SinkExporter } from "../export/sinks.js";
import { Transport } from "../http/transport.js";
import { encode, RawJson } from "../json/encode.js";
import { sampler } from "./ids.js";

export const MAX_VALUE_BYTES = 4 << 20;
const MAX_RECORD_BYTES = 16 << 20;
const WARNING_INTERVAL_MS = 60_000;

/** A value as it was when it was set. A string cannot change, so it is encoded only when it is sent. */
export type Captured = string | RawJson;

export const sizeOf = (value: Captured | undefined): number =>
  value === undefined ? 0 : (typeof value === "string" ? value : value.json).length;

/** The working parts of a client, which its spans, workers and wrappers share. */
export class Recorder {
  readonly config: Config;
  readonly transport: Transport;
  readonly queue: Queue;
  readonly samples: (traceId: string) => boolean;
  readonly #logger: NonNullable<McpdOptions["logger"]>;
  readonly #warnedAt = new Map<string, number>();

  constructor(options: McpdOptions) {
    this.#logger = options.logger ?? console;
    this.config = resolveConfig(options, (message) => this.#log(message));
    this.transport = new Transport(this.config);
    this.samples = sampler(this.config.sampleRate);
    const { sink } = options;
    const exporter = sink ? new SinkExporter(sink, this.config) : new HttpExporter(this.transport, this.config);
    this.queue = new Queue(this.config, exporter, (what, cause) => this.warn(what, cause));
  }

  warn(what: string, cause: unknown): void {
    const now = performance.now();
    if (now - (this.#warnedAt.get(what) ?? -Infinity) < WARNING_INTERVAL_MS) return;
    this.#warnedAt.set(what, now);
    this.#log(`${what}: ${describe(cause).message}`);
  }

  /** A value with no JSON form, or that is too large, becomes a string that says so. */
  capture(value: unknown, maxBytes = MAX_VALUE_BYTES): Captured {
    // No escape is longer than six bytes.
    if (typeof value === "string" && value.length * 6 + 2 <= maxBytes) return value;
    try {
      return new RawJson(encode(value, maxBytes));
    } catch (error) {
      this.warn("a value was cut", error);
      return `[mcpd: cut, ${describe(error).message.slice(0, 200)}]`;
    }
  }

  /** Captures attributes one by one, so that a bad one does not cost the others. They share the room of one value. */
  captureEach(values: object | null | undefined, into = new Map<string, Captured>()): Map<string, Captured> {
    let room = MAX_VALUE_BYTES;
    for (const value of into.values()) room -= sizeOf(value);
    for (const [key, value] of Object.entries(values ?? {})) {
      if (value === undefined) continue;
      room += sizeOf(into.get(key));
      const captured = this.capture(value, Math.max(room, 0));
      into.set(key, captured);
      room -= sizeOf(captured);
    }
    return into;
  }

  /** Queues what `make` gives. If that throws or cannot be encoded, the record is counted as rejected. */
  put(list: ListName, make: () => object): void {
    if (!this.config.enabled) return;
    try {
      const json = encode(make(), MAX_RECORD_BYTES);
      this.queue.put(list, json, json.length);
    } catch (error) {
      this.queue.reject(error);
    }
  }

  #log(message: string): void {
    try {
      this.#logger.warn(`mcpd: ${message}`);
    } catch {
      // There is nowhere left to say so.
    }
  }
}
