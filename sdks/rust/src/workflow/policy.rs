//! Retries and flow control.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Node, millis};

/// How a step is retried. The default is three attempts, with exponential delays from one second to five minutes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Retry(pub(super) Node);

/// How the delay between attempts grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backoff {
    /// It doubles.
    Exponential,
    /// It grows by the initial delay.
    Linear,
    /// It stays the same.
    Fixed,
}

impl Retry {
    /// At most this many attempts, the first included.
    pub fn attempts(count: u32) -> Self {
        Self(Node::default().set("max_attempts", count))
    }

    /// How the delay grows.
    pub fn backoff(self, backoff: Backoff) -> Self {
        let name = match backoff {
            Backoff::Exponential => "exponential",
            Backoff::Linear => "linear",
            Backoff::Fixed => "fixed",
        };
        Self(self.0.set("backoff", name))
    }

    /// The first delay.
    pub fn initial_delay(self, delay: Duration) -> Self {
        Self(self.0.set("initial_ms", millis(delay)))
    }

    /// The longest delay.
    pub fn max_delay(self, delay: Duration) -> Self {
        Self(self.0.set("max_ms", millis(delay)))
    }

    /// Also retries failures that are not marked [retryable](crate::Failure::retryable).
    pub fn on_any_error(self) -> Self {
        Self(self.0.set("on", "any"))
    }
}

/// How many may be under way at once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Concurrency(pub(super) Value);

impl Concurrency {
    /// At most `limit` in all.
    pub fn new(limit: u32) -> Self {
        Self(json!({"limit": limit}))
    }

    /// Applies the limit to each value of a template.
    pub fn key(mut self, template: impl Into<String>) -> Self {
        self.0["key"] = template.into().into();
        self
    }
}

/// How many may begin in any period.
#[derive(Clone, Debug)]
#[must_use]
pub struct RateLimit(pub(super) Value);

impl RateLimit {
    /// At most `limit` in all, in any `period`.
    pub fn new(limit: u32, period: Duration) -> Self {
        Self(json!({"limit": limit, "per_ms": millis(period)}))
    }

    /// Applies the limit to each value of a template.
    pub fn key(mut self, template: impl Into<String>) -> Self {
        self.0["key"] = template.into().into();
        self
    }
}
