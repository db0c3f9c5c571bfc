import { createServer, request } from "node:http";
import { demoPages, expect, settled, test } from "./support/fixtures";

test("the page has a strict policy, and a mistyped route of the API is no page", async ({ daemon }) => {
  const policy = (await fetch(`${daemon.url}/traces/anything`)).headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'; script-src 'self'; style-src 'self';");
  expect(policy).not.toContain("unsafe");
  for (const path of ["api/v1/tracez", "assets/gone.js"]) {
    expect((await (await fetch(`${daemon.url}/${path}`)).json()).error.code).toBe("not_found");
  }
});

test("behind a proxy's prefix, no request or link leaves it", async ({ page, daemon, demo }) => {
  const prefix = "/tools/mcpd";
  const proxy = createServer((incoming, outgoing) => {
    const forwarded = request(
      daemon.url + incoming.url.slice(prefix.length),
      { headers: incoming.headers },
      (reply) => {
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
      },
    );
    incoming.pipe(forwarded);
  });
  await new Promise((listening) => proxy.listen(0, "127.0.0.1", listening));
  const root = `http://127.0.0.1:${proxy.address().port}${prefix}`;
  const urls = [];
  page.on("request", (sent) => urls.push(sent.url()));
  await page.goto(`${root}${(await demoPages(demo)).trace}&project=demo`);
  await page.reload();
  await expect(page.locator(".message").first()).toBeVisible();
  urls.push(...(await page.locator("a").evaluateAll((links) => links.map(({ href }) => href))));
  await page.getByRole("link", { name: "Overview" }).click();
  await page.reload();
  await settled(page);
  expect(urls.filter((url) => !url.startsWith(`${root}/`))).toEqual([]);
  proxy.closeAllConnections();
  proxy.close();
});

test("the project and theme can be switched, and a daemon that is away is said to be", async ({
  page,
  demo,
  project,
}) => {
  await page.goto(project.url("/runs"));
  await expect(page.getByText("No runs yet")).toBeVisible();
  await page.getByLabel("Project").selectOption(demo.name);
  await expect(page.getByRole("table", { name: "Runs" })).toBeVisible();
  await page.getByRole("button", { name: "Dark theme" }).click();
  await page.route("**/api/v1/runs?*", (route) => route.abort());
  await page.reload();
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
  await expect(page.getByRole("alert")).toContainText("The daemon cannot be reached");
  await page.unrouteAll();
  await expect(page.getByRole("table", { name: "Runs" })).toBeVisible();
});
