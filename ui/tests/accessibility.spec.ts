import axe from "axe-core";
import { demoPages, expect, settled, test } from "./support/fixtures";

async function seriousFindings(page) {
  await page.evaluate(axe.source);
  // Rows are alike, and each costs the check time.
  const { violations } = await page.evaluate(() =>
    axe.run({ exclude: ["tbody tr:nth-child(n+12)"] }, { resultTypes: ["violations"] }),
  );
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 160)}`);
}

for (const colorScheme of ["light", "dark"]) {
  test(`axe finds nothing serious in the ${colorScheme} theme`, async ({ page, demo, project }) => {
    await page.emulateMedia({ colorScheme });
    const urls = Object.values(await demoPages(demo)).map((path) => demo.url(path));
    for (const url of [...urls, project.url("/")]) {
      await page.goto(url);
      await settled(page);
      expect.soft(await seriousFindings(page), url).toEqual([]);
    }
    await page.goto(demo.url("/"));
    await page.getByRole("button", { name: "Set a price" }).click();
    expect(await seriousFindings(page)).toEqual([]);
  });
}

test("the keyboard alone leads from the overview to a failing span", async ({ page, demo }) => {
  await page.goto(demo.url("/"));
  await settled(page);
  await page.keyboard.type("gt");
  await expect(page.getByRole("table", { name: "Traces" })).toBeVisible();
  await page.keyboard.type("/status:error tool:lookup_order");
  await page.keyboard.press("Enter");
  await expect(page.locator("tbody tr").first()).toContainText("error");
  await page.keyboard.press("Escape");
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("tree")).toBeVisible();
  await page.keyboard.press("e");
  await expect(page.getByRole("button", { name: /^Error 1 of/ })).toBeVisible();
});
