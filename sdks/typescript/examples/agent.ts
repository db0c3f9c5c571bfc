// A support agent whose model calls and tools are traced. It needs a daemon, and OPENAI_API_KEY or the mock LLM.
import { Mcpd, wrapOpenAI } from "@mcpd/sdk";
import OpenAI from "openai";

const mcpd = new Mcpd({ serviceName: "support-agent" });
const openai = wrapOpenAI(new OpenAI());

const lookupOrder = mcpd.traced(({ order_id }: { order_id: number }) => ({ order_id, status: "shipped" }), {
  name: "lookup_order",
  kind: "tool_call",
});

const parameters = { type: "object", properties: { order_id: { type: "integer" } } };
const tools: OpenAI.ChatCompletionTool[] = [{ type: "function", function: { name: "lookup_order", parameters } }];

async function answer(question: string): Promise<string> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: question }];
  for (let turn = 0; turn < 5; turn++) {
    const reply = (await openai.chat.completions.create({ model: "gpt-5-mini", messages, tools })).choices[0]?.message;
    if (!reply?.tool_calls?.length) return reply?.content ?? "";
    messages.push(reply);
    for (const call of reply.tool_calls) {
      if (call.type !== "function") continue;
      const order = lookupOrder(JSON.parse(call.function.arguments));
      messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(order) });
    }
  }
  throw new Error("the model did not settle on an answer");
}

const question = "Where is my order 41?";
const traceId = await mcpd.span("support", { kind: "agent_run", input: question, userId: "ada" }, async (span) => {
  const output = await answer(question);
  console.log(output);
  span.set({ output });
  mcpd.score("names_the_order", Number(output.includes("41")), { min: 0, max: 1 });
  return span.traceId;
});

await mcpd.flush();
const { trace } = await mcpd.getTrace(traceId);
console.log(`${trace.span_count} spans, ${trace.input_tokens + trace.output_tokens} tokens, $${trace.total_cost}`);
