import { expect, test } from "./support/fixtures";
import { ago, CALL, child, span } from "./support/project";

const HOUR = 3_600_000;

test("a link without a project finds its trace, whose root comes late", async ({ page, project }) => {
  const root = span("root");
  await project.ingest({ spans: [child(root, "early")] });
  await page.goto(`${project.base}/traces/${root.trace_id}`);
  await expect(page.getByRole("treeitem")).toHaveCount(1);
  await project.ingest({ spans: [root] });
  await expect(page.getByRole("treeitem")).toHaveText([/^root/, /^early/]);
});

test("a time's costliest traces include one that started before it", async ({ page, project }) => {
  const root = span("long", { start_time: ago(10 * HOUR) });
  await project.ingest({ spans: [root, child(root, "chat", CALL)] });
  await page.goto(project.url(`/traces?from=${ago(HOUR)}&to=${ago(0)}&sort=-cost`));
  await expect(page.getByRole("table", { name: /^Started earlier/ })).toContainText("long");
});

test("odd payloads and huge metrics are drawn", async ({ page, project }) => {
  const root = span("odd", {
    input: `${"+ ".repeat(5_000)}x`,
    output: [{ role: "assistant", parts: [{ type: 1e20 }] }],
  });
  await project.ingest({ spans: [root], metrics: [{ time: ago(1_000), name: "bytes", kind: "gauge", value: 1.7e18 }] });
  await page.goto(project.url(`/traces/${root.trace_id}`));
  await expect(page.locator(".panel")).toContainText(/\+ \+ x.*100000000000000000000/s);
  await page.goto(project.url("/series?show=sum"));
  await expect(page.getByRole("slider", { name: "bytes" }).locator("canvas")).toBeVisible();
});

test("the back button does not widen a bulk action", async ({ page, project }) => {
  for (const user_id of ["a", "b"]) await project.start([{ id: "only", type: "step" }], { user_id });
  await page.goto(project.url("/runs"));
  await page.getByRole("combobox", { name: "Filter" }).fill("user:a");
  await page.keyboard.press("Enter");
  await expect(page.locator("tbody tr")).toHaveCount(1);
  await page.getByRole("button", { name: "Cancel all…" }).click();
  await page.goBack();
  await expect(page.locator("tbody tr")).toHaveCount(2);
  await page.getByRole("button", { name: "Cancel 1 run" }).click();
  await expect(page.getByRole("dialog")).toContainText("1 of 1 run changed");
});

test("a new schedule does not take the place of another", async ({ page, project }) => {
  await project.call("PUT", "workflows/w", { steps: [{ id: "only", type: "step" }] });
  await project.call("PUT", "schedules/yearly", { workflow: "w", cron: "@yearly" });
  await page.goto(project.url("/schedules"));
  await page.getByRole("button", { name: "New schedule" }).click();
  for (const [name, value] of Object.entries({ Name: "yearly", Workflow: "w", Cron: "@daily" })) {
    await page.getByRole("textbox", { name }).fill(value);
  }
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("already");
  expect((await project.get("schedules/yearly")).cron).toBe("@yearly");
});
