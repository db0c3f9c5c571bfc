use std::time::Duration;
use std::{env, fmt};

use super::poller::Engine;
use super::{BodyFuture, StepOutcome, Worker};
use crate::span::random;
use crate::types::Lease;
use crate::{Call, Client, Error, Workflow};

type Hook<F> = Option<Box<F>>;
type OnLease = dyn Fn(&Lease) + Send + Sync;
type OnLeaseWith<T> = dyn Fn(&Lease, &T) + Send + Sync;

pub(super) struct Settings {
    pub client: Client,
    pub workflows: Vec<Workflow>,
    pub id: String,
    pub concurrency: usize,
    pub poll_wait: Duration,
    pub start_timeout: Duration,
    pub spawner: Hook<dyn Fn(BodyFuture) + Send + Sync>,
    pub on_error: Hook<dyn Fn(&Error) + Send + Sync>,
    pub on_lease: Hook<OnLease>,
    pub on_step_start: Hook<OnLease>,
    pub on_step_end: Hook<OnLeaseWith<StepOutcome>>,
    pub on_conflict: Hook<OnLeaseWith<str>>,
}

/// The settings of a [`Worker`].
///
/// Hooks run on the thread that serves the lease, so they may run at once and should be brief. A panic in one goes
/// no further.
#[must_use]
pub struct WorkerBuilder(Settings);

impl WorkerBuilder {
    pub(super) fn new(client: Client) -> Self {
        let host = env::var("HOSTNAME").unwrap_or_else(|_| "rust".to_owned());
        Self(Settings {
            client,
            workflows: Vec::new(),
            id: format!("{host}-{:016x}", random()),
            concurrency: 10,
            poll_wait: Duration::from_secs(30),
            start_timeout: Duration::from_secs(30),
            spawner: None,
            on_error: None,
            on_lease: None,
            on_step_start: None,
            on_step_end: None,
            on_conflict: None,
        })
    }

    /// Adds a workflow to register and serve.
    pub fn workflow(mut self, workflow: Workflow) -> Self {
        self.0.workflows.push(workflow);
        self
    }

    /// Names the worker. The default is `HOSTNAME` with a random suffix.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self(Settings { id: id.into(), ..self.0 })
    }

    /// How many bodies may run at once. The default is 10.
    pub fn concurrency(self, bodies: usize) -> Self {
        Self(Settings { concurrency: bodies.max(1), ..self.0 })
    }

    /// How long the daemon may hold a poll. The default is 30 seconds.
    pub fn poll_wait(self, wait: Duration) -> Self {
        Self(Settings { poll_wait: wait.max(Duration::from_millis(1)), ..self.0 })
    }

    /// How long [`start`](Self::start) waits for a daemon that is down. The default is 30 seconds.
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self(Settings { start_timeout, ..self.0 })
    }

    /// Runs async bodies on your runtime, so that its I/O and timers work in them.
    ///
    /// Without this, each is polled on a thread of the worker's, which suits only futures that need no runtime.
    ///
    /// ```no_run
    /// # async fn example(builder: mcpd_sdk::worker::WorkerBuilder) -> mcpd_sdk::Result<()> {
    /// let runtime = tokio::runtime::Handle::current();
    /// let worker = builder.spawner(move |body| runtime.spawn(body)).start().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// What `spawn` returns is dropped, so detach a task whose handle would cancel it.
    pub fn spawner<T>(self, spawn: impl Fn(BodyFuture) -> T + Send + Sync + 'static) -> Self {
        Self(Settings { spawner: Some(Box::new(move |body| drop(spawn(body)))), ..self.0 })
    }

    /// Hears of failed calls to the daemon, which are otherwise warnings of the client.
    pub fn on_error(self, hook: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self(Settings { on_error: Some(Box::new(hook)), ..self.0 })
    }

    /// Hears of each lease as it arrives.
    pub fn on_lease(self, hook: impl Fn(&Lease) + Send + Sync + 'static) -> Self {
        Self(Settings { on_lease: Some(Box::new(hook)), ..self.0 })
    }

    /// Hears of each body that is about to run.
    pub fn on_step_start(self, hook: impl Fn(&Lease) + Send + Sync + 'static) -> Self {
        Self(Settings { on_step_start: Some(Box::new(hook)), ..self.0 })
    }

    /// Hears of each body that has ended, before the daemon does.
    pub fn on_step_end(self, hook: impl Fn(&Lease, &StepOutcome) + Send + Sync + 'static) -> Self {
        Self(Settings { on_step_end: Some(Box::new(hook)), ..self.0 })
    }

    /// Hears, once, of each lease that is lost, and why: `lease_expired`, `run_cancelled` or `already_finished`.
    pub fn on_conflict(self, hook: impl Fn(&Lease, &str) + Send + Sync + 'static) -> Self {
        Self(Settings { on_conflict: Some(Box::new(hook)), ..self.0 })
    }

    /// Registers the workflows, and begins to serve them in the background.
    pub fn start(self) -> Call<Worker> {
        let client = self.0.client.clone();
        let settings = Settings { client: client.detached(), ..self.0 };
        Call::new(move |abandoned| Ok(Worker { engine: Engine::start(settings, abandoned)?, _client: client }))
    }
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder").field("id", &self.0.id).finish_non_exhaustive()
    }
}
