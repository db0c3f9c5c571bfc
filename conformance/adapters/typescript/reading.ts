import { workflow } from "@mcpd/sdk";
import type { Ops } from "./command.js";

const everything = workflow("everything", {
  budget: { maxCost: 2.5, maxTokens: 100_000 },
  concurrency: { key: "${input.tenant}", limit: 4 },
  rateLimit: { limit: 100, perMs: 60_000 },
})
  .step("classify", {
    timeoutMs: 20_000,
    leaseMs: 5_000,
    onFailure: "continue",
    retry: { maxAttempts: 5, backoff: "linear", initialMs: 250, maxMs: 4_000, on: "any" },
  })
  .agent("draft", {
    input: { kind: "${steps.classify.output.kind}" },
    concurrency: { limit: 2 },
    rateLimit: { key: "${input.tenant}", limit: 10, perMs: 1_000 },
  })
  .waitFor("approval", {
    event: "approved",
    key: "${input.ticket}",
    timeoutMs: 604_800_000,
    onTimeout: "continue",
    ask: { title: "Send it?", details: "${steps.draft.output}" },
    when: {
      all: [
        { path: "steps.classify.output.kind", op: "eq", value: "bug" },
        { any: [{ path: "input.amount", op: "gt", value: 100 }, { not: { path: "input.vip", op: "exists" } }] },
      ],
    },
  })
  .sleep("pause", { durationMs: 1_500 })
  .sleep("morning", { until: "${input.send_at}" })
  .parallel("both", {
    left: (steps) => steps.step("search"),
    right: (steps) => steps.child("audit", { workflow: "audit", input: "${input.ticket}" }),
  })
  .map("each", { items: "${input.files}", concurrency: 3 }, (steps) => steps.step("scan"))
  .loop("polish", { maxIterations: 4, until: { path: "steps.revise.output.done", op: "eq", value: true } }, (steps) =>
    steps.agent("revise"),
  )
  .step("charge", { effect: "at_most_once" })
  .compensate("refund", { input: "${steps.charge.output}", retry: { maxAttempts: 9 } })
  .output({ charged: "${steps.charge.output}" });

export const readingOps: Ops = {
  get_trace: ({ trace_id, include }, { client }) => client.getTrace(trace_id, { include: include?.join(",") }),
  list_traces: ({ q }, { client }) => client.listTraces({ q }),
  analytics_summary: ({ group_by }, { client }) => client.analyticsSummary({ from: "-1h", group_by }),
  start_run: ({ workflow, input }, { client }) => client.startRun({ workflow, input }),
  get_run: ({ run_id }, { client }) => client.getRun(run_id),
  cancel_run: ({ run_id }, { client }) => client.cancelRun(run_id),
  publish_event: ({ name, key, payload }, { client }) => client.publishEvent({ name, key, payload }),
  async watch_run({ run_id }, { client }) {
    const types = [];
    for await (const entry of client.watchRun(run_id)) types.push(entry.type);
    return types;
  },
  register_everything: async (_, { client }) => (await client.registerWorkflow(everything.name, everything)).version,
};
