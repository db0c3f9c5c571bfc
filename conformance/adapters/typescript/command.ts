import type { Mcpd, StepContext } from "@mcpd/sdk";

// biome-ignore lint/suspicious/noExplicitAny: each op has its own fields, which conformance/README.md lists
export type Command = Record<string, any>;

export interface Env {
  client: Mcpd;
  step?: StepContext;
  /** Runs commands in order, and gives their results. */
  run(commands: Command[] | undefined, step?: StepContext): Promise<unknown[]>;
}

export type Ops = Record<string, (command: Command, env: Env) => unknown>;

/** Spells the names at the top of an object as the SDK's options do. */
export function camelCase(fields: Command = {}): Command {
  const respell = (name: string) => name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [respell(name), value]));
}
