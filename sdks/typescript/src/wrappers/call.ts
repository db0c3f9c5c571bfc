import { finishAtExit, forgetAtExit, type Unfinished } from "../export/exit.js";
import type { SpanKind } from "../generated/types.js";
import type { SpanFields } from "../trace/fields.js";
import type { Span } from "../trace/span.js";
import type { Wire } from "./messages.js";
import type { UsageRequest } from "./usage-request.js";

/** Rebuilds, from the chunks of a stream, the response that a plain call would have given. It changes no chunk. */
export interface Assembler {
  /** Takes a chunk, and says whether it had any of the answer. */
  add(chunk: Wire): boolean;
  /** Whether the answer is whole, so that a reader who leaves now has abandoned nothing. */
  readonly isComplete: boolean;
  response(): Wire;
}

/** How to read one API of a provider. */
export interface Dialect {
  operation: string;
  kind: SpanKind;
  provider: string;
  parameters?(request: Wire): SpanFields["modelParameters"];
  /** For an API whose streams have token counts only on request. */
  askForUsage?(request: Wire): UsageRequest | undefined;
  input(request: Wire): unknown;
  usage(usage: Wire): SpanFields["usage"];
  output(response: Wire): unknown;
  assembler?(): Assembler;
}

/** One call to a model, from the request until its span has ended. No method throws. */
export class Call implements Unfinished {
  readonly #began = performance.now();
  readonly #assembler: Assembler | undefined;
  #hasFirstToken = false;
  #isOver = false;

  constructor(
    private readonly span: Span,
    private readonly dialect: Dialect,
    request: Wire,
    readonly usageRequest?: UsageRequest,
  ) {
    this.#assembler = request?.stream ? dialect.assembler?.() : undefined;
    this.#guard(() => span.set({ modelParameters: dialect.parameters?.(request) }));
    if (span.capturesPayloads) {
      this.#guard(() => span.set({ input: dialect.input(request) }));
      if (request?.tools) span.set({ attributes: { "gen_ai.tool.definitions": request.tools } });
    }
    finishAtExit(this);
  }

  get isStream(): boolean {
    return this.#assembler !== undefined;
  }

  /** Whether the answer is whole, and only the token counts that the wrapper asked for are still to come. */
  get awaitsUsage(): boolean {
    return Boolean(this.usageRequest && this.#assembler?.isComplete && !this.#assembler.response().usage);
  }

  chunk(chunk: Wire): void {
    this.#guard(() => {
      if (!this.#assembler?.add(chunk) || this.#hasFirstToken) return;
      this.#hasFirstToken = true;
      this.span.set({ timeToFirstTokenMs: performance.now() - this.#began });
    });
  }

  /** Ends the span with the response, or with as much of it as was streamed. */
  finish(given?: Wire): void {
    if (this.#isOver) return;
    this.#isOver = true;
    forgetAtExit(this);
    const { span, dialect } = this;
    this.#guard(() => {
      const response = given ?? this.#assembler?.response();
      if (!response) return;
      const usage = response.usage ? dialect.usage(response.usage) : undefined;
      span.set({ model: response.model || undefined, responseId: response.id || undefined, usage });
      if (response.error) span.recordError({ message: response.error.message, name: response.error.code });
      if (span.capturesPayloads) span.set({ output: dialect.output(response) });
    });
    span.end();
  }

  fail(error: unknown): void {
    this.span.recordError(error);
    this.finish();
  }

  /** The caller has walked away. */
  abandon(): void {
    if (!this.#assembler?.isComplete) this.span.cancel();
    this.finish();
  }

  #guard(read: () => void): void {
    try {
      read();
    } catch (error) {
      this.span.recorder.warn("part of a model call could not be read", error);
    }
  }
}
