// The caller's time to start and end a span with a 1 KB string, here and in the OpenTelemetry SDK. Both batch to an
// exporter that discards. The two take turns, and each queue is emptied between bursts, so neither drops anything.
import assert from "node:assert/strict";
import { Mcpd } from "@mcpd/sdk";
import { context } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";

const [BURST, WARM_UP, ROUNDS] = [400, 100, 500];
const input = "x".repeat(1024);

const mcpd = new Mcpd({ sink: { export() {} } });

let otelExported = 0;
const discard: SpanExporter = {
  export(spans, done) {
    otelExported += spans.length;
    done({ code: 0 });
  },
  async shutdown() {},
};
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(discard)] });
const tracer = provider.getTracer("bench");

const subjects = Object.entries({
  "mcpd, start and end": () => mcpd.startSpan("work", { input }).end(),
  "OpenTelemetry, start and end": () => tracer.startSpan("work", { attributes: { input } }).end(),
  "mcpd, scoped": () => mcpd.span("work", { input }, () => {}),
  "OpenTelemetry, scoped": () => tracer.startActiveSpan("work", { attributes: { input } }, (span) => span.end()),
}).map(([name, record]) => ({ name, record, micros: [] as number[] }));

for (let round = -WARM_UP; round < ROUNDS; round++) {
  for (const { record, micros } of round % 2 ? subjects : subjects.toReversed()) {
    const began = performance.now();
    for (let index = 0; index < BURST; index++) record();
    if (round >= 0) micros.push(((performance.now() - began) * 1000) / BURST);
    await Promise.all([mcpd.flush(), provider.forceFlush()]);
  }
}

const made = 2 * BURST * (WARM_UP + ROUNDS);
assert.deepEqual([mcpd.stats().exported, otelExported], [made, made]);
for (const { name, micros } of subjects) {
  micros.sort((a, b) => a - b);
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) => micros[Math.floor(share * ROUNDS)]?.toFixed(2));
  console.log(`${name.padEnd(30)} ${median} µs (quartiles ${low} and ${high})`);
}
