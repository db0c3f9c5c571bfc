use std::fmt;

use serde_json::Value;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::transport::IS_CALLING;
use crate::types::{SpanError, Usage};
use crate::{Client, Level, Span, SpanKind, SpanRef};

/// Records the spans of the `tracing` crate as spans, and its events as logs.
///
/// They nest with the SDK's own spans both ways, and their usage counts towards a step. Fields become attributes,
/// which are kept even with capture off, except these:
///
/// | Field of a span | Sets |
/// |---|---|
/// | `mcpd.kind` | The kind, such as `"tool_call"`, if given when the span is made |
/// | `mcpd.input`, `mcpd.output` | The payloads |
/// | `mcpd.model`, `mcpd.provider`, `mcpd.input_tokens`, `mcpd.output_tokens` | What is priced |
/// | `mcpd.session_id`, `mcpd.user_id` | Whom it is for |
/// | `error`, also on an event at the level `ERROR`, as `#[instrument(err)]` emits | The span's error |
///
/// A global subscriber is never dropped, so call [`Client::shutdown`] before the program ends.
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
///
/// let client = mcpd_sdk::Client::new();
/// tracing_subscriber::registry().with(mcpd_sdk::TracingLayer::new(&client)).init();
/// ```
#[derive(Clone, Debug)]
pub struct TracingLayer {
    client: Client,
}

impl TracingLayer {
    /// A layer that records through `client`.
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone() }
    }
}

/// A span, and the layer that opened it: each layer of a subscriber shares the same extensions.
struct Opened(Vec<(usize, Span)>);

impl TracingLayer {
    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn find<S: Subscriber + for<'a> LookupSpan<'a>>(&self, id: &Id, cx: &Context<'_, S>) -> Option<SpanRef> {
        let entry = cx.span(id)?;
        let extensions = entry.extensions();
        extensions.get::<Opened>()?.0.iter().find(|(key, _)| *key == self.key()).map(|(_, span)| span.handle())
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        let Some(entry) = cx.span(id).filter(|_| !IS_CALLING.get()) else { return };
        let mut fields = Fields::of(|visitor| attributes.record(visitor));
        let name = attributes.metadata().name();
        let builder = match attributes.parent().and_then(|parent| self.find(parent, &cx)) {
            Some(parent) => parent.child(name),
            None if attributes.is_root() => self.client.span(name).root(),
            None => self.client.span(name),
        };
        let span = builder.kind(fields.take("mcpd.kind").map_or(SpanKind::Generic, |kind| (*kind).into())).start();
        fields.apply(&span);
        let mut extensions = entry.extensions_mut();
        match extensions.get_mut::<Opened>() {
            Some(opened) => opened.0.push((self.key(), span)),
            None => extensions.insert(Opened(vec![(self.key(), span)])),
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, S>) {
        if let Some(span) = self.find(id, &cx) {
            Fields::of(|visitor| values.record(visitor)).apply(&span);
        }
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let level = match *event.metadata().level() {
            tracing_core::Level::ERROR => Level::Error,
            tracing_core::Level::WARN => Level::Warn,
            tracing_core::Level::INFO => Level::Info,
            _ => Level::Debug,
        };
        if IS_CALLING.get() || level != Level::Error && !self.client.logs_at(&level) {
            return;
        }
        let mut fields = Fields::of(|visitor| event.record(visitor));
        let error = fields.0.iter().find(|(name, _)| *name == "error").map(|(_, value)| text(value.clone()));
        let message = fields.take("message").or_else(|| error.clone()).unwrap_or_default();
        let record = || {
            if let (Level::Error, Some(error), Some(span)) = (&level, error, SpanRef::current()) {
                span.set_error(SpanError::new(error));
            }
            let log = self.client.log(level, message).attribute("target", event.metadata().target());
            fields.0.into_iter().fold(log, |log, (name, value)| log.attribute(name, value)).emit();
        };
        match event.parent().and_then(|parent| self.find(parent, &cx)) {
            Some(parent) => parent.in_scope(record),
            None => record(),
        }
    }

    fn on_enter(&self, id: &Id, cx: Context<'_, S>) {
        if let Some(span) = self.find(id, &cx) {
            span.enter();
        }
    }

    fn on_exit(&self, id: &Id, cx: Context<'_, S>) {
        if let Some(span) = self.find(id, &cx) {
            span.exit();
        }
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        drop(cx.span(&id).and_then(|entry| entry.extensions_mut().remove::<Opened>()));
    }
}

struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn of(record: impl FnOnce(&mut Self)) -> Self {
        let mut fields = Self(Vec::new());
        record(&mut fields);
        fields
    }

    fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|(other, _)| *other == name)?;
        Some(text(self.0.remove(index).1))
    }

    fn apply(self, span: &SpanRef) {
        for (name, value) in self.0 {
            match (name, value.as_u64()) {
                ("mcpd.input", _) => span.set_input(value),
                ("mcpd.output", _) => span.set_output(value),
                ("mcpd.model", _) => span.set_model(text(value)),
                ("mcpd.provider", _) => span.set_provider(text(value)),
                ("mcpd.input_tokens", Some(count)) => span.set_usage(Usage::new().input_tokens(count)),
                ("mcpd.output_tokens", Some(count)) => span.set_usage(Usage::new().output_tokens(count)),
                ("mcpd.session_id", _) => span.set_session(text(value)),
                ("mcpd.user_id", _) => span.set_user(text(value)),
                ("error", _) => span.set_error(SpanError::new(text(value))),
                _ => span.set_attribute(name, value),
            }
        }
    }
}

macro_rules! record {
    ($($method:ident($value:ty)),*) => {$(
        fn $method(&mut self, field: &Field, value: $value) {
            self.0.push((field.name(), value.into()));
        }
    )*};
}

impl Visit for Fields {
    record!(record_bool(bool), record_f64(f64), record_i64(i64), record_u64(u64), record_str(&str));

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }
}

fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
