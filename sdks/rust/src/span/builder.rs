use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use serde::Serialize;

use super::context::{SpanContext, new_span_id};
use super::fields::{Details, Fields};
use super::{Inner, Span, SpanRef};
use crate::client::Core;
use crate::export::Record;
use crate::payload::{Object, Payload};
use crate::sync::lock;
use crate::types::{Entity, ModelParameters, SpanKind};
use crate::worker::ledger::Tally;

/// A span that has not started. `I` is its input, which is encoded at the start if it is captured at all.
///
/// | To | Call |
/// |---|---|
/// | Trace a closure | [`run`](Self::run), or [`try_run`](Self::try_run) to record an `Err` |
/// | Trace a future | [`run_async`](Self::run_async), or [`try_run_async`](Self::try_run_async) |
/// | End it yourself | [`start`](Self::start) |
#[must_use = "a span is not recorded until it is started or run"]
pub struct SpanBuilder<I = ()> {
    plan: Plan,
    input: Option<I>,
}

struct Plan {
    core: Arc<Core>,
    name: Cow<'static, str>,
    parent: Option<SpanContext>,
    kind: SpanKind,
    captures: bool,
    details: Option<Box<Details>>,
}

impl SpanBuilder {
    pub(crate) fn new(core: Arc<Core>, name: Cow<'static, str>, parent: Option<SpanContext>) -> Self {
        let captures = core.config.capture_payloads;
        Self { plan: Plan { core, name, parent, kind: SpanKind::Generic, captures, details: None }, input: None }
    }
}

impl<I> SpanBuilder<I> {
    /// What sort of work the span is. The default is generic.
    pub fn kind(mut self, kind: SpanKind) -> Self {
        self.plan.kind = kind;
        self
    }

    /// The input, usually a reference. See [`SpanRef::set_input`].
    pub fn input<J: Serialize>(self, input: J) -> SpanBuilder<J> {
        SpanBuilder { plan: self.plan, input: Some(input) }
    }

    /// Overrides the client's setting for this span, and not for its children.
    pub fn capture_payloads(mut self, on: bool) -> Self {
        self.plan.captures = on;
        self
    }

    /// Begins a new trace, whichever span is active.
    pub fn root(mut self) -> Self {
        self.plan.parent = None;
        self
    }

    /// Continues the trace of a W3C `traceparent`, with its sampling decision. A malformed one begins a new trace.
    pub fn traceparent(mut self, header: &str) -> Self {
        let active = self.plan.parent.take();
        self.plan.parent = SpanContext::parse(header).map(|parent| {
            // Within the run's own trace, the span's usage still belongs to the step that opened it.
            let tally = active.filter(|active| active.trace_id == parent.trace_id).and_then(|active| active.tally);
            SpanContext { tally, ..parent }
        });
        self
    }

    /// Carries along the `tracestate` that came with a [`traceparent`](Self::traceparent), which must be set first.
    pub fn tracestate(mut self, header: &str) -> Self {
        if let Some(parent) = &mut self.plan.parent {
            parent.tracestate = Some(header.into());
        }
        self
    }

    /// Notes the id of a span in another tracing system. It does not shape the trace.
    pub fn external_parent(self, span_id: impl Into<String>) -> Self {
        self.detail(|details| details.external_parent = Some(span_id.into()))
    }

    /// The model by which the span's usage is priced, and who serves it.
    pub fn model(self, model: impl Into<String>, provider: impl Into<String>) -> Self {
        self.detail(|details| (details.model, details.provider) = (Some(model.into()), Some(provider.into())))
    }

    /// How the model is called.
    pub fn model_parameters(self, parameters: ModelParameters) -> Self {
        self.detail(|details| details.parameters = Some(parameters))
    }

    /// The agent, workflow or tool at work.
    pub fn entity(self, entity: Entity) -> Self {
        self.detail(|details| details.entity = Some(entity))
    }

    /// The conversation that the span is part of.
    pub fn session(self, id: impl Into<String>) -> Self {
        self.detail(|details| details.session_id = Some(id.into()))
    }

    /// A thread within the session.
    pub fn thread(self, id: impl Into<String>) -> Self {
        self.detail(|details| details.thread_id = Some(id.into()))
    }

    /// The person that the work is for.
    pub fn user(self, id: impl Into<String>) -> Self {
        self.detail(|details| details.user_id = Some(id.into()))
    }

    /// Adds a tag.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        self.detail(|details| details.add_tag(tag.into()))
    }

    /// Adds an attribute.
    pub fn attribute(self, key: impl Into<Cow<'static, str>>, value: impl Serialize) -> Self {
        let value = Object::capture(&self.plan.core, &value);
        self.detail(|details| details.attributes.insert(key.into(), value))
    }

    /// Adds an entry to the metadata.
    pub fn metadata(self, key: impl Into<Cow<'static, str>>, value: impl Serialize) -> Self {
        let value = Object::capture(&self.plan.core, &value);
        self.detail(|details| details.metadata.insert(key.into(), value))
    }

    fn detail(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(self.plan.details.get_or_insert_default());
        self
    }
}

impl<I: Serialize> SpanBuilder<I> {
    /// Starts the span without making it active. [`SpanRef::in_scope`] and [`SpanRef::scope`] do that.
    pub fn start(self) -> Span {
        let span = self.open();
        let inner = &*span.0;
        if inner.is_recording {
            let mut fields = lock(&inner.fields);
            let size = inner.name.len() + fields.size();
            fields.queued_at = inner.core.enqueue(Record::Started(span.clone()), size, None);
        }
        Span(span)
    }

    /// Records it as a moment: a span of the kind `event`, with no duration.
    pub fn event(self) {
        let span = self.kind(SpanKind::Event).open();
        span.finish(&mut lock(&span.0.fields), Duration::ZERO);
    }

    fn open(self) -> SpanRef {
        let Plan { core, name, parent, kind, captures, details } = self.plan;
        let parent_id = parent.as_ref().map(|parent| parent.span_id);
        let context = match parent {
            Some(parent) => {
                let tally = parent.tally.map(|above| Tally::below(&above, kind.clone()));
                SpanContext { span_id: new_span_id(), tally, ..parent }
            }
            None => SpanContext::root(core.config.sample_rate),
        };
        let is_recording = context.is_sampled && core.config.enabled;
        let captures = captures && is_recording;
        let input = self.input.filter(|_| captures).map_or(Payload::Null, |input| Payload::capture(&core, &input));
        SpanRef(Arc::new(Inner {
            core,
            context,
            parent_id,
            name,
            kind,
            start_time: SystemTime::now(),
            started: Instant::now(),
            is_recording,
            captures,
            began_in_panic: thread::panicking(),
            fields: Mutex::new(Fields { input, details, ..Fields::default() }),
        }))
    }
}

impl<I> fmt::Debug for SpanBuilder<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpanBuilder").field("name", &self.plan.name).finish_non_exhaustive()
    }
}
