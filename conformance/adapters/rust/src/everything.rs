//! `conformance/everything.json`, written with the builder.

use std::time::Duration;

use mcpd_sdk::json;
use mcpd_sdk::types::Budget;
use mcpd_sdk::workflow::*;

pub fn workflow() -> Workflow {
    let (ms, seconds) = (Duration::from_millis, Duration::from_secs);
    let retry = Retry::attempts(5).backoff(Backoff::Linear).initial_delay(ms(250)).max_delay(seconds(4)).on_any_error();
    let draft = Step::agent("draft")
        .input(json!({"kind": "${steps.classify.output.kind}"}))
        .concurrency(Concurrency::new(2))
        .rate_limit(RateLimit::new(10, seconds(1)).key("${input.tenant}"));
    let approval = WaitFor::new("approval", "approved")
        .key("${input.ticket}")
        .timeout(seconds(604_800))
        .continue_on_timeout()
        .ask_with("Send it?", "${steps.draft.output}")
        .when(Predicate::all([
            path("steps.classify.output.kind").eq("bug"),
            Predicate::any([path("input.amount").gt(100), !path("input.vip").exists()]),
        ]));
    let audit = Child::new("audit", "audit").input("${input.ticket}");
    let refund = Compensation::new("refund").input("${steps.charge.output}").retry(Retry::attempts(9));

    Workflow::new("everything")
        .budget(Budget::new().max_cost(2.5).max_tokens(100_000))
        .concurrency(Concurrency::new(4).key("${input.tenant}"))
        .rate_limit(RateLimit::new(100, seconds(60)))
        .then(Step::new("classify").timeout(seconds(20)).lease(seconds(5)).continue_on_failure().retry(retry))
        .then(draft)
        .then(approval)
        .then(Sleep::new("pause", ms(1500)))
        .then(Sleep::until("morning", "${input.send_at}"))
        .then(Parallel::new("both").branch("left", Step::new("search")).branch("right", audit))
        .then(Map::new("each", "${input.files}", Step::new("scan")).concurrency(3))
        .then(Loop::new("polish", Step::agent("revise"), path("steps.revise.output.done").eq(true)).max_iterations(4))
        .then(Step::new("charge").at_most_once().compensate(refund))
        .output(json!({"charged": "${steps.charge.output}"}))
}
