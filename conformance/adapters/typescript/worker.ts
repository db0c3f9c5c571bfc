import { setTimeout } from "node:timers/promises";
import { RetryableError, type StepContext, Worker, workflow } from "@mcpd/sdk";
import type { Command, Env, Ops } from "./command.js";

let worker: Worker;
let hooks: Record<string, number>;
let interrupted = 0;

function stepOf({ step }: Env): StepContext {
  if (!step) throw new Error("this op belongs in a step's body");
  return step;
}

function build(name: string, steps: Command[], { run }: Env) {
  let built = workflow(name);
  for (const { id, body, effect, lease_ms, timeout_ms, max_attempts } of steps) {
    const retry = max_attempts && { maxAttempts: max_attempts };
    const options = { effect, leaseMs: lease_ms, timeoutMs: timeout_ms, retry };
    const next: unknown = body ? built.step(id, options, (step) => run(body, step)) : built.step(id, options);
    built = next as typeof built;
  }
  return built;
}

export const workerOps: Ops = {
  async worker(command, env) {
    hooks = {};
    interrupted = 0;
    const counting = (name: string) => () => {
      hooks[name] = (hooks[name] ?? 0) + 1;
      if (command.throwing_hooks) throw new Error(`${name} is broken`);
    };
    worker = await new Worker(env.client, build(command.workflow, command.steps, env), {
      concurrency: command.concurrency,
      pollWaitMs: command.poll_wait_ms,
      onError: counting("on_error"),
      onLease: counting("on_lease"),
      onStepStart: counting("on_step_start"),
      onStepEnd: counting("on_step_end"),
      onConflict: counting("on_conflict"),
    }).start();
  },
  worker_stats() {
    const { inFlight, ...stats } = worker.stats();
    return { ...stats, in_flight: inFlight, hooks, interrupted };
  },
  stop_worker: ({ drain_ms }) => worker.stop({ drainMs: drain_ms }),
  sleep: ({ ms }, { step }) =>
    setTimeout(ms, null, { signal: step?.signal }).catch((error) => {
      interrupted++;
      throw error;
    }),
  block: ({ ms }) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  context(_, env) {
    const { input, prior, attempt, idempotencyKey } = stepOf(env);
    return { input, prior, attempt, idempotency_key: idempotencyKey };
  },
  set_usage: ({ usage }, env) => stepOf(env).setUsage(usage),
  checkpoint({ name, body }, env) {
    const step = stepOf(env);
    return step.checkpoint(name, () => env.run(body, step).then(() => step.attempt));
  },
  fail({ message, retryable, on_attempt }, env) {
    if (on_attempt !== undefined && on_attempt !== stepOf(env).attempt) return;
    throw retryable ? new RetryableError(message, { retryAfterMs: 10 }) : new Error(message);
  },
};
