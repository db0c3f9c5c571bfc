//! The filter languages, and the words that they search for.

use mcpd_model::Place;
use mcpd_telemetry::filter::{self, Filter, Mistake};
use mcpd_telemetry::words::{Needle, fold_text, index_terms};

use crate::{fuzz_text, mutate};

fn check<T: PartialEq + std::fmt::Debug>(text: &str, parse: fn(&str) -> Result<Filter<T>, Mistake>) -> bool {
    match parse(text) {
        Ok(filter) => {
            // Brackets change nothing, unless they take it over a limit or hold nothing.
            if let Ok(bracketed) = parse(&format!("( {text} )")) {
                assert_eq!(bracketed, filter);
            }
            true
        }
        Err(Mistake { cause, place: Place { start, end } }) => {
            assert!(start <= end && end <= text.chars().count(), "{cause} at {start}..{end}");
            false
        }
    }
}

#[test]
fn trace_filters() {
    let examples = [
        "status:error model:gpt-4o* -(tag:a OR user!=b) AND NOT kind:tool_call",
        "cost > $0.05 tokens:>=10,000",
        "duration>1m30s OR duration<1.5s",
        r#"attr."a b":1 attr.http.status>=500 name:"a \"b\" * OR c""#,
        "“order 41” refun* 注文 it's",
        "score.accuracy<0.5 feedback.thumbs:up has:error trace:4bf92f35",
    ];
    fuzz_text("trace-filter", 3_000, &examples, mutate::bytes, |text| check(text, filter::parse));
}

#[test]
fn run_filters() {
    let examples = [
        "workflow:triage* status:failed -step:draft",
        "(cost>0.5 OR tokens>=1,000) duration<2h",
        r#"run:4bf92f35 parent:00f067aa has:ask "order 41" reason:budget_exceeded"#,
    ];
    fuzz_text("run-filter", 2_000, &examples, mutate::bytes, |text| check(text, mcpd_runs::filter::parse));
}

#[test]
fn a_text_holds_its_own_phrase_and_the_index_has_its_terms() {
    let examples =
        ["Refund order #41, it's late", "注文を確認 ok", "Straße İstanbul ΟΔΟΣ", "ｆｕｌｌ e\u{301} สวัสดี 😀", "a"];
    fuzz_text("words", 800, &examples, mutate::bytes, |text| {
        let Some(needle) = Needle::new(text, false) else { return false };
        let mut folded = String::new();
        fold_text(text, &mut folded);
        assert!(needle.is_in(&folded), "{needle:?} is not in {folded:?}");
        let indexed = index_terms(&folded);
        let indexed: std::collections::HashSet<_> = indexed.split_ascii_whitespace().collect();
        for term in needle.terms().0 {
            assert!(indexed.contains(term), "the index lacks {term:?}");
        }
        true
    });
}
