//! The way from a recorded signal to a sink.

mod http;
mod queue;
mod sink;

use std::sync::Arc;

pub use queue::Stats;
pub(crate) use queue::{Position, Queue};
pub use sink::{ConsoleSink, RecordingSink, Sink};

use crate::client::Core;
use crate::error::contain;
use crate::types::Batch;
use crate::{Error, SpanRef, pool};

/// A signal in the queue. A span takes its wire form only as it leaves, which keeps that work off the caller.
pub(crate) enum Record {
    Started(SpanRef),
    Ended(SpanRef),
    Other(Box<dyn FnOnce(&mut Batch) + Send>),
}

/// The part of a batch that was not stored.
struct Loss {
    count: usize,
    error: Error,
    /// As opposed to a daemon that answered, and refused only some records.
    gave_up: bool,
}

impl Core {
    /// Queues a record of about `size` bytes, in place of the one at `replaces` if that is still waiting.
    pub fn enqueue(self: &Arc<Self>, record: Record, size: usize, replaces: Option<Position>) -> Option<Position> {
        self.queue.put(record, size, replaces, || {
            let core = Arc::clone(self);
            pool::spawn(move || core.drain());
        })
    }

    /// Runs only while something is queued, so an idle client holds no thread.
    fn drain(&self) {
        while let Some(records) = self.queue.take() {
            let count = records.len();
            let outcome = contain(|| self.export(self.assemble(records)))
                .unwrap_or_else(|panic| Err(Loss { count, error: Error::export(panic), gave_up: true }));
            if let Err(loss) = &outcome {
                self.warn(format_args!("export failed: {}", loss.error));
            }
            self.queue.settle(outcome.err());
        }
    }

    fn assemble(&self, records: Vec<Record>) -> Batch {
        let mut batch = Batch { resource: self.config.origin(), ..Batch::default() };
        batch.spans.reserve(records.iter().filter(|record| !matches!(record, Record::Other(_))).count());
        // Freed together at the end, which disturbs the allocator of the recording thread less than one by one.
        let mut spent = Vec::with_capacity(records.len());
        for record in records {
            match record {
                Record::Started(span) => batch.spans.push(span.to_running()),
                Record::Ended(span) => {
                    let (data, fields) = span.take_ended();
                    batch.spans.push(data);
                    spent.push((fields, span));
                }
                Record::Other(add) => add(&mut batch),
            }
        }
        batch
    }

    fn export(&self, batch: Batch) -> Result<(), Loss> {
        let Some(sink) = &self.config.sink else { return http::export(self, batch) };
        let count = batch.len();
        sink.export(batch).map_err(|error| Loss { count, error: Error::export(error), gave_up: true })
    }
}

impl Batch {
    fn len(&self) -> usize {
        self.spans.len() + self.logs.len() + self.metrics.len() + self.scores.len() + self.feedback.len()
    }
}
