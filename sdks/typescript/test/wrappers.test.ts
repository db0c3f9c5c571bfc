import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { type api, type McpdOptions, wrap_anthropic, wrap_openai, wrapAnthropic, wrapOpenAI } from "@mcpd/sdk";
import OpenAI from "openai";
import { collect, eventually, listen, mockLlm, recording, tokens, tokensServed } from "./support.js";

const llm = await mockLlm();
const QUESTION = "Where is my order 41?";
const ANSWER = "Order 41 has shipped and arrives on Tuesday.";

const plain = (url = llm.url) => ({
  openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: "mock", maxRetries: 0 }),
  anthropic: new Anthropic({ baseURL: url, apiKey: "mock", maxRetries: 0 }),
});
type Clients = ReturnType<typeof plain>;

function wrapped(options?: McpdOptions, url?: string) {
  const { mcpd, spans } = recording(options);
  const { openai, anthropic } = plain(url);
  async function only(): Promise<api.Span> {
    const all = await eventually(async () => ((await spans()).length > 0 ? spans() : undefined));
    assert.equal(all.length, 1);
    return all[0] as api.Span;
  }
  return { openai: wrapOpenAI(openai, { mcpd }), anthropic: wrapAnthropic(anthropic, { mcpd }), only };
}

const messages = [{ role: "user" as const, content: QUESTION }];
const chat = { model: "gpt-5-mini", messages, temperature: 0.5, max_completion_tokens: 99 };
const chatStream = { ...chat, stream: true as const };
const response = { model: "gpt-5-mini", input: QUESTION, temperature: 0.5, max_output_tokens: 99 };
const message = { model: "claude-sonnet-4-6", messages, temperature: 0.5, max_tokens: 99 };

const CALLS: Record<string, (clients: Clients) => Promise<unknown>> = {
  chat: ({ openai }) => openai.chat.completions.create(chat),
  "chat, parsed": ({ openai }) => openai.chat.completions.parse(chat),
  "chat, with its response": async ({ openai }) => (await openai.chat.completions.create(chat).withResponse()).data,
  "chat, raw": async ({ openai }) => (await openai.chat.completions.create(chat).asResponse()).json(),
  "chat, with other options": ({ openai }) => openai.withOptions({ timeout: 60_000 }).chat.completions.create(chat),
  "chat stream": async ({ openai }) => collect(await openai.chat.completions.create(chatStream)),
  "chat stream that asks for usage": async ({ openai }) =>
    collect(await openai.chat.completions.create({ ...chatStream, stream_options: { include_usage: true } })),
  "chat stream, with its response": async ({ openai }) =>
    collect((await openai.chat.completions.create(chatStream).withResponse()).data),
  "chat stream, as a readable stream": async ({ openai }) =>
    new Response((await openai.chat.completions.create(chatStream)).toReadableStream()).text(),
  "chat stream, left at its finish reason": async ({ openai }) => {
    for await (const chunk of await openai.chat.completions.create(chatStream)) {
      if (chunk.choices[0]?.finish_reason) return chunk;
    }
    assert.fail("no chunk had a finish reason");
  },
  "chat stream, teed": async ({ openai }) =>
    Promise.all((await openai.chat.completions.create(chatStream)).tee().map(collect)),
  "chat stream helper": ({ openai }) => openai.chat.completions.stream(chatStream).finalChatCompletion(),
  response: ({ openai }) => openai.responses.create(response),
  "response, parsed": ({ openai }) => openai.responses.parse(response),
  "response stream": async ({ openai }) => collect(await openai.responses.create({ ...response, stream: true })),
  "response stream helper": ({ openai }) => openai.responses.stream(response).finalResponse(),
  message: ({ anthropic }) => anthropic.messages.create(message),
  "message, parsed": ({ anthropic }) => anthropic.messages.parse(message),
  "message, beta": ({ anthropic }) => anthropic.beta.messages.create(message),
  "message stream": async ({ anthropic }) => collect(await anthropic.messages.create({ ...message, stream: true })),
  "message stream helper": ({ anthropic }) => anthropic.messages.stream(message).finalMessage(),
};

const withoutSerials = (value: unknown) => JSON.stringify(value).replace(/mock\d+|"created(_at)?\\?":\d+/g, "");

for (const [name, call] of Object.entries(CALLS)) {
  test(`${name}: the span has what was served, and the caller gets the same`, async () => {
    const clients = wrapped();
    const [seen, unwrapped] = await Promise.all([call(clients), call(plain())]);
    assert.equal(withoutSerials(seen), withoutSerials(unwrapped));

    const span = await clients.only();
    const served = await llm.served(span.response_id);
    assert.deepEqual([span.model, tokens(span.usage)], [served.served_model, tokensServed(served)]);
    assert.deepEqual([span.status, span.model_parameters], [undefined, { temperature: 0.5, max_tokens: 99 }]);
    assert.equal(typeof span.time_to_first_token_ms === "number", name.includes("stream"));
    assert.deepEqual(span.input, [{ role: "user", parts: [{ type: "text", content: QUESTION }] }]);
    const [reply] = span.output as { role: string; parts: { id: string }[] }[];
    const { id, ...toolCall } = reply?.parts.at(-1) ?? { id: "" };
    assert.match(id, /mock/);
    assert.deepEqual(toolCall, { type: "tool_call", name: "lookup_order", arguments: { order_id: 41 } });
  });
}

test("a chat stream asks for usage unless it is told not to or is read raw", async (t) => {
  const sent: unknown[] = [];
  const url = await listen(t, async (request, reply) => {
    const { stream_options } = (await json(request)) as OpenAI.ChatCompletionCreateParams;
    sent.push(stream_options);
    const chunks = stream_options?.include_usage
      ? [{ choices: [], usage: null }, { usage: { prompt_tokens: 7 } }]
      : [{ choices: [] }];
    reply.writeHead(200, { "content-type": "text/event-stream" });
    reply.end(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""));
  });
  const { mcpd, spans } = recording();
  const { completions } = wrapOpenAI(plain(url).openai, { mcpd }).chat;
  const turnedOff = wrapOpenAI(plain(url).openai, { mcpd, streamUsage: false }).withOptions({}).chat.completions;
  const frozen = Object.freeze({ ...chatStream, stream_options: Object.freeze({ include_obfuscation: false }) });
  const refusing = { ...chatStream, stream_options: { include_usage: false } };

  for (const call of [
    () => completions.create(frozen),
    () => completions.create(refusing),
    () => turnedOff.create(chatStream),
  ]) {
    assert.deepEqual(await collect(await call()), [{ choices: [] }]);
  }
  assert.equal(await (await completions.create(chatStream).asResponse()).text(), 'data: {"choices":[]}\n\n');
  assert.deepEqual(sent, [
    { include_obfuscation: false, include_usage: true },
    { include_usage: false },
    undefined,
    undefined,
  ]);
  assert.deepEqual(
    (await spans()).map(({ usage }) => usage?.input_tokens),
    [7, undefined, undefined, undefined],
  );
});

test("a tool's turn reads the same from every API", async () => {
  const [id, name, args] = ["c1", "lookup_order", '{"order_id":41}'];
  const turns: ((clients: Clients) => Promise<unknown>)[] = [
    ({ openai }) => {
      const call = {
        role: "assistant" as const,
        tool_calls: [{ id, type: "function" as const, function: { name, arguments: args } }],
      };
      const result = { role: "tool" as const, tool_call_id: id, content: "shipped" };
      return openai.chat.completions.stream({ ...chatStream, messages: [...messages, call, result] }).done();
    },
    ({ openai }) => {
      const call = { type: "function_call" as const, call_id: id, name, arguments: args };
      const result = { type: "function_call_output" as const, call_id: id, output: "shipped" };
      return openai.responses.stream({ ...response, input: [...messages, call, result] }).done();
    },
    ({ anthropic }) => {
      const call = {
        role: "assistant" as const,
        content: [{ type: "tool_use" as const, id, name, input: { order_id: 41 } }],
      };
      const result = {
        role: "user" as const,
        content: [{ type: "tool_result" as const, tool_use_id: id, content: "shipped" }],
      };
      return anthropic.messages.stream({ ...message, messages: [...messages, call, result] }).done();
    },
  ];
  const check = async (turn: (typeof turns)[number]) => {
    const clients = wrapped();
    await turn(clients);
    const { input, output } = await clients.only();
    assert.deepEqual((input as unknown[]).slice(1), [
      { role: "assistant", parts: [{ type: "tool_call", id, name, arguments: { order_id: 41 } }] },
      { role: "tool", parts: [{ type: "tool_call_response", id, response: "shipped" }] },
    ]);
    assert.deepEqual((output as { parts: unknown[] }[])[0]?.parts.at(-1), { type: "text", content: ANSWER });
  };
  await Promise.all(turns.map(check));
});

test("an embedding has its tokens, and not its vectors", async () => {
  const { openai, only } = wrapped();
  const { data } = await openai.embeddings.create({ model: "text-embedding-3-small", input: "mug" });
  assert.deepEqual(data[0]?.embedding, [0.25, -0.5, 0.125, 0.75]);
  const { kind, input, output, usage } = await only();
  assert.deepEqual(
    [kind, input, output, usage],
    ["embedding", "mug", { count: 1, dimensions: 4 }, { input_tokens: 13 }],
  );
});

test("a refusal is recorded, and reaches the caller as the client's own error", async () => {
  const outage = [{ role: "user" as const, content: "Escalate ticket 7 to a human." }];
  const [a, b] = [wrapped(), wrapped()];
  await assert.rejects(a.openai.chat.completions.create({ ...chat, messages: outage }), OpenAI.InternalServerError);
  await assert.rejects(b.anthropic.messages.stream({ ...message, messages: outage }).done(), Anthropic.RateLimitError);
  for (const { status, error } of [await a.only(), await b.only()]) {
    assert.equal(status, "error");
    assert.match(String(error?.message), /Scripted/);
  }
});

test("a stream that breaks off has failed, and keeps what came", async (t) => {
  const url = await listen(t, (_, reply) => {
    reply.writeHead(200, { "content-type": "text/event-stream" });
    reply.end(
      'data: {"choices":[{"index":0,"delta":{"content":"Ord"}}]}\n\ndata: {"error":{"message":"overloaded"}}\n\n',
    );
  });
  const { openai, only } = wrapped({}, url);
  await assert.rejects(collect(await openai.chat.completions.create(chatStream)), OpenAI.APIError);
  const { error, output } = await only();
  assert.deepEqual(
    [error?.message, output],
    ["overloaded", [{ role: "assistant", parts: [{ type: "text", content: "Ord" }] }]],
  );
});

test("a stream that fails after its finish reason gives that chunk first", async (t) => {
  const last = { choices: [{ index: 0, delta: {}, finish_reason: "stop" }] };
  const url = await listen(t, (_, reply) => {
    reply.writeHead(200, { "content-type": "text/event-stream" });
    reply.end(`data: ${JSON.stringify(last)}\n\ndata: {"error":{"message":"overloaded"}}\n\n`);
  });
  const chunks = (await wrapped({}, url).openai.chat.completions.create(chatStream))[Symbol.asyncIterator]();
  assert.deepEqual((await chunks.next()).value, last);
  await assert.rejects(chunks.next(), OpenAI.APIError);
});

test("an abandoned call is cancelled, and keeps the usage that had come", async () => {
  const [left, aborted, early] = [wrapped(), wrapped(), wrapped()];
  const stream = await left.anthropic.messages.create({ ...message, stream: true });
  for await (const _ of stream) break;
  assert.ok(stream.controller.signal.aborted);
  (await aborted.openai.responses.create({ ...response, stream: true })).controller.abort();
  const signal = AbortSignal.abort();
  await assert.rejects(early.openai.chat.completions.create(chat, { signal }), OpenAI.APIUserAbortError);
  const spans = await Promise.all([left.only(), aborted.only(), early.only()]);
  assert.deepEqual(
    spans.map(({ status, usage }) => [status, usage?.input_tokens]),
    [
      ["cancelled", 1512],
      ["cancelled", undefined],
      ["cancelled", undefined],
    ],
  );
});

test("wrapping twice records once, and with capture off no text is kept", async () => {
  const { openai, only } = wrapped({ capturePayloads: false });
  assert.deepEqual([wrap_openai(openai), wrap_anthropic], [openai, wrapAnthropic]);
  await openai.chat.completions.create({ ...chat, tools: [{ type: "function", function: { name: "lookup_order" } }] });
  const span = await only();
  assert.doesNotMatch(JSON.stringify(span), /order/);
  assert.equal(span.usage?.output_tokens, 83);
});
