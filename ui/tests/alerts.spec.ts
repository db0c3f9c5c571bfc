import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test as base, expect } from "./support/fixtures";

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  receiver: async ({}, use) => {
    const receiver = { status: 200, hooks: [] };
    const server = createServer(async (request, response) => {
      receiver.hooks.push(await json(request));
      response.writeHead(receiver.status).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    receiver.url = `http://127.0.0.1:${server.address().port}/hook`;
    await use(receiver);
    server.close();
  },
});

const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

async function fillIn(page, title, url) {
  await press(page, "New alert");
  await page.getByLabel("Start from").selectOption(title);
  await page.getByLabel("Webhook URL").fill(url);
}

test("a ready rule is made, fires with a link to its run, and is tested and deleted", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(project.url("/alerts"));
  await fillIn(page, "A run waits for a person", receiver.url);
  await press(page, "Save");
  const secret = page.getByRole("dialog", { name: "Signing secret" });
  await expect(secret).toContainText("whsec_");
  await press(secret, "Close");

  const run = await project.start([{ id: "approval", type: "wait_for", event: "approved", ask: { title: "Refund?" } }]);
  await expect.poll(() => receiver.hooks.length).toBe(1);
  await page.getByRole("link", { name: "waits-for-a-person" }).click();
  await expect(page.getByRole("table", { name: "Deliveries" })).toContainText(run.slice(0, 8));
  receiver.status = 500;
  await press(page, "Test");
  await expect(page.getByRole("alert")).toContainText("the receiver answered 500");
  await press(page, "Close");
  await press(page, "Pause");
  await expect(page.locator(".page-head .badge")).toHaveText("paused");
  await press(page, "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await expect(page.getByText("No alerts yet")).toBeVisible();

  await page.goto(receiver.hooks[0].data.link);
  await expect(page.locator(".page-head .badge")).toHaveText("waiting");
});

test("every ready rule is valid, and an edit keeps what it does not change", async ({ page, project, receiver }) => {
  await page.goto(project.url("/alerts"));
  for (let index = 1; index <= 6; index++) {
    await fillIn(page, { index }, receiver.url);
    await page.getByLabel("Format").selectOption("slack");
    await press(page, "Save");
    await expect(page.locator("tbody tr")).toHaveCount(index);
  }
  await page.getByRole("link", { name: "error-rate" }).click();
  await press(page, "Edit");
  await page.getByLabel("Above (%)").fill("7");
  await press(page, "Save");
  await expect(page.getByText("error rate above 7% in 15 min, from 20 traces")).toBeVisible();
  await press(page, "Test");
  await expect(page.getByRole("table", { name: "Deliveries" })).toContainText("delivered");
  expect(receiver.hooks[0].text).toContain("this is a test");
  await page.getByRole("link", { name: "all traces" }).click();
  await expect(page).toHaveURL(/\/traces\?.*from=-900s/);
});
