// How much the first page loads, and how a large trace opens and scrolls.

import { gzipSync } from "node:zlib";
import { expect, settled, test } from "./support/fixtures";
import { largeTrace } from "./support/project";

const ROUNDS = 7;

const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))].toFixed(0);

test("the first page", async ({ page, demo }) => {
  const responses = [];
  page.on("response", (response) => responses.push(response));
  await page.goto(demo.url("/"), { waitUntil: "networkidle" });
  await settled(page);
  const kilobytes = async (isData, size) => {
    const sizes = await Promise.all(
      responses.filter((response) => response.url().includes("/api/") === isData).map(size),
    );
    return (sizes.reduce((sum, bytes) => sum + bytes) / 1000).toFixed(0);
  };
  const sent = async (response) => (await response.request().sizes()).responseBodySize;
  const packed = async (response) => gzipSync(await response.body()).length;
  console.log(`Files: ${await kilobytes(false, sent)} KB as sent`);
  console.log(
    `The demo's data: ${await kilobytes(true, sent)} KB as sent, ${await kilobytes(true, packed)} KB gzipped`,
  );
});

for (const count of [5_000, 25_000]) {
  test(`a trace of ${count} spans`, async ({ browser, project }) => {
    const spans = largeTrace(count);
    await project.ingest({ spans });
    const [cold, clicked, frames] = [[], [], []];
    for (let round = 0; round < ROUNDS; round++) {
      const page = await browser.newPage();
      await page.addInitScript(noteWhenDrawn);
      await page.goto(project.url(`/traces/${spans[0].trace_id}`));
      cold.push(await page.evaluate(() => window.drawn));
      frames.push(...(await page.evaluate(scrollThrough)));
      await expect(page.getByRole("treeitem").last()).toContainText(`span ${count - 1}`);

      await page.goto(project.url("/traces"));
      await page.getByRole("link", { name: "large" }).waitFor();
      clicked.push(await page.evaluate(clickAndWait));
      await page.close();
    }
    console.log(`Drawn ${quantile(clicked, 0.5)} ms after a click in the list (at most ${quantile(clicked, 1)})`);
    console.log(
      `Drawn ${quantile(cold, 0.5)} ms after its address is opened with nothing cached (at most ${quantile(cold, 1)})`,
    );
    console.log(`A frame while scrolling a page a frame: ${quantile(frames, 0.5)} ms, p95 ${quantile(frames, 0.95)}`);
  });
}

function noteWhenDrawn() {
  window.drawn = new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector("[role=treeitem]")) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { childList: true, subtree: true });
  });
}

async function clickAndWait() {
  const start = performance.now();
  document.querySelector("tbody a").click();
  return (await window.drawn) - start;
}

async function scrollThrough() {
  const tree = document.querySelector("[role=tree]");
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 60; ) {
    tree.scrollTop += tree.clientHeight;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  tree.scrollTop = tree.scrollHeight;
  return frames;
}
