import { expect, test } from "./support/fixtures";
import { CALL } from "./support/project";

const status = (page) => page.locator(".page-head .badge");
const step = (id, fields) => ({ id, type: "step", ...fields });
const FAIL = { fail: { error: { message: "it broke", class: "permanent" } } };

async function confirm(page, button, submit = button) {
  await page.getByRole("button", { name: button, exact: true }).click();
  await page.getByRole("dialog").getByRole("button", { name: submit, exact: true }).click();
}

test("a waiting run is approved from the inbox", async ({ page, project }) => {
  await project.start([{ id: "webhook", type: "wait_for", event: "paid" }]);
  const run = await project.start([
    { id: "approval", type: "wait_for", event: "approved", key: "T-41", ask: { title: "Refund $20?" } },
  ]);
  await page.goto(project.url("/inbox"));
  await expect(page.getByRole("article")).toContainText(["Refund $20?"]);
  await expect(page.getByRole("article")).toHaveCount(1);
  await page.getByRole("button", { name: "Send “approved”" }).click();
  await page.getByLabel("Payload").fill("yes");
  await page.getByRole("button", { name: "Send", exact: true }).click();
  await expect(page.getByRole("alert")).toContainText("The payload is not JSON");
  await page.getByLabel("Payload").fill('{"by": 18446744073709551617}');
  await page.getByRole("button", { name: "Send", exact: true }).click();
  await expect(page.getByText("No run waits for a person")).toBeVisible();
  await page.goto(project.url(`/runs/${run}`));
  await expect(status(page)).toHaveText("completed");
  await expect(page.locator("pre")).toContainText("18446744073709551617");
});

test("an unknown outcome is resolved", async ({ page, project }) => {
  const run = await project.start([step("send", { effect: "at_most_once" })]);
  await project.work({ heartbeat: {}, release: {} });
  await page.goto(project.url(`/runs/${run}`));
  await expect(page.getByText("may or may not have had its effect")).toBeVisible();
  await page.getByRole("button", { name: "Resolve" }).click();
  await page.getByLabel("Its output").fill('{"sent": true}');
  await page.getByRole("dialog").getByRole("button", { name: "Resolve" }).click();
  await expect(status(page)).toHaveText("completed");
  expect((await project.get(`runs/${run}`)).output).toEqual({ sent: true });
});

test("the graph follows a run as it is paused, resumed, retried, forked and cancelled", async ({ page, project }) => {
  const both = {
    id: "both",
    type: "parallel",
    branches: { left: [step("second")], right: [{ id: "nap", type: "sleep", duration_ms: 1 }] },
  };
  const run = await project.start([step("first"), both], { input: "the input" });
  await page.goto(project.url(`/runs/${run}`));
  const node = (id) => page.getByRole("region", { name: "Workflow graph" }).getByRole("button", { name: id });
  await expect(page.getByText("first is ready, but no worker")).toBeVisible();
  await page.getByRole("button", { name: "Pause" }).click();
  await page.getByRole("button", { name: "Resume" }).click();
  await project.work({ complete: { output: "the output" } });
  await expect(node("first")).toContainText("completed");
  await node("first").click();
  await expect(page.getByRole("region", { name: "Step" })).toContainText(/the input.*the output.*on tester/s);
  await project.work(FAIL);
  await expect(node("second")).toContainText("failed");
  await confirm(page, "Retry");
  await project.work({ complete: {} });
  await expect(status(page)).toHaveText("completed");

  await page.getByRole("button", { name: "Fork" }).click();
  await page.getByRole("dialog").getByLabel(/^From/).selectOption("second");
  await page.getByRole("dialog").getByRole("button", { name: "Fork" }).click();
  await expect(node("first")).toContainText("reused");
  await confirm(page, "Cancel", "Cancel the run");
  await expect(status(page)).toHaveText("cancelled");
});

test("a run over its budget is resumed with a higher one", async ({ page, project }) => {
  const run = await project.start([step("a"), step("b")], { budget: { max_cost: 0.001 } });
  await project.work({ complete: { model: CALL.model, usage: CALL.usage } });
  await page.goto(project.url(`/runs/${run}`));
  await expect(page.getByText("$0.0035 of $0.0010")).toBeVisible();
  await page.getByRole("button", { name: "Resume" }).click();
  await page.getByLabel("Most cost").fill("2");
  await page.keyboard.press("Enter");
  await expect(page.getByText("$0.0035 of $2.00")).toBeVisible();
  await expect(status(page)).toHaveText("running");
});

test("a bulk action shows its count first", async ({ page, project }) => {
  for (const user_id of ["a", "a", "b"]) {
    await project.start([step("only")], { user_id });
    await project.work(FAIL);
  }
  const failed = async () => (await project.get("runs?q=status:failed")).items.length;
  await page.goto(project.url("/runs?q=user:a"));
  await page.getByRole("button", { name: "Retry all…" }).click();
  await expect(page.getByRole("dialog")).toContainText("2 failed runs");
  expect(await failed()).toBe(3);
  await page.getByRole("button", { name: "Retry 2 runs" }).click();
  await expect(page.getByRole("dialog")).toContainText("2 of 2 runs changed");
  expect(await failed()).toBe(1);
});

test("a workflow is started and scheduled from its pages", async ({ page, project }) => {
  await project.call("PUT", "workflows/w", { steps: [{ id: "nap", type: "sleep", duration_ms: 1 }] });
  await page.goto(project.url("/workflows"));
  await page.getByRole("link", { name: "w", exact: true }).click();
  await confirm(page, "Start a run", "Start");
  await expect(status(page)).toHaveText("completed");

  await page.getByRole("link", { name: "Schedules" }).click();
  await page.getByRole("button", { name: "New schedule" }).click();
  for (const [name, value] of Object.entries({ Name: "yearly", Workflow: "w", Cron: "0 9 1 1 *" })) {
    await page.getByRole("textbox", { name }).fill(value);
  }
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Pause" }).click();
  await expect(page.locator("tbody .badge")).toHaveText("paused");
  expect(await project.get("schedules/yearly")).toMatchObject({ cron: "0 9 1 1 *", timezone: "Europe/Berlin" });
  await confirm(page, "Delete");
  await expect(page.getByText("No schedules yet")).toBeVisible();
});
