import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export async function startDaemon(...flags) {
  const binary = process.env.MCPD_BIN;
  if (!binary) throw new Error("MCPD_BIN must name the daemon's binary. `scripts/test ui` sets it.");
  const dir = mkdtempSync(join(tmpdir(), "mcpd-ui-"));
  const child = spawn(binary, ["serve", "--data-dir", dir, "--listen", "127.0.0.1:0", ...flags], {
    env: {},
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(dir, { recursive: true, force: true });
  };
  for await (const line of createInterface(child.stdout)) {
    const url = /^Listening on (\S+)/.exec(line)?.[1];
    if (url) return { url, dir, stop };
  }
  throw new Error("The daemon did not start.");
}
