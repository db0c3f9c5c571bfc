import { readFileSync } from "node:fs";
import { expect, test } from "./support/fixtures";
import { ago, CALL, child, span } from "./support/project";

const HOUR = 3_600_000;

/** A quiet day, and a failure at its middle. */
async function dayWithSpike(project) {
  const at = (ms) => ({ start_time: ago(ms), end_time: ago(ms - 1_000) });
  const quiet = [1, 5, 9, 15, 19, 23].map((hours) => span("quiet", at(hours * HOUR)));
  const root = span("checkout", { ...at(12 * HOUR), status: "error", error: { message: "the agent gave up" } });
  const error = { kind: "Declined", message: "card declined", stack: "at charge (pay.py:41)" };
  await project.ingest({
    spans: [...quiet, root, child(root, "charge", { ...at(12 * HOUR), status: "error", error })],
  });
}

test("a spike leads to the failing span, and back", async ({ page, project }) => {
  await dayWithSpike(project);
  const spike = Date.parse((await project.get("traces?q=status:error")).items[0].start_time);
  const { buckets, bucket_ms } = await project.get("analytics/timeseries?from=-24h");
  const bucket = Math.floor((spike - Date.parse(buckets[0].time)) / bucket_ms);
  await page.goto(project.url(`/?from=${buckets[0].time}`));
  const plot = page.getByRole("slider", { name: "Error rate" }).locator(".u-over");
  const { width } = await plot.boundingBox();
  await plot.click({ position: { x: (width * (bucket + 0.5)) / buckets.length, y: 60 } });
  await expect(page.getByRole("combobox", { name: "Filter" })).toHaveValue("status:error");
  await page.getByRole("link", { name: "checkout" }).click();
  await page.getByRole("button", { name: "First error" }).click();
  await expect(page.getByRole("region", { name: "Span", exact: true })).toContainText("at charge (pay.py:41)");
  await page.reload();
  await expect(page.getByRole("treeitem", { selected: true })).toContainText("charge");
  await page.goBack();
  await page.goBack();
  await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
});

test("dragging on a chart narrows the time", async ({ page, project }) => {
  await dayWithSpike(project);
  await page.goto(project.url("/?from=-24h"));
  const traces = page.locator(".tiles dd").first();
  await expect(traces).toHaveText("7");
  const { x, y, width } = await page.getByRole("slider", { name: "Traces" }).locator(".u-over").boundingBox();
  await page.mouse.move(x + width * 0.3, y + 50);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.7, y + 50, { steps: 4 });
  await page.mouse.up();
  await expect(traces).toHaveText("3");
  await page.goBack();
  await expect(traces).toHaveText("7");
});

test("a phrase leads to its session", async ({ page, demo }) => {
  await page.goto(demo.url("/traces"));
  await page.getByRole("combobox", { name: "Filter" }).fill('"order 41" trace:41c07e5d');
  await page.keyboard.press("Enter");
  await expect(page.locator("tbody tr")).toHaveCount(1);
  await page.locator("tbody tr td").first().click();
  await page.getByRole("link", { name: /^session-/ }).click();
  await expect(page.locator("article .message[data-role=user]").first()).toContainText("41");
  await expect(page.locator("article .message[data-role=assistant]").first()).toBeVisible();
});

test("the search bar completes from facets and underlines a mistake", async ({ page, demo }) => {
  await page.goto(demo.url("/traces"));
  const bar = page.getByRole("combobox", { name: "Filter" });
  await bar.pressSequentially("mod");
  await bar.press("Tab");
  await bar.pressSequentially("gpt-4o-m");
  await page.getByRole("option", { name: /model:gpt-4o-mini/ }).click();
  await expect(bar).toHaveValue("model:gpt-4o-mini ");
  await bar.pressSequentially("😀x statsu:ok");
  await expect(page.locator(".search-underline u")).toHaveText("statsu");
  await expect(page.getByRole("alert")).toContainText('did you mean "status"?');
});

test("traces sort, read on, and export what is filtered", async ({ page, demo }) => {
  await page.goto(demo.url("/traces?q=name:support-agent"));
  await page.getByRole("button", { name: "Cost" }).click();
  const [costliest] = (await demo.get("traces?q=name:support-agent&sort=-cost")).items;
  await expect(page.locator("tbody a").first()).toHaveAttribute("href", new RegExp(costliest.trace_id));
  await page.locator("tbody tr").last().scrollIntoViewIfNeeded();
  await page.mouse.wheel(0, 500);
  await expect(page.locator("tbody tr").nth(99)).toBeAttached();
  await page.getByRole("button", { name: "Export" }).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "A row a trace, as CSV" }).click();
  const rows = readFileSync(await (await download).path(), "utf8").match(/^"[0-9a-f]{32}",/gm);
  expect(rows.length).toBe((await demo.get("analytics/summary?q=name:support-agent")).trace_count);
});

test("an empty project changes by itself, and the live tail follows", async ({ page, project }) => {
  await page.goto(project.url("/traces"));
  await expect(page.locator("pre").first()).toContainText(project.name);
  await expect(page.locator(".tabs button")).toHaveCount(7);
  await project.ingest({ spans: [span("first")] });
  await expect(page.getByRole("link", { name: "first" })).toBeVisible();
  const connected = page.waitForResponse(/\/tail\?/);
  await page.getByRole("button", { name: "Live" }).click();
  await connected;
  await page.route(/\/traces\?/, (route) => route.abort());
  await project.ingest({ spans: [span("second")] });
  await expect(page.locator("tbody a")).toHaveText(["second", "first"]);
});

test("an unpriced model can be priced, and its history repriced", async ({ page, project }) => {
  await project.ingest({ spans: [span("chat", { ...CALL, model: "acme/own model" })] });
  await page.goto(project.url("/"));
  const cost = page.locator(".tiles dd").nth(2);
  await expect(cost).toHaveText("unpriced");
  await page.getByRole("button", { name: "Set a price" }).click();
  await page.getByLabel("Input").fill("1");
  await page.getByLabel("Output").fill("4");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(cost).toHaveText("$0.0014");
  await expect(page.getByRole("button", { name: "Set a price" })).toHaveCount(0);
});

test("two selections are compared", async ({ page, project }) => {
  const call = (user_id) => span("chat", { ...CALL, user_id });
  await project.ingest({ spans: [call("a"), call("b"), call("b")] });
  await page.goto(project.url("/compare?a_from=all&b_from=all"));
  for (const side of ["a", "b"]) {
    await page.getByRole("combobox", { name: `Filter ${side}` }).fill(`user:${side}`);
    await page.keyboard.press("Enter");
  }
  await expect(page.getByRole("row", { name: /^Cost \$/ }).getByRole("cell")).toHaveText([
    "Cost",
    "$0.0035",
    "$0.0070",
    "+100%",
  ]);
});
