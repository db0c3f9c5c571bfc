mod builder;
mod context;
mod fields;
mod scope;
mod setters;

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

pub use builder::SpanBuilder;
pub(crate) use context::{SpanContext, are_valid_ids, random};
use fields::Fields;
pub use scope::{Scoped, Traced};

use crate::client::Core;
use crate::export::Record;
use crate::sync::lock;
use crate::types::{SpanData, SpanError, SpanKind, Status};
use crate::worker::ledger::Spend;

/// An open span, which ends when it is dropped. It derefs to [`SpanRef`], which has the setters.
///
/// Dropped by a panic, it ends as an error. Dropped with an unfinished [`Scoped`] or [`Traced`] future, or with the
/// async body of a step, it ends as cancelled.
#[derive(Debug)]
#[must_use = "a span ends when it is dropped"]
pub struct Span(SpanRef);

/// A cheap handle to a span, which does not keep it open. Changes after the span's end are ignored.
#[derive(Clone)]
pub struct SpanRef(Arc<Inner>);

struct Inner {
    core: Arc<Core>,
    context: SpanContext,
    parent_id: Option<NonZeroU64>,
    name: Cow<'static, str>,
    kind: SpanKind,
    start_time: SystemTime,
    started: Instant,
    is_recording: bool,
    captures: bool,
    /// A span opened by a destructor during a panic has not itself panicked.
    began_in_panic: bool,
    fields: Mutex<Fields>,
}

impl Span {
    /// Ends the span now.
    pub fn end(self) {}

    /// Ends the span now, with this status.
    pub fn end_with(self, status: Status) {
        self.set_status(status);
    }

    /// A handle for another thread or task.
    pub fn handle(&self) -> SpanRef {
        self.0.clone()
    }
}

impl Deref for Span {
    type Target = SpanRef;

    fn deref(&self) -> &SpanRef {
        &self.0
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let inner = &self.0.0;
        let duration = inner.started.elapsed();
        let mut fields = lock(&inner.fields);
        if fields.status.is_none() {
            if thread::panicking() && !inner.began_in_panic {
                fields.fail(SpanError::new("panicked").kind("panic"));
            } else if scope::is_cancelled(inner.started) {
                fields.status = Some(Status::Cancelled);
            }
        }
        self.finish(&mut fields, duration);
    }
}

impl SpanRef {
    /// The trace's id, as 32 hex digits.
    pub fn trace_id(&self) -> String {
        self.0.context.trace_hex()
    }

    /// The span's id, as 16 hex digits.
    pub fn span_id(&self) -> String {
        context::span_hex(self.0.context.span_id)
    }

    /// The W3C header that makes this the parent of a span in another service.
    pub fn traceparent(&self) -> String {
        self.0.context.traceparent()
    }

    /// The W3C `tracestate` that came with the trace, to pass on beside [`traceparent`](Self::traceparent).
    pub fn tracestate(&self) -> Option<&str> {
        self.0.context.tracestate.as_deref()
    }

    /// Whether the trace is kept.
    pub fn is_sampled(&self) -> bool {
        self.0.context.is_sampled
    }

    /// Describes a span under this one, whichever is active.
    pub fn child(&self, name: impl Into<Cow<'static, str>>) -> SpanBuilder {
        SpanBuilder::new(Arc::clone(&self.0.core), name.into(), Some(self.0.context.clone()))
    }

    /// Records a moment under this span. To give it attributes, use [`SpanBuilder::event`].
    pub fn event(&self, name: impl Into<Cow<'static, str>>) {
        self.child(name).event();
    }

    /// Stands for a span that the daemon writes: it has children, and ignores changes.
    pub(crate) fn remote(core: Arc<Core>, context: SpanContext) -> Self {
        Self(Arc::new(Inner {
            core,
            context,
            parent_id: None,
            name: Cow::Borrowed(""),
            kind: SpanKind::WorkflowStep,
            start_time: SystemTime::now(),
            started: Instant::now(),
            is_recording: false,
            captures: false,
            began_in_panic: false,
            fields: Mutex::new(Fields { duration: Some(Duration::ZERO), ..Fields::default() }),
        }))
    }

    fn finish(&self, fields: &mut Fields, duration: Duration) {
        let inner = &*self.0;
        if fields.duration.is_some() {
            return;
        }
        fields.duration = Some(duration);
        if let (Some(tally), Some(details)) = (&inner.context.tally, &fields.details) {
            fields.is_reported = tally.report(Spend {
                model: details.model.as_ref(),
                provider: details.provider.as_ref(),
                usage: &details.usage,
                response_id: details.response_id.as_ref(),
                time: inner.started..inner.started + duration,
            });
        }
        if inner.is_recording {
            inner.core.enqueue(Record::Ended(self.clone()), inner.name.len() + fields.size(), fields.queued_at);
        }
    }

    pub(crate) fn to_running(&self) -> SpanData {
        // Copied out, since the span's owner must not wait for the encoding.
        let mut fields = lock(&self.0.fields).clone();
        self.to_wire(&mut fields).status(Status::Running)
    }

    /// Also gives what the span held, for the caller to free when it suits.
    pub(crate) fn take_ended(&self) -> (SpanData, impl Sized + use<>) {
        let mut fields = lock(&self.0.fields).take();
        let status = fields.status.clone().filter(|status| *status != Status::Running).unwrap_or(Status::Ok);
        let end_time = self.0.start_time + fields.duration.unwrap_or_default();
        let step = self.0.context.tally.as_ref().filter(|_| fields.is_reported).map(|tally| tally.step());
        let span = self.to_wire(&mut fields).status(status).end_time(end_time);
        match step {
            Some((run_id, step_id)) => (span.run_id(run_id).step_id(step_id), fields),
            None => (span, fields),
        }
    }

    fn to_wire(&self, fields: &mut Fields) -> SpanData {
        let inner = &*self.0;
        let mut span = SpanData::new(self.trace_id(), self.span_id(), &*inner.name, inner.start_time);
        span.kind = Some(inner.kind.clone());
        span.parent_span_id = inner.parent_id.map(context::span_hex);
        fields.write_to(&mut span);
        span
    }
}

impl fmt::Debug for SpanRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpanRef").field("name", &self.0.name).field("traceparent", &self.traceparent()).finish()
    }
}
