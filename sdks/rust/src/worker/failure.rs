use std::any::type_name;
use std::fmt;
use std::time::Duration;

use crate::BoxError;
use crate::error::describe;
use crate::types::{ErrorClass, StepError};

/// Why a body gave no output. `?` makes one of any error or string, and that fails the step for good.
///
/// ```
/// # use mcpd_sdk::{Failure, StepContext};
/// fn body(step: &StepContext) -> Result<String, Failure> {
///     let path: String = step.input()?;
///     std::fs::read_to_string(path).map_err(Failure::retryable)
/// }
/// ```
#[derive(Debug)]
pub struct Failure {
    cause: BoxError,
    kind: &'static str,
    pub(super) class: ErrorClass,
    pub(super) retry_after: Option<Duration>,
}

impl Failure {
    /// A failure that is worth another attempt, after the step's backoff.
    pub fn retryable(cause: impl Into<Self>) -> Self {
        Self { class: ErrorClass::Retryable, ..cause.into() }
    }

    /// A failure that is worth another attempt after `delay`, such as a provider's `Retry-After`.
    pub fn retry_after(cause: impl Into<Self>, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..Self::retryable(cause) }
    }

    /// Whether it asks for another attempt.
    pub fn is_retryable(&self) -> bool {
        self.class == ErrorClass::Retryable
    }

    /// The error that it was made from.
    pub fn cause(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    pub(super) fn panic(message: String) -> Self {
        Self { kind: "panic", ..message.into() }
    }

    pub(super) fn to_wire(&self) -> StepError {
        StepError::new(describe(self)).class(self.class.clone()).kind(self.kind)
    }
}

// This is why `Failure` is not itself an `Error`: it would overlap with `From<T> for T`.
impl<E: Into<BoxError>> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), kind: type_name::<E>(), class: ErrorClass::Permanent, retry_after: None }
    }
}

/// With `{:#}`, the sources of the cause follow it.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        if f.alternate() {
            for source in std::iter::successors(self.cause.source(), |error| error.source()) {
                write!(f, ": {source}")?;
            }
        }
        Ok(())
    }
}
