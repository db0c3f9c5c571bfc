"""conformance/everything.json, written with the builder."""

from datetime import timedelta

from mcpd import Budget, Workflow, flow

IS_BUG = flow.when("steps.classify.output.kind", "eq", "bug")
NEEDS_CARE = flow.when("input.amount", "gt", 100) | ~flow.when("input.vip", "exists")

EVERYTHING = Workflow(
    "everything",
    [
        flow.step(
            "classify",
            timeout=20,
            lease=5,
            on_failure="continue",
            retry=flow.Retry(5, backoff="linear", initial=0.25, max=4, on="any"),
        ),
        flow.agent(
            "draft",
            input={"kind": "${steps.classify.output.kind}"},
            concurrency=2,
            rate_limit=flow.RateLimit(10, per=1, key="${input.tenant}"),
        ),
        flow.wait_for(
            "approval",
            event="approved",
            key="${input.ticket}",
            timeout=timedelta(days=7),
            on_timeout="continue",
            ask="Send it?",
            details="${steps.draft.output}",
            when=IS_BUG & NEEDS_CARE,
        ),
        flow.sleep("pause", 1.5),
        flow.sleep("morning", until="${input.send_at}"),
        flow.parallel(
            "both", {"left": [flow.step("search")], "right": [flow.child("audit", "audit", input="${input.ticket}")]}
        ),
        flow.map("each", "${input.files}", [flow.step("scan")], concurrency=3),
        flow.loop(
            "polish", [flow.agent("revise")], until=flow.when("steps.revise.output.done", "eq", True), max_iterations=4
        ),
        flow.step(
            "charge",
            effect="at_most_once",
            compensate=flow.compensation("refund", input="${steps.charge.output}", retry=9),
        ),
    ],
    output={"charged": "${steps.charge.output}"},
    budget=Budget(max_cost=2.5, max_tokens=100_000),
    concurrency=flow.Concurrency(4, key="${input.tenant}"),
    rate_limit=flow.RateLimit(100, per=timedelta(minutes=1)),
)
