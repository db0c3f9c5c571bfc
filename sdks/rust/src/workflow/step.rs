//! The steps that a worker runs.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::{Concurrency, Node, RateLimit, Retry, millis};
use crate::worker::{Body, Failure, StepContext};

/// A step that a worker runs. Without a body it is left to other workers, in any language.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step(Node);

/// A step that undoes another if the run later fails or is cancelled.
#[derive(Clone, Debug)]
#[must_use]
pub struct Compensation(Node);

step_kind!(Step);

macro_rules! worker_options {
    () => {
        /// Runs `body` on a thread of the worker's. What it returns is the step's output.
        ///
        /// It learns that it should stop from [`StepContext::check`] and [`StepContext::sleep`].
        pub fn body<T, F>(self, body: F) -> Self
        where
            F: Fn(&StepContext) -> Result<T, Failure> + Send + Sync + 'static,
            T: Serialize,
        {
            Self(self.0.bind(Body::blocking(body)))
        }

        /// Runs `body` through the worker's [`spawner`](crate::worker::WorkerBuilder::spawner).
        ///
        /// To stop it, the worker drops its future.
        pub fn async_body<T, F, Fut>(self, body: F) -> Self
        where
            F: Fn(StepContext) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<T, Failure>> + Send + 'static,
            T: Serialize,
        {
            Self(self.0.bind(Body::future(body)))
        }

        /// What the body is given. The default is the run's input, or in a map the item.
        pub fn input(self, template: impl Into<Value>) -> Self {
            Self(self.0.set("input", template))
        }

        /// How the step is retried.
        pub fn retry(self, policy: Retry) -> Self {
            Self(self.0.set("retry", policy.0.fields))
        }

        /// Bounds each attempt.
        pub fn timeout(self, limit: Duration) -> Self {
            Self(self.0.set("timeout_ms", millis(limit)))
        }

        /// How long a silent worker keeps the step. The default is 30 seconds.
        pub fn lease(self, term: Duration) -> Self {
            Self(self.0.set("lease_ms", millis(term)))
        }
    };
}

impl Step {
    /// A step with an id that is unique in its workflow.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Node::step(id, "step"))
    }

    /// A step that is traced as an agent's run.
    pub fn agent(id: impl Into<String>) -> Self {
        Self(Node::step(id, "agent"))
    }

    worker_options!();

    /// Marks a body that must not run twice. If its outcome is lost, the run waits for
    /// [`Client::resolve_step`](crate::Client::resolve_step).
    pub fn at_most_once(self) -> Self {
        Self(self.0.set("effect", "at_most_once"))
    }

    /// Lets the run go on, with a null output, when the step fails for good.
    pub fn continue_on_failure(self) -> Self {
        Self(self.0.set("on_failure", "continue"))
    }

    /// Limits the step's live attempts over all runs.
    pub fn concurrency(self, limit: Concurrency) -> Self {
        Self(self.0.set("concurrency", limit.0))
    }

    /// Limits the step's attempts in a period, over all runs.
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        Self(self.0.set("rate_limit", limit.0))
    }

    /// Undoes this step, once it has completed, if the run fails or is cancelled.
    pub fn compensate(mut self, Compensation(undo): Compensation) -> Self {
        self.0.bodies.extend(undo.bodies);
        Self(self.0.set("compensate", undo.fields))
    }
}

impl Compensation {
    /// A compensation with an id that is unique in its workflow.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Node::default().set("id", id.into()))
    }

    worker_options!();
}
