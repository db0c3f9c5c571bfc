//! The steps that the daemon runs by itself.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Node, Predicate, Steps, millis};

step_kind!(WaitFor, Sleep, Parallel, Map, Loop, Child);

/// Waits for an event, and gives its payload.
#[derive(Clone, Debug)]
#[must_use]
pub struct WaitFor(Node);

impl WaitFor {
    /// Waits for the event of this name, by default for ever.
    pub fn new(id: impl Into<String>, event: impl Into<String>) -> Self {
        Self(Node::step(id, "wait_for").set("event", event.into()))
    }

    /// Takes only an event with this key.
    pub fn key(self, template: impl Into<String>) -> Self {
        Self(self.0.set("key", template.into()))
    }

    /// Fails the run if no event comes in time.
    pub fn timeout(self, limit: Duration) -> Self {
        Self(self.0.set("timeout_ms", millis(limit)))
    }

    /// Lets the run go on after the timeout, with a null output.
    pub fn continue_on_timeout(self) -> Self {
        Self(self.0.set("on_timeout", "continue"))
    }

    /// Marks the wait as one for a person.
    pub fn ask(self, title: impl Into<String>) -> Self {
        Self(self.0.set("ask", json!({"title": title.into()})))
    }

    /// Like [`ask`](Self::ask), with what the person needs to decide.
    pub fn ask_with(self, title: impl Into<String>, details: impl Into<Value>) -> Self {
        Self(self.0.set("ask", json!({"title": title.into(), "details": details.into()})))
    }
}

/// Waits without holding a worker.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sleep(Node);

impl Sleep {
    /// Sleeps for a fixed time.
    pub fn new(id: impl Into<String>, duration: Duration) -> Self {
        Self(Node::step(id, "sleep").set("duration_ms", millis(duration)))
    }

    /// Sleeps for as many milliseconds as a template gives.
    pub fn millis(id: impl Into<String>, template: impl Into<String>) -> Self {
        Self(Node::step(id, "sleep").set("duration_ms", template.into()))
    }

    /// Sleeps until a [`Timestamp`](crate::types::Timestamp), or a template that gives an RFC 3339 time.
    pub fn until(id: impl Into<String>, time: impl ToString) -> Self {
        Self(Node::step(id, "sleep").set("until", time.to_string()))
    }
}

/// Runs branches at once, and gives their outputs by name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Parallel(Node);

impl Parallel {
    /// A block with no branches yet.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Node::step(id, "parallel").set("branches", json!({})))
    }

    /// Adds a branch.
    pub fn branch(mut self, name: &str, steps: impl Into<Steps>) -> Self {
        let steps = steps.into();
        self.0.fields["branches"][name] = steps.definitions.into();
        self.0.bodies.extend(steps.bodies);
        self
    }
}

/// Runs steps for each item of a list, and gives their outputs in order.
#[derive(Clone, Debug)]
#[must_use]
pub struct Map(Node);

impl Map {
    /// `items` is a list or a template. The steps see `${item}` and `${index}`.
    pub fn new(id: impl Into<String>, items: impl Into<Value>, steps: impl Into<Steps>) -> Self {
        Self(Node::step(id, "map").set("items", items).nest(steps.into()))
    }

    /// How many items run at once. The default is 10.
    pub fn concurrency(self, items: u32) -> Self {
        Self(self.0.set("concurrency", items))
    }
}

/// Repeats steps, and gives the last round's output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loop(Node);

impl Loop {
    /// Repeats until the predicate holds. The steps see `${index}` and `${previous}`.
    pub fn new(id: impl Into<String>, steps: impl Into<Steps>, until: Predicate) -> Self {
        Self(Node::step(id, "loop").set("until", until.0).nest(steps.into()))
    }

    /// The rounds after which the loop fails. The default is 100.
    pub fn max_iterations(self, rounds: u32) -> Self {
        Self(self.0.set("max_iterations", rounds))
    }
}

/// Runs another workflow, and gives its output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Child(Node);

impl Child {
    /// Runs the workflow of this name.
    pub fn new(id: impl Into<String>, workflow: impl Into<String>) -> Self {
        Self(Node::step(id, "workflow").set("workflow", workflow.into()))
    }

    /// What the child run is given. The default is the run's input, or in a map the item.
    pub fn input(self, template: impl Into<Value>) -> Self {
        Self(self.0.set("input", template))
    }

    /// Pins the child's version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self(self.0.set("version", version.into()))
    }
}
