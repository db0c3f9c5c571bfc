//! Takes commands, timers and waiting polls through one transaction at a time. It has no thread and no clock.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcpd_model::{Lease, Poll, ProjectName, Timestamp};
use mcpd_telemetry::{Error, Result};
use tokio::sync::{Notify, oneshot};

use crate::limits::MAX_WAIT_MS;
use crate::machine::{Effects, Transition, check_poll};
use crate::plans::Plans;
use crate::store::{RunStore, Tx};
use crate::watchers::Watchers;
use crate::workers::{Workers, has_step};

/// More wait for the next turn, so that commands get theirs in between.
const TIMERS_PER_TURN: usize = 256;

/// Few, so that whoever sends them can stop between two entries when payloads are large.
const SPANS_PER_OUTBOX_ENTRY: usize = 16;

const SECOND_NS: i64 = 1_000_000_000;
const PAUSE_AFTER_FAULT_NS: i64 = SECOND_NS;
const SWEEP_EVERY_NS: i64 = 3_600 * SECOND_NS;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub event_retention_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { event_retention_ms: 30 * 86_400_000 }
    }
}

/// What the engine shares with readers.
#[derive(Default)]
pub struct Shared {
    pub settings: Settings,
    pub workers: Workers,
    pub(crate) plans: Plans,
    pub(crate) watchers: Watchers,
    pub(crate) spans_waiting: Notify,
    pub(crate) on_lease_wait: OnceLock<Box<dyn Fn(Duration) + Send + Sync>>,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }
}

/// Sends a reply once it is known whether its transaction is on disk.
type Answer = Box<dyn FnOnce(Result<()>) + Send>;

type Command = Box<dyn FnOnce(&mut Turn) -> Result<()> + Send>;

pub struct Job(Work);

enum Work {
    Command(Command),
    Poll(WaitingPoll),
}

struct WaitingPoll {
    project: ProjectName,
    poll: Poll,
    until: Timestamp,
    reply: oneshot::Sender<Result<Vec<Lease>>>,
}

impl Job {
    /// If `command` fails, it changes nothing.
    pub fn command<T: Send + 'static>(
        command: impl FnOnce(&mut Transition) -> Result<T> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Result<T>>) {
        let (reply, outcome) = oneshot::channel();
        let work = move |turn: &mut Turn| turn.transition(command).map(|result| turn.answer(reply, result));
        (Self(Work::Command(Box::new(work))), outcome)
    }

    pub fn poll(
        project: ProjectName,
        poll: Poll,
        now: Timestamp,
    ) -> Result<(Self, oneshot::Receiver<Result<Vec<Lease>>>)> {
        check_poll(&poll)?;
        let wait_ms = poll.wait_ms.filter(|_| poll.max != Some(0)).unwrap_or(0).min(MAX_WAIT_MS);
        let (until, (reply, outcome)) = (now.plus_nanos(wait_ms.cast_signed() * 1_000_000), oneshot::channel());
        Ok((Self(Work::Poll(WaitingPoll { project, poll, until, reply })), outcome))
    }
}

pub struct Engine {
    store: Arc<dyn RunStore>,
    shared: Arc<Shared>,
    rng: fastrand::Rng,
    /// It never goes back, whatever the clock does.
    now: Timestamp,
    polls: VecDeque<WaitingPoll>,
    next_timer: Option<Timestamp>,
    sweep_at: Timestamp,
    /// At start, and after the store has failed.
    was_away: bool,
    /// A schedule's tick before this was missed.
    back_since: Timestamp,
}

impl Engine {
    pub fn new(store: Arc<dyn RunStore>, shared: Arc<Shared>, seed: u64) -> Self {
        let (rng, start) = (fastrand::Rng::with_seed(seed), Timestamp::MIN);
        Self {
            store,
            shared,
            rng,
            now: start,
            polls: VecDeque::new(),
            next_timer: Some(start),
            sweep_at: start,
            was_away: true,
            back_since: start,
        }
    }

    /// When a turn is needed even if no job comes.
    pub fn next_turn(&self) -> Timestamp {
        self.polls.iter().map(|poll| poll.until).chain(self.next_timer).fold(self.sweep_at, Ord::min)
    }

    /// One transaction. A job whose reply is dropped was not done, and may be sent again.
    pub fn turn(&mut self, now: Timestamp, jobs: Vec<Job>) {
        let (store, shared) = (Arc::clone(&self.store), Arc::clone(&self.shared));
        let (mut jobs, mut answers, mut effects) = (Some(jobs), Vec::new(), Effects::default());
        self.now = self.now.max(now);
        let outcome = store.write(&mut |tx| {
            let mut turn = Turn { tx, engine: self, answers: &mut answers, effects: &mut effects };
            turn.take(jobs.take().unwrap_or_default())
        });
        match &outcome {
            Ok(()) => {
                shared.watchers.notify(&effects.changed_runs);
                (!effects.spans.is_empty()).then(|| shared.spans_waiting.notify_one());
            }
            Err(error) => {
                tracing::error!(%error, "runs could not be written");
                // What they were owed may be lost with the transaction, so they must ask again.
                self.polls.clear();
                let again = self.now.plus_nanos(PAUSE_AFTER_FAULT_NS);
                (self.was_away, self.next_timer, self.sweep_at) = (true, Some(again), self.sweep_at.max(again));
            }
        }
        answers.into_iter().for_each(|answer| answer(outcome.clone()));
    }

    pub fn rest(&self) {
        self.store.rest();
    }
}

struct Turn<'a> {
    tx: &'a dyn Tx,
    engine: &'a mut Engine,
    answers: &'a mut Vec<Answer>,
    effects: &'a mut Effects,
}

impl Turn<'_> {
    fn take(&mut self, jobs: Vec<Job>) -> Result<()> {
        if std::mem::take(&mut self.engine.was_away) {
            self.engine.back_since = self.engine.now;
            self.unasked(|transition| transition.refresh_leases())?;
            // What fell due meanwhile came before these jobs.
            self.fire_timers()?;
        }
        // Commands first: a heartbeat that waited in the queue was in time.
        let mut new_polls = Vec::new();
        for Job(work) in jobs {
            match work {
                Work::Command(command) => command(self)?,
                Work::Poll(poll) => new_polls.push(poll),
            }
        }
        let all_fired = self.fire_timers()?;
        self.serve_polls(new_polls)?;
        if self.engine.sweep_at <= self.engine.now && self.unasked(|transition| transition.sweep())? != Some(true) {
            self.engine.sweep_at = self.engine.now.plus_nanos(SWEEP_EVERY_NS);
        }
        let not_before = if all_fired { Timestamp::MIN } else { self.engine.now.plus_nanos(PAUSE_AFTER_FAULT_NS) };
        self.engine.next_timer = self.tx.next_due()?.map(|due| due.max(not_before));
        self.effects.spans.sort_unstable();
        self.effects.spans.dedup();
        self.effects.spans.chunks(SPANS_PER_OUTBOX_ENTRY).try_for_each(|spans| self.tx.append_unsent_spans(spans))
    }

    /// Returns false if timers are due and none of them can fire.
    fn fire_timers(&mut self) -> Result<bool> {
        let due = self.tx.due(self.engine.now, TIMERS_PER_TURN)?;
        let Engine { now, back_since, next_timer, .. } = *self.engine;
        let may_tick = next_timer.is_some_and(|next| next <= now);
        let schedules = if may_tick { self.tx.due_schedules(now, TIMERS_PER_TURN)? } else { Vec::new() };
        let mut progressed = due.is_empty() && schedules.is_empty();
        for schedule in schedules {
            progressed |= self.unasked(|transition| transition.fire_schedule(schedule, back_since))?.is_some();
        }
        for (run, path) in due {
            progressed |= self.unasked(|transition| transition.fire(run, &path))?.is_some();
        }
        Ok(progressed)
    }

    /// In the same transaction that made steps ready, so that a lease costs no flush of its own.
    fn serve_polls(&mut self, new: Vec<WaitingPoll>) -> Result<()> {
        let waiting = std::mem::take(&mut self.engine.polls).into_iter().map(|poll| (poll, false));
        for (poll, is_new) in
            waiting.chain(new.into_iter().map(|poll| (poll, true))).filter(|(poll, _)| !poll.reply.is_closed())
        {
            let serves = |(project, workflow, step_id): &(ProjectName, String, String)| {
                *project == poll.project
                    && poll.poll.workflows.iter().any(|served| served.name == *workflow && has_step(served, step_id))
            };
            let mut leases = Ok(Vec::new());
            if is_new || self.effects.ready.iter().any(serves) {
                leases = self.transition(|transition| transition.claim(&poll.project, &poll.poll))?;
                if leases.as_ref().is_ok_and(Vec::is_empty) && poll.poll.max != Some(0) {
                    self.effects.ready.retain(|ready| !serves(ready));
                }
            }
            if leases.as_ref().is_ok_and(Vec::is_empty) && self.engine.now < poll.until {
                self.engine.polls.push_back(poll);
            } else {
                self.answer(poll.reply, leases);
            }
        }
        Ok(())
    }

    fn answer<T: Send + 'static>(&mut self, reply: oneshot::Sender<Result<T>>, result: Result<T>) {
        self.answers.push(Box::new(move |committed| _ = reply.send(committed.and(result))));
    }

    /// For work that no one waits for. A fault in one run is logged, and holds up no other.
    fn unasked<T>(&mut self, work: impl FnOnce(&mut Transition) -> Result<T>) -> Result<Option<T>> {
        Ok(self.transition(work)?.inspect_err(|error| tracing::error!(%error, "a run could not go on")).ok())
    }

    /// The outer error says that the whole transaction is lost.
    fn transition<T>(&mut self, work: impl FnOnce(&mut Transition) -> Result<T>) -> Result<Result<T>> {
        let (tx, Engine { shared, rng, now, .. }) = (self.tx, &mut *self.engine);
        let (mut work, mut done) = (Some(work), None);
        let outcome = tx.isolated(&mut || {
            let apply = || {
                let mut transition = Transition::new(tx, shared, rng, now.plus_nanos(1));
                let value = work.take().map(|work| work(&mut transition)).transpose()?;
                Ok(value.zip(Some(transition.finish()?)))
            };
            let panicked = |_| Err(Error::Unavailable("the command failed on an internal error".into()));
            catch_unwind(AssertUnwindSafe(apply)).unwrap_or_else(panicked).map(|applied| done = applied)
        })?;
        Ok(outcome.and_then(|()| {
            let (value, (reached, effects)) =
                done.ok_or_else(|| Error::Unavailable("the command was not run".into()))?;
            *now = reached;
            self.effects.ready.extend(effects.ready);
            self.effects.changed_runs.extend(effects.changed_runs);
            self.effects.spans.extend(effects.spans);
            Ok(value)
        }))
    }
}
