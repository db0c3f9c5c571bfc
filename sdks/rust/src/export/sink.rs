use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::BoxError;
use crate::sync::lock;
use crate::types::{Batch, Feedback, Log, Metric, Score, SpanData};

/// Takes batches in place of the daemon, one at a time and on a thread of the SDK's.
pub trait Sink: Send + Sync + 'static {
    /// After an error or a panic, the whole batch counts as failed and is not offered again.
    fn export(&self, batch: Batch) -> Result<(), BoxError>;
}

/// Writes one JSON line for each signal to standard error.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConsoleSink;

impl Sink for ConsoleSink {
    fn export(&self, batch: Batch) -> Result<(), BoxError> {
        fn print<T: Serialize>(signal: &str, records: &[T]) -> io::Result<()> {
            records.iter().try_for_each(|record| {
                let line = format!("{{\"{signal}\":{}}}\n", serde_json::to_string(record)?);
                io::stderr().write_all(line.as_bytes())
            })
        }

        print("span", &batch.spans)?;
        print("log", &batch.logs)?;
        print("metric", &batch.metrics)?;
        print("score", &batch.scores)?;
        Ok(print("feedback", &batch.feedback)?)
    }
}

/// Keeps what it is sent, for tests. Clones share their contents.
///
/// ```
/// # use mcpd_sdk::{Client, RecordingSink};
/// let sink = RecordingSink::new();
/// let client = Client::builder().sink(sink.clone()).build();
/// client.span("plan").start().end();
/// client.flush().wait()?;
/// assert_eq!(sink.spans()[0].name, "plan");
/// # Ok::<(), mcpd_sdk::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RecordingSink(Arc<Mutex<Batch>>);

impl RecordingSink {
    /// An empty sink.
    pub fn new() -> Self {
        Self::default()
    }

    /// The spans that have ended.
    pub fn spans(&self) -> Vec<SpanData> {
        lock(&self.0).spans.iter().filter(|span| span.end_time.is_some()).cloned().collect()
    }

    /// The logs so far.
    pub fn logs(&self) -> Vec<Log> {
        lock(&self.0).logs.clone()
    }

    /// The metric points so far.
    pub fn metrics(&self) -> Vec<Metric> {
        lock(&self.0).metrics.clone()
    }

    /// The scores so far.
    pub fn scores(&self) -> Vec<Score> {
        lock(&self.0).scores.clone()
    }

    /// The feedback so far.
    pub fn feedback(&self) -> Vec<Feedback> {
        lock(&self.0).feedback.clone()
    }

    /// Empties the sink, and gives all that it held, the starts of spans included.
    pub fn take(&self) -> Batch {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Sink for RecordingSink {
    fn export(&self, batch: Batch) -> Result<(), BoxError> {
        let mut all = lock(&self.0);
        all.resource = batch.resource;
        all.spans.extend(batch.spans);
        all.logs.extend(batch.logs);
        all.metrics.extend(batch.metrics);
        all.scores.extend(batch.scores);
        all.feedback.extend(batch.feedback);
        Ok(())
    }
}
