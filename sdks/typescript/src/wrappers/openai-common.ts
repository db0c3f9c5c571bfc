import type { Usage } from "../generated/types.js";
import { blob, media, type Part, text, type Wire } from "./messages.js";

/** Chat and embeddings name the counts one way, and responses another. Both include their details. */
export function usage(given: Wire): Usage {
  const input = given.prompt_tokens_details ?? given.input_tokens_details;
  const output = given.completion_tokens_details ?? given.output_tokens_details;
  return {
    input_tokens: given.prompt_tokens ?? given.input_tokens,
    output_tokens: given.completion_tokens ?? given.output_tokens,
    input_details: {
      cache_read: input?.cached_tokens,
      cache_write: input?.cache_write_tokens,
      audio: input?.audio_tokens,
    },
    output_details: { reasoning: output?.reasoning_tokens, audio: output?.audio_tokens },
  };
}

export function part(given: Wire): Part {
  switch (given.type) {
    case "text":
    case "input_text":
    case "output_text":
      return text(given.text);
    case "refusal":
      return text(given.refusal);
    case "image_url":
      return media("image", given.image_url.url);
    case "input_image":
      return media("image", given.image_url ?? given.file_id);
    case "input_audio":
      return blob("audio", `audio/${given.input_audio.format}`, given.input_audio.data);
    case "file":
    case "input_file": {
      const file = given.file ?? given;
      return media("document", file.file_data ?? file.file_url ?? file.file_id);
    }
    default:
      return given;
  }
}
