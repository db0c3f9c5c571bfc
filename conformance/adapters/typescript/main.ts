// The TypeScript SDK's conformance adapter. conformance/README.md has the protocol.

import { readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import {
  ApiError,
  ConsoleSink,
  Mcpd,
  parseJson,
  RecordingSink,
  type Sink,
  type StepContext,
  stringifyJson,
} from "@mcpd/sdk";
import { type Command, camelCase, type Ops } from "./command.js";
import { readingOps } from "./reading.js";
import { recordingOps } from "./recording.js";
import { workerOps } from "./worker.js";

let client = new Mcpd({ enabled: false });
let sink: Sink | undefined;

const SINKS: Record<string, () => Sink> = {
  recording: () => new RecordingSink(),
  console: () => new ConsoleSink(),
  throwing: () => ({
    export() {
      throw new Error("the sink is broken");
    },
  }),
};

async function collect(): Promise<void> {
  await setImmediate();
  globalThis.gc?.();
}

const ops: Ops = {
  ...recordingOps,
  ...readingOps,
  ...workerOps,
  new(command) {
    sink = SINKS[command.sink]?.();
    client = new Mcpd({ ...camelCase(command.config), sink });
  },
  absent: () => client.shutdown(),
  flush: () => client.flush(),
  shutdown: () => client.shutdown(),
  stats: () => client.stats(),
  recorded: () => (sink as RecordingSink).spans.map((span) => span.name),
  abandon({ config, count }) {
    for (let made = 0; made < count; made++) new Mcpd(camelCase(config)).startSpan("abandoned").end();
    return true;
  },
  async memory() {
    await collect();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
  // Every socket and thread holds a descriptor, even one that does not keep the process alive.
  async tasks() {
    await collect();
    return readdirSync("/dev/fd").length + process.getActiveResourcesInfo().length;
  },
};

async function run(commands: Command[] = [], step?: StepContext): Promise<unknown[]> {
  const results = [];
  for (const command of commands) {
    const op = ops[command.op];
    if (!op) throw new Error(`there is no op named ${command.op}`);
    results.push((await op(command, { client, step, run })) ?? null);
  }
  return results;
}

for await (const line of createInterface({ input: process.stdin })) {
  const answer = await run([parseJson(line) as Command]).then(
    ([ok]) => ({ ok }),
    (error) => ({ error: { ...(error instanceof ApiError && error), message: String(error) } }),
  );
  process.stdout.write(`${stringifyJson(answer)}\n`);
}
