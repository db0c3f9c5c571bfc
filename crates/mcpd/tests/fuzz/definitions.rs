//! Workflow definitions, and their templates and predicates.

use mcpd_model::Json;
use mcpd_runs::definition::{Plan, Reference, Unusable};
use serde_json::json;

use crate::{fuzz_text, in_repository, mutate};

const DATA: &str = r#"{"a": [1, 2.0, "x\"y"], "n": 18446744073709551617}"#;

/// Every path of the definition has the value `data`.
fn check(definition: &str, data: &str) -> bool {
    // Both come through `Json` in the server, which mends lone surrogates.
    let (Ok(definition), Ok(data)) = (Json::parse(definition.into()), Json::parse(data.into())) else { return false };
    let Ok(plan) = Plan::parse("everything", definition.text()) else { return false };
    let again = Plan::parse("everything", plan.definition.text()).expect("the canonical form is a definition");
    assert_eq!((&again.version, &again.definition), (&plan.version, &plan.definition));

    let mut lookup = |_: &Reference| Ok::<_, Unusable>(Some(data.clone()));
    for template in plan.nodes.iter().flat_map(|node| &node.input).chain(&plan.output) {
        if let Err(Unusable(cause)) = template.render(&mut lookup) {
            assert!(cause.contains("over the limit"), "{cause}");
        }
    }
    for predicate in plan.nodes.iter().flat_map(|node| &node.when) {
        if let Err(Unusable(cause)) = predicate.holds(&mut lookup) {
            assert!(cause.contains("over the limit"), "{cause}");
        }
    }
    true
}

fn step_with(field: &str, json: &str) -> String {
    format!(r#"{{"steps": [{{"id": "a", "type": "step"}}, {{"id": "b", "type": "step", "{field}": {json}}}]}}"#)
}

#[test]
fn definitions() {
    let everything = std::fs::read(in_repository("conformance/everything.json")).unwrap();
    fuzz_text("definition", 300, &[everything], mutate::json, |text| check(text, DATA));
}

#[test]
fn templates() {
    let examples = [r#""${input.a[0][\"c.d\"]?}""#, r#"{"k": ["$${x} ${steps.a.output.b} and ${input}", 1.0]}"#];
    fuzz_text("template", 400, &examples, mutate::json, |text| check(&step_with("input", text), DATA));
}

#[test]
fn predicates() {
    let examples = [
        r#"{"path": "input.a", "op": "in", "value": [1, "${input.b}"]}"#,
        r#"{"all": [{"path": "steps.a.output", "op": "gte", "value": 1e3}, {"not": {"path": "input", "op": "exists"}}]}"#,
    ];
    fuzz_text("predicate", 400, &examples, mutate::json, |text| check(&step_with("when", text), DATA));
}

#[test]
fn the_data_that_templates_and_predicates_read() {
    let tests =
        ["eq", "gt", "in", "contains"].map(|op| json!({"not": {"path": "input", "op": op, "value": "${input}"}}));
    let steps = tests.iter().enumerate().map(|(index, when)| {
        json!({"id": format!("s{index}"), "type": "step", "when": when, "input": ["${input}", "is ${input}"]})
    });
    let definition = json!({"steps": steps.collect::<Vec<_>>()}).to_string();
    let examples = [DATA, r#""a \u00e9""#, "-1.5e3"];
    fuzz_text("run-data", 100, &examples, mutate::json, move |data| check(&definition, data));
}
