//! Logs, metrics, scores, feedback and finished spans.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use serde::Serialize;

use crate::export::Record;
use crate::payload::{self, Object, Payload};
use crate::span::are_valid_ids;
use crate::types::{Batch, Feedback, FeedbackKind, Level, Log, Metric, MetricKind, Score, SpanData, Timestamp};
use crate::{Client, SpanRef};

/// A log, metric, score or feedback that takes further details until it is emitted.
///
/// It has the ids of the span that was active when it was made. A malformed one is counted as rejected.
#[must_use = "nothing is recorded until you call `.emit()`"]
pub struct Draft<'a, T> {
    client: &'a Client,
    signal: T,
    /// Its attributes, or its metadata.
    object: Object,
}

impl Client {
    /// Drafts a log.
    pub fn log(&self, level: Level, message: impl Into<String>) -> Draft<'_, Log> {
        let mut log = Log::new(Timestamp::now(), level, message);
        (log.trace_id, log.span_id) = active_ids().unzip();
        self.draft(log)
    }

    /// Drafts one point of a metric.
    pub fn metric(&self, name: impl Into<String>, value: f64, kind: MetricKind) -> Draft<'_, Metric> {
        let mut metric = Metric::new(Timestamp::now(), name, value, kind);
        (metric.trace_id, metric.span_id) = active_ids().unzip();
        self.draft(metric)
    }

    /// Drafts a program's evaluation, on a scale such as `0.0..=1.0`.
    pub fn score(&self, scorer_id: impl Into<String>, value: f64, scale: RangeInclusive<f64>) -> Draft<'_, Score> {
        let (trace_id, span_id) = active_ids().unzip();
        let score = Score::new(trace_id.unwrap_or_default(), scorer_id, value, *scale.start(), *scale.end());
        self.draft(Score { span_id, ..score.time(Timestamp::now()) })
    }

    /// Drafts a person's opinion: `"up"` or `"down"` for thumbs, a number for a rating, anything for the rest.
    pub fn feedback(&self, kind: FeedbackKind, value: impl Serialize) -> Draft<'_, Feedback> {
        let (trace_id, span_id) = active_ids().unzip();
        let value = Payload::capture(&self.core, &value).to_json();
        let feedback = Feedback::new(trace_id.unwrap_or_default(), kind, value);
        self.draft(Feedback { span_id, ..feedback.time(Timestamp::now()) })
    }

    /// Queues a span that has ended, exactly as given: neither sampling nor the capture setting applies.
    pub fn record(&self, span: SpanData) {
        let has_ids = are_valid_ids(&span.trace_id, Some(&span.span_id))
            && are_valid_ids(&span.trace_id, span.parent_span_id.as_deref());
        if !has_ids || span.name.is_empty() || span.end_time.is_none() {
            return self.reject("a span needs valid ids, a name and an end");
        }
        self.queue(span, |batch| &mut batch.spans);
    }

    pub(crate) fn logs_at(&self, level: &Level) -> bool {
        self.core.config.enabled && level.rank() >= self.core.config.log_level.rank()
    }

    fn draft<T>(&self, signal: T) -> Draft<'_, T> {
        Draft { client: self, signal, object: Object::default() }
    }

    fn queue<T: Serialize + Send + 'static>(&self, signal: T, list: fn(&mut Batch) -> &mut Vec<T>) {
        if self.core.config.enabled {
            let size = encoded_size(&signal);
            self.core.enqueue(Record::Other(Box::new(move |batch| list(batch).push(signal))), size, None);
        }
    }

    fn reject(&self, why: &str) {
        if self.core.config.enabled {
            self.core.queue.reject();
            self.core.warn(format_args!("rejected a record: {why}"));
        }
    }
}

impl<T> Draft<'_, T> {
    fn with(mut self, change: impl FnOnce(&mut T)) -> Self {
        change(&mut self.signal);
        self
    }

    fn entry(mut self, key: Cow<'static, str>, value: &impl Serialize) -> Self {
        self.object.insert(key, Object::capture(&self.client.core, value));
        self
    }
}

impl Draft<'_, Log> {
    /// Adds an attribute.
    pub fn attribute(self, key: impl Into<Cow<'static, str>>, value: impl Serialize) -> Self {
        if self.client.logs_at(&self.signal.level) { self.entry(key.into(), &value) } else { self }
    }

    /// Queues the log, unless it is below the client's level.
    pub fn emit(mut self) {
        if self.signal.level.rank().is_none() {
            self.client.reject("a log needs a known level");
        } else if self.client.logs_at(&self.signal.level) {
            if self.signal.message.len() > payload::MAX_BYTES {
                self.signal.message = payload::cut("too large");
            }
            self.client.queue(self.signal.attributes(self.object.to_json()), |batch| &mut batch.logs);
        }
    }
}

impl Draft<'_, Metric> {
    /// Adds an attribute.
    pub fn attribute(self, key: impl Into<Cow<'static, str>>, value: impl Serialize) -> Self {
        self.entry(key.into(), &value)
    }

    /// Names the value's unit, such as `ms`.
    pub fn unit(self, unit: impl Into<String>) -> Self {
        self.with(|metric| metric.unit = Some(unit.into()))
    }

    /// Queues the point.
    pub fn emit(self) {
        if !self.signal.value.is_finite() {
            return self.client.reject("a metric needs a finite value");
        }
        self.client.queue(self.signal.attributes(self.object.to_json()), |batch| &mut batch.metrics);
    }
}

macro_rules! judgement {
    () => {
        /// Makes it about a whole trace, in place of the active span.
        pub fn trace(self, trace_id: impl Into<String>) -> Self {
            self.with(|signal| (signal.trace_id, signal.span_id) = (trace_id.into(), None))
        }

        /// Makes it about this span, in place of the active one.
        pub fn span(self, trace_id: impl Into<String>, span_id: impl Into<String>) -> Self {
            self.trace(trace_id).with(|signal| signal.span_id = Some(span_id.into()))
        }

        /// Names it, so that a later one with this id replaces it.
        pub fn id(self, id: impl Into<String>) -> Self {
            self.with(|signal| signal.id = Some(id.into()))
        }

        /// Adds an entry to the metadata.
        pub fn metadata(self, key: impl Into<Cow<'static, str>>, value: impl Serialize) -> Self {
            self.entry(key.into(), &value)
        }
    };
}

impl Draft<'_, Score> {
    judgement!();

    /// Explains the value.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        self.with(|score| score.reason = Some(reason.into()))
    }

    /// Names the version of the scorer.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.with(|score| score.version = Some(version.into()))
    }

    /// Queues the score.
    pub fn emit(self) {
        let Score { trace_id, span_id, value, min, max, .. } = &self.signal;
        if !are_valid_ids(trace_id, span_id.as_deref()) || ![value, min, max].iter().all(|number| number.is_finite()) {
            return self.client.reject("a score needs finite numbers, and a trace or an active span");
        }
        self.client.queue(self.signal.metadata(self.object.to_json()), |batch| &mut batch.scores);
    }
}

impl Draft<'_, Feedback> {
    judgement!();

    /// Adds the person's words.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        self.with(|feedback| feedback.comment = Some(comment.into()))
    }

    /// Says who gave it, and in what role.
    pub fn author(self, id: impl Into<String>, role: impl Into<String>) -> Self {
        self.with(|feedback| (feedback.author_id, feedback.author_type) = (Some(id.into()), Some(role.into())))
    }

    /// Queues the feedback.
    pub fn emit(self) {
        if !are_valid_ids(&self.signal.trace_id, self.signal.span_id.as_deref()) {
            return self.client.reject("feedback needs a trace or an active span");
        }
        self.client.queue(self.signal.metadata(self.object.to_json()), |batch| &mut batch.feedback);
    }
}

impl<T: fmt::Debug> fmt::Debug for Draft<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Draft").field(&self.signal).finish()
    }
}

fn active_ids() -> Option<(String, String)> {
    SpanRef::current().map(|span| (span.trace_id(), span.span_id()))
}

fn encoded_size(signal: &impl Serialize) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    // Wire types always encode.
    let _ = serde_json::to_writer(&mut counter, signal);
    counter.0
}
