// Reads of a span what a step's report needs, as the daemon will when the span reaches it.

import type { Attributes } from "@opentelemetry/api";
import type { SpanKind } from "../generated/types.js";

/** Only the kinds that matter to counting are told apart. Any other that is named is no model call, like an agent. */
const KINDS: [key: string, kinds: [RegExp, SpanKind][]][] = [
  [
    "gen_ai.operation.name",
    [
      [/^(chat|text_completion|generate_content|a?completion|responses)$/, "model_generation"],
      [/^(embeddings|a?embedding)$/, "embedding"],
      [/^execute_tool$/, "tool_call"],
      [
        /^(invoke_\w+|agent_step|execute_task|plan|retriev\w+|rerank|\w*guardrail|evaluat\w+|\w+_memory\w*)$/,
        "agent_run",
      ],
    ],
  ],
  ["mcp.method.name", [[/^tools\/call$/, "mcp_tool_call"]]],
  [
    "openinference.span.kind",
    [
      [/^llm$/, "model_generation"],
      [/^embedding$/, "embedding"],
      [/^tool$/, "tool_call"],
      [/^(agent|chain|retriever|reranker|guardrail|evaluator)$/, "agent_run"],
    ],
  ],
  [
    "ai.operationId",
    [
      [/\.do(generate|stream)$/, "model_generation"],
      [/\.(embed|embedmany|doembed)$/, "embedding"],
      [/\.toolcall$/, "tool_call"],
      [/\.((generate|stream)(text|object)|(do)?rerank)$/, "agent_run"],
    ],
  ],
  [
    "traceloop.span.kind",
    [
      [/^tool$/, "tool_call"],
      [/^(workflow|task|agent|guardrail)$/, "agent_run"],
    ],
  ],
];

const MODEL = [
  "gen_ai.response.model",
  "ai.response.model",
  "llm.response.model_name",
  "llm.model_name",
  "embedding.model_name",
  "gen_ai.request.model",
  "ai.model.id",
  "llm.request.model_name",
];
const PROVIDER = ["gen_ai.provider.name", "gen_ai.system", "ai.model.provider", "llm.provider", "llm.system"];
const RESPONSE_ID = ["gen_ai.response.id", "ai.response.id"];
const API_SUFFIX = /\.(chat|responses|messages|completions?|embeddings?|image|generative-ai)$/;

function word(attributes: Attributes, keys: string[]): string | undefined {
  return keys.map((key) => attributes[key]).find((value): value is string => typeof value === "string" && value !== "");
}

export function readKind(attributes: Attributes): SpanKind | undefined {
  for (const [key, kinds] of KINDS) {
    const name = word(attributes, [key])?.toLowerCase();
    const found = name && kinds.find(([pattern]) => pattern.test(name));
    if (found) return found[1];
  }
  return undefined;
}

export function readCall(attributes: Attributes) {
  return {
    model: word(attributes, MODEL),
    provider: word(attributes, PROVIDER)?.trim().toLowerCase().replace(API_SUFFIX, ""),
    responseId: word(attributes, RESPONSE_ID),
  };
}

const PAYLOADS = [
  /^gen_ai\.(input|output)\.messages/,
  /^gen_ai\.(prompt|completion|system_instructions|tool\.definitions|tool\.call\.(arguments|result)|retrieval)\b/,
  /^(input|output)\.value$/,
  /^llm\.((input|output)_messages|prompts|choices|prompt_template|tools|function_call|request\.functions)\b/,
  /^(embedding\.embeddings|retrieval\.documents|reranker\.(query|(input|output)_documents)|tool\.parameters)\b/,
  /^ai\.(prompt|values?|embeddings?|documents|result|toolCall\.(args|input|result|output))\b/,
  /^ai\.response\.(text|object|toolCalls|reasoning)$/,
  /^(traceloop\.entity|langfuse\.(observation|trace))\.(input|output)$/,
];

/** Whether an attribute holds an input or an output in a convention that the daemon knows. */
export const isPayload = (key: string): boolean => PAYLOADS.some((pattern) => pattern.test(key));
