//! Turns the records of a request into one write, setting aside those that break a rule.

use std::sync::Arc;

use mcpd_model::{Batch, Limits, ProjectName, Rejection, Signal, Timestamp};

use super::native::Parsed;
use super::validate::{self, Checked};
use crate::record::{LogRecord, MetricRecord, SpanRecord, Write, hash_of};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Prepared {
    pub write: Write,
    pub rejected: Vec<Rejection>,
}

pub struct Preparer<'a> {
    limits: &'a Limits,
    prepared: Prepared,
}

impl<'a> Preparer<'a> {
    pub fn new(project: ProjectName, limits: &'a Limits) -> Self {
        let write = Write { project, received: Timestamp::now(), ..Write::default() };
        Self { limits, prepared: Prepared { write, rejected: Vec::new() } }
    }

    pub fn add(&mut self, records: impl Into<Parsed>) -> Result<()> {
        let (records, limits): (Parsed, _) = (records.into(), self.limits);
        let Prepared { write, rejected } = &mut self.prepared;
        validate::resource(&records.resource, limits).map_err(Error::Invalid)?;
        let (shared, now) = (Arc::new(records.resource), write.received);
        let own_or_shared = |own: Option<_>| own.unwrap_or_else(|| Arc::clone(&shared));

        for (index, mut span) in valid(Signal::Span, records.spans, validate::span, limits, rejected) {
            let resource = own_or_shared(span.resource.take());
            write.spans.push(SpanRecord::new(index, span, resource));
        }
        for (_, mut log) in valid(Signal::Log, records.logs, validate::log, limits, rejected) {
            let resource = own_or_shared(log.resource.take());
            write.logs.push(LogRecord::new(log, resource));
        }
        for (_, mut metric) in valid(Signal::Metric, records.metrics, validate::metric, limits, rejected) {
            let resource = own_or_shared(metric.resource.take());
            metric.trace_id.take_if(|id| id.is_zero());
            write.metrics.push(MetricRecord::new(metric, resource));
        }
        for (_, mut score) in valid(Signal::Score, records.scores, validate::score, limits, rejected) {
            (score.id, score.time) = (id_or_new(score.id), score.time.or(Some(now)));
            write.scores.push(score);
        }
        for (_, mut feedback) in valid(Signal::Feedback, records.feedback, validate::feedback, limits, rejected) {
            (feedback.id, feedback.time) = (id_or_new(feedback.id), feedback.time.or(Some(now)));
            write.feedback.push(feedback);
        }
        Ok(())
    }

    /// For a sender that marks a resent request with a key, or never resends.
    pub fn keyed(mut self, idempotency_key: Option<String>) -> Prepared {
        let write = &mut self.prepared.write;
        write.idempotency_key = idempotency_key;
        write.fingerprint_logs();
        write.fingerprint_metrics();
        self.prepared
    }

    /// For a sender that resends without a key, so that logs and metric points must be known by their content.
    pub fn fingerprinted(self) -> Prepared {
        let mut prepared = self.keyed(None);
        let write = &mut prepared.write;
        write.may_be_resent = true;
        for score in &mut write.scores {
            score.time = score.time.filter(|time| *time != Timestamp::MIN).or(Some(write.received));
        }
        // A log without a time gets that of its arrival, which differs on a resend. The request is then its own key.
        if write.logs.iter().any(|log| log.time == Timestamp::MIN) {
            let contents: Vec<_> = write.logs.iter().map(|log| log.fingerprint).collect();
            write.idempotency_key = Some(format!("logs-{:016x}", hash_of(&contents)));
            write.logs.iter_mut().filter(|log| log.time == Timestamp::MIN).for_each(|log| log.time = write.received);
        }
        prepared
    }
}

fn valid<T>(
    signal: Signal,
    records: Vec<std::result::Result<T, String>>,
    check: fn(&T, &Limits) -> Checked,
    limits: &Limits,
    rejected: &mut Vec<Rejection>,
) -> impl Iterator<Item = (usize, T)> {
    records.into_iter().enumerate().filter_map(move |(index, record)| {
        let checked = record.and_then(|record| check(&record, limits).map(|()| record));
        checked
            .map_err(|message| rejected.push(Rejection { signal, index, message }))
            .ok()
            .map(|record| (index, record))
    })
}

fn id_or_new(id: Option<String>) -> Option<String> {
    id.filter(|id| !id.is_empty())
        .or_else(|| Some(format!("{:016x}{:016x}", Timestamp::now().nanos(), fastrand::u64(..))))
}

impl From<Batch> for Parsed {
    fn from(batch: Batch) -> Self {
        Self {
            resource: batch.resource,
            spans: batch.spans.into_iter().map(Ok).collect(),
            logs: batch.logs.into_iter().map(Ok).collect(),
            metrics: batch.metrics.into_iter().map(Ok).collect(),
            scores: batch.scores.into_iter().map(Ok).collect(),
            feedback: batch.feedback.into_iter().map(Ok).collect(),
        }
    }
}
