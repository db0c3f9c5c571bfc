import { activeSpan, type Span } from "@mcpd/sdk";
import { camelCase, type Ops } from "./command.js";

const handles = new Map<string, Span>();

const idsOf = (span: Span) => ({ trace_id: span.traceId, span_id: span.spanId });

const AWKWARD: Record<string, () => unknown> = {
  cycle() {
    const list: unknown[] = [];
    list.push(list);
    return list;
  },
  nan: () => Number.NaN,
  function: () => () => {},
  invalid_utf8: () => "half \ud83d a pair",
  huge: () => "x".repeat(5 << 20),
  doubling: () => Array.from({ length: 40 }).reduce((x) => [x, x], []),
  mutated: () => ["before"],
};

export const recordingOps: Ops = {
  async span(command, { client, step, run }) {
    const raised = "raise" in command ? new Error(command.raise) : command.cancel && AbortSignal.abort().reason;
    let seen = {};
    try {
      const value = await client.span(command.name, camelCase(command.options), async (span) => {
        span.set(camelCase(command.set));
        seen = { ...idsOf(span), traceparent: span.traceparent, results: await run(command.body, step) };
        if (raised) throw raised;
        return command.value;
      });
      return { ...seen, value };
    } catch (error) {
      if (error !== raised) throw error;
      return { ...seen, raised: raised.message };
    }
  },
  start({ handle, name, options }, { client }) {
    const span = client.startSpan(name, camelCase(options));
    handles.set(handle, span);
    return idsOf(span);
  },
  end: ({ handle }) => handles.get(handle)?.end(),
  spans({ count, bytes }, { client }) {
    const input = "x".repeat(bytes);
    for (let index = 0; index < count; index++) client.startSpan(String(index), { input }).end();
  },
  awkward({ kind }, { client }) {
    const input = AWKWARD[kind]?.();
    const span = client.startSpan(kind, { input });
    if (kind === "mutated") (input as string[])[0] = "after";
    span.end({ output: "kept" });
    return true;
  },
  event: ({ name }) => activeSpan()?.event(name),
  log: ({ level, message }, { client }) => client.log(level, message),
  metric: ({ name, value, kind }, { client }) => client.metric(name, value, { kind }),
  score: ({ scorer_id, value, min, max }, { client }) => client.score(scorer_id, value, { min, max }),
  feedback: ({ kind, value }, { client }) => client.feedback(kind, value),
  record: ({ span }, { client }) => client.record(span),
};
