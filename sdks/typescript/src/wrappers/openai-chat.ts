import type { Assembler, Dialect } from "./call.js";
import { type Message, partsOf, reasoning, toolCall, toolResponse, type Wire } from "./messages.js";
import { part, usage } from "./openai-common.js";
import { UsageRequest } from "./usage-request.js";

export const chat: Dialect = {
  operation: "chat",
  kind: "model_generation",
  provider: "openai",
  parameters: (request) => ({
    temperature: request.temperature,
    top_p: request.top_p,
    max_tokens: request.max_completion_tokens ?? request.max_tokens,
    seed: request.seed,
    stop_sequences: request.stop ? [request.stop].flat() : undefined,
    has_response_format: request.response_format ? request.response_format.type !== "text" : undefined,
  }),
  askForUsage: UsageRequest.for,
  input: (request) => request.messages.map(message),
  usage,
  output: (response) =>
    response.choices.map((choice: Wire) => ({ ...message(choice.message), finish_reason: choice.finish_reason })),
  assembler: () => new ChatAssembler(),
};

function message(given: Wire): Message {
  const { role, name, content } = given;
  if (role === "tool" || role === "function") {
    return { role: "tool", parts: [toolResponse(given.tool_call_id, content)], name };
  }
  const calls: Wire[] = given.tool_calls ?? (given.function_call ? [{ function: given.function_call }] : []);
  const parts = [
    ...(given.reasoning_content ? [reasoning(given.reasoning_content)] : []),
    ...partsOf(content || given.refusal || given.audio?.transcript, part),
    ...calls.map(({ id, function: called, custom }) =>
      custom ? toolCall(id, custom.name, custom.input) : toolCall(id, called.name, called.arguments),
    ),
  ];
  return { role, parts, name };
}

const TEXTS = ["content", "refusal", "reasoning_content"] as const;

interface Choice {
  texts: Partial<Record<(typeof TEXTS)[number], string>>;
  calls: Map<unknown, { id?: string; function: { name: string; arguments: string } }>;
  finishReason?: string;
}

class ChatAssembler implements Assembler {
  readonly #head: Wire = {};
  readonly #choices = new Map<unknown, Choice>();

  get isComplete(): boolean {
    return this.#choices.size > 0 && [...this.#choices.values()].every((choice) => choice.finishReason);
  }

  add(chunk: Wire): boolean {
    this.#head.id ||= chunk.id;
    this.#head.model ||= chunk.model;
    if (chunk.usage) this.#head.usage = structuredClone(chunk.usage);
    let hasAnswer = false;
    for (const { index, delta, finish_reason } of chunk.choices ?? []) {
      const choice: Choice = this.#choices.get(index) ?? { texts: {}, calls: new Map() };
      this.#choices.set(index, choice);
      choice.finishReason ??= finish_reason;
      for (const field of TEXTS) {
        if (!delta?.[field]) continue;
        choice.texts[field] = (choice.texts[field] ?? "") + delta[field];
        hasAnswer = true;
      }
      for (const piece of delta?.tool_calls ?? []) {
        const call = choice.calls.get(piece.index) ?? { function: { name: "", arguments: "" } };
        choice.calls.set(piece.index, call);
        call.id ||= piece.id;
        call.function.name ||= piece.function?.name ?? "";
        call.function.arguments += piece.function?.arguments ?? "";
        hasAnswer = true;
      }
    }
    return hasAnswer;
  }

  response(): Wire {
    const choices = Array.from(this.#choices.values(), ({ texts, calls, finishReason }) => ({
      message: { role: "assistant", ...texts, tool_calls: [...calls.values()] },
      finish_reason: finishReason,
    }));
    return { ...this.#head, choices };
  }
}
