import { expect, test } from "./support/fixtures";
import { ago, CALL, child, largeTrace, span } from "./support/project";

const panel = (page) => page.getByRole("region", { name: "Span", exact: true });
const open = (page, project, { trace_id, span_id }) => page.goto(project.url(`/traces/${trace_id}?span=${span_id}`));

test("a call shows as a conversation, with its repeated history folded", async ({ page, project }) => {
  const root = span("agent");
  const history = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Where is **order 41**?" },
  ];
  const asked = {
    role: "assistant",
    tool_calls: [{ id: "c1", type: "function", function: { name: "lookup", arguments: '{"order":41}' } }],
  };
  const answer = {
    role: "assistant",
    content: [
      { type: "thinking", thinking: "It left." },
      { type: "text", text: "- shipped" },
    ],
  };
  const first = child(root, "first", { ...CALL, start_time: ago(1_900), input: history, output: [asked] });
  const input = [...history, asked, { role: "tool", tool_call_id: "c1", content: "in transit" }];
  const second = child(root, "second", { ...CALL, start_time: ago(1_500), input, output: [answer] });
  await project.ingest({ spans: [root, first, second] });
  await open(page, project, second);
  await expect(panel(page).locator(".tool-call")).toContainText(/lookup.*"order": 41.*in transit/s);
  await expect(panel(page).getByRole("listitem")).toHaveText("shipped");
  await page.getByText("2 messages repeated from the call before").click();
  await expect(panel(page).locator("strong")).toHaveText("order 41");
  await page.getByText("Reasoning").click();
  await expect(panel(page)).toContainText("It left.");
  await expect(page.getByRole("treeitem").first()).toContainText(/2\.2K\$0\.0070$/);

  await page.getByLabel("Find in this trace").fill("transi");
  await expect(page.locator(".span-row.match")).toHaveText(/^second/);
});

test("the cost shows line by line, and says why a span does not count", async ({ page, project }) => {
  const wrapper = span("wrapper", CALL);
  const inner = child(wrapper, "inner", CALL);
  await project.ingest({ spans: [wrapper, inner] });
  await open(page, project, wrapper);
  await panel(page).getByRole("button", { name: "Cost" }).click();
  await expect(panel(page)).toContainText("Not counted: it wraps another span of the same call");
  await page.getByRole("treeitem", { name: /inner/ }).click();
  await expect(panel(page).locator("tbody tr")).toHaveText(["Input1,000$2.50$0.0025", "Output100$10.00$0.001"]);
});

test("an open span ends on the page, and takes a correction", async ({ page, project }) => {
  const root = span("agent", { end_time: null });
  await project.ingest({ spans: [root] });
  await open(page, project, root);
  await expect(page.getByRole("treeitem")).toContainText("running");
  await project.ingest({ spans: [{ ...root, end_time: ago(0), output: "All done" }, child(root, "late")] });
  await expect(page.getByRole("treeitem")).toHaveCount(2);
  await expect(panel(page)).toContainText("All done");

  await page.getByRole("button", { name: "Add feedback" }).click();
  await page.getByLabel("Kind").selectOption("correction");
  await page.getByLabel("What it should have said").fill("Half done");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("table", { name: "Feedback" })).toContainText("Half done");
  expect((await project.get("feedback")).items).toMatchObject([{ kind: "correction", span_id: root.span_id }]);
});

test("long integers keep their digits, and a large image is drawn", async ({ page, project }) => {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><!--${"x".repeat(4_000_000)}--></svg>`;
  const input = { a: 107505301260286111n, b: 18446744073709551617n };
  const root = span("numbers", { input, output: { picture: `data:image/svg+xml;base64,${btoa(svg)}` } });
  await project.ingest({ spans: [root] });
  await open(page, project, root);
  await expect(panel(page)).toContainText('"a": 107505301260286111, "b": 18446744073709551617');
  await expect(panel(page).getByRole("img", { name: "Attachment" })).toHaveJSProperty("naturalWidth", 40);
});

test("every span of a large trace is reachable, and folds", async ({ page, project }) => {
  const spans = largeTrace(25_000);
  await project.ingest({ spans });
  await page.goto(project.url(`/traces/${spans[0].trace_id}`));
  await expect(page.getByRole("treeitem").first()).toContainText("$43.75");
  const selected = page.getByRole("treeitem", { selected: true });
  await page.getByRole("tree").press("End");
  await expect(selected).toContainText("span 24999");
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowLeft");
  await expect(page.getByRole("treeitem")).toHaveCount(1);
  await page.getByLabel("Find in this trace").fill("span 12346");
  await page.keyboard.press("Enter");
  await expect(selected).toBeInViewport();
  await expect(panel(page)).toContainText("question 12346");
});

test("a chain 5,000 deep and a cycle of parents are drawn whole", async ({ page, project }) => {
  const chain = [span("link 0")];
  while (chain.length < 5_000) chain.push(child(chain.at(-1), `link ${chain.length}`));
  const first = span("first", { start_time: ago(3_000) });
  const second = child(first, "second");
  const early = child(second, "early", { start_time: ago(4_000) });
  await project.ingest({ spans: [...chain, { ...first, parent_span_id: second.span_id }, second, early] });
  await open(page, project, chain.at(-1));
  await expect(page.getByRole("treeitem", { selected: true, level: 5_000 })).toContainText("link 4999");
  await open(page, project, first);
  await expect(page.getByRole("treeitem")).toHaveText([/^first/, /^second/, /^early/]);
});

test("a time is local, with UTC on hover", async ({ page, project }) => {
  const root = span("dated", { start_time: "2020-01-31T09:30:00Z", end_time: "2020-01-31T09:30:01Z" });
  await project.ingest({ spans: [root] });
  await open(page, project, root);
  await expect(page.getByTitle("2020-01-31 09:30:00 UTC")).toHaveText("Jan 31, 2020, 10:30");
});
