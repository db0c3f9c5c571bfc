//! Langfuse's routes. `examples/langfuse` tests them with the real SDK.

use serde_json::{Value, json};

use crate::daemon::{Daemon, Reply};
use crate::records::{at, each, span_id, trace_id};

fn post(daemon: &Daemon, route: &str, body: &Value) -> Reply {
    daemon.request("POST", &format!("/api/public/{route}"), &[("X-Mcpd-Project", "shop")], body.to_string().as_bytes())
}

#[track_caller]
fn partial(reply: &Reply) -> Value {
    assert_eq!(reply.status, 207, "{}", reply.text());
    serde_json::from_slice(&reply.body).unwrap()
}

fn score(number: i64, value: Value, data_type: Option<&str>) -> Value {
    json!({"id": number.to_string(), "timestamp": at(-number), "traceId": trace_id(1), "name": format!("n{number}"),
        "value": value, "dataType": data_type})
}

#[test]
fn what_fits_from_0_to_1_is_a_score_and_the_rest_is_feedback_however_often_it_is_sent() {
    let daemon = Daemon::start();
    let mut batch = json!([
        score(1, json!(0.25), None),
        score(2, json!(1.0), Some("BOOLEAN")),
        score(3, json!(false), None),
        score(4, json!(4), Some("NUMERIC")),
        score(5, json!(-0.5), None),
        score(6, json!("polite"), Some("CATEGORICAL")),
        score(7, json!("Ships Monday."), Some("CORRECTION")),
    ]);
    (batch[0]["observationId"], batch[0]["comment"]) = (json!(span_id(2)), json!("off topic"));
    batch[3]["metadata"] = json!({"form": "b"});
    for _ in 0..2 {
        assert_eq!(post(&daemon, "scores", &batch).status, 202);
    }
    let [scores, feedback] =
        ["scores", "feedback"].map(|list| daemon.get(&format!("{list}?project=shop"))["items"].take());
    assert_eq!(each(&scores, "value"), json!([0.25, 1.0, 0.0]));
    assert_eq!(
        scores[0],
        json!({"id": "1", "time": at(-1), "trace_id": trace_id(1), "span_id": span_id(2), "scorer_id": "n1",
            "value": 0.25, "min": 0.0, "max": 1.0, "reason": "off topic"})
    );
    assert_eq!(each(&feedback, "kind"), json!(["rating", "rating", "comment", "correction"]));
    assert_eq!(each(&feedback, "value"), json!([4, -0.5, "polite", "Ships Monday."]));
    assert_eq!(feedback[0]["metadata"], json!({"name": "n4", "metadata": {"form": "b"}}));
    assert_eq!(daemon.get("scores")["items"], json!([]));
}

#[test]
fn a_bad_score_is_refused_alone_with_its_place() {
    let daemon = Daemon::start();
    let batch = json!([
        {"sessionId": "s", "name": "n", "value": 1},
        score(1, json!(1), None),
        {"traceId": trace_id(0), "name": "n", "value": 7},
        score(2, json!(0.5), Some("BOOLEAN")),
        {"traceId": "abc", "name": "n", "value": 1},
        41,
    ]);
    let reply = partial(&post(&daemon, "scores", &batch));
    assert_eq!([&reply["accepted"], &reply["rejected"]], [1, 5]);
    let causes = ["0: traceId: mcpd keeps", "2: trace_id", "3: value: expected 0 or 1", "4: traceId: expected", "5: "];
    for (error, cause) in reply["errors"].as_array().unwrap().iter().zip(causes) {
        assert!(error["message"].as_str().unwrap().starts_with(&format!("score {cause}")), "{error}");
    }
    assert_eq!(each(&daemon.get("scores?project=shop")["items"], "id"), json!(["1"]));
    assert!(post(&daemon, "scores", &json!("x")).error(400).contains("expected a list of scores"));
    assert!(post(&daemon, "scores", &json!(vec![0; 10_001])).error(400).contains("at most 10000"));
}

#[test]
fn earlier_sdks_send_scores_as_events() {
    let daemon = Daemon::start();
    let body = json!({"traceId": trace_id(1), "name": "n", "value": 0.5});
    let events = json!({"batch": [
        {"id": "e1", "type": "trace-create", "timestamp": at(1), "body": {}},
        {"id": "e2", "type": "score-create", "timestamp": at(2), "body": body},
    ]});
    for _ in 0..2 {
        let reply = partial(&post(&daemon, "ingestion", &events));
        assert_eq!(reply["successes"], json!([{"id": "e2", "status": 201}]));
        assert_eq!(each(&reply["errors"], "id"), json!(["e1"]));
    }
    assert_eq!(each(&daemon.get("scores?project=shop")["items"], "time"), json!([at(2)]));
}

#[test]
fn what_mcpd_lacks_is_named() {
    let daemon = Daemon::start();
    for (method, route, answer) in [
        ("POST", "media", "LANGFUSE_MEDIA_UPLOAD_ENABLED=false"),
        ("GET", "v2/prompts/greeting", "does not manage prompts"),
        ("POST", "dataset-items", "has no datasets"),
        ("GET", "scores", "/api/v1"),
    ] {
        let message = daemon.request(method, &format!("/api/public/{route}"), &[], b"").error(404);
        assert!(message.contains(answer), "{message}");
    }
    let projects = daemon.request("GET", "/api/public/projects", &[("X-Mcpd-Project", "a b/c")], b"").ok();
    assert_eq!([&projects["data"][0]["id"], &projects["data"][0]["name"]], ["a%20b%2Fc", "a b/c"]);
}
