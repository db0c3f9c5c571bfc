import { execFileSync } from "node:child_process";
import { startDaemon } from "./support/daemon";
import { expect, test } from "./support/fixtures";
import { Project, span } from "./support/project";

test("a link asks for a key, opens with it, and asks again once it is revoked", async ({ page }) => {
  const daemon = await startDaemon();
  const keys = (...words) =>
    execFileSync(process.env.MCPD_BIN, ["keys", ...words, "--data-dir", daemon.dir], { encoding: "utf8" }).trim();
  const signIn = async (key) => {
    await page.getByLabel("Key", { exact: true }).fill(key);
    await page.getByRole("button", { name: "Sign in" }).click();
  };
  try {
    const root = span("private");
    await new Project(daemon.url, "shop").ingest({ spans: [root] });
    const key = keys("create", "--project", "shop", "--role", "read");
    await page.goto(`${daemon.url}/traces/${root.trace_id}`);
    await signIn("a guess");
    await expect(page.getByRole("alert")).toContainText("unknown or revoked");
    await signIn(key);
    await expect(page.getByRole("treeitem")).toContainText("private");
    expect(await page.evaluate(() => document.cookie + JSON.stringify(localStorage))).toBe("{}");

    await page.getByRole("button", { name: "Sign out" }).click();
    await signIn(key);
    await page.getByRole("button", { name: "Add feedback" }).click();
    await page.getByRole("button", { name: "Save" }).click();
    await expect(page.getByRole("alert")).toContainText("the role ingest");
    keys("revoke", key);
    await expect(page.getByRole("heading", { name: "Sign in to mcpd" })).toBeVisible();
  } finally {
    await daemon.stop();
  }
});
