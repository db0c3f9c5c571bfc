// Reads a payload as a conversation. OpenTelemetry data comes in one shape; an SDK's user may record a provider's own.

import { isRecord, parseExact } from "../../api/json";

export type Part =
  | { type: "text" | "reasoning"; text: string }
  | { type: "image"; url: string }
  | { type: "call"; id: unknown; name: string; input: unknown; result?: { value: unknown } }
  | { type: "result"; id: unknown; value: unknown }
  | { type: "other"; value: unknown };

export interface Message {
  role: string;
  parts: Part[];
}

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const record = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

/** Providers put a tool's arguments and result into a string. */
function unwrapped(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? parseExact(value) : value;
  } catch {
    return value;
  }
}

function imageOf(part: Record<string, unknown>): string | undefined {
  const source = record(part.source);
  const mediaType = text(part.mime_type ?? source.media_type);
  if (!text(part.type)?.includes("image") && part.modality !== "image" && !mediaType?.startsWith("image/")) return;
  const data = text(part.content ?? source.data);
  if (data) return `data:${mediaType ?? "image/png"};base64,${data}`;
  return text(part.uri) ?? text(source.url) ?? text(part.image_url) ?? text(record(part.image_url).url);
}

function partOf(value: unknown): Part {
  if (typeof value === "string") return { type: "text", text: value };
  const part = record(value);
  const words = text(part.content) ?? text(part.text) ?? text(part.thinking);
  const url = imageOf(part);
  const type = text(part.type) ?? "";
  if (url) return { type: "image", url };
  if (words !== undefined && /^(input_|output_)?text$/.test(type)) return { type: "text", text: words };
  if (words !== undefined && /^(reasoning|thinking)$/.test(type)) return { type: "reasoning", text: words };
  if (/^(tool_call|tool_use|function)$/.test(type)) {
    const call = isRecord(part.function) ? part.function : part;
    return {
      type: "call",
      id: part.id,
      name: text(call.name) ?? "tool",
      input: unwrapped(call.arguments ?? call.input),
    };
  }
  if (/^(tool_call_response|tool_result)$/.test(type)) {
    return { type: "result", id: part.id ?? part.tool_use_id, value: unwrapped(part.response ?? part.content) };
  }
  return { type: "other", value };
}

function messageOf(value: unknown): Message | undefined {
  const { role, parts, content, tool_calls, tool_call_id } = record(value);
  if (typeof role !== "string" || (parts ?? content ?? tool_calls) === undefined) return;
  if (tool_call_id) return { role, parts: [{ type: "result", id: tool_call_id, value: unwrapped(content) }] };
  return { role, parts: [...list(parts ?? content), ...list(tool_calls)].map(partOf) };
}

/** Undefined when the payload is not messages. */
export function messagesOf(payload: unknown): Message[] | undefined {
  const { messages, choices, system } = record(payload);
  const given = Array.isArray(choices) ? choices.map((choice) => record(choice).message) : list(messages ?? payload);
  const read = [...list(system && { role: "system", content: system }), ...given].map(messageOf);
  return read.length && read.every((message) => message !== undefined) ? withResults(read) : undefined;
}

/** Moves each tool result to its call. */
function withResults(messages: Message[]): Message[] {
  const unanswered = new Map<unknown, Extract<Part, { type: "call" }>>();
  const stays = (part: Part): boolean => {
    if (part.type === "call" && part.id) unanswered.set(part.id, part);
    const call = part.type === "result" && unanswered.get(part.id);
    if (!call) return true;
    call.result = { value: part.value };
    return !unanswered.delete(part.id);
  };
  return messages.flatMap(({ role, parts }) => {
    const left = parts.filter(stays);
    return left.length || !parts.length ? [{ role, parts: left }] : [];
  });
}

export interface Stretch {
  messages: Message[];
  isRepeated: boolean;
}

/** Cuts messages into stretches that an earlier call had, and that it did not. The last message is always new. */
export function stretches(messages: Message[], earlier: Message[]): Stretch[] {
  const known = earlier.map((message) => JSON.stringify(message));
  const cut: Stretch[] = [];
  let from = 0;
  for (const [index, message] of messages.entries()) {
    const found = index < messages.length - 1 ? known.indexOf(JSON.stringify(message), from) : -1;
    from = Math.max(from, found + 1);
    const last = cut.at(-1);
    if (last?.isRepeated === found >= 0) last.messages.push(message);
    else cut.push({ messages: [message], isRepeated: found >= 0 });
  }
  return cut;
}
