//! Which fields of each signal are redacted. Ids, times, numbers and what pricing reads are not.

use std::sync::Arc;

use foldhash::HashMap;
use mcpd_model::{Event, FeedbackKind, Json, Resource};

use super::Redactor;
use super::scan::Holds::{self, Labels, Payload};
use crate::record::{Body, Details, SpanRecord, Write};

impl Redactor {
    pub(crate) fn redact(&self, write: &mut Write) {
        let mut resources = Resources::default();
        for span in &mut write.spans {
            self.span(span, &mut resources);
        }
        for log in &mut write.logs {
            self.json(&mut log.body.details, Payload);
            self.payloads(&mut log.body);
            resources.redact(&mut log.resource, self);
        }
        // As with a span's hash.
        write.fingerprint_logs();
        for point in &mut write.metrics {
            self.texts([&mut point.metric.name].into_iter().chain(&mut point.metric.unit));
            self.json(&mut point.metric.attributes, Labels);
            resources.redact(&mut point.resource, self);
        }
        for score in &mut write.scores {
            self.texts([&mut score.scorer_id].into_iter().chain(&mut score.reason).chain(&mut score.version));
            self.json(&mut score.metadata, Labels);
        }
        for feedback in &mut write.feedback {
            if matches!(feedback.kind, FeedbackKind::Comment | FeedbackKind::Correction) {
                self.json([&mut feedback.value], Payload);
            }
            self.texts(feedback.comment.iter_mut().chain(&mut feedback.author_type));
            self.json(&mut feedback.metadata, Labels);
        }
    }

    fn span(&self, SpanRecord { head, body, .. }: &mut SpanRecord, resources: &mut Resources) {
        let head = Arc::make_mut(head);
        self.texts([&mut head.name].into_iter().chain(&mut head.entity).chain(&mut head.tags));
        resources.redact(&mut head.resource, self);
        self.payloads(body);
        // These two are read as their types, so that no rule can rename or replace a field.
        body.details = body.details.as_ref().and_then(Json::read).map(|details| Json::of(&self.details(details)));
        body.events = body.events.as_ref().and_then(Json::read).map(|events| Json::of(&self.events(events)));
        // The hash is stored, and one of the original would confirm a guess at what was taken out.
        head.hash = head.hash_with(body);
    }

    fn details(&self, mut details: Details) -> Details {
        let Details { external_parent_span_id: _, entity, metadata, model_parameters, error, links } = &mut details;
        if let Some(entity) = entity {
            self.texts(entity.id.iter_mut().chain(&mut entity.name));
        }
        if let Some(error) = error {
            self.texts([&mut error.message]);
            self.texts([&mut error.kind, &mut error.domain, &mut error.stack].into_iter().flatten());
        }
        self.texts(model_parameters.iter_mut().flat_map(|parameters| &mut parameters.stop_sequences).flatten());
        self.json(metadata.iter_mut().chain(links.iter_mut().flat_map(|link| &mut link.attributes)), Labels);
        details
    }

    fn events(&self, mut events: Vec<Event>) -> Vec<Event> {
        for event in &mut events {
            self.texts([&mut event.name]);
            self.json(&mut event.attributes, Labels);
        }
        events
    }

    fn payloads(&self, body: &mut Body) {
        self.json(body.input.iter_mut().chain(&mut body.output), Payload);
        self.json(&mut body.attributes, Labels);
    }

    fn texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            if let Some(redacted) = self.redacted_text(text) {
                *text = redacted;
            }
        }
    }

    fn json<'a>(&self, values: impl IntoIterator<Item = &'a mut Json>, holds: Holds) {
        for json in values {
            if let Some(redacted) = self.redacted_json(json.text(), holds) {
                *json = Json::parse(redacted).expect("an edit replaces a whole value, or whole characters of a string");
            }
        }
    }
}

/// A resource that many records share is redacted once. The original is held so that its address is not used again.
#[derive(Default)]
struct Resources(HashMap<*const Resource, (Arc<Resource>, Arc<Resource>)>);

impl Resources {
    fn redact(&mut self, resource: &mut Arc<Resource>, redactor: &Redactor) {
        let (_, redacted) = self.0.entry(Arc::as_ptr(resource)).or_insert_with(|| {
            let mut redacted = Resource::clone(resource);
            let Resource { service_name, service_version, environment, attributes } = &mut redacted;
            redactor.texts([service_name, service_version, environment].into_iter().flatten());
            redactor.json(attributes, Labels);
            (Arc::clone(resource), Arc::new(redacted))
        });
        *resource = Arc::clone(redacted);
    }
}
