import { promisify } from "node:util";
import { constants, gzip } from "node:zlib";
import type { Config } from "../config.js";
import type { IngestReply } from "../generated/types.js";
import { hasStatus, retry } from "../http/retry.js";
import { startThread } from "../http/thread.js";
import type { Transport } from "../http/transport.js";
import { batchJson, type EncodedBatch, type Exporter, MAX_BATCH_BYTES, type Outcome } from "./batch.js";
import { isExiting } from "./exit.js";

const GZIP_ABOVE_BYTES = 1024;
const compress = promisify(gzip);

interface Reply extends Partial<IngestReply> {
  partialSuccess?: { rejectedSpans?: number | string; errorMessage?: string };
}

const POST_ALL = `
const { requests, timeoutMs, done } = workerData;
(async () => {
  for (const { url, headers, body } of requests) {
    if ((await post(url, headers, body, timeoutMs)).error) break;
  }
})().catch(() => {}).then(() => {
  Atomics.store(done, 0, 1);
  Atomics.notify(done, 0);
});
`;

/** The default exporter: the daemon's ingest route, and its OTLP route for what the bridge passes on. */
export class HttpExporter implements Exporter {
  constructor(
    private readonly transport: Transport,
    private readonly config: Config,
  ) {}

  export(batch: EncodedBatch, signal: AbortSignal): Promise<Outcome> {
    return this.#sendAll(byRoute(batch), performance.now() + 3 * this.config.timeoutMs, signal);
  }

  exportSync(batches: EncodedBatch[]): void {
    const { endpoint, timeoutMs } = this.config;
    const requests = batches.flatMap(byRoute).map((batch) => {
      const { path, body } = this.#request(batch);
      return { url: endpoint + path, headers: { ...this.transport.headers, "idempotency-key": batch.key }, body };
    });
    const done = new Int32Array(new SharedArrayBuffer(4));
    startThread(POST_ALL, { requests, timeoutMs, done }).unref();
    Atomics.wait(done, 0, 0, timeoutMs);
  }

  /** Throws only if nothing got through. */
  async #sendAll(parts: EncodedBatch[], deadline: number, signal: AbortSignal): Promise<Outcome> {
    const total: Outcome = { failed: 0 };
    let givenUp = 0;
    for (const part of parts) {
      const { failed, cause } = await this.#send(part, deadline, signal).catch((error: unknown) => {
        if (++givenUp === parts.length) throw error;
        return { failed: part.records.length, cause: error };
      });
      total.failed += failed;
      total.cause ??= cause;
    }
    return total;
  }

  async #send(batch: EncodedBatch, deadline: number, signal: AbortSignal): Promise<Outcome> {
    const canSplit = batch.records.length > 1;
    const { path, body } = this.#request(batch);
    const bytes = Buffer.from(body);
    // The queue only estimates sizes, and escapes can make a string six times as long.
    if (bytes.length > MAX_BATCH_BYTES && canSplit) return this.#sendAll(halves(batch), deadline, signal);

    const gzipped = bytes.length > GZIP_ABOVE_BYTES;
    const packed = gzipped ? await compress(bytes, { level: constants.Z_BEST_SPEED }) : bytes;
    const exchange = {
      method: "POST",
      path,
      body: packed,
      gzipped,
      idempotencyKey: batch.key,
      background: true,
      signal,
    };
    const timeoutMs = () => Math.ceil(Math.max(1, Math.min(this.config.timeoutMs, deadline - performance.now())));
    try {
      const reply = await retry(() => this.transport.send<Reply | undefined>({ ...exchange, timeoutMs: timeoutMs() }), {
        signal,
        ref: false,
        // A script should not linger for a daemon that is not there.
        proceed: (error, delayMs) => performance.now() + delayMs < deadline && !(isExiting() && isAbsent(error)),
      });
      return {
        failed: reply?.rejected?.length ?? Number(reply?.partialSuccess?.rejectedSpans ?? 0),
        cause: reply?.rejected?.[0]?.message ?? reply?.partialSuccess?.errorMessage,
      };
    } catch (error) {
      if (!hasStatus(error, 413)) throw error;
      return canSplit ? this.#sendAll(halves(batch), deadline, signal) : { failed: 1, cause: error };
    }
  }

  #request({ records }: EncodedBatch): { path: string; body: string } {
    return records[0]?.list === "otlp"
      ? { path: "/v1/traces", body: `{"resourceSpans":[${records.map(({ json }) => json).join(",")}]}` }
      : { path: "/api/v1/ingest", body: batchJson(this.config.resource, records) };
  }
}

function isAbsent(error: unknown): boolean {
  return ["ECONNREFUSED", "ENOTFOUND"].includes(Object(error).cause?.code);
}

function byRoute({ key, records }: EncodedBatch): EncodedBatch[] {
  return [
    { key, records: records.filter(({ list }) => list !== "otlp") },
    { key: `${key}o`, records: records.filter(({ list }) => list === "otlp") },
  ].filter((part) => part.records.length > 0);
}

function halves({ key, records }: EncodedBatch): EncodedBatch[] {
  const middle = records.length >> 1;
  return [
    { key: `${key}a`, records: records.slice(0, middle) },
    { key: `${key}b`, records: records.slice(middle) },
  ];
}
