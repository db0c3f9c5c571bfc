import type { Wire } from "./messages.js";

/** An OpenAI chat stream has token counts only if it asks for them. This asks, and hides the answer from the caller. */
export class UsageRequest {
  /** A copy of the caller's request, to be sent in its place. */
  readonly body: Wire;

  private constructor(private readonly original: Wire) {
    this.body = { ...original, stream_options: { ...original.stream_options, include_usage: true } };
  }

  /** Gives nothing for a request that is no stream, or that says either way itself. */
  static for(request: Wire): UsageRequest | undefined {
    const isSilent = request?.stream && request.stream_options?.include_usage === undefined;
    return isSilent ? new UsageRequest(request) : undefined;
  }

  /** Takes the question back. The client encodes the body in a later microtask, and after that this has no effect. */
  withdraw(): void {
    this.body.stream_options = this.original.stream_options;
  }

  /** Takes out of a chunk what asking has put there, and says whether the caller would have got the chunk at all. */
  conceal(chunk: Wire): boolean {
    if (chunk?.usage === null) delete chunk.usage;
    return !chunk?.usage || chunk.choices?.length > 0;
  }
}
