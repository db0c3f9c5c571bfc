//! The threads that do the SDK's blocking work. They are shared by all clients, made on demand, and end when idle.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use crate::error::contain;
use crate::sync::{after, has_passed, lock, wait};

const KEEP_ALIVE: Duration = Duration::from_secs(5);

struct Pool {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), idle: 0 });
static JOB_ADDED: Condvar = Condvar::new();

/// A job never waits for another to end, since that one may be a long poll.
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    let mut pool = lock(&POOL);
    pool.jobs.push_back(Box::new(job));
    let has_a_thread = pool.jobs.len() <= pool.idle;
    drop(pool);
    if has_a_thread {
        JOB_ADDED.notify_one();
    } else {
        // If the system refuses a thread, the job stays queued for the next one that is free.
        let _ = thread::Builder::new().name("mcpd".to_owned()).spawn(work);
    }
}

fn work() {
    let mut pool = lock(&POOL);
    let mut deadline = after(KEEP_ALIVE);
    loop {
        if let Some(job) = pool.jobs.pop_front() {
            drop(pool);
            // The panic hook has reported it, and other jobs may be counting on this thread.
            let _ = contain(job);
            deadline = after(KEEP_ALIVE);
            pool = lock(&POOL);
        } else if has_passed(deadline) {
            return;
        } else {
            pool.idle += 1;
            pool = wait(&JOB_ADDED, pool, deadline);
            pool.idle -= 1;
        }
    }
}
