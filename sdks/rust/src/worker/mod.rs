//! Runs the bodies of [workflows](crate::workflow).
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use mcpd_sdk::{Client, Step, Worker, Workflow};
//!
//! let double = Workflow::new("double").then(Step::new("a").body(|step| Ok(2 * step.input::<i64>()?)));
//! let worker = Worker::builder(&Client::new()).workflow(double).concurrency(4).start().wait()?;
//! // Until the program is told to stop.
//! worker.shutdown(Duration::from_secs(30)).wait()?;
//! # Ok::<(), mcpd_sdk::Error>(())
//! ```

mod attempt;
mod body;
mod builder;
mod context;
mod failure;
pub(crate) mod ledger;
mod poller;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub(crate) use body::Body;
pub use body::BodyFuture;
pub use builder::WorkerBuilder;
pub use context::StepContext;
pub use failure::Failure;
use poller::Engine;

use crate::{Call, Client, Json};

/// Serves workflows in the background. Heartbeats have their own threads, so no body can starve them.
///
/// Dropping it stops its claims. Running bodies go on, but nothing waits for them: [`shutdown`](Self::shutdown) does.
#[must_use = "a worker stops when it is dropped"]
pub struct Worker {
    engine: Arc<Engine>,
    _client: Client,
}

impl Worker {
    /// Describes a worker that calls the daemon through `client`.
    pub fn builder(client: &Client) -> WorkerBuilder {
        WorkerBuilder::new(client.clone())
    }

    /// The counts so far.
    pub fn stats(&self) -> WorkerStats {
        self.engine.stats()
    }

    /// Stops claiming steps, and lets running bodies finish for up to `drain`.
    ///
    /// Any that remain are then interrupted and their leases released, and the result is
    /// [`Error::Timeout`](crate::Error::Timeout).
    pub fn shutdown(&self, drain: Duration) -> Call<()> {
        let engine = Arc::clone(&self.engine);
        Call::new(move |_| engine.shutdown(drain))
    }

    /// Waits until the worker has been shut down. With no other thread to do that, it serves for ever.
    pub fn join(&self) -> Call<()> {
        let engine = Arc::clone(&self.engine);
        Call::new(move |abandoned| {
            while !engine.wait_stopped(Duration::from_secs(1)) && !abandoned.is_raised() {}
            Ok(())
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.engine.stop_polling();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("id", &self.engine.settings.id).finish_non_exhaustive()
    }
}

/// What a worker has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorkerStats {
    /// Leases received.
    pub claims: u64,
    /// Bodies running now.
    pub in_flight: u64,
    /// Outputs that the daemon took.
    pub completions: u64,
    /// By class: `retryable`, `timeout` or `permanent`.
    pub failures: BTreeMap<String, u64>,
    /// Lost leases, by reason.
    pub conflicts: BTreeMap<String, u64>,
    /// Leases for steps that have no body here.
    pub unservable: u64,
}

/// How a body ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct StepOutcome {
    /// Its output, or why there is none.
    pub result: Result<Json, Failure>,
    /// How long it ran.
    pub duration: Duration,
}
