import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { workflow, wrapAnthropic } from "@mcpd/sdk";
import { McpdSpanProcessor } from "@mcpd/sdk/otel";
import { type Attributes, context, type Span, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import * as sdk from "@opentelemetry/sdk-trace-base";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { daemon, eventually, mockLlm, parents, REPOSITORY, recording, serve, tokens, traceOf } from "./support.js";

const [{ client: mcpd, endpoint }, llm] = await Promise.all([daemon(), mockLlm()]);
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

/** The application's processors come first, so they see a span before the bridge's `onEnd` does. */
function bridged(t: TestContext, own: sdk.SpanProcessor[] = [], client = mcpd) {
  const provider = new sdk.BasicTracerProvider({ spanProcessors: [...own, new McpdSpanProcessor(client)] });
  trace.setGlobalTracerProvider(provider);
  t.after(() => provider.shutdown().finally(() => trace.disable()));
  return { provider, tracer: provider.getTracer("test") };
}

test("spans of either kind nest in one another", async (t) => {
  const { tracer } = bridged(t);
  const inOtel = (name: string, block: () => void) =>
    tracer.startActiveSpan(name, (span) => {
      block();
      span.end();
      return span.spanContext().traceId;
    });
  const traceId = inOtel("a", () => mcpd.span("b", () => inOtel("c", () => inOtel("d", () => mcpd.event("e")))));
  await mcpd.flush();
  assert.deepEqual(parents((await mcpd.getTrace(traceId)).spans), { a: undefined, b: "a", c: "b", d: "c", e: "d" });
});

test("with capture off, prompts stay out of the bridge's copy", async (t) => {
  const quiet = recording({ capturePayloads: false });
  const attributes = { "ai.prompt.messages": "secret", "input.value": "secret", "gen_ai.request.model": "gpt-4o" };
  bridged(t, [], quiet.mcpd).tracer.startSpan("chat", { attributes }).addEvent("choice", { text: "secret" }).end();
  await quiet.mcpd.flush();
  assert.deepEqual(JSON.stringify(quiet.sink.otlp).match(/secret|gpt-4o/g), ["gpt-4o"]);
});

for (const isExported of [false, true]) {
  test(`the Vercel AI SDK trips a budget and costs once, ${isExported ? "with" : "without"} its own exporter`, async (t) => {
    const seen = new sdk.InMemorySpanExporter();
    const exporters = isExported ? [seen, new OTLPTraceExporter({ url: `${endpoint}/v1/traces` })] : [seen];
    const { provider } = bridged(
      t,
      exporters.map((exporter) => new sdk.SimpleSpanProcessor(exporter)),
    );
    let attempts = 0;
    const support = workflow(`support-${isExported}`).agent("answer", { leaseMs: 600_000 }, async ({ signal }) => {
      const isFirst = ++attempts === 1;
      async function execute() {
        // The first call has spent the budget, so the stop is on its way.
        if (isFirst && !signal.aborted) await once(signal, "abort");
        return "shipped";
      }
      const { text } = await generateText({
        model: createOpenAI({ baseURL: `${llm.url}/v1`, apiKey: "mock" }).chat("gpt-5-mini"),
        prompt: "Where is my order 41?",
        tools: { lookup_order: tool({ inputSchema: z.object({ order_id: z.number() }), execute }) },
        stopWhen: stepCountIs(3),
        abortSignal: signal,
        experimental_telemetry: { isEnabled: true },
      });
      return text;
    });
    const worker = await serve(t, mcpd, support);
    const started = await mcpd.startRun({ workflow: support, budget: { max_cost: 0.0001 } });
    await eventually(() => attempts === 1 && worker.stats().inFlight === 0);
    const paused = await mcpd.getRun(started.run_id);
    // At $0.25, $0.025 and $2 a million: 177 fresh tokens, 1,024 cached and 83 out.
    assert.deepEqual([paused.status_reason, paused.total_cost], ["budget_exceeded", 0.00023585]);

    await mcpd.resumeRun(started.run_id, { budget: { max_cost: 1 } });
    const run = await mcpd.waitRun(started);
    await provider.forceFlush();
    const detail = await traceOf(mcpd, run);
    // That call twice, and then 209 fresh tokens, 1,152 cached and 58 out.
    assert.deepEqual([run.total_cost, detail.trace.total_cost], [0.00066875, 0.00066875]);
    assert.equal(run.output, "Order 41 has shipped and arrives on Tuesday.");
    assert.equal(parents(detail.spans)["ai.generateText"], "answer");
    const paid = detail.spans.filter((span) => span.kind === "model_generation" && span.usage);
    assert.deepEqual(
      paid.map((span) => span.not_counted_reason),
      Array(3).fill("reported_by_step"),
    );
    for (const { name, attributes } of seen.getFinishedSpans()) {
      const hasUsage = Object.keys(attributes).some((key) => key.includes(".usage."));
      assert.equal(attributes["mcpd.step_id"], hasUsage ? "answer" : undefined, name);
    }
  });
}

test("a wrapped client that also emits its own spans counts once", async (t) => {
  bridged(t);
  const anthropic = wrapAnthropic(new Anthropic({ baseURL: llm.url, apiKey: "mock" }));
  const request = { model: "claude-sonnet-4-6", max_tokens: 99, messages: [{ role: "user" as const, content: "Hi" }] };
  const twice = workflow("twice").step("ask", async () => {
    await anthropic.messages.create(request);
    await anthropic.messages.stream(request).done();
  });
  await serve(t, mcpd, twice);
  const run = await mcpd.waitRun(await mcpd.startRun({ workflow: twice }));
  const { trace } = await traceOf(mcpd, run);
  assert.deepEqual([run.usage.input_tokens, trace.input_tokens, trace.total_cost], [3024, 3024, run.total_cost]);
});

test("a span that outlives its step is not marked, and counts by itself", async (t) => {
  const { tracer } = bridged(t);
  const attributes = { "openinference.span.kind": "LLM", "llm.model_name": "gpt-4o", "llm.token_count.prompt": 1000 };
  let late: Span | undefined;
  const leaky = workflow("leaky").step("leak", () => {
    tracer.startSpan("timely", { attributes }).end();
    late = tracer.startSpan("late", { attributes });
  });
  await serve(t, mcpd, leaky);
  const run = await mcpd.waitRun(await mcpd.startRun({ workflow: leaky }));
  late?.end();
  assert.deepEqual([run.total_cost, (await traceOf(mcpd, run)).trace.total_cost], [0.0025, 0.005]);
});

test("counts that the limit on attributes has cut are read from the response", async (t) => {
  const { tracer } = bridged(t);
  const details = { prompt_tokens_details: { cached_tokens: 4 } };
  const openai = { usage: { prompt_tokens: 10, completion_tokens: 2, ...details } };
  const anthropic = { type: "message", usage: { input_tokens: 100, cache_read_input_tokens: 50, output_tokens: 20 } };
  const long = workflow("long").step("ask", () => {
    for (const response of [openai, anthropic]) {
      const attributes = { "openinference.span.kind": "LLM", "output.value": JSON.stringify(response) };
      tracer.startSpan("chat", { attributes }).end();
    }
  });
  await serve(t, mcpd, long);
  const { usage } = await mcpd.waitRun(await mcpd.startRun({ workflow: long }));
  assert.deepEqual(tokens(usage), [160, 54, 0, 22, 0]);
});

interface Recorded {
  spanId: string;
  attributes: { key: string; value: object }[];
}

const CORPUS = `${REPOSITORY}/crates/otlp/tests/corpus`;
const readJson = (path: string) => JSON.parse(readFileSync(`${CORPUS}/${path}`, "utf8"));

for (const library of readdirSync(CORPUS).filter((name) => name.startsWith("vercel"))) {
  test(`a step reports the usage that was served to ${library}`, async (t) => {
    const { tracer } = bridged(t);
    const recorded: Recorded[] = readdirSync(`${CORPUS}/${library}`)
      .filter((file) => file.endsWith(".traces.json"))
      .flatMap((file) => readJson(`${library}/${file}`).resourceSpans)
      .flatMap((resource) => resource.scopeSpans)
      .flatMap((scope) => scope.spans);
    const replay = workflow<Attributes>(library).step("call", ({ input: attributes }) =>
      tracer.startSpan("call", { attributes }).end(),
    );
    await serve(t, mcpd, replay);
    const traces: { model_calls: Record<string, string | number | null>[] }[] = readJson(
      `${library}/expected.json`,
    ).traces;
    const calls = traces.flatMap((each) => each.model_calls).filter((call) => call.input_tokens);
    assert.notEqual(calls.length, 0);
    for (const call of calls) {
      const { attributes = [] } = recorded.find((span) => span.spanId === call.span_id) ?? {};
      const input = Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
      const { usage } = await mcpd.waitRun(await mcpd.startRun({ workflow: replay, input }));
      const expected = [call.input_tokens, call.cache_read, call.cache_write, call.output_tokens, call.reasoning];
      // Null is a count that the library did not send.
      assert.deepEqual(
        tokens(usage),
        expected.map((count) => count ?? 0),
      );
    }
  });
}
