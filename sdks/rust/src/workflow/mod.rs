//! Builds a workflow's definition together with the bodies of its steps.
//!
//! Strings in inputs, keys and outputs may hold `${path}` templates. The daemon checks the whole at registration.
//!
//! ```
//! use std::time::Duration;
//!
//! use mcpd_sdk::workflow::{Map, Step, WaitFor, Workflow, path};
//!
//! let shout = Step::new("shout").body(|step| Ok(step.input::<String>()?.to_uppercase()));
//! let workflow = Workflow::new("notice")
//!     .then(Map::new("lines", "${input.lines}", shout))
//!     .then(WaitFor::new("review", "reviewed").key("${run.id}").timeout(Duration::from_secs(3600)))
//!     .then(Step::new("publish").at_most_once().when(path("steps.review.output").eq("accepted")));
//! assert_eq!(workflow.definition().decode::<serde_json::Value>()?["steps"][1]["timeout_ms"], 3_600_000);
//! # Ok::<(), mcpd_sdk::Error>(())
//! ```

/// Gives a kind of step its guard, and its conversion to a list of one.
macro_rules! step_kind {
    ($($kind:ident),*) => {$(
        impl $kind {
            /// Skips the step unless the predicate holds.
            pub fn when(self, predicate: super::Predicate) -> Self {
                Self(self.0.set("when", predicate.0))
            }
        }

        impl From<$kind> for super::Steps {
            fn from(step: $kind) -> Self {
                Self { definitions: vec![step.0.fields.into()], bodies: step.0.bodies }
            }
        }
    )*};
}

mod blocks;
mod policy;
mod predicate;
mod step;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

pub use blocks::{Child, Loop, Map, Parallel, Sleep, WaitFor};
pub use policy::{Backoff, Concurrency, RateLimit, Retry};
pub use predicate::{Path, Predicate, path};
pub use step::{Compensation, Step};

use crate::Json;
use crate::types::Budget;
use crate::worker::Body;

type Bodies = BTreeMap<String, Body>;

/// A definition and the bodies that go with it, for a [`Worker`](crate::Worker) to register and serve.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workflow {
    name: String,
    settings: Node,
    steps: Steps,
}

impl Workflow {
    /// A workflow with no steps.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), settings: Node::default(), steps: Steps::new() }
    }

    /// Adds a step of any kind, or several.
    pub fn then(self, steps: impl Into<Steps>) -> Self {
        Self { steps: self.steps.then(steps), ..self }
    }

    /// What a run gives. The default is its last step's output.
    pub fn output(self, template: impl Into<Value>) -> Self {
        self.set("output", template.into())
    }

    /// Pauses a run that spends more.
    pub fn budget(self, budget: Budget) -> Self {
        self.set("budget", json!(budget))
    }

    /// Limits the runs that are unfinished at once.
    pub fn concurrency(self, limit: Concurrency) -> Self {
        self.set("concurrency", limit.0)
    }

    /// Limits the runs that begin in a period.
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        self.set("rate_limit", limit.0)
    }

    /// The name that runs are started by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The definition, as [`Client::register_workflow`](crate::Client::register_workflow) takes it.
    pub fn definition(&self) -> Json {
        let whole = self.settings.clone().set("name", self.name()).set("steps", self.steps.definitions.clone());
        Json::of(&whole.fields)
    }

    pub(crate) fn bodies(&self) -> &Bodies {
        &self.steps.bodies
    }

    fn set(self, field: &str, value: Value) -> Self {
        Self { settings: self.settings.set(field, value), ..self }
    }
}

/// Steps that run in order, in a branch, a map or a loop. A single step converts to it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Steps {
    definitions: Vec<Value>,
    bodies: Bodies,
}

impl Steps {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step of any kind, or several.
    pub fn then(mut self, steps: impl Into<Self>) -> Self {
        let steps = steps.into();
        self.definitions.extend(steps.definitions);
        self.bodies.extend(steps.bodies);
        self
    }
}

impl<S: Into<Steps>> FromIterator<S> for Steps {
    fn from_iter<I: IntoIterator<Item = S>>(steps: I) -> Self {
        steps.into_iter().fold(Self::new(), Self::then)
    }
}

/// An object of the definition, and the bodies within it.
#[derive(Clone, Debug, Default)]
struct Node {
    fields: serde_json::Map<String, Value>,
    bodies: Bodies,
}

impl Node {
    fn step(id: impl Into<String>, kind: &str) -> Self {
        Self::default().set("id", id.into()).set("type", kind)
    }

    fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.to_owned(), value.into());
        self
    }

    fn nest(mut self, steps: Steps) -> Self {
        self.bodies.extend(steps.bodies);
        self.set("steps", steps.definitions)
    }

    fn bind(mut self, body: Body) -> Self {
        let id = self.fields.get("id").and_then(Value::as_str).unwrap_or_default();
        self.bodies.insert(id.to_owned(), body);
        self
    }
}

/// Rounds up, so that a short duration does not become none.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
