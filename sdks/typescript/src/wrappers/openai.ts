import type { Dialect } from "./call.js";
import { instrument, type WrapOpenAIOptions } from "./instrument.js";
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
 * A chat stream has token counts only if it asks for them. So unless the call says either way, it does ask, and the
 * extra chunk is kept from the caller.
 *
 * @example
 * const openai = wrapOpenAI(new OpenAI());
 */
export function wrapOpenAI<Client extends { chat: object }>(client: Client, options: WrapOpenAIOptions = {}): Client {
  return instrument(client, options, (openai) => [
    [openai.chat?.completions, chat],
    [openai.responses, responses],
    [openai.embeddings, embeddings],
  ]);
}
