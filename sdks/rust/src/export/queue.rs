use std::collections::VecDeque;
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Loss, Record};
use crate::config::Config;
use crate::sync::{Latch, after, has_passed, lock, wait};
use crate::{Error, Result};

const MAX_QUEUE_BYTES: usize = 64 << 20;
pub(super) const MAX_BATCH_BYTES: usize = 8 << 20;
/// Stands for a record's ids, times and field names.
const RECORD_OVERHEAD: usize = 512;

/// Numbers the records of a queue in order of arrival.
pub(crate) type Position = u64;

/// Accounts for a client's records: each is in exactly one count other than `capacity`.
///
/// A span is two records if its start left the queue before it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Waiting, or being sent.
    pub queued: usize,
    /// Pushed out of a full queue, or made after shutdown.
    pub dropped: usize,
    /// How many may wait.
    pub capacity: usize,
    /// Taken by the sink.
    pub exported: usize,
    /// Given up, or refused by the daemon.
    pub failed: usize,
    /// Malformed, and never queued.
    pub rejected: usize,
}

/// A bounded queue with one consumer, which has one batch in flight at a time.
pub(crate) struct Queue {
    capacity: usize,
    max_batch: usize,
    interval: Duration,
    state: Mutex<State>,
    batch_ready: Condvar,
    settled: Condvar,
    /// Raised when a shutdown has stopped waiting.
    pub(super) written_off: Latch,
}

#[derive(Default)]
struct State {
    entries: VecDeque<(Record, usize)>,
    bytes: usize,
    /// The position of the first entry.
    head: Position,
    /// Entries before it are sent even in a batch that is not full.
    due: Position,
    flight_start: Position,
    in_flight: usize,
    consumer: Consumer,
    is_closed: bool,
    waiters: usize,
    give_ups: u64,
    last_error: Option<Error>,
    stats: Stats,
}

#[derive(Default, PartialEq)]
enum Consumer {
    #[default]
    Absent,
    Asleep,
    Busy,
}

impl State {
    fn tail(&self) -> Position {
        self.head + self.entries.len() as Position
    }

    fn first_unsent(&self) -> Position {
        if self.in_flight > 0 { self.flight_start } else { self.head }
    }

    fn pop(&mut self) -> Option<Record> {
        let (record, size) = self.entries.pop_front()?;
        self.head += 1;
        self.bytes -= size;
        Some(record)
    }
}

impl Queue {
    pub fn new(config: &Config) -> Self {
        Self {
            capacity: config.max_queue,
            max_batch: config.max_batch.min(config.max_queue),
            interval: config.flush_interval,
            state: Mutex::default(),
            batch_ready: Condvar::new(),
            settled: Condvar::new(),
            written_off: Latch::default(),
        }
    }

    pub(super) fn put(
        &self,
        record: Record,
        size: usize,
        replaces: Option<Position>,
        start_consumer: impl FnOnce(),
    ) -> Option<Position> {
        let size = size + RECORD_OVERHEAD;
        let mut state = lock(&self.state);
        let waiting = replaces.filter(|&position| position >= state.head);
        // A record that is too large would push out everything else, and then itself.
        if size > MAX_QUEUE_BYTES || state.is_closed && waiting.is_none() {
            state.stats.dropped += 1;
            return None;
        }
        let position = waiting.unwrap_or(state.tail());
        let index = (position - state.head) as usize;
        state.bytes += size;
        match state.entries.get_mut(index) {
            Some(entry) => state.bytes -= mem::replace(entry, (record, size)).1,
            None => state.entries.push_back((record, size)),
        }
        while state.entries.len() > self.capacity || state.bytes > MAX_QUEUE_BYTES {
            state.pop();
            state.stats.dropped += 1;
        }
        if state.consumer == Consumer::Absent {
            state.consumer = Consumer::Busy;
            drop(state);
            start_consumer();
        } else if state.consumer == Consumer::Asleep && self.has_batch(&state) {
            state.consumer = Consumer::Busy;
            drop(state);
            self.batch_ready.notify_one();
        }
        Some(position)
    }

    /// Waits for a batch and puts it in flight. After `None` the consumer must end, and `put` starts another.
    pub(super) fn take(&self) -> Option<Vec<Record>> {
        let mut records = Vec::with_capacity(self.max_batch.min(1024));
        let mut state = lock(&self.state);
        let tick = after(self.interval);
        while !self.has_batch(&state) {
            // What a flush waits for may have been dropped since the last batch.
            self.wake_waiters(&state);
            if state.entries.is_empty() {
                state.consumer = Consumer::Absent;
                return None;
            } else if has_passed(tick) {
                state.due = state.tail();
            } else {
                state.consumer = Consumer::Asleep;
                state = wait(&self.batch_ready, state, tick);
            }
        }
        state.consumer = Consumer::Busy;
        state.flight_start = state.head;
        let mut bytes = 0;
        while let Some(&(_, size)) = state.entries.front() {
            bytes += size;
            if records.len() == self.max_batch || bytes > MAX_BATCH_BYTES && !records.is_empty() {
                break;
            }
            records.extend(state.pop());
        }
        state.in_flight = records.len();
        Some(records)
    }

    /// Accounts for the batch in flight.
    pub(super) fn settle(&self, loss: Option<Loss>) {
        let mut state = lock(&self.state);
        let mut stored = mem::take(&mut state.in_flight);
        if let Some(loss) = loss {
            let failed = loss.count.min(stored);
            stored -= failed;
            state.stats.failed += failed;
            state.give_ups += u64::from(loss.gave_up);
            state.last_error = Some(loss.error);
        }
        state.stats.exported += stored;
        self.wake_waiters(&state);
    }

    pub fn reject(&self) {
        lock(&self.state).stats.rejected += 1;
    }

    pub fn stats(&self) -> Stats {
        let state = lock(&self.state);
        Stats { queued: state.entries.len() + state.in_flight, capacity: self.capacity, ..state.stats }
    }

    pub fn flush(&self, deadline: Option<Instant>) -> Result<()> {
        let state = lock(&self.state);
        let give_ups = state.give_ups;
        self.send_all(state, deadline, |state| state.give_ups > give_ups)
    }

    pub fn close(&self, deadline: Option<Instant>) -> Result<()> {
        let mut state = lock(&self.state);
        state.is_closed = true;
        let result = self.send_all(state, deadline, |_| false);

        // The batch in flight is written off too, since nothing can interrupt a sink.
        self.written_off.raise();
        let mut state = lock(&self.state);
        state.head = state.tail();
        let unsent = mem::take(&mut state.entries).len() + mem::take(&mut state.in_flight);
        if unsent > 0 {
            state.stats.failed += unsent;
            state.last_error = Some(Error::Timeout);
        }
        state.bytes = 0;
        self.batch_ready.notify_one();
        self.settled.notify_all();
        result
    }

    /// Waits for what is queued now, and gives the last error if anything failed meanwhile.
    fn send_all(
        &self,
        mut state: MutexGuard<'_, State>,
        deadline: Option<Instant>,
        should_stop: impl Fn(&State) -> bool,
    ) -> Result<()> {
        let (end, failed) = (state.tail(), state.stats.failed);
        state.due = end;
        self.batch_ready.notify_one();
        while state.first_unsent() < end && !should_stop(&state) {
            if has_passed(deadline) {
                return Err(Error::Timeout);
            }
            state.waiters += 1;
            state = wait(&self.settled, state, deadline);
            state.waiters -= 1;
        }
        state.last_error.clone().filter(|_| state.stats.failed > failed).map_or(Ok(()), Err)
    }

    /// A notification is a system call even with nobody waiting, and callers would wait for the lock meanwhile.
    fn wake_waiters(&self, state: &State) {
        if state.waiters > 0 {
            self.settled.notify_all();
        }
    }

    fn has_batch(&self, state: &State) -> bool {
        let is_full = state.entries.len() >= self.max_batch || state.bytes >= MAX_BATCH_BYTES;
        is_full || !state.entries.is_empty() && state.head < state.due
    }
}
