//! Native and OTLP requests, as far as the write that they become, and the scanning of raw JSON.

use std::fs;

use mcpd_model::json::{depth, mend_surrogates};
use mcpd_model::{Json, Limits, ProjectName};
use mcpd_otlp::{Encoding, Export};
use mcpd_telemetry::ingest::{Parsed, Preparer, parse_request};
use mcpd_telemetry::words::fold_json;
use serde_json::Value;

use crate::{Mutation, fuzz, fuzz_text, in_repository, mutate};

const NATIVE: &str = r#"{"resource": {"service_name": "shop", "attributes": {"host": "a"}},
  "spans": [{"trace_id": "4bf92f3577b34da6a3ce929d0e0e4736", "span_id": "00f067aa0ba902b7", "name": "chat",
    "kind": "homemade", "start_time": "2026-03-01T12:00:00Z", "end_time": "2026-03-01T12:00:01Z", "tags": ["a"],
    "model": "gpt-4o", "usage": {"input_tokens": 12, "output_tokens": 3}, "attributes": {"n": 1}, "metadata": {},
    "input": [{"role": "user", "parts": [{"type": "text", "content": "注文 \ud83d\ude00"}]}], "output": "{\"a\": 1}"}],
  "logs": [{"time": "2026-03-01T12:00:00Z", "level": "info", "message": "sent", "attributes": {"to": "b"}}],
  "metrics": [{"time": "2026-03-01T12:00:00Z", "name": "queue", "kind": "gauge", "value": 2.5}],
  "scores": [{"trace_id": "4bf92f3577b34da6a3ce929d0e0e4736", "scorer_id": "tone", "value": 4, "min": 1, "max": 5}],
  "feedback": [{"trace_id": "4bf92f3577b34da6a3ce929d0e0e4736", "kind": "rating", "value": 1}]}"#;

// The corpus has logs and metrics only as protobuf.
const JSON_LOGS: &str = r#"{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"timeUnixNano": "1772366400000000000",
  "severityNumber": 9, "traceId": "4bf92f3577b34da6a3ce929d0e0e4736", "spanId": "00f067aa0ba902b7",
  "eventName": "gen_ai.user.message", "attributes": [{"key": "b", "value": {"bytesValue": "AAE="}}],
  "body": {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": "hello"}}]}}}]}]}]}"#;
const JSON_METRICS: &str = r#"{"resourceMetrics": [{"scopeMetrics": [{"metrics": [
  {"name": "a", "gauge": {"dataPoints": [{"timeUnixNano": "1772366400000000000", "asDouble": 1.5}]}},
  {"name": "b", "sum": {"aggregationTemporality": 2, "isMonotonic": true,
    "dataPoints": [{"startTimeUnixNano": 1, "timeUnixNano": "1772366400000000000", "asInt": "7"}]}},
  {"name": "c", "histogram": {"aggregationTemporality": 1,
    "dataPoints": [{"timeUnixNano": "1772366400000000000", "count": "2", "sum": 3}]}}]}]}]}"#;

/// Whether every record is valid. Each one is either written or rejected.
fn prepare(parsed: Parsed) -> bool {
    let limits = Limits::default();
    let sent =
        parsed.spans.len() + parsed.logs.len() + parsed.metrics.len() + parsed.scores.len() + parsed.feedback.len();
    let mut preparer = Preparer::new(ProjectName::default(), &limits);
    if preparer.add(parsed).is_err() {
        return false;
    }
    let prepared = preparer.fingerprinted();
    let write = prepared.write;
    let kept = write.spans.len() + write.logs.len() + write.metrics.len() + write.scores.len() + write.feedback.len();
    assert_eq!(kept + prepared.rejected.len(), sent);
    kept == sent
}

#[test]
fn native_requests() {
    fuzz("native", 500, &[NATIVE], mutate::json, |body| parse_request(body, &Limits::default()).is_ok_and(prepare));
}

#[test]
fn scanning_agrees_with_a_full_parser() {
    fn depth_of(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth_of).max().unwrap_or(0),
            _ => 0,
        }
    }
    let examples = [r#"["[\"\\", {"a": [1, {}]}, "\ud83d\ude00 注"]"#, r#"["{\"a\": \"x\\ny\"}", [[true]]]"#];
    fuzz_text("raw-json", 400, &examples, mutate::json, |text| {
        let (scanned, mended) = (depth(text), mend_surrogates(text));
        assert_eq!(mend_surrogates(&mended), mended);
        let mut folded = String::new();
        fold_json(text, &mut folded);
        assert!(!folded.contains(['"', '\\']), "{folded}");
        if let Ok(value) = serde_json::from_str::<Value>(text) {
            assert_eq!(mended, text);
            // A repeated key hides its earlier values from the parser.
            assert!(depth_of(&value) == scanned || depth_of(&value) < scanned && text.matches(':').count() > 1);
        }
        Json::parse(text.into()).is_ok()
    });
}

fn corpus(suffix: &str) -> Vec<Vec<u8>> {
    let list = |path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = list(in_repository("crates/otlp/tests/corpus")).flat_map(list).collect();
    paths.sort();
    paths.iter().filter(|path| path.to_string_lossy().ends_with(suffix)).map(|path| fs::read(path).unwrap()).collect()
}

fn fuzz_otlp(export: Export, encoding: Encoding, count: usize, examples: &[impl AsRef<[u8]>]) {
    let mutate: Mutation = if encoding == Encoding::Json { mutate::json } else { mutate::protobuf };
    fuzz(&format!("otlp-{export:?}-{encoding:?}").to_lowercase(), count, examples, mutate, move |body| {
        let Ok(decoded) = mcpd_otlp::decode(export, encoding, body, &Limits::default()) else { return false };
        let invalid = decoded.batches.into_iter().map(|sent| prepare(sent.batch.into())).filter(|valid| !valid);
        invalid.count() == 0 && decoded.refused.is_empty()
    });
}

#[test]
fn otlp_as_protobuf() {
    fuzz_otlp(Export::Traces, Encoding::Protobuf, 400, &corpus("traces.pb"));
    fuzz_otlp(Export::Logs, Encoding::Protobuf, 300, &corpus("logs.pb"));
    fuzz_otlp(Export::Metrics, Encoding::Protobuf, 100, &corpus("metrics.pb"));
}

#[test]
fn otlp_as_json() {
    fuzz_otlp(Export::Traces, Encoding::Json, 100, &corpus("traces.json"));
    fuzz_otlp(Export::Logs, Encoding::Json, 250, &[JSON_LOGS]);
    fuzz_otlp(Export::Metrics, Encoding::Json, 250, &[JSON_METRICS]);
}
