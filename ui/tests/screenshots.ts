// Writes the README's pictures, and every page in both themes and two widths into test-results/pages.

import { demoPages, settled, test } from "./support/fixtures";

const IN_README = ["overview light 1440", "trace dark 1440"];

for (const colorScheme of ["light", "dark"]) {
  for (const width of [1440, 1024]) {
    test(`${colorScheme} at ${width}`, async ({ page, demo, project }) => {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 820 });
      const urls = Object.entries(await demoPages(demo)).map(([name, path]) => [name, demo.url(path)]);
      for (const [name, url] of [...urls, ["empty", project.url("/")]]) {
        await page.goto(url, { waitUntil: "networkidle" });
        await settled(page);
        await page.screenshot({ path: `test-results/pages/${name}-${colorScheme}-${width}.png` });
        if (IN_README.includes(`${name} ${colorScheme} ${width}`))
          await page.screenshot({ path: `../docs/images/${name}.png` });
      }
    });
  }
}
