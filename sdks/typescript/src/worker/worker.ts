import { once, setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { Mcpd } from "../client.js";
import type { Lease, Poll, Served } from "../generated/types.js";
import { backoffMs, isTransient, pause, retry } from "../http/retry.js";
import type { RequestOptions } from "../http/route.js";
import { untraced } from "../trace/context.js";
import { newSpanId } from "../trace/ids.js";
import type { WorkflowOf } from "../workflow/builder.js";
import { Attempt, type Host } from "./attempt.js";
import { Heartbeats } from "./heartbeats.js";
import type { WorkerHooks, WorkerOptions, WorkerStats } from "./options.js";

const MAX_PER_POLL = 100;
/** How long a body that a stop has interrupted gets to return. */
const GRACE_MS = 1_000;
/** Keeps a worker from spinning on a step that it cannot run. */
const UNSERVABLE_PAUSE_MS = 250;

/**
 * Runs the bodies of workflows. It keeps the process alive from its start until it is stopped, and can start once.
 *
 * @example
 * const stopping = new AbortController();
 * process.once("SIGTERM", () => stopping.abort());
 * await new Worker(mcpd, [refunds], { concurrency: 4 }).run({ signal: stopping.signal });
 */
export class Worker implements AsyncDisposable {
  readonly id: string;
  readonly #client: Mcpd;
  readonly #workflows: readonly WorkflowOf[];
  readonly #options: WorkerOptions;
  // A stop ends these in turn.
  readonly #polling = new AbortController();
  readonly #calling = new AbortController();
  readonly #attempts = new Map<Attempt, Promise<void>>();
  readonly #stats: WorkerStats = {
    claims: 0,
    inFlight: 0,
    completions: 0,
    failures: { retryable: 0, timeout: 0, permanent: 0 },
    conflicts: {},
    unservable: 0,
  };
  /** The slots that neither hold a lease nor are being polled for. */
  #free: number;
  #onFree: (() => void) | undefined;
  #served: Served[] = [];
  #starting: Promise<Host> | undefined;
  #pollLoop: Promise<void> | undefined;
  #stopping: Promise<void> | undefined;

  constructor(client: Mcpd, workflows: WorkflowOf | readonly WorkflowOf[], options: WorkerOptions = {}) {
    const { id = `${hostname()}-${newSpanId()}`, concurrency = 10 } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency: expected a whole number of at least 1, got ${concurrency}`);
    }
    this.id = id;
    this.#client = client;
    this.#workflows = [workflows].flat();
    this.#options = options;
    this.#free = concurrency;
    setMaxListeners(0, this.#polling.signal, this.#calling.signal);
  }

  /** Registers the workflows, waiting for the daemon until the worker is stopped, and then serves in the background. */
  async start(): Promise<this> {
    if (this.#starting || this.#stopping) throw new Error("a worker can start only once");
    this.#starting = untraced(() => this.#begin());
    await this.#starting;
    return this;
  }

  /** Starts the worker, serves until the signal aborts or `stop` is called, and returns once it has stopped. */
  async run({ signal }: RequestOptions = {}): Promise<void> {
    if (signal?.aborted) return;
    const stop = () => void this.stop();
    const polling = this.#polling.signal;
    signal?.addEventListener("abort", stop);
    try {
      await this.start();
      if (!polling.aborted) await once(polling, "abort");
    } catch (error) {
      if (error !== polling.reason) throw error;
    } finally {
      signal?.removeEventListener("abort", stop);
    }
    await this.stop();
  }

  /** Stops claiming steps, and waits for running bodies. Those that outlast the drain are aborted and released. */
  stop({ drainMs = this.#options.drainMs ?? 30_000 }: Pick<WorkerOptions, "drainMs"> = {}): Promise<void> {
    this.#stopping ??= this.#end(drainMs);
    return this.#stopping;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  stats(): WorkerStats {
    return structuredClone(this.#stats);
  }

  async #begin(): Promise<Host> {
    await this.#persist((options) => this.#register(options), this.#polling.signal);
    const host: Host = {
      client: this.#client,
      heartbeats: await Heartbeats.start(this.#client.recorder, (error) => this.#report(error)),
      stats: this.#stats,
      calling: this.#calling.signal,
      hook: (call) => this.#hook(call),
      report: (error) => this.#report(error),
      persist: (call, signal) => this.#persist(call, signal),
      next: () => (this.#polling.signal.aborted ? undefined : this.#request(1)),
    };
    if (this.#served.length > 0) this.#pollLoop = this.#poll(host);
    return host;
  }

  async #end(drainMs: number): Promise<void> {
    this.#polling.abort();
    this.#onFree?.();
    const host = await this.#starting?.catch(() => undefined);
    await this.#pollLoop;
    await this.#settle(drainMs);
    for (const attempt of this.#attempts.keys()) attempt.interrupt("shutdown");
    await this.#settle(GRACE_MS);
    for (const attempt of this.#attempts.keys()) attempt.abandon();
    await this.#settle(this.#client.recorder.config.timeoutMs);
    this.#calling.abort();
    await Promise.all(this.#attempts.values());
    await host?.heartbeats.stop();
  }

  /** Waits until no lease is held, but no longer than `limitMs`. */
  async #settle(limitMs: number): Promise<void> {
    const settled = new AbortController();
    const idle = async () => {
      while (this.#attempts.size > 0) await Promise.all(this.#attempts.values());
      settled.abort();
    };
    await Promise.race([pause(limitMs, settled.signal), idle()]);
  }

  async #register(options: RequestOptions): Promise<void> {
    const served = [];
    for (const workflow of this.#workflows) {
      const { name, version } = await this.#client.registerWorkflow(workflow.name, workflow, options);
      // To name no steps would be to ask for all of them.
      if (workflow.bodies.size > 0) served.push({ name, version, steps: [...workflow.bodies.keys()] });
    }
    this.#served = served;
  }

  #request(max: number): Poll {
    const { resource, capturePayloads } = this.#client.recorder.config;
    return { worker_id: this.id, workflows: this.#served, max, resource, capture_payloads: capturePayloads };
  }

  async #poll(host: Host): Promise<void> {
    const { signal } = this.#polling;
    let failures = 0;
    while (!signal.aborted) {
      if (this.#free === 0) {
        await new Promise<void>((resolve) => (this.#onFree = resolve));
        continue;
      }
      const slots = Math.min(this.#free, MAX_PER_POLL);
      this.#free -= slots;
      try {
        const request = { ...this.#request(slots), wait_ms: this.#options.pollWaitMs ?? 30_000 };
        this.#dispatch(host, (await this.#client.pollLeases(request, { signal })).leases, slots);
        failures = 0;
      } catch (error) {
        this.#free += slots;
        this.#report(error);
        await pause(backoffMs(failures++, error), signal);
        // The daemon may have come back without its data.
        if (!isTransient(error)) await this.#register({ signal }).catch((cause) => this.#report(cause));
      }
    }
  }

  /** Serves leases in the slots held for them, and frees the others. One too many is left to lapse, at no attempt. */
  #dispatch(host: Host, leases: Lease[], slots: number): void {
    const attempts = leases.slice(0, slots).map((lease) => new Attempt(host, lease));
    for (const attempt of attempts) {
      const served = this.#serve(attempt).then((next) => {
        this.#attempts.delete(attempt);
        this.#dispatch(host, next ?? [], 1);
      });
      this.#attempts.set(attempt, served);
    }
    this.#free += slots - attempts.length;
    this.#onFree?.();
  }

  async #serve(attempt: Attempt): Promise<Lease[]> {
    const { lease } = attempt;
    this.#stats.claims++;
    this.#hook((hooks) => hooks.onLease?.(lease));
    const body = this.#workflows.find(({ name }) => name === lease.workflow)?.bodies.get(lease.step_id);
    if (body) return this.#polling.signal.aborted ? attempt.release(false) : attempt.serve(body);
    this.#stats.unservable++;
    await attempt.release(false);
    await pause(UNSERVABLE_PAUSE_MS, this.#polling.signal);
    return [];
  }

  /** Repeats a call through an outage, until the signal aborts. */
  #persist<T>(call: (options: RequestOptions) => Promise<T>, signal: AbortSignal): Promise<T> {
    const proceed = (error: unknown) => {
      this.#report(error);
      return true;
    };
    return retry(() => call({ signal }), { signal, proceed });
  }

  #report(error: unknown): void {
    if (error === this.#polling.signal.reason || error === this.#calling.signal.reason) return;
    if (this.#options.onError) this.#hook((hooks) => hooks.onError?.(error));
    else this.#client.recorder.warn("a worker's call failed", error);
  }

  #hook(call: (hooks: WorkerHooks) => unknown): void {
    (async () => call(this.#options))().catch((error) => this.#client.recorder.warn("a worker's hook failed", error));
  }
}
