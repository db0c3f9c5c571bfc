use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use mcpd_sdk::types::{Status, Timestamp};
use mcpd_sdk::{Client, RecordingSink, SpanRef};
use serde::{Serialize, Serializer};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use crate::support::{Outcome, Recorder, eventually};

#[tokio::test]
async fn the_active_span_follows_each_of_two_interleaved_futures() {
    let recorder = Recorder::new();
    let client = &recorder.client;
    let branch = |outer: &'static str, inner: &'static str| {
        client.span(outer).run_async(async move |_| {
            yield_now().await;
            client.span(inner).run_async(|_| yield_now()).await;
        })
    };
    tokio::join!(branch("a", "under a"), branch("b", "under b"));

    assert_eq!(recorder.parent_of("under a").as_deref(), Some("a"));
    assert_eq!(recorder.parent_of("under b").as_deref(), Some("b"));
    assert_eq!(recorder.span("b").parent_span_id, None);
    assert!(SpanRef::current().is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handle_takes_the_span_to_a_task_and_a_thread() -> Outcome {
    let recorder = Recorder::new();
    let (root, client) = (recorder.client.span("root").start(), recorder.client.clone());
    thread::scope(|threads| _ = threads.spawn(|| root.in_scope(|| client.span("thread").start().end())));
    tokio::spawn(root.scope(async move { client.span("task").run_async(|_| yield_now()).await })).await?;
    root.end();

    assert_eq!(["thread", "task"].map(|name| recorder.parent_of(name).unwrap()), ["root", "root"]);
    Ok(())
}

#[tokio::test]
async fn an_aborted_task_cancels_its_open_spans_and_no_others() -> Outcome {
    let recorder = Recorder::new();
    let (began, has_begun) = oneshot::channel();
    let task = tokio::spawn(recorder.client.span("outer").run_async(async |span| {
        span.child("finished").start().end();
        let _held = span.child("held").start();
        began.send(()).unwrap();
        pending::<()>().await;
    }));
    has_begun.await?;
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());

    let statuses = ["outer", "held", "finished"].map(|name| recorder.span(name).status.unwrap());
    assert_eq!(statuses, [Status::Cancelled, Status::Cancelled, Status::Ok]);
    Ok(())
}

#[test]
fn panics_and_errors_are_recorded_and_passed_on() {
    let recorder = Recorder::new();
    let client = &recorder.client;
    let in_closure = catch_unwind(AssertUnwindSafe(|| {
        client.span("closure").run(|span| {
            let _held = span.child("held").start();
            panic!("no van")
        })
    }));
    let future = client.span("future").run_async(async |_| panic!("no {}", String::from("driver")));
    let in_future = catch_unwind(AssertUnwindSafe(|| pollster::block_on(future)));
    let parsed = client.span("parse").try_run(|_| "x".parse::<u8>());

    assert_eq!(in_closure.unwrap_err().downcast_ref(), Some(&"no van"));
    assert!(in_future.is_err() && parsed.is_err() && SpanRef::current().is_none());
    let messages = ["closure", "held", "future", "parse"].map(|name| recorder.span(name).error.unwrap().message);
    assert_eq!(messages, ["no van", "panicked", "no driver", "invalid digit found in string"]);
}

#[test]
fn a_value_that_panics_costs_only_itself() {
    struct Broken;

    impl Serialize for Broken {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("broken")
        }
    }

    let recorder = Recorder::new();
    recorder.client.span("a").attribute("bad", Broken).attribute("good", [Some(1), None]).start().end();
    assert_eq!(recorder.span("a").attributes.as_str(), r#"{"bad":"[mcpd: cut, broken]","good":[1,null]}"#);
}

#[test]
fn dropping_the_last_clone_sends_what_is_queued() {
    let sink = RecordingSink::new();
    let client = Client::builder().sink(sink.clone()).flush_interval(Duration::MAX).timeout(Duration::MAX).build();
    client.span("a").start().end();
    drop(client.clone());
    assert!(sink.spans().is_empty());
    drop(client);
    assert_eq!(eventually(|| sink.spans().pop()).name, "a");
}

#[test]
fn a_score_with_no_target_is_rejected() {
    let recorder = Recorder::new();
    recorder.client.score("fit", 1.0, 0.0..=1.0).emit();
    assert_eq!(recorder.client.stats().rejected, 1);
}

#[test]
fn timestamps_follow_the_calendar() -> Outcome {
    let leap_day = Timestamp::from(UNIX_EPOCH + Duration::new(951_782_400, 5));
    assert_eq!(leap_day.to_string(), "2000-02-29T00:00:00.000000005Z");
    assert_eq!("2000-02-28T19:00:00.000000005-05:00".parse(), Ok(leap_day));
    assert_eq!("1969-12-31T23:59:59.5Z".parse::<Timestamp>()?.to_string(), "1969-12-31T23:59:59.500000000Z");
    for wrong in ["", "2100-02-29T00:00:00Z", "2026-01-31T24:00:00Z", "2026-01-31T09:30:00", "2026-00-01T00:00:00Z"] {
        assert!(wrong.parse::<Timestamp>().is_err(), "{wrong}");
    }
    Ok(())
}
