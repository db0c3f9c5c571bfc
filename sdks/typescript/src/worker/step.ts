import type { Lease, Usage } from "../generated/types.js";
import { decode } from "../json/decode.js";
import { encode, RawJson } from "../json/encode.js";
import type { Ledger } from "./ledger.js";

/** Well past the daemon's limits, so that it is usually the daemon that refuses a value, naming size and limit. */
export const encodeRunValue = (value: unknown): RawJson => new RawJson(encode(value, 16 << 20, 200));

/** One attempt of a step, as its body sees it. It is safe to destructure. */
export interface StepContext<Input = unknown, Prior = Record<string, unknown>> {
  readonly input: Input;
  /** The outputs of the earlier steps that this one sees, by id. */
  readonly prior: Prior;
  /**
   * Aborts, with a `StepStoppedError`, on a cancel, a spent budget, a timeout, a lost lease or the end of a drain.
   * Pass it to whatever the body waits for.
   */
  readonly signal: AbortSignal;
  readonly runId: string;
  readonly workflow: string;
  readonly stepId: string;
  /** The step's id with the indexes of the maps and loops around it. */
  readonly path: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** The same for every attempt. Pass it to what the body calls. */
  readonly idempotencyKey: string;
  /**
   * Gives what this step saved under `name`, in this attempt or an earlier one. Failing that, it calls `compute`, and
   * gives the result once that is on the daemon's disk. It starts nothing new after the signal has aborted.
   */
  checkpoint<T>(name: string, compute: () => T | PromiseLike<T>): Promise<T>;
  /** Saves a value for later attempts, replacing any of that name. */
  saveCheckpoint(name: string, value: unknown): Promise<void>;
  /** Overrides the counts that `usage` has. The step is then priced as one call, not by the calls of its spans. */
  setUsage(usage: Usage): void;
  /** Names the step's model, in place of the last that a span named. Call it before `setUsage`. */
  setModel(model: string, provider?: string): void;
}

export function stepContext(
  lease: Lease,
  ledger: Ledger,
  signal: AbortSignal,
  save: (name: string, value: RawJson) => Promise<void>,
): StepContext {
  const saved = new Map(Object.entries(lease.checkpoints));

  async function saveCheckpoint(name: string, value: unknown): Promise<void> {
    const encoded = encodeRunValue(value);
    await save(name, encoded);
    saved.set(name, decode(encoded.json));
  }

  return {
    input: lease.input ?? null,
    prior: lease.prior,
    signal,
    runId: lease.run_id,
    workflow: lease.workflow,
    stepId: lease.step_id,
    path: lease.path,
    attempt: lease.attempt,
    idempotencyKey: lease.idempotency_key,
    saveCheckpoint,
    async checkpoint<T>(name: string, compute: () => T | PromiseLike<T>): Promise<T> {
      if (saved.has(name)) return structuredClone(saved.get(name)) as T;
      signal.throwIfAborted();
      const value = await compute();
      await saveCheckpoint(name, value);
      return value;
    },
    setUsage: (usage) => ledger.setUsage(usage),
    setModel(model, provider) {
      ledger.ownModel = { model, provider };
    },
  };
}
