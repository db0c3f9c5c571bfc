//! What can change while a span is open.

use std::mem;
use std::time::Duration;

use crate::export::Position;
use crate::payload::{Object, Payload};
use crate::types::{Entity, ModelParameters, SpanData, SpanError, Status, Usage};

#[derive(Clone, Default)]
pub(super) struct Fields {
    pub input: Payload,
    pub output: Payload,
    pub status: Option<Status>,
    /// Set once the span has ended.
    pub duration: Option<Duration>,
    pub queued_at: Option<Position>,
    /// Its usage is part of a step's report.
    pub is_reported: bool,
    /// Boxed, so that a plain span stays small.
    pub details: Option<Box<Details>>,
}

#[derive(Clone, Default)]
pub(super) struct Details {
    pub attributes: Object,
    pub metadata: Object,
    pub tags: Vec<String>,
    pub session_id: Option<String>,
    pub thread_id: Option<String>,
    pub user_id: Option<String>,
    pub external_parent: Option<String>,
    pub entity: Option<Entity>,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub response_id: Option<String>,
    pub parameters: Option<ModelParameters>,
    pub usage: Usage,
    pub time_to_first_token: Option<Duration>,
    pub error: Option<SpanError>,
}

impl Details {
    pub fn add_tag(&mut self, tag: String) {
        if !self.tags.contains(&tag) {
            self.tags.push(tag);
        }
    }

    fn size(&self) -> usize {
        let ids = [&self.session_id, &self.thread_id, &self.user_id, &self.external_parent, &self.response_id];
        let error = self.error.iter().flat_map(|error| error.stack.iter().chain([&error.message]));
        let texts = ids.into_iter().chain([&self.model, &self.provider]).flatten().chain(&self.tags).chain(error);
        self.attributes.size() + self.metadata.size() + texts.map(String::len).sum::<usize>()
    }
}

impl Fields {
    pub fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    pub fn fail(&mut self, error: SpanError) {
        self.status = Some(Status::Error);
        self.details().error = Some(error);
    }

    pub fn size(&self) -> usize {
        self.input.size() + self.output.size() + self.details.as_ref().map_or(0, |details| details.size())
    }

    /// Empties an ended span, so that a handle which outlives it holds no payload.
    pub fn take(&mut self) -> Self {
        mem::replace(self, Self { duration: self.duration, ..Self::default() })
    }

    pub fn write_to(&mut self, span: &mut SpanData) {
        span.input = self.input.to_json();
        span.output = self.output.to_json();
        let Some(details) = self.details.take() else { return };
        span.attributes = details.attributes.to_json();
        span.metadata = details.metadata.to_json();
        span.tags = details.tags;
        span.session_id = details.session_id;
        span.thread_id = details.thread_id;
        span.user_id = details.user_id;
        span.external_parent_span_id = details.external_parent;
        span.entity = details.entity;
        span.model = details.model;
        span.provider = details.provider;
        span.response_id = details.response_id;
        span.model_parameters = details.parameters;
        span.usage = Some(details.usage).filter(|usage| !usage.is_empty());
        span.time_to_first_token_ms = details.time_to_first_token.map(|time| time.as_secs_f64() * 1e3);
        span.error = details.error;
    }
}
