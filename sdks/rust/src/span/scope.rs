//! The active span. A thread has one only while a closure runs or a future is polled, so it follows the future.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use serde::Serialize;

use super::{Span, SpanBuilder, SpanContext, SpanRef};
use crate::error::{describe, panic_message};
use crate::types::{SpanError, Status};

thread_local! {
    static ACTIVE: RefCell<Vec<SpanRef>> = const { RefCell::new(Vec::new()) };
    /// When this thread began to drop an unfinished future, while it is doing so.
    static CANCELLING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether a span is being dropped with its future. One that a destructor opens meanwhile is not.
pub(super) fn is_cancelled(started: Instant) -> bool {
    CANCELLING_SINCE.get().is_some_and(|since| started <= since)
}

/// Does nothing in a thread's last moments, when the stack is gone.
fn with_active<T>(access: impl FnOnce(&mut Vec<SpanRef>) -> Option<T>) -> Option<T> {
    ACTIVE.try_with(|active| access(&mut active.borrow_mut())).ok().flatten()
}

impl SpanRef {
    /// The active span, if there is one.
    pub fn current() -> Option<Self> {
        with_active(|active| active.last().cloned())
    }

    /// Runs `code` with this span active. This is how a span crosses to another thread.
    pub fn in_scope<T>(&self, code: impl FnOnce() -> T) -> T {
        struct Exit<'a>(&'a SpanRef);

        impl Drop for Exit<'_> {
            fn drop(&mut self) {
                self.0.exit();
            }
        }

        self.enter();
        let _exit = Exit(self);
        code()
    }

    /// Makes this span active whenever `future` is polled. This is how a span crosses to a spawned task.
    pub fn scope<F: IntoFuture>(&self, future: F) -> Scoped<F::IntoFuture> {
        Scoped { span: self.clone(), future: Some(Box::pin(future.into_future())) }
    }

    pub(crate) fn current_context() -> Option<SpanContext> {
        with_active(|active| active.last().map(|span| span.0.context.clone()))
    }

    pub(crate) fn enter(&self) {
        with_active(|active| {
            active.push(self.clone());
            Some(())
        });
    }

    /// The guards of `tracing` can exit out of order, so this is not always the last.
    pub(crate) fn exit(&self) {
        with_active(|active| {
            let index = active.iter().rposition(|span| Arc::ptr_eq(&span.0, &self.0))?;
            Some(active.remove(index))
        });
    }

    /// Records a panic in `code`, and lets it continue.
    fn witness<T>(&self, code: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| {
            self.set_error(SpanError::new(describe(&panic_message(&*panic))).kind("panic"));
            resume_unwind(panic)
        })
    }

    fn record_result<T, E: Display>(&self, result: &Result<T, E>) {
        match (result, &self.0.context.tally) {
            (Ok(_), _) => {}
            // An error is how a blocking body obeys a stop.
            (Err(_), Some(tally)) if tally.is_interrupted() => self.set_status(Status::Cancelled),
            (Err(error), _) => self.record_error(error),
        }
    }
}

impl<I: Serialize> SpanBuilder<I> {
    /// Runs `code` in the span, and returns its value. A panic is recorded and continues.
    pub fn run<T>(self, code: impl FnOnce(&SpanRef) -> T) -> T {
        let span = self.start();
        span.in_scope(|| span.witness(|| code(&span)))
    }

    /// Like [`run`](Self::run), and also records an `Err`: as cancelled, in a step that was told to stop.
    pub fn try_run<T, E: Display>(self, code: impl FnOnce(&SpanRef) -> Result<T, E>) -> Result<T, E> {
        self.run(|span| {
            let result = code(span);
            span.record_result(&result);
            result
        })
    }

    /// Starts the span now, and ends it with the future that `code` makes.
    ///
    /// A panic is recorded and continues. If the future is dropped unfinished, the span is cancelled.
    pub fn run_async<F: Future>(self, code: impl FnOnce(SpanRef) -> F) -> Traced<F> {
        self.trace(code, |_, _| {})
    }

    /// Like [`run_async`](Self::run_async), and also records an `Err`.
    pub fn try_run_async<T, E, F>(self, code: impl FnOnce(SpanRef) -> F) -> Traced<F>
    where
        F: Future<Output = Result<T, E>>,
        E: Display,
    {
        self.trace(code, SpanRef::record_result)
    }

    fn trace<F: Future>(self, code: impl FnOnce(SpanRef) -> F, inspect: fn(&SpanRef, &F::Output)) -> Traced<F> {
        let span = self.start();
        let future = span.in_scope(|| span.witness(|| code(span.handle())));
        Traced { future: span.scope(future), span: Some(span), inspect }
    }
}

/// A future that has a span active whenever it is polled. Made by [`SpanRef::scope`].
#[must_use = "a future does nothing unless it is polled"]
pub struct Scoped<F> {
    span: SpanRef,
    future: Option<Pin<Box<F>>>,
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Self { span, future } = &mut *self;
        span.in_scope(|| {
            let output = ready!(future.as_mut().expect("polled after completion").as_mut().poll(cx));
            *future = None;
            Poll::Ready(output)
        })
    }
}

impl<F> Drop for Scoped<F> {
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            cancelling(|| self.span.in_scope(|| drop(future)));
        }
    }
}

impl<F> fmt::Debug for Scoped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scoped").field("span", &self.span).finish_non_exhaustive()
    }
}

/// A future that ends its span. Made by [`SpanBuilder::run_async`].
#[must_use = "dropping the future cancels its span"]
pub struct Traced<F: Future> {
    future: Scoped<F>,
    span: Option<Span>,
    inspect: fn(&SpanRef, &F::Output),
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Self { future, span: slot, inspect } = &mut *self;
        // Held here, so that a panic ends it too.
        let span = slot.take().expect("polled after completion");
        let poll = span.witness(|| Pin::new(future).poll(cx));
        match &poll {
            Poll::Ready(output) => inspect(&span, output),
            Poll::Pending => *slot = Some(span),
        }
        poll
    }
}

impl<F: Future> Drop for Traced<F> {
    fn drop(&mut self) {
        if let Some(span) = self.span.take() {
            // The future goes first, so that its spans end before their parent.
            cancelling(|| {
                span.in_scope(|| self.future.future = None);
                drop(span);
            });
        }
    }
}

impl<F: Future> fmt::Debug for Traced<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced").field("span", &self.future.span).finish_non_exhaustive()
    }
}

fn cancelling(drop_future: impl FnOnce()) {
    struct Restore(Option<Instant>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CANCELLING_SINCE.set(self.0);
        }
    }

    let _restore = Restore(CANCELLING_SINCE.replace(Some(Instant::now())));
    drop_future();
}
