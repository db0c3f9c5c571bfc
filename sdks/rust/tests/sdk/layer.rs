use mcpd_sdk::types::{Status, Usage};
use mcpd_sdk::{Level, SpanKind, TracingLayer};
use tracing::field::Empty;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

use crate::support::Recorder;

fn record(code: impl FnOnce(&Recorder)) -> Recorder {
    let recorder = Recorder::new();
    let subscriber = tracing_subscriber::registry().with(TracingLayer::new(&recorder.client));
    tracing::subscriber::with_default(subscriber, || code(&recorder));
    recorder
}

#[test]
fn spans_nest_both_ways() {
    let recorder = record(|recorder| {
        recorder.client.span("outer").run(|_| {
            let inner = async { recorder.client.span("inner").start().end() };
            pollster::block_on(inner.instrument(info_span!("middle")));
            drop(info_span!(parent: None, "apart"));
        });
    });
    let parents = ["inner", "middle", "apart"].map(|name| recorder.parent_of(name));
    assert_eq!(parents, [Some("middle".into()), Some("outer".into()), None]);
}

#[test]
fn fields_describe_a_model_call_and_events_become_logs() {
    let recorder = record(|_| {
        let span = info_span!("chat", mcpd.kind = "model_generation", mcpd.input_tokens = Empty, turn = 2);
        span.record("mcpd.input_tokens", 9);
        span.in_scope(|| tracing::error!(error = "overloaded", "gave up"));
    });
    let chat = recorder.span("chat");
    assert_eq!((chat.kind, chat.usage), (Some(SpanKind::ModelGeneration), Some(Usage::new().input_tokens(9))));
    assert_eq!((chat.attributes.as_str(), chat.status), (r#"{"turn":2}"#, Some(Status::Error)));
    let log = recorder.sink.logs().remove(0);
    assert_eq!((log.level, log.message.as_str(), log.span_id), (Level::Error, "gave up", Some(chat.span_id)));
}
