//! The Rust SDK's conformance adapter. `conformance/README.md` has the protocol.

mod everything;
mod process;
mod spans;
mod worker;

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use mcpd_sdk::types::{Batch, PublishEvent, StartRun};
use mcpd_sdk::{BoxError, Client, ConsoleSink, Error, Failure, RecordingSink, Sink, Span, SpanRef, StepContext};
use serde::Serialize;
use serde_json::{Value, json};

type Answer = Result<Value, Failure>;

#[derive(Default)]
struct State {
    client: Client,
    sink: RecordingSink,
    open_spans: HashMap<String, Span>,
    worker: Option<worker::Observed>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: std::sync::LazyLock<Mutex<State>> = std::sync::LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

fn main() -> io::Result<()> {
    for line in io::stdin().lines() {
        let answer = match pollster::block_on(execute(&serde_json::from_str(&line?)?, None)) {
            Ok(result) => json!({"ok": result}),
            Err(failure) => {
                let error = failure.cause().downcast_ref::<Error>();
                let (status, code) = (error.and_then(Error::status), error.and_then(Error::code));
                json!({"error": {"status": status, "code": code, "message": failure.to_string()}})
            }
        };
        println!("{answer}");
    }
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn count(value: &Value) -> usize {
    value.as_u64().expect("a count") as usize
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

fn millis(value: &Value) -> Duration {
    Duration::from_millis(count(value) as u64)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

fn encoded(value: impl Serialize) -> Answer {
    Ok(serde_json::to_value(value)?)
}

fn execute_all<'a>(
    body: &'a Value,
    step: Option<&'a StepContext>,
) -> Pin<Box<dyn Future<Output = Answer> + Send + 'a>> {
    Box::pin(async move {
        let mut results = Vec::new();
        for command in list(body) {
            results.push(execute(command, step).await?);
        }
        Ok(results.into())
    })
}

async fn execute(command: &Value, step: Option<&StepContext>) -> Answer {
    let client = state().client.clone();
    let field = |name| text(&command[name]);
    match field("op") {
        "new" => *state() = connect(command),
        "absent" | "shutdown" => drop(client.shutdown().await),
        "flush" => drop(client.flush().await),
        "stats" => return encoded(client.stats()),
        "recorded" => return Ok(state().sink.spans().into_iter().map(|span| span.name).collect()),
        "abandon" => {
            (0..count(&command["count"])).for_each(|_| connect(command).client.span("abandoned").start().end());
            return Ok(true.into());
        }
        "memory" => return Ok(process::live_bytes().into()),
        "tasks" => return Ok(process::live_threads()?.into()),
        "sleep" => worker::sleep(millis(&command["ms"])).await,
        "block" => std::thread::sleep(millis(&command["ms"])),

        "span" => return spans::scoped(&client, command, step).await,
        "start" => return Ok(spans::start(&client, command)),
        "end" => drop(state().open_spans.remove(field("handle"))),
        "spans" => {
            let input = "x".repeat(count(&command["bytes"]));
            (0..count(&command["count"])).for_each(|name| client.span(name.to_string()).input(&input).start().end());
        }
        "awkward" => return Ok(spans::awkward(&client, field("kind")).into()),
        "event" => SpanRef::current().ok_or("no span is active")?.event(field("name").to_owned()),
        "log" => client.log(field("level").into(), field("message")).emit(),
        "metric" => client.metric(field("name"), number(&command["value"]), field("kind").into()).emit(),
        "score" => {
            let scale = number(&command["min"])..=number(&command["max"]);
            client.score(field("scorer_id"), number(&command["value"]), scale).emit();
        }
        "feedback" => client.feedback(field("kind").into(), &command["value"]).emit(),
        "record" => client.record(serde_json::from_value(command["span"].clone())?),

        "get_trace" => {
            let include: Vec<_> = list(&command["include"]).iter().map(text).collect();
            return encoded(client.get_trace(field("trace_id")).include(include.join(",")).await?);
        }
        "list_traces" => return encoded(client.list_traces().q(field("q")).await?),
        "analytics_summary" => {
            return encoded(client.analytics_summary().from("-1h").group_by(field("group_by").into()).await?);
        }
        "start_run" => {
            return encoded(client.start_run(StartRun::new(field("workflow")).input(&command["input"])).await?);
        }
        "get_run" => return encoded(client.get_run(field("run_id")).await?),
        "cancel_run" => return encoded(client.cancel_run(field("run_id")).await?),
        "publish_event" => {
            let event = PublishEvent::new(field("name")).key(&command["key"]).payload(&command["payload"]);
            return encoded(client.publish_event(event).await?);
        }
        "watch_run" => {
            return client.watch_run(field("run_id")).into_iter().map(|entry| encoded(entry?.r#type)).collect();
        }
        "register_everything" => {
            let workflow = everything::workflow();
            return encoded(client.register_workflow(workflow.name(), workflow.definition()).await?.version);
        }

        "worker" => state().worker = Some(worker::Observed::start(&client, command)?),
        "worker_stats" => return state().worker.as_ref().ok_or("no worker")?.stats(),
        "stop_worker" => {
            let stopping = state().worker.as_ref().ok_or("no worker")?.worker.shutdown(millis(&command["drain_ms"]));
            drop(stopping.await);
        }
        _ => return worker::execute_in_step(command, step.ok_or("unknown command")?).await,
    }
    Ok(Value::Null)
}

struct ThrowingSink;

impl Sink for ThrowingSink {
    fn export(&self, _: Batch) -> Result<(), BoxError> {
        throw("the sink broke")
    }
}

/// Panics without the hook's report, which is the program's output and not the SDK's.
fn throw(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

fn connect(command: &Value) -> State {
    let builder = fields(&command["config"]).fold(Client::builder(), |builder, (name, value)| match name {
        "endpoint" => builder.endpoint(text(value)),
        "project" => builder.project(text(value)),
        "api_key" => builder.api_key(text(value)),
        "environment" => builder.environment(text(value)),
        "service_name" => builder.service_name(text(value)),
        "service_version" => builder.service_version(text(value)),
        "enabled" => builder.enabled(value == true),
        "capture_payloads" => builder.capture_payloads(value == true),
        "log_level" => builder.log_level(text(value).into()),
        "sample_rate" => builder.sample_rate(number(value)),
        "max_queue" => builder.max_queue(count(value)),
        "max_batch" => builder.max_batch(count(value)),
        "flush_interval_ms" => builder.flush_interval(millis(value)),
        "timeout_ms" => builder.timeout(millis(value)),
        _ => panic!("unknown setting {name}"),
    });
    let sink = RecordingSink::new();
    let builder = match command["sink"].as_str() {
        Some("recording") => builder.sink(sink.clone()),
        Some("console") => builder.sink(ConsoleSink),
        Some("throwing") => builder.sink(ThrowingSink),
        _ => builder,
    };
    State { client: builder.build(), sink, open_spans: HashMap::new(), worker: None }
}
