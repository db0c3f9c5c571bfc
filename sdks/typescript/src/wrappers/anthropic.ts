import type { Assembler, Dialect } from "./call.js";
import { instrument, type WrapOptions } from "./instrument.js";
import type { Message, Part, Wire } from "./messages.js";
import { blob, media, partsOf, reasoning, text, toolCall, toolResponse } from "./messages.js";

/**
 * Makes an Anthropic client record a span for each message that it creates, and returns that client. Requests and
 * results are unchanged.
 *
 * @example
 * const anthropic = wrapAnthropic(new Anthropic());
 */
export function wrapAnthropic<Client extends { messages: object }>(client: Client, options: WrapOptions = {}): Client {
  return instrument(client, options, (anthropic) => [
    [anthropic.messages, messages],
    [anthropic.beta?.messages, messages],
  ]);
}

const messages: Dialect = {
  operation: "chat",
  kind: "model_generation",
  provider: "anthropic",
  parameters: (request) => ({
    temperature: request.temperature,
    top_p: request.top_p,
    top_k: request.top_k,
    max_tokens: request.max_tokens,
    stop_sequences: request.stop_sequences,
    has_response_format: (request.output_config?.format ?? request.output_format) ? true : undefined,
  }),
  input: (request) => [
    ...(request.system ? [{ role: "system", parts: partsOf(request.system, part) }] : []),
    ...request.messages.map(message),
  ],
  usage: (usage) => ({
    // Anthropic counts cached tokens apart from the input.
    input_tokens: usage.input_tokens + (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0),
    output_tokens: usage.output_tokens,
    input_details: {
      cache_read: usage.cache_read_input_tokens,
      cache_write: usage.cache_creation_input_tokens,
      cache_write_1h: usage.cache_creation?.ephemeral_1h_input_tokens,
    },
    output_details: { reasoning: usage.output_tokens_details?.thinking_tokens },
  }),
  output: (response) => [
    { role: "assistant", parts: partsOf(response.content, part), finish_reason: response.stop_reason },
  ],
  assembler: () => new MessageAssembler(),
};

function message({ role, content }: Wire): Message {
  const parts = partsOf(content, part);
  // Anthropic sends tool results as the user's.
  const isTools = parts.length > 0 && parts.every(({ type }) => type === "tool_call_response");
  return { role: isTools ? "tool" : role, parts };
}

function part(block: Wire): Part {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "thinking":
      return reasoning(block.thinking);
    case "tool_use":
    case "server_tool_use":
    case "mcp_tool_use":
      return toolCall(block.id, block.name, block.input);
    case "tool_result":
    case "mcp_tool_result":
      return { ...toolResponse(block.tool_use_id, block.content), is_error: block.is_error };
    case "image":
    case "document": {
      const { type, media_type, data, url, file_id } = block.source;
      if (type === "base64") return blob(block.type, media_type, data);
      return (url ?? file_id) ? media(block.type, url ?? file_id) : block;
    }
    default:
      return block;
  }
}

class MessageAssembler implements Assembler {
  isComplete = false;
  #message: Wire = {};
  readonly #blocks = new Map<unknown, Wire>();

  add(event: Wire): boolean {
    switch (event.type) {
      case "message_start":
        this.#message = structuredClone(event.message);
        return false;
      case "content_block_start":
        this.#blocks.set(event.index, structuredClone(event.content_block));
        return false;
      case "content_block_delta": {
        const block = this.#blocks.get(event.index);
        const { text, thinking, partial_json: json } = event.delta;
        if (text) block.text += text;
        if (thinking) block.thinking += thinking;
        if (json) block.input = (typeof block.input === "string" ? block.input : "") + json;
        return true;
      }
      case "message_delta": {
        // These counts are totals so far, and null where they have not changed.
        const counts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        this.#message.usage = { ...this.#message.usage, ...Object.fromEntries(counts) };
        this.#message.stop_reason = event.delta?.stop_reason;
        this.isComplete = true;
        return false;
      }
      default:
        return false;
    }
  }

  response(): Wire {
    return { ...this.#message, content: [...this.#blocks.values()] };
  }
}
