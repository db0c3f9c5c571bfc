/**
 * A throwaway daemon for tests, whose clock can be moved.
 *
 * @packageDocumentation
 */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Mcpd } from "./client.js";
import { MAX_DELAY_MS, type McpdOptions } from "./config.js";

const START_LIMIT_MS = 60_000;

export interface TestDaemonOptions extends Omit<McpdOptions, "endpoint"> {
  /** The daemon's program. Defaults to `MCPD_BIN`, else `mcpd` on the path. */
  binary?: string | undefined;
}

export interface TestDaemon extends AsyncDisposable {
  readonly endpoint: string;
  /** A client of this daemon, with the other options that were given. */
  readonly client: Mcpd;
  /**
   * Moves the time of runs and schedules forward, and gives the new time. It goes from timer to timer, and lets workers
   * finish the steps that each makes ready.
   */
  advance(ms: number): Promise<Date>;
  /** Shuts the client down, ends the daemon and deletes its data. */
  stop(): Promise<void>;
}

/**
 * Starts a daemon on a free port, with data of its own. One that is never stopped ends with the process.
 *
 * @example
 * const daemon = await startTestDaemon();
 * const run = await daemon.client.startRun({ workflow: "trial" });
 * await daemon.advance(7 * 24 * 3_600_000);
 */
export async function startTestDaemon(options: TestDaemonOptions = {}): Promise<TestDaemon> {
  const { binary = process.env.MCPD_BIN || "mcpd", ...settings } = options;
  const data = mkdtempSync(join(tmpdir(), "mcpd-test-"));
  // The developer's own settings are for their own daemon.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("MCPD_")));
  const serve = ["serve", "--test-clock", "--listen", "127.0.0.1:0", "--data-dir", data];
  const child = spawn(binary, serve, { env, stdio: ["ignore", "pipe", "pipe"] });
  const closed = new Promise((resolve) => child.once("close", resolve));
  const discard = () => {
    process.off("exit", discard);
    child.kill("SIGKILL");
    rmSync(data, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on("exit", discard);

  const endpoint = await address(child).catch((cause: Error) => {
    discard();
    throw new Error(`cannot start ${binary}: ${cause.message}`, { cause });
  });
  for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle.unref();
  const client = new Mcpd({ ...settings, endpoint });

  async function stop(): Promise<void> {
    await client.shutdown();
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle.ref();
    discard();
    await closed;
  }

  async function advance(ms: number): Promise<Date> {
    // It takes as long as the steps that it waits for.
    const exchange = { method: "POST", path: "/api/v1/clock/advance", timeoutMs: MAX_DELAY_MS };
    const { now } = await client.recorder.transport.send<{ now: string }>({
      ...exchange,
      body: JSON.stringify({ ms }),
    });
    return new Date(now);
  }

  return { endpoint, client, advance, stop, [Symbol.asyncDispose]: stop };
}

/** Reads the address from the daemon's banner, and goes on draining its output. */
function address(child: ChildProcessByStdio<null, Readable, Readable>): Promise<string> {
  let output = "";
  return new Promise((resolve, reject) => {
    const fail = (what: string) => reject(new Error(`${what}\n${output}`.trim()));
    setTimeout(fail, START_LIMIT_MS, `it did not listen within ${START_LIMIT_MS} ms`).unref();
    child.on("error", (error) => fail(`${error.message}. Put mcpd on the path, or name it in MCPD_BIN.`));
    child.on("close", (status) => fail(`it ended with status ${status}`));
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output = (output + text).slice(-4096);
        const found = /Listening on (http:\/\/[\d.]+:\d+)\D/.exec(output)?.[1];
        if (found) resolve(found);
      });
    }
  });
}
