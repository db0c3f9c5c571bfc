use std::any::type_name;
use std::borrow::Cow;
use std::fmt::Display;

use serde::Serialize;

use super::SpanRef;
use super::fields::{Details, Fields};
use crate::error::describe;
use crate::payload::{Object, Payload};
use crate::sync::lock;
use crate::types::{ModelParameters, SpanError, Status, Usage};

impl SpanRef {
    /// Records the input as it is now. A value with no JSON form, or over 4 MiB, becomes a note that says so.
    pub fn set_input(&self, input: impl Serialize) {
        if self.0.captures {
            let input = Payload::capture(&self.0.core, &input);
            self.update(|fields| fields.input = input);
        }
    }

    /// Records the output, in the manner of [`set_input`](Self::set_input).
    pub fn set_output(&self, output: impl Serialize) {
        if self.0.captures {
            let output = Payload::capture(&self.0.core, &output);
            self.update(|fields| fields.output = output);
        }
    }

    /// Sets an attribute, whether or not payloads are captured.
    pub fn set_attribute(&self, key: impl Into<Cow<'static, str>>, value: impl Serialize) {
        if self.0.is_recording {
            let (key, value) = (key.into(), Object::capture(&self.0.core, &value));
            self.detail(|details| details.attributes.insert(key, value));
        }
    }

    /// Sets an entry of the metadata, whether or not payloads are captured.
    pub fn set_metadata(&self, key: impl Into<Cow<'static, str>>, value: impl Serialize) {
        if self.0.is_recording {
            let (key, value) = (key.into(), Object::capture(&self.0.core, &value));
            self.detail(|details| details.metadata.insert(key, value));
        }
    }

    /// Adds a tag, unless the span has it.
    pub fn add_tag(&self, tag: impl Into<String>) {
        self.detail(|details| details.add_tag(tag.into()));
    }

    /// Names the conversation that the span is part of.
    pub fn set_session(&self, id: impl Into<String>) {
        self.detail(|details| details.session_id = Some(id.into()));
    }

    /// Names a thread within the session.
    pub fn set_thread(&self, id: impl Into<String>) {
        self.detail(|details| details.thread_id = Some(id.into()));
    }

    /// Names the person that the work is for.
    pub fn set_user(&self, id: impl Into<String>) {
        self.detail(|details| details.user_id = Some(id.into()));
    }

    /// Names the model by which the span's usage is priced.
    pub fn set_model(&self, model: impl Into<String>) {
        self.detail(|details| details.model = Some(model.into()));
    }

    /// Names who serves the model, as a hint for its price.
    pub fn set_provider(&self, provider: impl Into<String>) {
        self.detail(|details| details.provider = Some(provider.into()));
    }

    /// Records the provider's id of the reply. Model calls that share one and overlap in time count once.
    pub fn set_response_id(&self, id: impl Into<String>) {
        self.detail(|details| details.response_id = Some(id.into()));
    }

    /// Records how the model was called.
    pub fn set_model_parameters(&self, parameters: ModelParameters) {
        self.detail(|details| details.parameters = Some(parameters));
    }

    /// Sets the two totals of the span's usage.
    pub fn set_tokens(&self, input: u64, output: u64) {
        self.set_usage(Usage::tokens(input, output));
    }

    /// Sets the counts that `usage` has, and keeps the others.
    pub fn set_usage(&self, usage: Usage) {
        self.detail(|details| details.usage.overlay(&usage));
    }

    /// Notes that a streamed reply has begun. Only the first call counts.
    pub fn mark_first_token(&self) {
        self.detail(|details| _ = details.time_to_first_token.get_or_insert_with(|| self.0.started.elapsed()));
    }

    /// Sets the status that the span will end with.
    pub fn set_status(&self, status: Status) {
        self.update(|fields| fields.status = Some(status));
    }

    /// Makes the span end as an error, with this error's message and type.
    pub fn record_error<E: Display + ?Sized>(&self, error: &E) {
        self.set_error(SpanError::new(describe(&error)).kind(type_name::<E>()));
    }

    /// Makes the span end as an error, described in full.
    pub fn set_error(&self, error: SpanError) {
        self.update(|fields| fields.fail(error));
    }

    fn update(&self, change: impl FnOnce(&mut Fields)) {
        let mut fields = lock(&self.0.fields);
        if fields.duration.is_none() {
            change(&mut fields);
        }
    }

    fn detail(&self, change: impl FnOnce(&mut Details)) {
        self.update(|fields| change(fields.details()));
    }
}
