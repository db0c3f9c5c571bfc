// Token counts, from however a convention divides them to totals that include their details. It follows the daemon's
// reading, so that a step's report and its spans agree.

import type { Attributes } from "@opentelemetry/api";
import type { Usage } from "../generated/types.js";
import { combineUsage, isCount, override } from "../trace/usage.js";

const genAi = (...names: string[]) => names.map((name) => `gen_ai.usage.${name}`);

const ATTRIBUTES = {
  input: [
    ...genAi("input_tokens", "prompt_tokens"),
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "ai.usage.tokens",
    "llm.token_count.prompt",
  ],
  output: [
    ...genAi("output_tokens", "completion_tokens"),
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "llm.token_count.completion",
  ],
  total: [...genAi("total_tokens"), "llm.usage.total_tokens", "ai.usage.totalTokens", "llm.token_count.total"],
  cacheRead: [
    ...genAi("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "cached_tokens"),
    ...genAi("details.cache_read_tokens", "details.cache_read_input_tokens"),
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
    "llm.token_count.prompt_details.cache_read",
  ],
  cacheWrite: [
    ...genAi("cache_write.input_tokens", "cache_creation.input_tokens", "input_tokens.cache_write"),
    ...genAi("cache_creation_input_tokens", "cache_write_input_tokens"),
    ...genAi("details.cache_write_tokens", "details.cache_creation_input_tokens"),
    "ai.usage.inputTokenDetails.cacheWriteTokens",
    "llm.token_count.prompt_details.cache_write",
  ],
  cacheWrite1h: ["anthropic.usage.cache_creation.ephemeral_1h_input_tokens"],
  inputAudio: [...genAi("audio.input_tokens", "details.input_audio_tokens"), "llm.token_count.prompt_details.audio"],
  inputImage: genAi("image.input_tokens"),
  reasoning: [
    ...genAi("reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning"),
    ...genAi("details.reasoning_tokens", "details.thoughts_tokens"),
    "llm.usage.reasoning_tokens",
    "ai.usage.outputTokenDetails.reasoningTokens",
    "ai.usage.reasoningTokens",
    "llm.token_count.completion_details.reasoning",
  ],
  outputAudio: [
    ...genAi("audio.output_tokens", "details.output_audio_tokens"),
    "llm.token_count.completion_details.audio",
  ],
  outputImage: genAi("image.output_tokens"),
};

type Counts = { [Name in keyof typeof ATTRIBUTES]?: number | undefined };

/** Where a provider's own JSON has the counts that a span's attributes may lack. */
const METADATA: { [Name in keyof Counts]: string[] } = {
  input: ["usage.prompt_tokens", "usage.input_tokens"],
  output: ["usage.completion_tokens", "usage.output_tokens"],
  cacheRead: [
    "usage.cache_read_input_tokens",
    "usage.prompt_tokens_details.cached_tokens",
    "usage.input_tokens_details.cached_tokens",
    "cachedPromptTokens",
    "usageMetadata.cachedContentTokenCount",
  ],
  cacheWrite: ["usage.cache_creation_input_tokens", "cacheCreationInputTokens", "usage.cacheWriteInputTokens"],
  cacheWrite1h: ["usage.cache_creation.ephemeral_1h_input_tokens"],
  reasoning: [
    "usage.output_tokens_details.thinking_tokens",
    "usage.output_tokens_details.reasoning_tokens",
    "usage.completion_tokens_details.reasoning_tokens",
    "reasoningTokens",
    "usageMetadata.thoughtsTokenCount",
  ],
};

export function readUsage(attributes: Attributes): Usage | undefined {
  const counts: Counts = {};
  const response = rawResponse(attributes);
  const providers = [response, ...providerMetadata(attributes)];
  for (const name of Object.keys(ATTRIBUTES) as (keyof Counts)[]) {
    const inMetadata = providers.flatMap((facts) => (METADATA[name] ?? []).map((path) => dig(facts, path)));
    counts[name] = [...ATTRIBUTES[name].map((key) => attributes[key]), ...inMetadata].map(numeric).find(isCount);
  }
  if (Object.values(counts).every((count) => count === undefined)) return undefined;
  const excludesCache = dig(response, "type") === "message" || inputExcludesCache(attributes);
  return combineUsage(undefined, settle(counts, excludesCache), override);
}

function settle(counts: Counts, excludesCache: boolean): Usage {
  const { total, output = 0, reasoning = 0, cacheRead = 0, cacheWrite = 0 } = counts;
  // Embedding calls often give only a total.
  const input = counts.input ?? Math.max((total ?? 0) - output, 0);
  const cached = cacheRead + cacheWrite;
  // What the total has beyond input and output tells which details those leave out.
  const surplus = total === undefined ? undefined : Math.max(total - input - output, 0);
  const addsReasoning = surplus === undefined ? reasoning > output : [reasoning, cached + reasoning].includes(surplus);
  const addsCache = excludesCache || (surplus !== reasoning && (surplus === cached || surplus === cached + reasoning));
  return {
    input_tokens: input + (addsCache ? cached : 0),
    output_tokens: output + (addsReasoning ? reasoning : 0),
    input_details: {
      cache_read: counts.cacheRead,
      cache_write: counts.cacheWrite,
      cache_write_1h: counts.cacheWrite1h,
      audio: counts.inputAudio,
      image: counts.inputImage,
    },
    output_details: { reasoning: counts.reasoning, audio: counts.outputAudio, image: counts.outputImage },
  };
}

/** Before version 6, the Vercel AI SDK passed on these providers' input counts, which leave the cache out. */
function inputExcludesCache(attributes: Attributes): boolean {
  if (!/anthropic|bedrock/i.test(String(attributes["ai.model.provider"]))) return false;
  const major = Number(/^ai\/(\d+)/.exec(String(attributes["ai.request.headers.user-agent"]))?.[1] ?? 0);
  return major < 6 && !Object.keys(attributes).some((key) => key.startsWith("ai.usage.inputTokenDetails."));
}

function providerMetadata(attributes: Attributes): unknown[] {
  // On the span of a whole loop, it is only the last call's.
  const isCall = /\.do\w+$/.test(String(attributes["ai.operationId"]));
  return isCall ? Object.values(parsed(attributes["ai.response.providerMetadata"]) ?? {}) : [];
}

/** In a long conversation, OpenInference's messages use up the SDK's limit on attributes before the counts are set. */
function rawResponse(attributes: Attributes): unknown {
  const isCall = /^llm$/i.test(String(attributes["openinference.span.kind"]));
  return isCall && !ATTRIBUTES.input.some((key) => key in attributes) ? parsed(attributes["output.value"]) : undefined;
}

function parsed(json: unknown): object | undefined {
  try {
    return typeof json === "string" ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

const dig = (value: unknown, path: string) => path.split(".").reduce((inner, key) => Object(inner)[key], value);

const numeric = (value: unknown) => (typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value);
