import type { Span } from "./span.js";

/** What a scoped span gives for its block's result: the same, except that any thenable becomes a promise. */
export type Scoped<T> = T extends PromiseLike<infer Value> ? Promise<Value> : T;

type Opened<G> = () => [Span, G];

interface Manner {
  /** The user's function, which the block is or calls. */
  of: unknown;
  /** The result, or the list of what was yielded, is the output unless the block set one. */
  keepsResult: boolean;
}

/** Runs `block` in a span that lasts until its value is there, its promise settles or its generator is done. */
export function scoped(start: () => Span, block: (span: Span) => unknown, { of, keepsResult }: Manner): unknown {
  // A generator that is never read runs no code, so its span starts with the first read.
  const open = () => {
    const span = start();
    return [span, call(span, block)] as [Span, never];
  };
  if (tagOf(of) === "GeneratorFunction") return follow(open, keepsResult);
  if (tagOf(of) === "AsyncGeneratorFunction") return followAsync(open, keepsResult);

  const span = start();
  const result = call(span, block);
  if (tagOf(result) === "Generator") return follow(() => [span, result as Generator], keepsResult);
  if (tagOf(result) === "AsyncGenerator") return followAsync(() => [span, result as AsyncGenerator], keepsResult);

  const succeed = (value: unknown) => {
    span.end(keepsResult && !span.hasOutput ? { output: value } : undefined);
    return value;
  };
  return result instanceof Promise ? result.then(succeed, (error) => fail(span, error)) : succeed(result);
}

function call(span: Span, block: (span: Span) => unknown): unknown {
  try {
    return span.run(() => {
      const result = block(span);
      // A lazy thenable, such as a query builder, starts its work in `then`. That must happen once, inside the span.
      return typeof (result as PromiseLike<unknown> | undefined)?.then === "function"
        ? Promise.resolve(result)
        : result;
    });
  } catch (error) {
    return fail(span, error);
  }
}

function fail(span: Span, error: unknown): never {
  span.recordError(error).end();
  throw error;
}

function tagOf(value: unknown): unknown {
  return (value as { [Symbol.toStringTag]?: unknown } | undefined)?.[Symbol.toStringTag];
}

/** Past this many, what a generator yields is not kept, since it may never end. */
const MAX_YIELDS_KEPT = 10_000;

/** Drives a generator with its span active only while the generator's own code runs. */
class Follower<Result> {
  readonly #yielded: unknown[] | undefined;
  #isAbandoned = false;

  constructor(
    private readonly span: Span,
    private readonly inner: Record<"next" | "throw" | "return", (value: unknown) => Result>,
    keepsResult: boolean,
  ) {
    this.#yielded = keepsResult && span.capturesPayloads ? [] : undefined;
  }

  next = (value?: unknown) => this.#resume("next", value);
  throw = (error: unknown) => this.#resume("throw", error);
  return = (value: unknown) => {
    this.#isAbandoned = true;
    return this.#resume("return", value);
  };

  end(): void {
    if (this.#isAbandoned) this.span.cancel();
    this.span.end(this.span.hasOutput ? undefined : { output: this.#yielded });
  }

  #resume(how: "next" | "throw" | "return", value: unknown): Result {
    const result = this.span.run(() => this.inner[how](value));
    const yielded = this.#yielded;
    if (!yielded || yielded.length >= MAX_YIELDS_KEPT) return result;
    const keep = (step: IteratorResult<unknown>) => {
      if (!step.done) yielded.push(step.value);
      return step;
    };
    return (result instanceof Promise ? result.then(keep) : keep(result as IteratorResult<unknown>)) as Result;
  }
}

function* follow(open: Opened<Generator>, keepsResult: boolean): Generator {
  const [span, inner] = open();
  const follower = new Follower(span, inner, keepsResult);
  try {
    return yield* { [Symbol.iterator]: () => follower };
  } catch (error) {
    span.recordError(error);
    throw error;
  } finally {
    follower.end();
  }
}

async function* followAsync(open: Opened<AsyncGenerator>, keepsResult: boolean): AsyncGenerator {
  const [span, inner] = open();
  const follower = new Follower(span, inner, keepsResult);
  try {
    return yield* { [Symbol.asyncIterator]: () => follower };
  } catch (error) {
    span.recordError(error);
    throw error;
  } finally {
    follower.end();
  }
}
