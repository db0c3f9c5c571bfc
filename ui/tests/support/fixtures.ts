import { test as base, expect } from "@playwright/test";
import { startDaemon } from "./daemon";
import { hex, Project } from "./project";

export { expect };

export const test = base.extend({
  daemon: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const daemon = await startDaemon("--demo");
      await use(daemon);
      await daemon.stop();
    },
    { scope: "worker", timeout: 300_000 },
  ],
  demo: ({ daemon }, use) => use(new Project(daemon.url, "demo")),
  project: ({ daemon }, use) => use(new Project(daemon.url, `p${hex(6)}`)),

  /** Fails any test in which a page throws, breaks its security policy or opens an alert. */
  page: async ({ page }, use) => {
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** Waits until the page has what it asked for. */
export async function settled(page) {
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect(page.locator(".loading")).toHaveCount(0);
}

/** The address of every page, on the demo's data. */
export async function demoPages(demo) {
  const first = async (list) => (await demo.get(list)).items[0];
  const { trace_id, session_id } = await first("traces?q=trace:41c07e5d");
  const call = (await demo.get(`traces/${trace_id}`)).spans.findLast(({ kind }) => kind === "model_generation").span_id;
  const failed = await first("traces?q=status:error+has:error+name:support-agent");
  const run = async (q) => `/runs/${(await first(`runs?q=${q}`)).run_id}`;
  return {
    overview: "/",
    split: "/?split=model",
    traces: "/traces",
    trace: `/traces/${trace_id}?span=${call}`,
    cost: `/traces/${trace_id}?span=${call}&tab=cost`,
    failed: `/traces/${failed.trace_id}`,
    sessions: "/sessions",
    session: `/sessions/${session_id}`,
    users: "/users",
    errors: "/errors",
    logs: "/logs",
    metrics: "/series",
    compare: "/compare?a_q=version:1.4.2&b_q=version:1.5.0",
    inbox: "/inbox",
    runs: "/runs",
    waiting: await run("has:ask"),
    budget: await run("reason:budget_exceeded"),
    blocks: `${await run("workflow:review_digest")}?step=summarise`,
    workflows: "/workflows",
    workflow: "/workflows/replace_order",
    workers: "/workers",
    schedules: "/schedules",
    alerts: "/alerts",
  };
}
