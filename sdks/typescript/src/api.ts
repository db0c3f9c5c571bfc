import { Routes } from "./generated/routes.js";
import type * as api from "./generated/types.js";
import { readEvents } from "./http/events.js";
import { retry } from "./http/retry.js";
import type { IdempotentOptions, RequestOptions, Route } from "./http/route.js";
import { decode } from "./json/decode.js";
import { traceparent } from "./trace/context.js";
import type { Recorder } from "./trace/recorder.js";
import type { WorkflowOf } from "./workflow/builder.js";

const LONG_POLL_MS = 30_000;

/** A run whose output has a known type. */
export interface Run<Output = unknown> extends api.Run {
  output?: Output | null;
}

/** The start of a run. A built workflow, in place of a name, gives types to the input and output. */
export type RunRequest<Input, Output> = Omit<api.StartRun, "workflow" | "input"> & {
  workflow: WorkflowOf<Input, Output> | string;
} & (undefined extends Input ? { input?: NoInfer<Input> } : { input: NoInfer<Input> });

/** The record that a tail of each list gives. */
export interface TailRecords {
  traces: api.Trace;
  spans: api.Span;
  logs: api.Log;
  metrics: api.Metric;
  scores: api.Score;
  feedback: api.Feedback;
}

/**
 * The reading half of a client. A refusal rejects with an `ApiError`, and no answer with a `ConnectionError`. Only
 * `waitRun` and `watchRun` try again.
 */
export class Api extends Routes {
  /** @internal */
  readonly recorder: Recorder;

  /** @internal */
  constructor(recorder: Recorder) {
    super();
    this.recorder = recorder;
  }

  /** Starts a run. Unless told otherwise, it is linked to the active span, and has this client's service and capture. */
  override startRun<Input = unknown, Output = unknown>(
    request: RunRequest<Input, Output>,
    options?: IdempotentOptions,
  ): Promise<Run<Output>> {
    const { workflow } = request;
    const { resource, capturePayloads } = this.recorder.config;
    const body = {
      ...request,
      workflow: typeof workflow === "string" ? workflow : workflow.name,
      traceparent: request.traceparent ?? traceparent(),
      resource: request.resource ?? resource,
      capture_payloads: request.capture_payloads ?? capturePayloads,
    };
    return super.startRun(body, options) as Promise<Run<Output>>;
  }

  /** Gives a run once it has completed, failed or been cancelled. Having reached the daemon, it outlasts a restart. */
  async waitRun<Output = unknown>(run: Run<Output> | string, options: RequestOptions = {}): Promise<Run<Output>> {
    const id = idOf(run);
    let latest = await this.getRun(id, {}, options);
    while (!latest.finished_at)
      latest = await retry(() => this.getRun(id, { wait_ms: LONG_POLL_MS }, options), options);
    return latest as Run<Output>;
  }

  /** Yields a run's history from its start until it has finished. Having reached the daemon, it outlasts a restart. */
  async *watchRun(run: Run | string, options: RequestOptions = {}): AsyncGenerator<api.HistoryEntry, void> {
    const id = idOf(run);
    let page = await this.getHistory(id, {}, options);
    let after: number | undefined;
    while (page.items.length > 0 || !page.finished) {
      yield* page.items;
      after = page.items.at(-1)?.seq ?? after;
      const query = { after, wait_ms: page.finished ? 0 : LONG_POLL_MS };
      page = await retry(() => this.getHistory(id, query, options), options);
    }
  }

  /** Yields records as they arrive, until the connection ends. A `cursor` continues a later tail from there. */
  async *tail<List extends keyof TailRecords = "traces">(
    query: api.TailQuery & { signal?: List } = {},
    options?: RequestOptions,
  ): AsyncGenerator<{ cursor: string; record: TailRecords[List] }, void> {
    for await (const { id, data } of readEvents(await this.openTail(query, options))) {
      yield { cursor: id, record: decode(data) as TailRecords[List] };
    }
  }

  protected call<T>(route: Route, options?: IdempotentOptions): Promise<T> {
    return this.recorder.transport.call(route, options);
  }

  protected stream(route: Route, options?: RequestOptions): Promise<AsyncIterable<Uint8Array>> {
    return this.recorder.transport.stream(route, options);
  }
}

const idOf = (run: Run | string) => (typeof run === "string" ? run : run.run_id);

/**
 * Yields every item of a list, fetching pages as they are needed.
 *
 * @example
 * for await (const trace of paginate((cursor) => mcpd.listTraces({ q: "status:error", cursor }))) console.log(trace.name);
 */
export async function* paginate<T>(list: (cursor?: string) => Promise<api.Page<T>>): AsyncGenerator<T, void> {
  let cursor: string | undefined;
  do {
    const page = await list(cursor);
    yield* page.items;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
}
