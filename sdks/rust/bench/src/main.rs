//! The caller's time to start and end a span with a 1 KB string, here and with the OpenTelemetry SDK.
//!
//! Both batch to an exporter that discards. They take turns, and a burst is smaller than either queue and is flushed
//! off the clock, so neither gains by dropping spans. This SDK encodes its spans before any sink sees them, so
//! OpenTelemetry is also timed with an exporter that encodes the string, as a real one must.

use std::hint::black_box;
use std::time::{Duration, Instant};

use mcpd_sdk::types::Batch;
use mcpd_sdk::{BoxError, Client, Json, Sink};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, Tracer, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};

const BURST: usize = 2_000;
const ROUNDS: usize = 201;

#[derive(Debug)]
struct Discard;

impl Sink for Discard {
    fn export(&self, _: Batch) -> Result<(), BoxError> {
        Ok(())
    }
}

impl SpanExporter for Discard {
    async fn export(&self, _: Vec<SpanData>) -> OTelSdkResult {
        Ok(())
    }
}

#[derive(Debug)]
struct Encode;

impl SpanExporter for Encode {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        let values = spans.iter().flat_map(|span| &span.attributes);
        black_box(values.map(|pair| Json::from(&*pair.value.as_str())).collect::<Vec<_>>());
        Ok(())
    }
}

fn main() -> Result<(), BoxError> {
    let input = "x".repeat(1024);
    let client = Client::builder().sink(Discard).build();
    let mut ours = Vec::new();
    let mut theirs = [
        ("OpenTelemetry", SdkTracerProvider::builder().with_batch_exporter(Discard).build(), Vec::new()),
        ("OpenTelemetry, encoding", SdkTracerProvider::builder().with_batch_exporter(Encode).build(), Vec::new()),
    ];
    for _ in 0..ROUNDS {
        ours.push(nanos_each(|| client.span("work").input(black_box(&input)).start().end()));
        client.flush().wait()?;
        for (_, provider, rounds) in &mut theirs {
            let tracer = provider.tracer("bench");
            rounds.push(nanos_each(|| {
                let mut span = tracer.start("work");
                span.set_attribute(KeyValue::new("input", black_box(&input).clone()));
                span.end();
            }));
            provider.force_flush()?;
        }
    }
    assert!(client.stats().exported >= ROUNDS * BURST, "spans were lost");
    report("mcpd", ours);
    for (name, _, rounds) in theirs {
        report(name, rounds);
    }
    Ok(())
}

/// By the wall clock, and by this thread's CPU clock, which leaves out the time that other threads had its core.
fn nanos_each(span: impl Fn()) -> [u128; 2] {
    let (began, used) = (Instant::now(), thread_time());
    (0..BURST).for_each(|_| span());
    [began.elapsed(), thread_time() - used].map(|time| time.as_nanos() / BURST as u128)
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a timespec that outlives the call.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn report(name: &str, mut rounds: Vec<[u128; 2]>) {
    for (index, clock) in ["wall", "CPU"].into_iter().enumerate() {
        rounds.sort_unstable_by_key(|round| round[index]);
        let [low, median, high] = [1, 2, 3].map(|quartile| rounds[ROUNDS * quartile / 4][index]);
        println!("{name:25}{clock:5}{median:5} ns a span (quartiles {low} and {high})");
    }
}
