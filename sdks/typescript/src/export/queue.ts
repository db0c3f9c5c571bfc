import { type Config, MAX_DELAY_MS } from "../config.js";
import { untraced } from "../trace/context.js";
import { newTraceId } from "../trace/ids.js";
import { type EncodedBatch, type Exporter, type ListName, MAX_BATCH_BYTES, type Outcome } from "./batch.js";
import { finishAtExit, forgetAtExit, type Unfinished } from "./exit.js";

const MAX_QUEUE_BYTES = 64 << 20;

/** What became of the records that a client made. All but `capacity` add up to their number. */
export interface Stats {
  /** Waiting, or in flight. */
  queued: number;
  /** Pushed out of a full queue, or made after shutdown. */
  dropped: number;
  capacity: number;
  exported: number;
  /** Given up, or refused by the daemon. */
  failed: number;
  /** Malformed, and so never queued. */
  rejected: number;
}

export interface Entry {
  readonly list: ListName;
  /** A span takes its wire form only when it leaves the queue, which keeps that work from the code that recorded it. */
  readonly source: string | { toRecord(): string };
  size: number;
  isWaiting: boolean;
}

/** A flush of the entries before a position. Positions number the entries in order of arrival. */
interface Waiter {
  before: number;
  /** It goes on waiting after a batch is given up. */
  isPersistent: boolean;
  release(): void;
}

/** Holds records, and feeds them to an exporter one batch at a time. While it is empty, nothing refers to it. */
export class Queue implements Unfinished {
  readonly #counts = { dropped: 0, exported: 0, failed: 0, rejected: 0 };
  readonly #waiters = new Set<Waiter>();
  /** Entries are taken by moving `#first`, since `shift` copies a long array. */
  #entries: (Entry | undefined)[] = [];
  #first = 0;
  #bytes = 0;
  #head = 0;
  /** The entries before this position are sent even in a batch that is not full. */
  #due = 0;
  #flight: { at: number; batch: EncodedBatch; controller: AbortController } | undefined;
  #isDraining = false;
  #timer: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  constructor(
    private readonly config: Config,
    private readonly exporter: Exporter,
    private readonly warn: (what: string, cause: unknown) => void,
  ) {}

  put(list: ListName, source: Entry["source"], size: number): Entry | undefined {
    if (this.#closing || size > MAX_QUEUE_BYTES) {
      this.#counts.dropped++;
      return undefined;
    }
    const entry = { list, source, size: 0, isWaiting: true };
    this.#entries.push(entry);
    this.resize(entry, size);
    return entry;
  }

  /** Takes note of the new size of an entry that is still waiting. */
  resize(entry: Entry, size: number): void {
    this.#bytes += size - entry.size;
    entry.size = size;
    while (this.#length > this.config.maxQueue || this.#bytes > MAX_QUEUE_BYTES) {
      this.#shift();
      this.#counts.dropped++;
    }
    this.#schedule();
  }

  reject(cause: unknown): void {
    this.#counts.rejected++;
    this.warn("a record was rejected", cause);
  }

  stats(): Stats {
    return { queued: this.#queued, capacity: this.config.maxQueue, ...this.#counts };
  }

  flush(): Promise<void> {
    return this.#wait(false, MAX_DELAY_MS);
  }

  close(): Promise<void> {
    this.#closing ??= this.#finish(true);
    return this.#closing;
  }

  beforeExit(): Promise<void> {
    return this.#finish(false);
  }

  exit(): void {
    const batches = this.#flight ? [this.#flight.batch] : [];
    try {
      while (this.#length > 0) batches.push(this.#take());
      if (batches.length > 0) this.exporter.exportSync?.(batches);
    } catch (error) {
      this.warn("signals were lost at exit", error);
    }
  }

  get #length(): number {
    return this.#entries.length - this.#first;
  }

  get #queued(): number {
    return this.#length + (this.#flight?.batch.records.length ?? 0);
  }

  get #isReady(): boolean {
    const isFull = this.#length >= this.config.maxBatch || this.#bytes >= MAX_BATCH_BYTES;
    return isFull || (this.#length > 0 && this.#head < this.#due);
  }

  /** Flushes for up to one timeout, and writes off what is left of that. */
  async #finish(isPersistent: boolean): Promise<void> {
    const end = this.#head + this.#length;
    await this.#wait(isPersistent, this.config.timeoutMs);
    const before = this.#queued;
    if (this.#flight && this.#flight.at < end) {
      this.#flight.controller.abort();
      this.#flight = undefined;
    }
    while (this.#head < end) this.#shift();
    const lost = before - this.#queued;
    this.#counts.failed += lost;
    if (lost > 0) this.warn("signals were lost at shutdown", `${lost} could not be sent`);
    this.#wake(false);
  }

  #wait(isPersistent: boolean, limitMs: number): Promise<void> {
    return new Promise((resolve) => {
      const release = () => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve();
      };
      // Exports do not keep the process alive, so this timer must while someone is waiting for them.
      const timer = setTimeout(release, limitMs);
      const waiter = { before: this.#head + this.#length, isPersistent, release };
      this.#waiters.add(waiter);
      this.#due = waiter.before;
      this.#schedule();
      this.#wake(false);
    });
  }

  #wake(gaveUp: boolean): void {
    const unsent = this.#flight?.at ?? this.#head;
    for (const waiter of this.#waiters) {
      if (waiter.before <= unsent || (gaveUp && !waiter.isPersistent)) waiter.release();
    }
    if (this.#queued > 0) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    forgetAtExit(this);
  }

  /** Sees to it that whatever is waiting will be sent. */
  #schedule(): void {
    if (!this.#isDraining && this.#isReady) {
      this.#isDraining = true;
      untraced(() => setImmediate(() => void this.#drain()));
    }
    if (this.#timer === undefined && this.#length > 0) {
      this.#timer = untraced(() => setTimeout(() => this.#tick(), this.config.flushIntervalMs).unref());
      finishAtExit(this);
    }
  }

  #tick(): void {
    this.#timer = undefined;
    this.#due = this.#head + this.#length;
    this.#schedule();
  }

  async #drain(): Promise<void> {
    while (this.#isReady) {
      const flight = { at: this.#head, batch: this.#take(), controller: new AbortController() };
      const count = flight.batch.records.length;
      this.#flight = flight;
      const outcome: Outcome & { gaveUp?: true } = await this.exporter
        .export(flight.batch, flight.controller.signal)
        .catch((cause: unknown) => ({ failed: count, cause, gaveUp: true }));
      if (flight.controller.signal.aborted) continue;
      const failed = Math.min(outcome.failed, count);
      this.#flight = undefined;
      this.#counts.failed += failed;
      this.#counts.exported += count - failed;
      if (failed > 0) this.warn("an export failed", outcome.cause);
      this.#wake(outcome.gaveUp ?? false);
    }
    this.#isDraining = false;
    // What a flush waits for may have been dropped since the last batch.
    this.#wake(false);
  }

  #take(): EncodedBatch {
    const records = [];
    for (let bytes = 0; this.#length > 0 && records.length < this.config.maxBatch; ) {
      bytes += this.#entries[this.#first]?.size ?? 0;
      if (bytes > MAX_BATCH_BYTES && records.length > 0) break;
      const { list, source } = this.#shift();
      records.push({ list, json: typeof source === "string" ? source : source.toRecord() });
    }
    return { key: newTraceId(), records };
  }

  #shift(): Entry {
    const entry = this.#entries[this.#first] as Entry;
    this.#entries[this.#first++] = undefined;
    if (this.#first * 2 >= this.#entries.length) {
      this.#entries = this.#entries.slice(this.#first);
      this.#first = 0;
    }
    this.#head++;
    this.#bytes -= entry.size;
    entry.isWaiting = false;
    return entry;
  }
}
