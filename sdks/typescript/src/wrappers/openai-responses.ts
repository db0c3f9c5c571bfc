import type { Assembler, Dialect } from "./call.js";
import { type Message, partsOf, reasoning, text, toolCall, toolResponse, type Wire } from "./messages.js";
import { part, usage } from "./openai-common.js";

export const responses: Dialect = {
  operation: "responses",
  kind: "model_generation",
  provider: "openai",
  parameters: (request) => ({
    temperature: request.temperature,
    top_p: request.top_p,
    max_tokens: request.max_output_tokens,
    has_response_format: request.text?.format ? request.text.format.type !== "text" : undefined,
  }),
  input: ({ instructions, input = [] }) => [
    ...(instructions ? [{ role: "system", parts: [text(instructions)] }] : []),
    ...(typeof input === "string" ? [{ role: "user", parts: [text(input)] }] : input.map(message)),
  ],
  usage,
  output: ({ output = [], incomplete_details }) => [
    {
      role: "assistant",
      parts: output.flatMap((item: Wire) => message(item).parts),
      finish_reason: incomplete_details?.reason,
    },
  ],
  assembler: () => new ResponseAssembler(),
};

function message(item: Wire): Message {
  switch (item.type ?? "message") {
    case "message":
      return { role: item.role ?? "assistant", parts: partsOf(item.content, part) };
    case "function_call":
    case "custom_tool_call":
      return { role: "assistant", parts: [toolCall(item.call_id, item.name, item.arguments ?? item.input)] };
    case "function_call_output":
    case "custom_tool_call_output":
      return { role: "tool", parts: [toolResponse(item.call_id, item.output)] };
    case "reasoning": {
      const thoughts: Wire[] = [...(item.summary ?? []), ...(item.content ?? [])];
      return { role: "assistant", parts: thoughts.map((thought) => reasoning(thought.text)) };
    }
    default:
      return { role: item.type.endsWith("_output") ? "tool" : "assistant", parts: [item] };
  }
}

const LAST_EVENTS = new Set(["response.completed", "response.incomplete", "response.failed"]);

/** The last event has the whole response. The items are pieced together only for a stream that never gets there. */
class ResponseAssembler implements Assembler {
  isComplete = false;
  #response: Wire = {};
  readonly #items = new Map<unknown, Wire>();

  add(event: Wire): boolean {
    if (event.response) this.#response = structuredClone(event.response);
    if (event.item) this.#items.set(event.output_index, structuredClone(event.item));
    if (event.type === "error") this.#response.error = { message: event.message, code: event.code };
    this.isComplete ||= LAST_EVENTS.has(event.type);

    const item = this.#items.get(event.output_index);
    if (item && event.type === "response.function_call_arguments.delta") item.arguments += event.delta;
    if (item && event.type === "response.output_text.delta") {
      item.content = (typeof item.content === "string" ? item.content : "") + event.delta;
    }
    return event.delta !== undefined;
  }

  response(): Wire {
    return this.#response.output?.length ? this.#response : { ...this.#response, output: [...this.#items.values()] };
  }
}
