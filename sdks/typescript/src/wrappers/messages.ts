// The one shape in which mcpd shows a conversation, whichever API it went through.

/**
 * A provider's JSON. Its shapes are many and keep growing, and importing its package's types would make that a
 * dependency, so the readers look for what they know and pass the rest on. Whatever they throw is caught.
 */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Wire = any;

export interface Part {
  type: string;
  [field: string]: unknown;
}

export interface Message {
  role: string;
  parts: Part[];
  [field: string]: unknown;
}

export const text = (content: unknown): Part => ({ type: "text", content });

export const reasoning = (content: unknown): Part => ({ type: "reasoning", content });

export function toolCall(id: unknown, name: unknown, given: unknown): Part {
  return { type: "tool_call", id, name, arguments: parsed(given) };
}

export const toolResponse = (id: unknown, response: unknown): Part => ({ type: "tool_call_response", id, response });

export function blob(modality: string, mimeType: unknown, content: unknown): Part {
  return { type: "blob", modality, mime_type: mimeType, content };
}

/** A URL or a provider's file id. A `data:` URI becomes a blob. */
export function media(modality: string, uri: string): Part {
  const [prefix, mimeType] = /^data:([^;,]*)[^,]*;base64,/.exec(uri) ?? [];
  return prefix ? blob(modality, mimeType, uri.slice(prefix.length)) : { type: "uri", modality, uri };
}

/** Content is a string, or a list of the provider's parts. */
export function partsOf(content: Wire, convert: (part: Wire) => Part): Part[] {
  if (Array.isArray(content)) return content.map(convert);
  return content ? [text(content)] : [];
}

/** The arguments of a call that was cut short are not JSON, and stay as they are. */
function parsed(given: unknown): unknown {
  try {
    return typeof given === "string" ? JSON.parse(given) : given;
  } catch {
    return given;
  }
}
