// A durable run that prices a return, waits for a person, and pays at most once. It needs a daemon.
import { Mcpd, RetryableError, typed, Worker, workflow } from "@mcpd/sdk";

interface Return {
  customer: string;
  lines: { sku: string; quantity: number }[];
}

const CENTS: Record<string, number> = { mug: 1_200, kettle: 4_500 };

const refund = workflow<Return>("refund")
  .map("amounts", { items: "${input.lines}" }, (steps) =>
    steps.step("price", ({ input, attempt }) => {
      if (input.sku === "kettle" && attempt === 1) throw new RetryableError("the shop is busy", { retryAfterMs: 50 });
      return (CENTS[input.sku] ?? 0) * input.quantity;
    }),
  )
  .step("total", ({ prior }) => prior.amounts.reduce((sum, cents) => sum + cents, 0))
  .waitFor("review", {
    event: "reviewed",
    key: "${run.id}",
    ask: { title: "Refund ${steps.total.output} cents to ${input.customer}?" },
    output: typed<{ approved: boolean }>(),
  })
  .step(
    "pay",
    { effect: "at_most_once", when: { path: "steps.review.output.approved", op: "eq", value: true } },
    ({ input, prior }) => `Paid ${prior.total} cents to ${input.customer}`,
  );

await using mcpd = new Mcpd({ serviceName: "returns" });
await using _worker = await new Worker(mcpd, refund).start();

const lines = [
  { sku: "mug", quantity: 2 },
  { sku: "kettle", quantity: 1 },
];
const run = await mcpd.startRun({ workflow: refund, input: { customer: "Ada", lines } });
for await (const { type, step_id } of mcpd.watchRun(run)) {
  if (type === "step_waiting" && step_id === "review") {
    await mcpd.publishEvent({ name: "reviewed", key: run.run_id, payload: { approved: true } });
  }
}
console.log((await mcpd.waitRun(run)).output);
