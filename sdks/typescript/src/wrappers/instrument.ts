import { Mcpd } from "../client.js";
import { currentScope, shared } from "../trace/context.js";
import { Span } from "../trace/span.js";
import { Call, type Dialect } from "./call.js";
import type { Wire } from "./messages.js";
import { observe, patch } from "./observe.js";

export interface WrapOptions {
  /**
   * The client that records. Defaults to that of the active span or step, else the newest, else one that is set up by
   * the environment.
   */
  mcpd?: Mcpd | undefined;
  /** The provider that prices the calls, for a server that only speaks this API. */
  provider?: string | undefined;
  /** Overrides the client's setting for these calls. */
  capturePayloads?: boolean | undefined;
}

export interface WrapOpenAIOptions extends WrapOptions {
  /** Whether chat streams ask for their token counts. `false` is for a server that refuses `stream_options`. */
  streamUsage?: boolean | undefined;
}

const OPTIONS = Symbol.for("@mcpd/sdk.wrapped");

/** Traces `create` on each resource that the client has. Its helpers, such as `stream` and `parse`, call that. */
export function instrument<Client extends object>(
  client: Client,
  options: WrapOptions,
  resources: (client: Wire) => [resource: Wire, dialect: Dialect][],
): Client {
  const target: Wire = client;
  const isWrapped = OPTIONS in client;
  patch(client, OPTIONS, options);
  if (isWrapped) return client;

  for (const [resource, dialect] of resources(client)) {
    const create = resource?.create;
    if (typeof create !== "function") continue;
    patch(resource, "create", (request: unknown, ...rest: unknown[]) =>
      trace(dialect, target[OPTIONS], request, (body) => create.call(resource, body, ...rest)),
    );
  }
  const { withOptions } = target;
  if (typeof withOptions === "function") {
    patch(client, "withOptions", (...args: unknown[]) =>
      instrument(withOptions.apply(client, args), target[OPTIONS], resources),
    );
  }
  return client;
}

function trace(dialect: Dialect, options: WrapOpenAIOptions, request: Wire, create: (body: Wire) => unknown): unknown {
  const active = currentScope();
  const recorder = options.mcpd?.recorder ?? active?.recorder ?? shared.newest ?? new Mcpd().recorder;
  const model = typeof request?.model === "string" ? request.model : undefined;
  const fields = {
    kind: dialect.kind,
    model,
    provider: options.provider ?? dialect.provider,
    capturePayloads: options.capturePayloads,
    attributes: { "gen_ai.request.model": model },
  };
  const span = new Span(recorder, model ? `${dialect.operation} ${model}` : dialect.operation, fields, active);
  const usageRequest = options.streamUsage === false ? undefined : dialect.askForUsage?.(request);
  const call = new Call(span, dialect, request, usageRequest);
  try {
    const result = span.run(() => create(usageRequest?.body ?? request));
    observe(result, call);
    return result;
  } catch (error) {
    call.fail(error);
    throw error;
  }
}
