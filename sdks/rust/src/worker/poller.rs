//! Registers workflows, claims as many leases as there are free slots, and drains.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::builder::Settings;
use super::{Body, WorkerStats};
use crate::error::contain;
use crate::retry::{Backoff, retry};
use crate::sync::{Latch, Watch, after, lock};
use crate::types::{Lease, Poll, Served};
use crate::workflow::millis;
use crate::{Error, Interruption, Result, pool};

const MAX_PER_POLL: usize = 100;
/// How long a body that a shutdown interrupts has to return.
pub(super) const BODY_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Engine {
    pub settings: Settings,
    served: Mutex<Vec<Served>>,
    stats: Mutex<WorkerStats>,
    slots: Watch<Slots>,
    /// Raised when a shutdown begins.
    pub polls_ended: Latch,
    /// Raised when a shutdown has stopped waiting for closing calls.
    pub calls_ended: Latch,
}

#[derive(Default)]
struct Slots {
    /// Those that are serving a lease. Only the poller adds to it, so the rest stay free while it polls.
    busy: usize,
    attempts: HashMap<String, Weak<Attempt>>,
    is_drain_over: bool,
}

impl Engine {
    pub fn start(settings: Settings, abandoned: &Latch) -> Result<Arc<Self>> {
        let engine = Arc::new(Self {
            settings,
            served: Mutex::default(),
            stats: Mutex::default(),
            slots: Watch::default(),
            polls_ended: Latch::default(),
            calls_ended: Latch::default(),
        });
        engine.persist(after(engine.settings.start_timeout), abandoned, || engine.register())?;
        if !lock(&engine.served).is_empty() {
            let engine = Arc::clone(&engine);
            pool::spawn(move || engine.poll());
        }
        Ok(engine)
    }

    pub fn stop_polling(&self) {
        self.polls_ended.raise();
        self.slots.update(|_| {});
    }

    /// Does not wait for a poll that is under way, which cannot be recalled. Any lease it brings is given back.
    pub fn shutdown(&self, drain: Duration) -> Result<()> {
        self.stop_polling();
        if self.wait_stopped(drain) {
            return Ok(());
        }
        let attempts: Vec<_> = self.slots.update(|slots| {
            slots.is_drain_over = true;
            slots.attempts.values().filter_map(Weak::upgrade).collect()
        });
        for attempt in attempts {
            attempt.abandon();
        }
        self.wait_stopped(BODY_GRACE.saturating_add(self.settings.client.core.config.timeout));
        self.calls_ended.raise();
        Err(Error::Timeout)
    }

    pub fn wait_stopped(&self, limit: Duration) -> bool {
        self.slots.wait_until(after(limit), |slots| slots.busy == 0 && self.polls_ended.is_raised())
    }

    fn register(&self) -> Result<()> {
        let mut served = Vec::new();
        for workflow in &self.settings.workflows {
            let registered = self.settings.client.register_workflow(workflow.name(), workflow.definition()).wait()?;
            // To name no steps would be to ask for all of them.
            if !workflow.bodies().is_empty() {
                served.push(Served::new(workflow.name()).version(registered.version).steps(workflow.bodies().keys()));
            }
        }
        *lock(&self.served) = served;
        Ok(())
    }

    fn poll(self: Arc<Self>) {
        let mut backoff = Backoff::default();
        while let Some(free) = self.free_slots() {
            let request = self.poll_request(free).wait_ms(millis(self.settings.poll_wait));
            match self.settings.client.poll_leases(request).wait() {
                Ok(reply) => {
                    backoff = Backoff::default();
                    // A lease past those asked for is left to lapse, which costs its step no attempt.
                    reply.leases.into_iter().take(free).for_each(|lease| self.dispatch(lease));
                }
                Err(_) if self.polls_ended.is_raised() => return,
                Err(error) => {
                    self.report(&error);
                    // The daemon may have come back without its data.
                    if self.polls_ended.sleep(backoff.delay_after(&error))
                        && !error.is_transient()
                        && let Err(error) = self.register()
                    {
                        self.report(&error);
                    }
                }
            }
        }
    }

    /// Waits until there are some. `None` means shutdown.
    fn free_slots(&self) -> Option<usize> {
        let limit = self.settings.concurrency;
        self.slots.wait_until(None, |slots| slots.busy < limit || self.polls_ended.is_raised());
        (!self.polls_ended.is_raised()).then(|| self.slots.read(|slots| limit - slots.busy).min(MAX_PER_POLL))
    }

    /// Gives a slot to the lease, and to each one that a closing call brings after it.
    fn dispatch(self: &Arc<Self>, lease: Lease) {
        self.slots.update(|slots| slots.busy += 1);
        let engine = Arc::clone(self);
        pool::spawn(move || {
            let mut next = Some(lease);
            while let Some(lease) = next {
                next = engine.serve(lease);
            }
            engine.slots.update(|slots| slots.busy -= 1);
        });
    }

    fn serve(self: &Arc<Self>, lease: Lease) -> Option<Lease> {
        let attempt = Attempt::new(Arc::clone(self), lease);
        let id = &attempt.lease.lease_id;
        let is_drain_over = self.slots.update(|slots| {
            slots.attempts.insert(id.clone(), Arc::downgrade(&attempt));
            slots.is_drain_over
        });
        if is_drain_over {
            attempt.interrupt(Interruption::Shutdown);
        }
        let next = attempt.serve();
        self.slots.update(|slots| slots.attempts.remove(id));
        next
    }

    /// Asks for a lease to take over a slot, which saves a poll.
    pub fn next_request(&self) -> Option<Poll> {
        (!self.polls_ended.is_raised()).then(|| self.poll_request(1))
    }

    fn poll_request(&self, max: usize) -> Poll {
        let config = &self.settings.client.core.config;
        let poll = Poll::new(&self.settings.id, lock(&self.served).clone()).max(max as u64);
        Poll { resource: config.origin(), ..poll.capture_payloads(config.capture_payloads) }
    }

    pub fn body_for(&self, lease: &Lease) -> Option<Body> {
        let mut workflows = self.settings.workflows.iter().filter(|workflow| workflow.name() == lease.workflow);
        workflows.find_map(|workflow| workflow.bodies().get(&lease.step_id)).cloned()
    }

    pub fn stats(&self) -> WorkerStats {
        lock(&self.stats).clone()
    }

    pub fn count(&self, change: impl FnOnce(&mut WorkerStats)) {
        change(&mut lock(&self.stats));
    }

    /// Repeats a call through an outage, and reports each failure that it retries.
    pub fn persist<T>(&self, deadline: Option<Instant>, cancel: &Latch, call: impl Fn() -> Result<T>) -> Result<T> {
        retry(deadline, cancel, || {
            call().inspect_err(|error| {
                if error.is_transient() {
                    self.report(error);
                }
            })
        })
    }

    pub fn report(&self, error: &Error) {
        if self.settings.on_error.is_none() {
            self.settings.client.core.warn(format_args!("a worker's call failed: {error}"));
        }
        self.hook(&self.settings.on_error, |hook| hook(error));
    }

    pub fn hook<F: ?Sized>(&self, hook: &Option<Box<F>>, call: impl FnOnce(&F)) {
        if let Some(Err(panic)) = hook.as_deref().map(|hook| contain(|| call(hook))) {
            self.settings.client.core.warn(format_args!("a worker's hook panicked: {panic}"));
        }
    }
}
