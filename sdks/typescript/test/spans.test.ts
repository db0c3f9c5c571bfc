import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { activeSpan, Mcpd, parseJson, RetryableError, stringifyJson, traceparent } from "@mcpd/sdk";
import { parents, recording } from "./support.js";

for (const manner of ["sync", "async"]) {
  test(`a span in a generator (${manner}) lasts the whole stream, and has only its own children`, async () => {
    const { mcpd, spans } = recording();
    function* chunks() {
      for (const n of [1, 2, 3]) yield mcpd.span(`chunk ${n}`, () => n);
    }
    async function* later() {
      for (const n of [1, 2, 3]) yield setImmediate().then(() => mcpd.span(`chunk ${n}`, () => n));
    }
    await mcpd.span("reader", async () => {
      const stream = manner === "sync" ? mcpd.span("stream", chunks) : mcpd.span("stream", later);
      for await (const n of stream) mcpd.span(`between ${n}`, () => {});
    });
    const ended = await spans();
    assert.deepEqual(parents(ended), {
      reader: undefined,
      stream: "reader",
      ...Object.fromEntries([1, 2, 3].map((n) => [`chunk ${n}`, "stream"])),
      ...Object.fromEntries([1, 2, 3].map((n) => [`between ${n}`, "reader"])),
    });
    const endOf = (name: string) => String(ended.find((span) => span.name === name)?.end_time);
    assert.ok(endOf("stream") >= endOf("between 3"));
  });
}

test("a generator that is left is cancelled, one that throws has failed, and one never read has no span", async () => {
  const { mcpd, sink, spans } = recording();
  const count = mcpd.traced(async function* count(limit: number) {
    for (let n = 0; n < limit; n++) yield n;
    throw new RangeError("no more");
  });
  count(5);
  for await (const n of count(9)) if (n === 1) break;
  await assert.rejects(count(0).next(), RangeError);
  const seen = (await spans()).map(({ input, output, status, error }) => [input, output, status, error?.kind]);
  assert.deepEqual(seen, [
    [9, [0, 1], "cancelled", undefined],
    [0, [], "error", "RangeError"],
  ]);
  assert.equal(sink.spans.length, 2);
});

test("a traced function keeps its this, and its result is the output unless it set one", async () => {
  const { mcpd, spans } = recording();
  const till = {
    rate: 2,
    total: mcpd.traced(function total(this: { rate: number }, a: number, b: number) {
      return this.rate * (a + b);
    }),
  };
  const secret = mcpd.traced(async () => activeSpan()?.set({ output: "hidden" }) && "secret", { name: "secret" });
  assert.deepEqual([till.total(1, 2), await secret()], [6, "secret"]);
  assert.deepEqual(
    (await spans()).map(({ name, input, output }) => [name, input, output]),
    [
      ["total", [1, 2], 6],
      ["secret", undefined, "hidden"],
    ],
  );
});

test("a lazy thenable runs once, inside its span", async () => {
  const { mcpd } = recording();
  const headers: unknown[] = [];
  // biome-ignore lint/suspicious/noThenProperty: it stands for a query builder
  const query = { then: (resolve: (count: number) => void) => resolve(headers.push(traceparent())) };
  let own = "";
  await mcpd.span("query", (span) => {
    own = span.traceparent;
    return query;
  });
  assert.deepEqual(headers, [own]);
});

test("the ESM and CommonJS builds share the active span and know each other's errors", async () => {
  const cjs: typeof import("@mcpd/sdk") = createRequire(import.meta.url)("@mcpd/sdk");
  assert.notEqual(cjs.Mcpd, Mcpd);
  const { mcpd, sink, spans } = recording();
  const other = new cjs.Mcpd({ sink });
  mcpd.span("esm", () => other.span("cjs", () => mcpd.event("inner")));
  await other.flush();
  assert.deepEqual(parents(await spans()), { esm: undefined, cjs: "esm", inner: "cjs" });
  assert.ok(new cjs.RetryableError("busy") instanceof RetryableError);
});

test("a bad value costs only itself", async () => {
  const { mcpd, spans } = recording();
  const hostile = {
    get secret() {
      throw new Error("no entry");
    },
  };
  {
    using span = mcpd.startSpan("a", { input: Array.from({ length: 40 }).reduce((x) => [x, x], []) });
    span.set({ attributes: { hostile, set: new Set([1n << 64n]), map: new Map([["at", new Date(0)]]) } });
    span.set({ usage: { input_tokens: Number.NaN, output_tokens: 3 }, reportedCost: Number.NaN });
  }
  const [span] = await spans();
  assert.match(String(span?.input), /^\[mcpd: cut, larger than/);
  const attributes = { hostile: "[mcpd: cut, no entry]", set: [1n << 64n], map: { at: "1970-01-01T00:00:00.000Z" } };
  assert.deepEqual([span?.attributes, span?.usage, span?.reported_cost], [attributes, { output_tokens: 3 }, undefined]);
});

test("signals that the daemon would refuse are rejected", () => {
  const { mcpd } = recording();
  mcpd.score("fit", 1, { min: 0, max: 1 });
  mcpd.span("a", () => mcpd.score("fit", 2, { min: 0, max: 1 }));
  mcpd.metric("depth", Number.POSITIVE_INFINITY);
  assert.deepEqual([mcpd.stats().rejected, mcpd.stats().queued], [3, 1]);
});

test("long integers survive JSON, and digits elsewhere are left alone", () => {
  const json = String.raw`{"a\"":[-9007199254740993,9007199254740991,0.12345678901234568],"b":"\\ 9007199254740993"}`;
  const value = { 'a"': [-9007199254740993n, 9007199254740991, 0.12345678901234568], b: "\\ 9007199254740993" };
  assert.deepEqual(parseJson(json), value);
  assert.equal(stringifyJson(value), json);
});
