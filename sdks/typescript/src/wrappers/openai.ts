import type { Dialect } from "./call.js";
import { instrument, type WrapOptions } from "./instrument.js";
import { chat } from "./openai-chat.js";
import { usage } from "./openai-common.js";
import { responses } from "./openai-responses.js";

const embeddings: Dialect = {
  operation: "embeddings",
  kind: "embedding",
  provider: "openai",
  input: (request) => request.input,
  usage,
  // The vectors are large, and tell a reader nothing.
  output: ({ data }) => ({
    count: data.length,
    dimensions: typeof data[0]?.embedding === "string" ? undefined : data[0]?.embedding.length,
  }),
};

/**
 * Makes an OpenAI client record a span for each chat completion, response and embedding, and returns that client.
 * Requests and results are unchanged, so a chat stream has usage only with `stream_options: { include_usage: true }`.
 *
 * @example
 * const openai = wrapOpenAI(new OpenAI());
 */
export function wrapOpenAI<Client extends { chat: object }>(client: Client, options: WrapOptions = {}): Client {
  return instrument(client, options, (openai) => [
    [openai.chat?.completions, chat],
    [openai.responses, responses],
    [openai.embeddings, embeddings],
  ]);
}
