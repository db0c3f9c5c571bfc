//! State that threads and futures can both wait on.

use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Ignores poison: recording must not panic, and no invariant here spans a call that could.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The moment `wait` from now. `None` is never, which is what `Duration::MAX` means.
pub(crate) fn after(wait: Duration) -> Option<Instant> {
    Instant::now().checked_add(wait)
}

pub(crate) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

pub(crate) fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>, deadline: Option<Instant>) -> MutexGuard<'a, T> {
    let Some(deadline) = deadline else {
        return signal.wait(guard).unwrap_or_else(PoisonError::into_inner);
    };
    let left = deadline.saturating_duration_since(Instant::now());
    signal.wait_timeout(guard, left).unwrap_or_else(PoisonError::into_inner).0
}

/// A value whose changes wake any number of threads, and one future.
#[derive(Debug, Default)]
pub(crate) struct Watch<T> {
    state: Mutex<(T, Option<Waker>)>,
    changed: Condvar,
}

impl<T> Watch<T> {
    pub fn new(value: T) -> Self {
        Self { state: Mutex::new((value, None)), changed: Condvar::new() }
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.state).0)
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut state = lock(&self.state);
        let (result, waker) = (change(&mut state.0), state.1.take());
        drop(state);
        self.changed.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
        result
    }

    /// Blocks until `look` finds something, or the deadline passes.
    pub fn wait<R>(&self, deadline: Option<Instant>, mut look: impl FnMut(&mut T) -> Option<R>) -> Option<R> {
        let mut state = lock(&self.state);
        loop {
            let found = look(&mut state.0);
            if found.is_some() || has_passed(deadline) {
                return found;
            }
            state = wait(&self.changed, state, deadline);
        }
    }

    /// Blocks until `holds`, or gives false at the deadline.
    pub fn wait_until(&self, deadline: Option<Instant>, holds: impl Fn(&T) -> bool) -> bool {
        self.wait(deadline, |value| holds(value).then_some(())).is_some()
    }

    pub fn poll<R>(&self, cx: &Context<'_>, look: impl FnOnce(&mut T) -> Option<R>) -> Poll<R> {
        let mut state = lock(&self.state);
        if let Some(found) = look(&mut state.0) {
            return Poll::Ready(found);
        }
        state.1 = Some(cx.waker().clone());
        Poll::Pending
    }
}

/// A flag that is raised once, to end waits early.
#[derive(Debug, Default)]
pub(crate) struct Latch(Watch<bool>);

impl Latch {
    pub fn raise(&self) {
        self.0.update(|raised| *raised = true);
    }

    pub fn is_raised(&self) -> bool {
        self.0.read(|raised| *raised)
    }

    /// Gives false if the latch cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        !self.0.wait_until(after(duration), |raised| *raised)
    }
}

/// Runs a future on this thread.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
