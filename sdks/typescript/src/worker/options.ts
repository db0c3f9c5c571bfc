import type { ErrorClass, Lease } from "../generated/types.js";

/** How a body ended. */
export type StepResult = { durationMs: number } & ({ ok: true; output: unknown } | { ok: false; error: unknown });

/** A hook that throws or rejects harms nothing, and none is waited for. */
export interface WorkerHooks {
  /** A call to the daemon failed. The worker goes on. Without this hook, it is logged. */
  onError?(error: unknown): unknown;
  onLease?(lease: Lease): unknown;
  onStepStart?(lease: Lease): unknown;
  onStepEnd?(lease: Lease, result: StepResult): unknown;
  /** The lease was lost. The reason is `lease_expired`, `run_cancelled` or `already_finished`. */
  onConflict?(lease: Lease, reason: string): unknown;
}

export interface WorkerOptions extends WorkerHooks {
  /** Defaults to the host's name and a random suffix. */
  id?: string | undefined;
  /** The most bodies that run at a time. Defaults to 10. */
  concurrency?: number | undefined;
  /** How long the daemon may hold a poll. Defaults to 30,000. */
  pollWaitMs?: number | undefined;
  /** How long a stop waits for running bodies. Defaults to 30,000. */
  drainMs?: number | undefined;
}

export interface WorkerStats {
  /** Leases received. */
  claims: number;
  /** Bodies running now. */
  inFlight: number;
  /** Outputs that the daemon took. */
  completions: number;
  failures: Record<ErrorClass, number>;
  /** Lost leases, by reason. */
  conflicts: Record<string, number>;
  /** Leases for steps that have no body here. */
  unservable: number;
}
