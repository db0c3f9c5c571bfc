use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem, vec};

use futures_core::Stream;

use crate::Result;
use crate::call::Task;
use crate::sync::{Latch, block_on};

/// Blocks for some more items, and gives `None` at the end.
type Source<T> = Box<dyn FnMut(&Latch) -> Result<Option<Vec<T>>> + Send>;
type Fetched<T> = (Source<T>, Result<Option<Vec<T>>>);

/// Items that arrive from the daemon over time. It ends after its first error.
///
/// On a thread, loop over it with `for`. In a future, call [`next`](Self::next) or use it as a [`Stream`].
#[must_use = "a feed fetches nothing until it is read"]
pub struct Feed<T> {
    items: vec::IntoIter<T>,
    state: State<T>,
}

enum State<T> {
    Idle(Source<T>),
    Fetching(Task<Fetched<T>>),
    Ended,
}

impl<T: Send + 'static> Feed<T> {
    pub(crate) fn new(source: impl FnMut(&Latch) -> Result<Option<Vec<T>>> + Send + 'static) -> Self {
        Self { items: Vec::new().into_iter(), state: State::Idle(Box::new(source)) }
    }

    /// The next item. Dropping this future loses none.
    pub async fn next(&mut self) -> Option<Result<T>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

// The items are never pinned.
impl<T> Unpin for Feed<T> {}

impl<T: Send + 'static> Stream for Feed<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        loop {
            if let Some(item) = self.items.next() {
                return Poll::Ready(Some(Ok(item)));
            }
            if let State::Fetching(task) = &mut self.state {
                let (source, fetched) = ready!(Pin::new(task).poll(cx));
                self.state = State::Ended;
                if let Some(items) = fetched? {
                    (self.items, self.state) = (items.into_iter(), State::Idle(source));
                }
                continue;
            }
            let State::Idle(mut source) = mem::replace(&mut self.state, State::Ended) else {
                return Poll::Ready(None);
            };
            self.state = State::Fetching(Task::spawn(move |abandoned| {
                let fetched = source(abandoned);
                (source, fetched)
            }));
        }
    }
}

impl<T: Send + 'static> IntoIterator for Feed<T> {
    type Item = Result<T>;
    type IntoIter = FeedIter<T>;

    fn into_iter(self) -> FeedIter<T> {
        FeedIter(self)
    }
}

impl<T> fmt::Debug for Feed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").finish_non_exhaustive()
    }
}

/// A [`Feed`] as an iterator that blocks.
#[derive(Debug)]
pub struct FeedIter<T>(Feed<T>);

impl<T: Send + 'static> Iterator for FeedIter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        block_on(self.0.next())
    }
}
