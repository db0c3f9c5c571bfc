import { randomBytes } from "node:crypto";

export const hex = (bytes) => randomBytes(bytes).toString("hex");

export const ago = (ms) => new Date(Date.now() - ms).toISOString();

/** An ended span, with fresh ids unless it is given them. */
export const span = (name, fields = {}) => ({
  trace_id: hex(16),
  span_id: hex(8),
  name,
  start_time: ago(2_000),
  end_time: ago(1_000),
  ...fields,
});

export const child = (parent, name, fields = {}) =>
  span(name, { trace_id: parent.trace_id, parent_span_id: parent.span_id, ...fields });

/** It costs $0.0035. */
export const CALL = { kind: "model_generation", model: "gpt-4o", usage: { input_tokens: 1000, output_tokens: 100 } };

/** A root and `count - 1` spans below it, every other one a model call. */
export function largeTrace(count) {
  const start = Date.now() - 600_000;
  const at = (ms) => new Date(start + ms).toISOString();
  const spans = [span("large", { start_time: at(0), end_time: at(count * 10) })];
  for (let index = 1; index < count; index++) {
    const times = { start_time: at(index * 10), end_time: at(index * 10 + 9) };
    const fields = index % 2 ? { kind: "agent_run" } : { ...CALL, input: `question ${index}` };
    spans.push(child(index % 2 ? spans[0] : spans[index - 1], `span ${index}`, { ...times, ...fields }));
  }
  return spans;
}

/** Writes a bigint as its digits. */
const encode = (body) =>
  JSON.stringify(body, (_, value) => (typeof value === "bigint" ? `bigint:${value}` : value)).replace(
    /"bigint:(\d+)"/g,
    "$1",
  );

/** One project of the daemon, reached through the API. */
export class Project {
  constructor(url, name) {
    this.base = url;
    this.name = name;
  }

  url(path) {
    return `${this.base}${path}${path.includes("?") ? "&" : "?"}project=${encodeURIComponent(this.name)}`;
  }

  async call(method, route, body) {
    const response = await fetch(this.url(`/api/v1/${route}`), { method, body: body && encode(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${route}: ${text}`);
    return text && JSON.parse(text);
  }

  get(route) {
    return this.call("GET", route);
  }

  async ingest(batch) {
    const { rejected } = await this.call("POST", "ingest", batch);
    if (rejected.length) throw new Error(rejected[0].message);
  }

  /** Registers the workflow `w`, and gives the id of a new run of it. */
  async start(steps, fields = {}) {
    await this.call("PUT", "workflows/w", { steps });
    return (await this.call("POST", "runs", { workflow: "w", ...fields })).run_id;
  }

  /** Takes the next step, and makes each of `calls` on its lease. */
  async work(calls, worker_id = "tester") {
    const { leases } = await this.call("POST", "leases/poll", {
      worker_id,
      workflows: [{ name: "w" }],
      wait_ms: 20_000,
    });
    for (const [name, body] of Object.entries(calls))
      await this.call("POST", `leases/${leases[0].lease_id}/${name}`, body);
    return leases[0];
  }
}
