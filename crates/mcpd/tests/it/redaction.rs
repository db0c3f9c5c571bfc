//! Redaction on every way in. The rules themselves are tested where they live.

use serde_json::{Value, json};

use crate::daemon::{Daemon, serve_in};
use crate::records::{at, call, each, span, span_id, trace_id};

/// Everything that must go has the word `zebra`.
const EMAIL: &str = "zebra@example.com";
const MARK: &str = "[REDACTED]";

fn redacting() -> Daemon {
    Daemon::with_flags(&["--redact=secrets,emails,cards", "--redact-key=ssn", r"--redact-pattern=zebra-\d+"])
}

fn everywhere() -> Value {
    let labels = json!({"to": EMAIL, "apiKey": "zebra", "ssn": ["zebra"], "arguments": r#"{"password": "zebra"}"#});
    let text = format!("write to {EMAIL} about zebra-41");
    let messages = json!([{"role": "user", "parts": [{"type": "text", "content": text}]}]);
    let fields = json!({
        "name": text, "input": messages, "output": labels, "metadata": labels, "attributes": labels, "tags": [EMAIL],
        "session_id": "s", "user_id": "u", "status": "error", "entity": {"kind": "agent", "id": EMAIL, "name": EMAIL},
        "error": {"message": text, "kind": EMAIL, "domain": EMAIL, "stack": text},
        "model_parameters": {"stop_sequences": [EMAIL]}, "events": [{"name": text, "attributes": labels}],
        "links": [{"trace_id": trace_id(9), "attributes": labels}],
    });
    let trace = trace_id(1);
    json!({
        "resource": {"service_name": EMAIL, "service_version": EMAIL, "environment": EMAIL, "attributes": labels},
        "spans": [span(1, 1, 0, fields)],
        "logs": [{"time": at(1), "level": "info", "message": text, "attributes": labels, "trace_id": trace,
            "input_messages": messages, "output_messages": messages, "resource": {"attributes": labels}}],
        "metrics": [{"time": at(1), "name": EMAIL, "unit": EMAIL, "value": 1, "kind": "gauge", "attributes": labels,
            "trace_id": trace}],
        "scores": [{"id": "a", "trace_id": trace, "scorer_id": EMAIL, "value": 1, "min": 0, "max": 1, "reason": text,
            "version": EMAIL, "metadata": labels}],
        "feedback": [{"id": "b", "trace_id": trace, "kind": "correction", "value": labels, "comment": text,
            "author_type": EMAIL, "metadata": labels}],
    })
}

#[track_caller]
fn assert_gone(daemon: &Daemon, routes: &[&str]) {
    for route in routes {
        let text = daemon.api("GET", route, "").text();
        assert!(text.contains(MARK) && !text.contains("zebra"), "{route}: {text}");
    }
    for list in ["traces", "spans", "logs"] {
        assert_eq!(daemon.get(&format!("{list}?q=zebra"))["items"], json!([]), "{list}");
    }
    assert_ne!(daemon.get("traces?q=redacted")["items"], json!([]));
}

#[test]
fn a_secret_is_in_no_read_search_export_or_file() {
    let mut daemon = redacting();
    daemon.ingest(&everywhere());
    let trace = format!("traces/{}", trace_id(1));
    let one_span = format!("{trace}/spans/{}", span_id(1));
    assert_gone(&daemon, &[&trace, &one_span, "traces", "spans", "logs", "metrics", "scores", "feedback", "errors"]);
    assert_gone(&daemon, &["sessions/s", "export", "export?format=csv", "export?format=csv&rows=spans"]);
    assert_eq!(daemon.get(&trace)["trace"]["input_preview"], "write to [REDACTED] about [REDACTED]");
    assert!(daemon.stop().success());
    for file in daemon.data_dir().read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        assert!(!std::fs::read(&file).unwrap().windows(5).any(|bytes| bytes == b"zebra"), "{file:?}");
    }
}

#[test]
fn an_import_is_redacted_and_a_redacted_export_imports_unchanged() {
    let (plain, daemon, dir) = (Daemon::start(), redacting(), tempfile::tempdir().unwrap());
    let import = |export: &str| {
        let file = dir.path().join("export.jsonl");
        std::fs::write(&file, export).unwrap();
        assert!(daemon.cli(&["import", file.to_str().unwrap()]).status.success());
        daemon.api("GET", "export", "").text()
    };
    let mut batch = everywhere();
    batch.as_object_mut().unwrap().remove("metrics");
    plain.ingest(&batch);
    let original = plain.api("GET", "export", "").text();
    assert!(original.contains(EMAIL) && !original.contains(MARK), "redaction is off by default");
    let redacted = import(&original);
    assert_gone(&daemon, &["export"]);
    assert_eq!(import(&redacted), redacted);
}

#[test]
fn opentelemetry_and_langfuse_are_redacted_and_a_resend_still_counts_once() {
    let daemon = redacting();
    let attribute = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let attributes =
        [attribute("input.value", r#"{"to": "zebra\u0040example.com"}"#), attribute("db.password", "zebra")];
    let spans = json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": trace_id(1), "spanId": span_id(1),
        "name": "a", "startTimeUnixNano": "1", "endTimeUnixNano": "2", "attributes": attributes}]}]}]});
    let line = |text| json!({"timeUnixNano": "1", "body": {"stringValue": text}});
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [line("zebra-1"), line("zebra-2")]}]}]});
    let scores = json!([{"traceId": trace_id(1), "name": "n", "value": 1, "comment": EMAIL}]);
    for (path, body) in
        [("/v1/traces", &spans), ("/v1/logs", &logs), ("/v1/logs", &logs), ("/api/public/scores", &scores)]
    {
        let reply = daemon.request("POST", path, &[("Content-Type", "application/json")], body.to_string().as_bytes());
        assert!(matches!(reply.status, 200 | 202), "{}", reply.text());
    }
    assert_gone(&daemon, &["export", "scores"]);
    assert_eq!(each(&daemon.get("logs")["items"], "message"), json!([MARK, MARK]));
}

#[test]
fn ids_token_counts_and_all_that_does_not_match_stay_as_they_were() {
    let (plain, daemon) = (Daemon::start(), redacting());
    let mut fields = call("gpt-4o", 1_000, 100);
    for id in ["session_id", "thread_id", "user_id", "run_id", "step_id", "response_id", "external_parent_span_id"] {
        fields[id] = json!(EMAIL);
    }
    fields["model_parameters"] = json!({"max_tokens": 5, "temperature": 0.7});
    (fields["attributes"], fields["metadata"]) = (json!({"enduser.user_id": EMAIL}), json!("PAYLOAD"));
    fields["input"] = json!("PAYLOAD");
    let payload = r#"{"z": 18446744073709551617, "a": "\u00e9\/", "max_tokens": 1.10, "token": "zebra"}"#;
    let batch = json!({"spans": [span(1, 1, 0, fields)]}).to_string().replace(r#""PAYLOAD""#, payload);
    let [sent, stored] = [plain, daemon].map(|daemon| {
        assert_eq!(daemon.api("POST", "ingest", &batch).ok()["accepted"], 1);
        daemon.api("GET", &format!("traces/{}/spans/{}", trace_id(1), span_id(1)), "").text()
    });
    assert!(sent.contains(payload), "{sent}");
    assert_eq!(stored, sent.replace(r#""zebra""#, r#""[REDACTED]""#));
}

#[test]
fn running_totals_stay_apart_when_their_labels_become_equal() {
    let point = |seconds, value, to| {
        json!({"time": at(seconds), "name": "sent", "kind": "counter", "value": value, "cumulative_since": at(0),
            "attributes": {"to": to}})
    };
    let points = [point(1, 5, "zebra-1"), point(2, 80, "zebra-2"), point(3, 6, "zebra-1"), point(4, 81, "zebra-2")];
    let [sent, stored] = [Daemon::start(), redacting()].map(|daemon| {
        daemon.ingest(&json!({"metrics": points}));
        daemon.get("analytics/summary?include=metrics")
    });
    assert!(sent.to_string().contains("87"), "{sent}");
    assert_eq!(stored, sent);
}

#[test]
fn a_run_keeps_its_own_state_and_its_spans_do_not() {
    let daemon = redacting();
    let post = |route: &str, body: Value| daemon.api("POST", route, &body.to_string()).ok();
    daemon.api("PUT", "workflows/w", r#"{"steps": [{"id": "send", "type": "step"}]}"#).ok();
    let (input, output) = (json!({"to": EMAIL}), json!({"token": "zebra"}));
    let run = post("runs", json!({"workflow": "w", "input": input}));
    let poll = json!({"worker_id": "tester", "workflows": [{"name": "w"}], "wait_ms": 30_000});
    let lease = post("leases/poll", poll)["leases"][0].take();
    assert_eq!(lease["input"], input);
    post(&format!("leases/{}/complete", lease["lease_id"].as_str().unwrap()), json!({"output": output}));
    let run = daemon.get(&format!("runs/{}?wait_ms=30000", run["run_id"].as_str().unwrap()));
    assert_eq!([&run["input"], &run["output"]], [&input, &output]);

    // The count only keeps a failure from hanging.
    let is_written = (0..3_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        each(&daemon.get("spans")["items"], "status") == json!(["ok", "ok"])
    });
    assert!(is_written);
    assert_gone(&daemon, &["traces", "export"]);
    let spans = daemon.get(&format!("traces/{}", run["trace_id"].as_str().unwrap()))["spans"].take();
    assert_eq!(each(&spans, "output"), json!([{"token": MARK}, {"token": MARK}]));
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    for (flag, message) in [
        ("--redact=secrets,phones", r#"redact: expected secrets, emails or cards, got "phones""#),
        ("--redact-key=*", "redact_key: expected a name"),
        ("--redact-pattern=(a", "unclosed group"),
        ("--redact-pattern=a*", "redact_pattern: expected a pattern that needs at least one character"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let output = serve_in(dir.path()).arg(flag).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && printed.contains(message), "{printed}");
    }
}
