import { createServer } from "node:http";
import { expect, settled, test } from "./support/fixtures";
import { ago, CALL, child, span } from "./support/project";

const TEXT = `<img src=x onerror=alert(1)><script>alert(2)</script>"' \\ ?#%2F/$id OR (`;

// With the policy off, this tests the pages themselves.
test.use({ bypassCSP: true });

async function fill(project) {
  const everywhere = { [TEXT]: TEXT };
  const root = span(TEXT, {
    ...{ input: TEXT, output: TEXT, session_id: TEXT, user_id: TEXT, thread_id: TEXT, tags: [TEXT] },
    ...{ attributes: everywhere, metadata: everywhere, entity: { name: TEXT }, events: [{ name: TEXT }] },
    ...{ status: "error", error: { message: TEXT, kind: TEXT, stack: TEXT } },
  });
  const parts = [
    { type: "text", content: TEXT },
    { type: "tool_call", id: TEXT, name: TEXT, arguments: everywhere },
    { type: "uri", modality: "image", uri: `javascript:alert(3)//${TEXT}` },
  ];
  const call = child(root, TEXT, { ...CALL, model: TEXT, provider: TEXT, input: [{ role: TEXT, parts }] });
  const on = { trace_id: root.trace_id, time: ago(0) };
  await project.ingest({
    resource: { service_name: TEXT, service_version: TEXT, environment: TEXT },
    spans: [root, call],
    logs: [{ ...on, level: "warn", message: TEXT, attributes: everywhere }],
    metrics: [{ ...on, name: TEXT, value: 1, kind: "gauge", unit: TEXT }],
    scores: [{ ...on, scorer_id: TEXT, value: 1, min: 0, max: 1, reason: TEXT }],
    feedback: [{ ...on, kind: "comment", value: TEXT, author_id: TEXT }],
  });
  const wait = { id: "ask", type: "wait_for", event: "approved", key: TEXT, ask: { title: TEXT, details: TEXT } };
  const run = await project.start([{ id: "work", type: "step", on_failure: "continue" }, wait], {
    input: TEXT,
    user_id: TEXT,
    tags: [TEXT],
  });
  await project.work({ fail: { error: { message: TEXT, stack: TEXT } } }, TEXT);
  return { trace: `/traces/${root.trace_id}`, call: call.span_id, run: `/runs/${run}` };
}

test("hostile text in every field stays text", async ({ page, project }) => {
  const { trace, call, run } = await fill(project);
  const tabs = ["messages", "details", "logs", "metrics", "json"].map((tab) => `${trace}?tab=${tab}`);
  const lists = ["/", "/?split=user", "/traces", "/sessions", "/users", "/errors", "/logs", "/series", "/compare"];
  for (const path of [
    ...lists,
    ...tabs,
    `${trace}?span=${call}`,
    "/inbox",
    "/runs",
    run,
    `${run}?step=work`,
    "/workers",
  ]) {
    await page.goto(project.url(path));
    await settled(page);
    await expect(page.locator("main"), path).toContainText("<img src=x onerror=alert(1)><script>alert(2)</script>");
    await expect(page.locator("main").locator("img, script, a[href^=javascript]"), path).toHaveCount(0);
  }

  // As a filter's value, and as a segment of a path.
  await page.goto(project.url("/users"));
  await page.locator("tbody a").first().click();
  await page
    .locator("tbody tr", { has: page.locator(".badge.bad") })
    .getByRole("link")
    .first()
    .click();
  await page.locator("dt:text('Session') + dd a").click();
  await page.reload();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(TEXT);
  await expect(page.getByRole("article")).toHaveCount(1);
});

test("Markdown makes only safe links, and a remote image loads only on a click", async ({ page, project }) => {
  const asked = [];
  const host = createServer((request, response) => {
    asked.push([request.url, request.headers.referer]);
    response.end();
  });
  await new Promise((listening) => host.listen(0, "127.0.0.1", listening));
  const remote = `http://127.0.0.1:${host.address().port}`;
  const input = `[bad](javascript:alert(1)) [good](${remote}/page) ![secret](${remote}/pixel) <img src="${remote}/tag">`;
  const root = span("markdown", { input, output: `${"> ".repeat(9_000)}deep` });
  await project.ingest({ spans: [root] });
  await page.goto(project.url(`/traces/${root.trace_id}`));
  await expect(page.locator(".panel a")).toHaveText(["good"]);
  await expect(page.locator(".panel")).toContainText("deep");
  expect(asked).toEqual([]);
  await page.getByRole("button", { name: /^Load image from 127/ }).click();
  await expect.poll(() => asked).toEqual([["/pixel", undefined]]);
  host.closeAllConnections();
  host.close();
});
