use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::types::StopReason;

/// The result of a call to the daemon.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of any type.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Why a call failed. The message includes the cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The daemon, or a proxy before it, refused the request.
    Api(ApiError),
    /// No reply came, so the daemon may or may not have acted.
    Connection(Cause),
    /// The request could not be made, as with a malformed endpoint.
    Request(Cause),
    /// A value has no JSON form, or JSON does not fit the type asked for.
    Json(Cause),
    /// A sink failed, or the daemon refused part of a batch.
    Export(Cause),
    /// A shutdown ran out of time.
    Timeout,
    /// The body of a step was told to stop.
    Interrupted(Interruption),
}

/// A reply other than success.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    /// Such as `not_found`. Empty if a proxy answered.
    pub code: String,
    /// What went wrong, for people.
    pub message: String,
    /// The wait that the reply asked for.
    pub retry_after: Option<Duration>,
}

/// Why the body of a step should end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interruption {
    /// The run was cancelled or is over budget, or the step timed out.
    Stopped(StopReason),
    /// The lease is no longer this worker's.
    LeaseLost,
    /// The worker's drain is over, or its runtime has gone.
    Shutdown,
}

impl Error {
    /// The HTTP status of a refusal.
    pub fn status(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.status)
    }

    /// The daemon's code for a refusal, such as `not_found`.
    pub fn code(&self) -> Option<&str> {
        self.refusal().map(|refusal| refusal.code.as_str())
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Connection(_)) || matches!(self.status(), Some(429 | 502..=504))
    }

    pub(crate) fn refusal(&self) -> Option<&ApiError> {
        match self {
            Self::Api(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn json(cause: impl Into<BoxError>) -> Self {
        Self::Json(cause.into().into())
    }

    pub(crate) fn export(cause: impl Into<BoxError>) -> Self {
        Self::Export(cause.into().into())
    }

    pub(crate) fn connection(cause: impl Into<BoxError>) -> Self {
        Self::Connection(cause.into().into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(refusal) => write!(f, "the daemon answered {}: {}", refusal.status, refusal.message),
            Self::Connection(cause) => write!(f, "no reply from the daemon: {cause}"),
            Self::Request(cause) => write!(f, "invalid request: {cause}"),
            Self::Json(cause) => write!(f, "JSON: {cause}"),
            Self::Export(cause) => write!(f, "signals were not stored: {cause}"),
            Self::Timeout => f.write_str("the shutdown ran out of time"),
            Self::Interrupted(Interruption::Stopped(reason)) => write!(f, "the step was stopped: {reason}"),
            Self::Interrupted(Interruption::LeaseLost) => f.write_str("the step's lease was lost"),
            Self::Interrupted(Interruption::Shutdown) => f.write_str("the worker has stopped"),
        }
    }
}

impl std::error::Error for Error {}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("panicked")
}

/// Runs the user's code, and turns its panic into a message.
pub(crate) fn contain<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).map_err(|panic| panic_message(&*panic).to_owned())
}

/// An error's message: never empty, nor long enough to get its record refused.
pub(crate) fn describe(error: &dyn fmt::Display) -> String {
    // With `#`, anyhow and its like include their causes.
    let mut message = contain(|| format!("{error:#}")).unwrap_or_else(|panic| panic);
    message.truncate(message.floor_char_boundary(64 << 10));
    if message.is_empty() { "failed".to_owned() } else { message }
}
