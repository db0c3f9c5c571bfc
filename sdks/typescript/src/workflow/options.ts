import type { Effect } from "../generated/types.js";

/** Stands for a type where no code shows it. See {@link typed}. */
export interface Typed<T> {
  readonly type?: T;
}

/**
 * Names the type of an output that comes from elsewhere, such as an event's payload. Nothing checks it at run time.
 *
 * @example
 * .waitFor("review", { event: "reviewed", output: typed<{ approved: boolean }>() })
 */
export const typed = <T>(): Typed<T> => ({});

export type Predicate =
  | { path: string; op: "eq" | "ne" | "gt" | "gte" | "lt" | "lte" | "in" | "contains"; value: unknown }
  | { path: string; op: "exists"; value?: boolean }
  | { all: readonly Predicate[] }
  | { any: readonly Predicate[] }
  | { not: Predicate };

export interface RetryPolicy {
  /** The first included. Defaults to 3. */
  maxAttempts?: number | undefined;
  backoff?: "exponential" | "linear" | "fixed" | undefined;
  initialMs?: number | undefined;
  maxMs?: number | undefined;
  /** `any` also retries errors that are not a `RetryableError`. */
  on?: "retryable" | "any" | undefined;
}

/** Each `key` is a template, and each of its values has the limit to itself. */
export interface Limits {
  concurrency?: { key?: string; limit: number } | undefined;
  rateLimit?: { key?: string; limit: number; perMs: number } | undefined;
}

export interface WorkflowOptions extends Limits {
  /** A run that spends more is paused. The cost is in US dollars. */
  budget?: { maxCost?: number; maxTokens?: number } | undefined;
}

export interface Guarded {
  /** Unless this holds, the step is skipped and its output is null. */
  when?: Predicate | undefined;
}

export interface StepOptions extends Guarded, Limits {
  /** A template. Without it, the step gets the run's input, or in a map its item. */
  input?: unknown;
  retry?: RetryPolicy | undefined;
  /** `at_most_once` is for a body that must not run twice. */
  effect?: Effect | undefined;
  timeoutMs?: number | undefined;
  /** How long the step may go with no heartbeat. Defaults to 30,000. */
  leaseMs?: number | undefined;
  /** With `continue`, a step that fails for good has a null output, and the run goes on. */
  onFailure?: "fail" | "continue" | undefined;
  /** The type of the output, for a step whose body is in another worker. */
  output?: Typed<unknown>;
}

export interface CompensateOptions extends Pick<StepOptions, "retry" | "timeoutMs" | "leaseMs"> {
  /** A template, which also sees the step that is undone. */
  input?: unknown;
}

export interface WaitOptions extends Guarded {
  event: string;
  /** A template. Only an event with this key ends the wait. */
  key?: string | number | undefined;
  timeoutMs?: number | undefined;
  onTimeout?: "fail" | "continue" | undefined;
  /** Marks a wait for a person. Both are templates. */
  ask?: { title: string; details?: unknown } | undefined;
  /** The type of the event's payload. */
  output?: Typed<unknown>;
}

/** A string is a template. */
export type SleepOptions = Guarded & ({ durationMs: number | string } | { until: Date | string });

export interface MapOptions extends Guarded {
  /** A template that gives a list. */
  items: string | readonly unknown[];
  /** How many items are in progress at a time. Defaults to 10. */
  concurrency?: number | undefined;
}

export interface LoopOptions extends Guarded {
  /** Tested after each round, whose steps it sees. */
  until: Predicate;
  /** The loop fails past this many rounds. Defaults to 100. */
  maxIterations?: number | undefined;
}

export interface ChildOptions extends Guarded {
  /** A workflow's name, or a built one, whose type the output then has. */
  workflow: string | { readonly name: string };
  version?: string | undefined;
  input?: unknown;
  onFailure?: "fail" | "continue" | undefined;
  output?: Typed<unknown>;
}

/** The type that `output` names. */
export type Declared<Options> = Options extends { output: Typed<infer T> } ? T : unknown;

/** The options that hold further options. The others hold templates, whose keys are the user's own. */
const NESTED = new Set(["retry", "budget", "concurrency", "rateLimit"]);

/** Spells options as a definition does. */
export function toWire(options: object): Record<string, unknown> {
  const given = Object.entries(options).filter(([name, value]) => value !== undefined && name !== "output");
  return Object.fromEntries(
    given.map(([name, value]) => [
      name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      NESTED.has(name) && typeof value === "object" && value !== null ? toWire(value) : value,
    ]),
  );
}
