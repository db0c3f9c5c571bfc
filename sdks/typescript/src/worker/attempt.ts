import { setMaxListeners } from "node:events";
import type { Mcpd } from "../client.js";
import { MAX_DELAY_MS } from "../config.js";
import { type ApiError, describe, RetryableError, StepStoppedError, type StopReason } from "../errors.js";
import type { ErrorClass, Heartbeat, HeartbeatReply, Lease, Leases, Poll } from "../generated/types.js";
import { hasStatus, retry } from "../http/retry.js";
import type { RequestOptions } from "../http/route.js";
import type { RawJson } from "../json/encode.js";
import { enter } from "../trace/context.js";
import { newSpanId, newTraceId } from "../trace/ids.js";
import { parseTraceparent } from "../trace/propagation.js";
import type { StepBody } from "../workflow/builder.js";
import type { Heartbeats } from "./heartbeats.js";
import { Ledger, Tally } from "./ledger.js";
import type { StepResult, WorkerHooks, WorkerStats } from "./options.js";
import { encodeRunValue, stepContext } from "./step.js";

/** What an attempt needs of its worker. */
export interface Host {
  readonly client: Mcpd;
  readonly heartbeats: Heartbeats;
  readonly stats: WorkerStats;
  /** Aborts when a stopping worker gives up its last calls. */
  readonly calling: AbortSignal;
  hook(call: (hooks: WorkerHooks) => unknown): void;
  report(error: unknown): void;
  persist<T>(call: (options: RequestOptions) => Promise<T>, signal: AbortSignal): Promise<T>;
  /** Asks for a lease to take over this one's slot, which saves a poll. Undefined once the worker is stopping. */
  next(): Poll | undefined;
}

type Ending = { ok: true; output: unknown } | { ok: false; error: unknown };

/** The life of one lease in a worker. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly #ledger: Ledger;
  #isLost = false;
  #stopWaiting: ((ending: Ending) => void) | undefined;

  /** Heartbeats start here, since another body may block the event loop before this one's turn comes. */
  constructor(
    private readonly host: Host,
    readonly lease: Lease,
  ) {
    setMaxListeners(0, this.#controller.signal);
    this.#ledger = new Ledger(lease.run_id, lease.step_id, () => host.heartbeats.report(lease.lease_id));
    host.heartbeats.keep(lease, {
      spending: () => this.#ledger.spending(),
      onReply: (reply) => this.#obey(reply),
      // A closing call that has overtaken a heartbeat will hear the same news.
      onError: (error) => this.#ledger.isClosed || this.#handle(error),
    });
  }

  /** Sees the lease to its end, and gives any lease that came with the closing call. It never rejects. */
  async serve(body: StepBody): Promise<Lease[]> {
    if (this.lease.effect === "at_most_once" && !(await this.#confirm())) return this.release(false);
    const result = await this.#run(body);
    const stop: StepStoppedError | undefined = this.#controller.signal.reason;
    // Even on a lost lease, since a late output settles an unknown outcome.
    if (result.ok) return this.#complete(result.output);
    if (!stop) return this.#fail(result.error, result.error instanceof RetryableError ? "retryable" : "permanent");
    return stop.reason === "timeout" ? this.#fail(stop, "timeout") : this.release(true);
  }

  async release(started: boolean): Promise<Lease[]> {
    const { client } = this.host;
    await this.#close((spending, options) => client.releaseLease(this.#id, { ...spending, started }, options)).catch(
      (error) => this.#handle(error),
    );
    return [];
  }

  interrupt(reason: StopReason): void {
    this.#controller.abort(new StepStoppedError(reason));
  }

  /** Stops waiting for a body that ignores its signal. */
  abandon(): void {
    this.#stopWaiting?.({ ok: false, error: this.#controller.signal.reason });
  }

  get #id(): string {
    return this.lease.lease_id;
  }

  /** Makes the heartbeat without which an at-most-once body must not begin. */
  async #confirm(): Promise<boolean> {
    const { signal } = this.#controller;
    try {
      this.#obey(await this.host.persist((options) => this.host.client.heartbeatLease(this.#id, {}, options), signal));
      return !signal.aborted;
    } catch (error) {
      if (error !== signal.reason) this.#handle(error);
      return false;
    }
  }

  async #run(body: StepBody): Promise<StepResult> {
    const { host, lease } = this;
    const parent = parseTraceparent(lease.traceparent) ?? { traceId: newTraceId(), spanId: newSpanId(), sampled: true };
    const scope = { ...parent, recorder: host.client.recorder, tally: new Tally(this.#ledger) };
    const step = stepContext(lease, this.#ledger, this.#controller.signal, (name, value) => this.#save(name, value));
    const limitMs = lease.timeout_ms ?? Infinity;
    const timer = limitMs <= MAX_DELAY_MS ? setTimeout(() => this.interrupt("timeout"), limitMs) : undefined;

    host.stats.inFlight++;
    host.hook((hooks) => hooks.onStepStart?.(lease));
    const began = performance.now();
    const ending = await new Promise<Ending>((resolve) => {
      this.#stopWaiting = resolve;
      enter(scope, async () => body(step)).then(
        (output) => resolve({ ok: true, output }),
        (error: unknown) => resolve({ ok: false, error }),
      );
    });
    const result = { ...ending, durationMs: performance.now() - began };
    clearTimeout(timer);
    host.stats.inFlight--;
    host.hook((hooks) => hooks.onStepEnd?.(lease, result));
    return result;
  }

  async #save(name: string, value: RawJson): Promise<void> {
    // Work that is paid for is worth one try even if the body was just told to stop.
    const save = () => this.host.client.saveCheckpoint(this.#id, { name, value }, { signal: this.host.calling });
    try {
      await retry(save, { signal: this.#controller.signal });
    } catch (error) {
      if (hasStatus(error, 409)) this.#lose(error);
      throw error;
    }
  }

  async #complete(result: unknown): Promise<Lease[]> {
    const { host } = this;
    let output: RawJson;
    try {
      output = encodeRunValue(result);
    } catch (cause) {
      const message = `the output of ${this.lease.path} cannot be sent: ${describe(cause).message}`;
      return this.#fail(new TypeError(message, { cause }), "permanent");
    }
    try {
      const reply = await this.#close((spending, options) =>
        host.client.completeLease(this.#id, { ...spending, output, next: host.next() }, options),
      );
      if (reply.step_error) host.stats.failures.permanent++;
      else host.stats.completions++;
      return reply.leases;
    } catch (error) {
      // Another attempt would only be refused again.
      if (hasStatus(error, 400, 413)) return this.#fail(error, "permanent");
      this.#handle(error);
      return [];
    }
  }

  async #fail(cause: unknown, errorClass: ErrorClass): Promise<Lease[]> {
    const { host } = this;
    const waitMs = (cause instanceof RetryableError ? cause.retryAfterMs : undefined) ?? Number.NaN;
    const failure = {
      error: { ...describe(cause), class: errorClass },
      retry_after_ms: Number.isFinite(waitMs) ? Math.max(Math.ceil(waitMs), 0) : undefined,
    };
    host.stats.failures[errorClass]++;
    try {
      const reply = await this.#close((spending, options) =>
        host.client.failLease(this.#id, { ...spending, ...failure, next: host.next() }, options),
      );
      return reply.leases;
    } catch (error) {
      this.#handle(error);
      return [];
    }
  }

  /** Makes a closing call with the final spending. Heartbeats go on until it is through. */
  async #close(send: (spending: Heartbeat, options: RequestOptions) => Promise<Leases>): Promise<Leases> {
    this.#ledger.isClosed = true;
    const spending = this.#ledger.spending();
    try {
      return await this.host.persist((options) => send(spending, options), this.host.calling);
    } finally {
      this.host.heartbeats.drop(this.#id);
    }
  }

  #obey({ stop }: HeartbeatReply): void {
    if (stop && !this.#ledger.isClosed) this.interrupt(stop);
  }

  #handle(error: unknown): void {
    if (hasStatus(error, 409)) this.#lose(error);
    else this.host.report(error);
  }

  #lose({ code = "unknown" }: ApiError): void {
    if (this.#isLost) return;
    this.#isLost = true;
    if (!this.#ledger.isClosed) this.interrupt("lease_lost");
    const { conflicts } = this.host.stats;
    conflicts[code] = (conflicts[code] ?? 0) + 1;
    this.host.hook((hooks) => hooks.onConflict?.(this.lease, code));
  }
}
