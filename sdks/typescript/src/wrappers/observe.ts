// The OpenAI and Anthropic clients return a lazy promise and a stream of their own classes. Both are watched in place,
// so the caller gets the very objects that the client made, and nothing is taken that the caller would have read.

import type { Call } from "./call.js";
import type { Wire } from "./messages.js";

interface Arrival {
  response: Response;
  /** Where the client would repeat a request whose body broke off. */
  retry?: (() => Promise<unknown>) | undefined;
}

interface ApiPromise {
  responsePromise: Promise<Arrival>;
  /** Set once the caller has asked for the parsed result. */
  parsedPromise?: unknown;
  parseResponse(...args: unknown[]): unknown;
  asResponse(): Promise<Response>;
}

interface ApiStream {
  iterator(): AsyncIterator<unknown>;
  controller?: AbortController;
}

/** Ends the calls whose promise or stream was dropped unread. */
const dropped = new FinalizationRegistry<Call>((call) => call.abandon());

/** Some versions of Node cancel a response's body when its copy is collected, so the copy must live as long. */
const copies = new WeakMap<Response, Response>();

/** Replaces a property, without making it show where it did not. */
export function patch(target: object, name: PropertyKey, value: unknown): void {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

export function observe(result: Wire, call: Call): void {
  if (result?.responsePromise instanceof Promise && typeof result.parseResponse === "function") {
    observePromise(result, call);
  } else {
    // A stand-in for the client, as in a test.
    Promise.resolve(result).then(
      (value) => accept(value, call),
      (error) => call.fail(error),
    );
  }
}

function observePromise(promise: ApiPromise, call: Call): void {
  const { parseResponse, asResponse } = promise;
  let isParsed = false;
  let isRaw = false;

  // The helpers' promises are derived from this one, and parse through it.
  promise.parseResponse = async (...args) => {
    isParsed = true;
    dropped.unregister(call);
    try {
      const value = await parseResponse.apply(promise, args);
      accept(value, call);
      return value;
    } catch (error) {
      failUnlessRetried(error, args.at(-1) as Arrival, call);
      throw error;
    }
  };

  patch(promise, "asResponse", () => {
    isRaw = true;
    // Whoever reads the raw bytes would see the extra chunk.
    if (!promise.parsedPromise) call.usageRequest?.withdraw();
    return asResponse.call(promise);
  });

  const readUnparsed = ({ response }: Arrival) => {
    if (isParsed) return;
    // A copy of a stream would keep the download going after the caller had cancelled it.
    if (call.isStream) return isRaw ? call.finish() : dropped.register(promise, call, call);
    const copy = response.clone();
    copies.set(response, copy);
    return copy.json().then((value) => call.finish(value));
  };

  const arrival: Promise<Arrival> = promise.responsePromise.then(
    (arrived) => {
      // Added last, this runs after any parsing has begun, and before the caller can touch the raw body.
      arrival.then(readUnparsed).catch(() => isParsed || call.finish());
      return arrived;
    },
    (error) => {
      call.fail(error);
      throw error;
    },
  );
  promise.responsePromise = arrival;
}

function failUnlessRetried(error: unknown, arrival: Arrival, call: Call): void {
  const retry = arrival?.retry;
  if (!retry || !Object(error).constructor.name.startsWith("APIConnection")) {
    call.fail(error);
    return;
  }
  arrival.retry = () =>
    retry().catch((last: unknown) => {
      call.fail(last);
      throw last;
    });
}

function accept(value: Wire, call: Call): void {
  if (!call.isStream) call.finish(value);
  else if (typeof value?.iterator === "function") new StreamWatch(value, call).install();
  else call.finish();
}

/** Iteration, `tee` and `toReadableStream` all read through a stream's `iterator`. */
class StreamWatch {
  /** Shared with the abort listener, which must not keep the stream from being collected. */
  readonly #state = { isReading: false };

  constructor(
    private readonly stream: ApiStream,
    private readonly call: Call,
  ) {}

  install(): void {
    const { stream } = this;
    const { iterator } = stream;
    stream.iterator = () => {
      // A second reader gets the client's own refusal, which is no failure of the call.
      stream.iterator = iterator;
      return this.#read(iterator.call(stream));
    };
    abandonOnAbort(stream.controller?.signal, this.#state, this.call);
    dropped.register(this, this.call);
  }

  #read(chunks: AsyncIterator<unknown>): AsyncIterator<unknown> {
    const { next, return: leave } = chunks;
    const pull = async () => {
      this.#state.isReading = true;
      try {
        let result: IteratorResult<unknown>;
        do {
          result = await next.call(chunks);
          if (!result.done) this.call.chunk(result.value);
        } while (!result.done && this.call.usageRequest?.conceal(result.value) === false);
        if (this.stream.controller?.signal.aborted) this.call.abandon();
        else if (result.done) this.call.finish();
        return result;
      } catch (error) {
        this.call.fail(error);
        throw error;
      } finally {
        this.#state.isReading = false;
      }
    };
    let ahead: Promise<IteratorResult<unknown>> | undefined;
    patch(chunks, "next", async () => {
      const reading = ahead ?? pull();
      ahead = undefined;
      const result = await reading;
      // Many callers leave at the finish reason, which comes just before the counts. A failure waits for its turn.
      if (!result.done && this.call.awaitsUsage) {
        ahead = pull();
        await ahead.catch(() => {});
      }
      return result;
    });
    if (leave) {
      patch(chunks, "return", (value: unknown) => {
        ahead = undefined;
        this.call.abandon();
        return leave.call(chunks, value);
      });
    }
    return chunks;
  }
}

/** The client also aborts when a read fails, so during a read it is the read that says how the call ended. */
function abandonOnAbort(signal: AbortSignal | undefined, state: { isReading: boolean }, call: Call): void {
  signal?.addEventListener("abort", () => state.isReading || call.abandon(), { once: true });
}
