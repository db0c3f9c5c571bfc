use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::Poll;

use mcpd_sdk::{Client, Failure, SpanBuilder, SpanRef, StepContext};
use serde::{Serialize, Serializer};
use serde_json::{Value, from_value, json};

use crate::{Answer, execute_all, fields, list, state, text};

fn describe<'a>(client: &Client, command: &'a Value) -> SpanBuilder<&'a Value> {
    let options = &command["options"];
    let span = client.span(text(&command["name"]).to_owned()).input(&options["input"]);
    fields(options).fold(span, |span, (name, value)| match name {
        "kind" => span.kind(text(value).into()),
        "session_id" => span.session(text(value)),
        "user_id" => span.user(text(value)),
        "tags" => list(value).iter().map(text).fold(span, SpanBuilder::tag),
        "model" => span.model(text(value), text(&options["provider"])),
        "capture_payloads" => span.capture_payloads(value == true),
        "external_parent_span_id" => span.external_parent(text(value)),
        "traceparent" => span.traceparent(text(value)),
        "input" | "provider" => span,
        _ => panic!("unknown option {name}"),
    })
}

fn set(span: &SpanRef, values: &Value) -> serde_json::Result<()> {
    for (name, value) in fields(values) {
        match name {
            "output" => span.set_output(value),
            "attributes" => fields(value).for_each(|(key, value)| span.set_attribute(key.to_owned(), value)),
            "response_id" => span.set_response_id(text(value)),
            "usage" => span.set_usage(from_value(value.clone())?),
            "model_parameters" => span.set_model_parameters(from_value(value.clone())?),
            _ => panic!("unknown field {name}"),
        }
    }
    Ok(())
}

fn ids(span: &SpanRef) -> Value {
    json!({"trace_id": span.trace_id(), "span_id": span.span_id(), "traceparent": span.traceparent()})
}

pub fn start(client: &Client, command: &Value) -> Value {
    let span = describe(client, command).start();
    let answer = ids(&span);
    state().open_spans.insert(text(&command["handle"]).to_owned(), span);
    answer
}

pub async fn scoped(client: &Client, command: &Value, step: Option<&StepContext>) -> Answer {
    let after_body = &OnceLock::new();
    let mut traced = describe(client, command).try_run_async(|span| async move {
        set(&span, &command["set"])?;
        let mut answer = ids(&span);
        answer["results"] = execute_all(&command["body"], step).await?;
        after_body.get_or_init(|| answer);
        match command["raise"].as_str() {
            Some(message) => Err(Failure::from(message)),
            None if command["cancel"] == true => pending().await,
            None => Ok(command["value"].clone()),
        }
    });
    let outcome = poll_fn(|cx| match Pin::new(&mut traced).poll(cx) {
        Poll::Pending if after_body.get().is_some() => Poll::Ready(Ok(Value::Null)),
        poll => poll,
    })
    .await;
    drop(traced);

    let Some(mut answer) = after_body.get().cloned() else { return outcome };
    match outcome {
        Ok(value) => answer["value"] = value,
        Err(failure) => answer["raised"] = failure.to_string().into(),
    }
    Ok(answer)
}

/// A list that holds itself.
struct Cycle;

impl Serialize for Cycle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self].serialize(serializer)
    }
}

/// `x = [x, x]`, so many times over.
struct Doubling(u8);

impl Serialize for Doubling {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            0 => "x".serialize(serializer),
            depth => [&Self(depth - 1); 2].serialize(serializer),
        }
    }
}

pub fn awkward(client: &Client, kind: &str) -> bool {
    if kind == "function" {
        return false;
    }
    client.span("awkward").run(|span| {
        match kind {
            "cycle" => span.set_input(Cycle),
            "nan" => span.set_input([f64::NAN]),
            #[cfg(unix)]
            "invalid_utf8" => {
                use std::os::unix::ffi::OsStrExt;
                span.set_input(std::path::Path::new(std::ffi::OsStr::from_bytes(b"\xff")));
            }
            "huge" => span.set_input("x".repeat(5 << 20)),
            "doubling" => span.set_input(Doubling(40)),
            "mutated" => {
                let mut words = vec!["before"];
                span.set_input(&words);
                words[0] = "after";
            }
            _ => return false,
        }
        span.set_output("kept");
        true
    })
}
