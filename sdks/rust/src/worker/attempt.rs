//! The life of one lease in a worker.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::ledger::Ledger;
use super::poller::{BODY_GRACE, Engine};
use super::{Body, Failure, StepContext, StepOutcome};
use crate::sync::{Latch, Watch, after};
use crate::transport::{Request, segment};
use crate::types::{Complete, Effect, ErrorClass, Fail, Heartbeat, HeartbeatReply, Lease, Leases, Release, StopReason};
use crate::workflow::millis;
use crate::{Call, Client, Error, Interruption, Json, Result, pool};

/// Well inside the two seconds that the daemon allows, and late enough that a quick step needs none.
const FIRST_HEARTBEAT: Duration = Duration::from_millis(500);
/// Keeps a worker from spinning on a step that it cannot run.
const UNSERVABLE_PAUSE: Duration = Duration::from_millis(250);
const CONFLICT: Option<u16> = Some(409);

pub(super) struct Attempt {
    pub engine: Arc<Engine>,
    pub lease: Lease,
    pub ledger: Arc<Ledger>,
    pub progress: Arc<Watch<Progress>>,
    /// Raised with `Progress::interruption`, to end retries.
    pub interrupted: Latch,
    /// Those that this attempt has saved.
    pub checkpoints: Mutex<BTreeMap<String, Json>>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub output: Option<Result<Json, Failure>>,
    pub interruption: Option<Interruption>,
    /// Checkpoints on their way to the daemon.
    pub saves: usize,
    has_new_spending: bool,
    is_lost: bool,
    /// When a shutdown stops waiting for the body.
    abandon_at: Option<Instant>,
}

impl Attempt {
    pub fn new(engine: Arc<Engine>, lease: Lease) -> Arc<Self> {
        let progress = Arc::new(Watch::<Progress>::default());
        let watched = Arc::clone(&progress);
        let ledger = Arc::new(Ledger::new(&lease, move || watched.update(|progress| progress.has_new_spending = true)));
        Arc::new(Self { engine, lease, ledger, progress, interrupted: Latch::default(), checkpoints: Mutex::default() })
    }

    pub fn client(&self) -> &Client {
        &self.engine.settings.client
    }

    /// Sees the lease to its end, and returns the one that came with the closing call.
    pub fn serve(self: &Arc<Self>) -> Option<Lease> {
        let engine = &self.engine;
        engine.count(|stats| stats.claims += 1);
        engine.hook(&engine.settings.on_lease, |hook| hook(&self.lease));
        let Some(body) = engine.body_for(&self.lease) else {
            engine.count(|stats| stats.unservable += 1);
            self.release(false);
            engine.polls_ended.sleep(UNSERVABLE_PAUSE);
            return None;
        };
        if engine.polls_ended.is_raised() || self.lease.effect == Effect::AtMostOnce && !self.confirm() {
            self.release(false);
            return None;
        }
        let result = self.run(body);
        match (result, self.progress.read(|progress| progress.interruption.clone())) {
            // Even on a lost lease: a late output settles an unknown outcome.
            (Ok(output), _) => self.complete(output),
            (Err(failure), None) => self.fail(&failure),
            (Err(_), Some(why @ Interruption::Stopped(StopReason::Timeout))) => {
                let mut failure = Failure::from(Error::Interrupted(why));
                failure.class = ErrorClass::Timeout;
                self.fail(&failure)
            }
            (Err(_), Some(why)) => {
                self.release(true);
                // If the worker is still polling, it was the runtime that discarded the body, and it will again.
                if why == Interruption::Shutdown {
                    engine.polls_ended.sleep(UNSERVABLE_PAUSE);
                }
                None
            }
        }
    }

    /// Only the first reason counts.
    pub fn interrupt(&self, why: Interruption) {
        self.ledger.is_interrupted.store(true, Relaxed);
        self.progress.update(|progress| _ = progress.interruption.get_or_insert(why));
        self.interrupted.raise();
    }

    /// Interrupts the body, and gives up on it if it does not return.
    pub fn abandon(&self) {
        self.interrupt(Interruption::Shutdown);
        self.progress.update(|progress| progress.abandon_at = after(BODY_GRACE));
    }

    /// Makes the heartbeat without which an at-most-once body must not begin.
    fn confirm(&self) -> bool {
        self.engine.persist(None, &self.interrupted, || self.heartbeat()).is_ok() && !self.interrupted.is_raised()
    }

    fn run(self: &Arc<Self>, body: Body) -> Result<Json, Failure> {
        let engine = &self.engine;
        let attempt = Arc::clone(self);
        pool::spawn(move || attempt.keep_alive());
        engine.count(|stats| stats.in_flight += 1);
        engine.hook(&engine.settings.on_step_start, |hook| hook(&self.lease));

        let began = Instant::now();
        body.launch(StepContext::new(Arc::clone(self)));
        let outcome = StepOutcome { result: self.wait_for_body(), duration: began.elapsed() };
        self.progress.wait_until(after(self.client().core.config.timeout), |progress| progress.saves == 0);

        engine.count(|stats| stats.in_flight -= 1);
        engine.hook(&engine.settings.on_step_end, |hook| hook(&self.lease, &outcome));
        outcome.result
    }

    fn wait_for_body(&self) -> Result<Json, Failure> {
        let timeout = self.lease.timeout_ms.and_then(|ms| after(Duration::from_millis(ms)));
        let is_over = |progress: &Progress| progress.output.is_some() || progress.abandon_at.is_some();
        if !self.progress.wait_until(timeout, is_over) {
            self.interrupt(Interruption::Stopped(StopReason::Timeout));
            self.progress.wait_until(None, is_over);
        }
        let abandon_at = self.progress.read(|progress| progress.abandon_at);
        let output = self.progress.wait(abandon_at, |progress| progress.output.take());
        output.unwrap_or_else(|| Err(Error::Interrupted(Interruption::Shutdown).into()))
    }

    fn heartbeat_interval(&self) -> Duration {
        Duration::from_millis((self.lease.lease_ms / 3).max(1))
    }

    /// Sends a heartbeat three times a term, and after each model call so that a budget can stop the next one.
    fn keep_alive(&self) {
        let interval = self.heartbeat_interval();
        let mut due = after(interval.min(FIRST_HEARTBEAT));
        loop {
            let is_done = self.progress.wait(due, |progress| {
                let is_done = progress.interruption.is_some() || self.ledger.is_closed();
                (is_done || mem::take(&mut progress.has_new_spending)).then_some(is_done)
            });
            if is_done == Some(true) {
                return;
            }
            due = after(interval);
            if let Err(error) = self.heartbeat()
                && error.status() != CONFLICT
            {
                self.engine.report(&error);
                due = due.into_iter().chain(after(FIRST_HEARTBEAT)).min();
            }
        }
    }

    /// Sends one, and interrupts the body if the answer calls for it.
    fn heartbeat(&self) -> Result<()> {
        let path = format!("leases/{}/heartbeat", segment(&self.lease.lease_id));
        let mut request = Request::new(self.client(), "POST", path).json(&self.ledger.totals());
        // One that hangs must leave time for another.
        request.shorten_timeout(self.heartbeat_interval().max(Duration::from_secs(1)));
        let reply = request.send::<HeartbeatReply>();
        // The closing call has overtaken this one, and will hear the same news.
        if self.ledger.is_closed() {
            return Ok(());
        }
        if let Some(reason) = reply.inspect_err(|error| self.note_conflict(error))?.stop {
            self.interrupt(Interruption::Stopped(reason));
        }
        Ok(())
    }

    /// Acts on a 409, which says that the lease is no longer this worker's.
    pub fn note_conflict(&self, error: &Error) {
        let Some(reason) = error.code().filter(|_| error.status() == CONFLICT) else { return };
        self.interrupt(Interruption::LeaseLost);
        if !self.progress.update(|progress| mem::replace(&mut progress.is_lost, true)) {
            self.engine.count(|stats| *stats.conflicts.entry(reason.to_owned()).or_default() += 1);
            self.engine.hook(&self.engine.settings.on_conflict, |hook| hook(&self.lease, reason));
        }
    }

    fn complete(&self, output: Json) -> Option<Lease> {
        let reply = self.close(|id, Heartbeat { model, provider, usage, calls }| {
            let (output, next) = (output.clone(), self.engine.next_request());
            self.client().complete_lease(id, Complete { model, provider, usage, calls, output, next })
        });
        match reply {
            Ok(reply) => {
                match reply.step_error {
                    Some(_) => self.count_failure(&ErrorClass::Permanent),
                    None => self.engine.count(|stats| stats.completions += 1),
                }
                reply.leases.into_iter().next()
            }
            // Another attempt would only be refused again.
            Err(error) if matches!(error.status(), Some(400 | 413)) => self.fail(&error.into()),
            Err(_) => None,
        }
    }

    fn fail(&self, failure: &Failure) -> Option<Lease> {
        self.count_failure(&failure.class);
        let retry_after_ms = failure.retry_after.map(millis);
        let reply = self.close(|id, Heartbeat { model, provider, usage, calls }| {
            let (error, next) = (failure.to_wire(), self.engine.next_request());
            self.client().fail_lease(id, Fail { model, provider, usage, calls, error, retry_after_ms, next })
        });
        reply.ok()?.leases.into_iter().next()
    }

    fn release(&self, started: bool) {
        // `close` has reported any failure, and the lease then lapses by itself.
        let _ = self.close(|id, Heartbeat { model, provider, usage, calls }| {
            self.client().release_lease(id, Release { model, provider, usage, calls, started: Some(started) })
        });
    }

    /// Makes a closing call with the final spending.
    fn close(&self, call: impl Fn(&str, Heartbeat) -> Call<Leases>) -> Result<Leases> {
        let totals = self.ledger.close();
        // Wakes `keep_alive`, to end.
        self.progress.update(|_| {});
        let send = || call(&self.lease.lease_id, totals.clone()).wait();
        self.engine.persist(None, &self.engine.calls_ended, send).inspect_err(|error| {
            self.note_conflict(error);
            if error.status() != CONFLICT && !error.is_transient() {
                self.engine.report(error);
            }
        })
    }

    fn count_failure(&self, class: &ErrorClass) {
        self.engine.count(|stats| *stats.failures.entry(class.to_string()).or_default() += 1);
    }
}
