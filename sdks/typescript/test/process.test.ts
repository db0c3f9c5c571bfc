import assert from "node:assert/strict";
import { test } from "node:test";
import { Mcpd } from "@mcpd/sdk";
import { startTestDaemon } from "@mcpd/sdk/testing";
import { daemon, listen, mockLlm, node } from "./support.js";

const [{ endpoint }, llm] = await Promise.all([daemon(), mockLlm()]);

const THREE_SPANS = `const mcpd = new Mcpd({ flushIntervalMs: 600000 }); for (const n of "abc") mcpd.span(n, () => {});`;
const esm = (code: string) => ["--input-type=module", "-e", `import { Mcpd } from "@mcpd/sdk"; ${code}`];
const cjs = (code: string) => ["--input-type=commonjs", "-e", `const { Mcpd } = require("@mcpd/sdk"); ${code}`];

for (const [project, args, status] of [
  ["returns-from-esm", esm(THREE_SPANS), 0],
  ["returns-from-commonjs", cjs(THREE_SPANS), 0],
  ["exits", esm(`${THREE_SPANS} process.exit(3);`), 3],
  ["crashes", cjs(`${THREE_SPANS} throw new Error("crash");`), 1],
] as const) {
  test(`a script that ${project.replaceAll("-", " ")} with no flush has its spans stored`, async () => {
    assert.equal((await node([...args], { MCPD_ENDPOINT: endpoint, MCPD_PROJECT: project })).status, status);
    const { items } = await new Mcpd({ endpoint, project }).listTraces();
    assert.deepEqual(items.map((trace) => trace.name).sort(), ["a", "b", "c"]);
  });
}

test("a daemon that never answers does not keep a script alive", async (t) => {
  const hung = await listen(t, () => {});
  const { status, stderr } = await node(esm(THREE_SPANS), { MCPD_ENDPOINT: hung, MCPD_TIMEOUT_MS: "200" });
  assert.equal(status, 0);
  assert.match(stderr, /signals were lost/);
});

test("a script does not wait for a daemon that is not there", async () => {
  const gone = await startTestDaemon();
  await gone.stop();
  const { status, stderr } = await node(esm(THREE_SPANS), { MCPD_ENDPOINT: gone.endpoint, MCPD_TIMEOUT_MS: "600000" });
  assert.equal(status, 0);
  assert.match(stderr, /ECONNREFUSED/);
});

test("model calls that are read late, dropped or left open at exit all have their spans ended", async () => {
  const script = `
    import { setTimeout } from "node:timers/promises";
    import { wrapOpenAI } from "@mcpd/sdk";
    import OpenAI from "openai";
    const mcpd = new Mcpd();
    const { responses } = wrapOpenAI(new OpenAI());
    async function collectUntilEnded(count) {
      do await setTimeout(20).then(gc).then(() => mcpd.flush());
      while ((await mcpd.listSpans({ q: "-status:running" })).items.length < count);
    }
    const late = responses.create({ model: "late", input: "Hi" });
    await responses.create({ model: "dropped", input: "Hi", stream: true }).then(() => {});
    await collectUntilEnded(2);
    await collectUntilEnded(2);
    console.log((await late).model);
    globalThis.open = await responses.create({ model: "open", input: "Hi", stream: true });`;
  const settings = { MCPD_ENDPOINT: endpoint, MCPD_PROJECT: "unread" };
  const variables = { ...settings, OPENAI_BASE_URL: `${llm.url}/v1`, OPENAI_API_KEY: "mock" };
  assert.deepEqual(await node(["--expose-gc", ...esm(script)], variables), { status: 0, stdout: "late\n", stderr: "" });
  const { items } = await new Mcpd({ endpoint, project: "unread" }).listSpans();
  const statuses = Object.fromEntries(items.map((span) => [span.model, span.status]));
  assert.deepEqual(statuses, { late: "ok", dropped: "cancelled", open: "cancelled" });
});

test("a missing daemon binary is named", async () => {
  await assert.rejects(startTestDaemon({ binary: "/no/such/mcpd" }), /cannot start \/no\/such\/mcpd.*MCPD_BIN/);
});

test("the agent example", async () => {
  const variables = { MCPD_ENDPOINT: endpoint, OPENAI_BASE_URL: `${llm.url}/v1`, OPENAI_API_KEY: "mock" };
  const { stdout, stderr } = await node(["build/examples/agent.js"], variables);
  assert.equal(stdout, "Order 41 has shipped and arrives on Tuesday.\n4 spans, 2703 tokens, $0.0004329\n", stderr);
});

test("the workflow example", async () => {
  const result = await node(["build/examples/workflow.js"], { MCPD_ENDPOINT: endpoint });
  assert.deepEqual(result, { status: 0, stdout: "Paid 6900 cents to Ada\n", stderr: "" });
});
