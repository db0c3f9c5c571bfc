use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Failure;
use super::attempt::Attempt;
use super::ledger::Tally;
use crate::retry::retry;
use crate::span::SpanContext;
use crate::sync::{after, lock};
use crate::types::{Checkpoint, Lease, Usage};
use crate::{Call, Client, Error, Json, Result, SpanRef};

/// One attempt of a step, as its body sees it. Clones are cheap.
#[derive(Clone)]
pub struct StepContext {
    pub(super) attempt: Arc<Attempt>,
    span: SpanRef,
}

impl StepContext {
    pub(super) fn new(attempt: Arc<Attempt>) -> Self {
        let mut context = SpanContext::parse(&attempt.lease.traceparent).unwrap_or_else(|| SpanContext::root(1.0));
        context.tally = Some(Tally::root(Arc::clone(&attempt.ledger)));
        Self { span: SpanRef::remote(Arc::clone(&attempt.client().core), context), attempt }
    }

    /// The worker's client.
    pub fn client(&self) -> &Client {
        self.attempt.client()
    }

    /// The attempt's span, which is active in the body. Take it along to other threads and tasks, so that what
    /// they spend counts towards the step. The daemon writes it, so its setters do nothing.
    pub fn span(&self) -> &SpanRef {
        &self.span
    }

    /// The lease as the daemon gave it, with the run's id, the step's path and more.
    pub fn lease(&self) -> &Lease {
        &self.attempt.lease
    }

    /// Counts from 1.
    pub fn attempt(&self) -> u64 {
        self.lease().attempt
    }

    /// The same for every attempt. Pass it to what the body calls.
    pub fn idempotency_key(&self) -> &str {
        &self.lease().idempotency_key
    }

    /// The step's input.
    pub fn input<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        decode(&self.lease().input, format_args!("the input"))
    }

    /// The output of an earlier step.
    pub fn prior<'a, T: Deserialize<'a>>(&'a self, step_id: &str) -> Result<T> {
        let missing = || Error::json(format!("step {} sees no earlier step {step_id}", self.lease().step_id));
        decode(self.lease().prior.get(step_id).ok_or_else(missing)?, format_args!("the output of {step_id}"))
    }

    /// Fails with [`Error::Interrupted`] once the body should stop. A blocking body calls it between units of work.
    pub fn check(&self) -> Result<()> {
        self.sleep(Duration::ZERO)
    }

    /// Blocks the thread, and fails with [`Error::Interrupted`] as soon as the body should stop.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let interruption = self.attempt.progress.wait(after(duration), |progress| progress.interruption.clone());
        interruption.map_or(Ok(()), |why| Err(Error::Interrupted(why)))
    }

    /// Overrides the counts that `usage` has. The step is then priced as one call, not by the calls of its spans.
    pub fn set_usage(&self, usage: Usage) {
        self.attempt.ledger.set_usage(&usage);
    }

    /// Names the step's model, in place of the last one that a span named. Call it before
    /// [`set_usage`](Self::set_usage), which is reported at once.
    pub fn set_model(&self, model: impl Into<String>, provider: impl Into<String>) {
        self.attempt.ledger.set_model(model.into(), provider.into());
    }

    /// The value saved under `name` by this attempt or an earlier one. Failing that, it calls `compute`, and returns
    /// its value once that is on the daemon's disk.
    pub fn checkpoint<T>(&self, name: &str, compute: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure>
    where
        T: Serialize + DeserializeOwned,
    {
        if let Some(saved) = self.saved(name)? {
            return Ok(saved);
        }
        self.check()?;
        let value = compute()?;
        self.save(name, &value).wait()?;
        Ok(value)
    }

    /// [`checkpoint`](Self::checkpoint) for an async body. It takes a closure, so that no span starts needlessly.
    pub async fn checkpoint_async<T, F>(&self, name: &str, compute: impl FnOnce() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
        T: Serialize + DeserializeOwned,
    {
        if let Some(saved) = self.saved(name)? {
            return Ok(saved);
        }
        self.check()?;
        let value = compute().await?;
        self.save(name, &value).await?;
        Ok(value)
    }

    /// The value saved under `name`, if there is one.
    pub fn saved<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let newer = lock(&self.attempt.checkpoints).get(name).cloned();
        let saved = newer.as_ref().or_else(|| self.lease().checkpoints.get(name));
        saved.map(|json| decode(json, format_args!("checkpoint {name}"))).transpose()
    }

    /// Saves a value for later attempts, replacing any of that name.
    pub fn save<T: Serialize + ?Sized>(&self, name: &str, value: &T) -> Call<()> {
        let checkpoint = Json::encode(value).map(|value| Checkpoint::new(name).value(value));
        let saving = Saving::begin(&self.attempt);
        Call::new(move |_| {
            let (checkpoint, attempt) = (checkpoint?, &saving.0);
            // Work that is paid for is worth saving even if the body was just told to stop.
            let save = || attempt.client().save_checkpoint(&attempt.lease.lease_id, checkpoint.clone()).wait();
            retry(None, &attempt.interrupted, save).inspect_err(|error| attempt.note_conflict(error))?;
            lock(&attempt.checkpoints).insert(checkpoint.name, checkpoint.value);
            Ok(())
        })
    }
}

impl fmt::Debug for StepContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Lease { run_id, path, attempt, .. } = self.lease();
        f.debug_struct("StepContext").field("run_id", run_id).field("path", path).field("attempt", attempt).finish()
    }
}

/// Holds back the lease's closing call, which would otherwise overtake the save of a body that was dropped.
struct Saving(Arc<Attempt>);

impl Saving {
    fn begin(attempt: &Arc<Attempt>) -> Self {
        attempt.progress.update(|progress| progress.saves += 1);
        Self(Arc::clone(attempt))
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        self.0.progress.update(|progress| progress.saves -= 1);
    }
}

fn decode<'a, T: Deserialize<'a>>(json: &'a Json, what: fmt::Arguments<'_>) -> Result<T> {
    serde_json::from_str(json.as_str()).map_err(|error| Error::json(format!("cannot decode {what}: {error}")))
}
