//! Starts a body where it belongs, and brings back how it ended.

use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use serde::Serialize;

use super::{Failure, StepContext};
use crate::error::contain;
use crate::sync::block_on;
use crate::{Error, Interruption, Json, pool};

type Output = Result<Json, Failure>;
type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type BlockingFn = dyn Fn(&StepContext) -> Output + Send + Sync;

#[derive(Clone)]
pub(crate) enum Body {
    Blocking(Arc<BlockingFn>),
    Future(Arc<dyn Fn(StepContext) -> Boxed<Output> + Send + Sync>),
}

impl Body {
    pub fn blocking<T: Serialize>(body: impl Fn(&StepContext) -> Result<T, Failure> + Send + Sync + 'static) -> Self {
        Self::Blocking(Arc::new(move |step| Ok(Json::encode(&body(step)?)?)))
    }

    pub fn future<T: Serialize, F>(body: impl Fn(StepContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        Self::Future(Arc::new(move |step| {
            let future = body(step);
            Box::pin(async move { Ok(Json::encode(&future.await?)?) })
        }))
    }

    pub(super) fn launch(self, step: StepContext) {
        let reporter = Reporter { step: step.clone(), output: None };
        match self {
            Self::Blocking(body) => pool::spawn(move || {
                let output = contain(|| step.span().in_scope(|| body(&step)));
                reporter.send(output.unwrap_or_else(|panic| Err(Failure::panic(panic))));
            }),
            Self::Future(body) => {
                let engine = Arc::clone(&step.attempt.engine);
                let future = BodyFuture(Box::pin(async move {
                    // Called within the future, so that it too runs on the user's runtime.
                    let body = step.span().scope(async { body(step.clone()).await });
                    reporter.send(until_interrupted(&step, body).await);
                }));
                // Not on the caller's thread, whose heartbeats a spawner that blocks would stop.
                pool::spawn(move || match &engine.settings.spawner {
                    Some(spawn) => spawn(future),
                    None => block_on(future),
                });
            }
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Body")
    }
}

async fn until_interrupted(step: &StepContext, body: impl Future<Output = Output>) -> Output {
    let mut body = pin!(body);
    poll_fn(|cx| {
        // The body goes first, since an output that is ready is worth more than a prompt stop.
        match contain(|| body.as_mut().poll(cx)) {
            Ok(Poll::Pending) => {
                let interruption = step.attempt.progress.poll(cx, |progress| progress.interruption.clone());
                interruption.map(|why| Err(Error::Interrupted(why).into()))
            }
            Ok(ready) => ready,
            Err(panic) => Poll::Ready(Err(Failure::panic(panic))),
        }
    })
    .await
}

/// Reports on drop, so that a body which its runtime discards is released too.
struct Reporter {
    step: StepContext,
    output: Option<Output>,
}

impl Reporter {
    fn send(mut self, output: Output) {
        self.output = Some(output);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        let attempt = &self.step.attempt;
        let output = self.output.take().unwrap_or_else(|| {
            attempt.interrupt(Interruption::Shutdown);
            Err(Error::Interrupted(Interruption::Shutdown).into())
        });
        attempt.progress.update(|progress| progress.output = Some(output));
    }
}

/// One attempt of an async body, for a [`spawner`](super::WorkerBuilder::spawner) to run. Dropping it unfinished
/// releases the lease.
#[must_use = "the body runs only if this is polled"]
pub struct BodyFuture(Boxed<()>);

impl Future for BodyFuture {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for BodyFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyFuture").finish_non_exhaustive()
    }
}
