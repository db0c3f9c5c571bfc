import type { Sink } from "./export/sinks.js";
import type { Level } from "./generated/types.js";

/** The settings of a client. Each wins over its variable, such as `MCPD_FLUSH_INTERVAL_MS` for `flushIntervalMs`. */
export interface McpdOptions {
  /** The daemon's address. Defaults to `http://localhost:4317`. */
  endpoint?: string | undefined;
  project?: string | undefined;
  apiKey?: string | undefined;
  environment?: string | undefined;
  serviceName?: string | undefined;
  serviceVersion?: string | undefined;
  /** When false nothing is recorded, but spans have ids and reads work. */
  enabled?: boolean | undefined;
  /** When false, inputs and outputs are dropped before the queue. A span can override it. */
  capturePayloads?: boolean | undefined;
  /** The least level of a log that is kept. Defaults to `debug`. */
  logLevel?: Level | undefined;
  /** The share of traces that is kept, from 0 to 1. Defaults to 1. */
  sampleRate?: number | undefined;
  /** The most signals that wait to be sent, past which the oldest are dropped. Defaults to 10,000. */
  maxQueue?: number | undefined;
  /** The most signals in a batch. Defaults to 500. */
  maxBatch?: number | undefined;
  /** How long a signal may wait for its batch to fill. Defaults to 1,000. */
  flushIntervalMs?: number | undefined;
  /** The limit for one request, and for a shutdown. Defaults to 10,000. */
  timeoutMs?: number | undefined;
  /** Takes the batches in place of the daemon. */
  sink?: Sink | undefined;
  /** Gets the SDK's own warnings, each kind at most once a minute. Defaults to `console`. */
  logger?: { warn(message: string): void } | undefined;
}

export type Config = Readonly<ReturnType<typeof resolveConfig>>;

export const LEVELS: readonly Level[] = ["debug", "info", "warn", "error", "fatal"];

/** A longer delay makes `setTimeout` fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

interface Reader<T> {
  expected: string;
  read(text: string): T | undefined;
}

const text: Reader<string> = { expected: "text", read: (value) => value };
const url: Reader<string> = {
  expected: "an http or https URL",
  read: (value) => (/^https?:\/\//i.test(value) && URL.canParse(value) ? value.replace(/\/+$/, "") : undefined),
};
const flag: Reader<boolean> = {
  expected: "true or false",
  read: (value) => (/^(true|1)$/i.test(value) ? true : /^(false|0)$/i.test(value) ? false : undefined),
};
const level: Reader<Level> = {
  expected: `one of ${LEVELS.join(", ")}`,
  read: (value) => LEVELS.find((known) => known === value.toLowerCase()),
};
const share: Reader<number> = {
  expected: "a number from 0 to 1",
  read: (value) => (Number(value) >= 0 && Number(value) <= 1 ? Number(value) : undefined),
};
const positive: Reader<number> = {
  expected: "a number of at least 1",
  read: (value) => (Number(value) >= 1 ? Math.min(Math.floor(Number(value)), MAX_DELAY_MS) : undefined),
};

/** Takes each setting from the code, else the environment, else the default. One that makes no sense is passed over. */
export function resolveConfig(options: McpdOptions, warn: (message: string) => void) {
  function setting<T>(name: keyof McpdOptions, reader: Reader<T>): T | undefined {
    const variable = `MCPD_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
    for (const [source, given] of [
      [name, options[name]],
      [variable, process.env[variable]],
    ]) {
      const written = String(given ?? "").trim();
      if (written === "") continue;
      const value = reader.read(written);
      if (value !== undefined) return value;
      warn(`${source} is ignored: expected ${reader.expected}, got "${written}"`);
    }
    return undefined;
  }

  return {
    endpoint: setting("endpoint", url) ?? "http://localhost:4317",
    project: setting("project", text),
    apiKey: setting("apiKey", text),
    resource: {
      service_name: setting("serviceName", text),
      service_version: setting("serviceVersion", text),
      environment: setting("environment", text),
    },
    enabled: setting("enabled", flag) ?? true,
    capturePayloads: setting("capturePayloads", flag) ?? true,
    logLevel: setting("logLevel", level) ?? "debug",
    sampleRate: setting("sampleRate", share) ?? 1,
    maxQueue: setting("maxQueue", positive) ?? 10_000,
    maxBatch: setting("maxBatch", positive) ?? 500,
    flushIntervalMs: setting("flushIntervalMs", positive) ?? 1_000,
    timeoutMs: setting("timeoutMs", positive) ?? 10_000,
  };
}
