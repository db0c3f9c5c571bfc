use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;

use crate::sync::{Latch, Watch};
use crate::{Result, pool};

/// Blocking work, given a latch that is raised once nobody waits for it.
type Job<T> = Box<dyn FnOnce(&Latch) -> T + Send>;

/// Work that waits for the daemon: [`wait`](Self::wait) for it on a thread, or `.await` it on any executor.
///
/// Dropping the future ends its retries, but does not recall a request that is under way.
#[must_use = "a call does nothing until you `.wait()` for it or `.await` it"]
pub struct Call<T>(Job<Result<T>>);

impl<T> Call<T> {
    pub(crate) fn new(job: impl FnOnce(&Latch) -> Result<T> + Send + 'static) -> Self {
        Self(Box::new(job))
    }

    /// Makes the call on this thread.
    pub fn wait(self) -> Result<T> {
        (self.0)(&Latch::default())
    }
}

impl<T: Send + 'static> IntoFuture for Call<T> {
    type Output = Result<T>;
    type IntoFuture = CallFuture<T>;

    fn into_future(self) -> CallFuture<T> {
        CallFuture(Task::spawn(self.0))
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// A [`Call`] that is under way.
#[derive(Debug)]
#[must_use = "the call's result is lost unless you `.await` it"]
pub struct CallFuture<T>(Task<Result<T>>);

impl<T> Future for CallFuture<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(cx)
    }
}

/// A job on the pool, as a future.
#[derive(Debug)]
pub(crate) struct Task<T>(Arc<Shared<T>>);

#[derive(Debug)]
struct Shared<T> {
    outcome: Watch<Option<thread::Result<T>>>,
    abandoned: Latch,
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(job: impl FnOnce(&Latch) -> T + Send + 'static) -> Self {
        let shared = Arc::new(Shared { outcome: Watch::new(None), abandoned: Latch::default() });
        let task = Self(Arc::clone(&shared));
        pool::spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&shared.abandoned)));
            shared.outcome.update(|slot| *slot = Some(outcome));
        });
        task
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.outcome.poll(cx, Option::take).map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abandoned.raise();
    }
}
