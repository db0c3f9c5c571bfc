//! What takes more than one request, or more than the request was given.

use std::mem;

use serde::de::DeserializeOwned;

use crate::retry::retry;
use crate::transport::{Request, segment};
use crate::types::{History, HistoryEntry, Page, Run, StartRun};
use crate::{Call, Client, Feed, SpanRef};

const LONG_POLL_MS: u64 = 30_000;

impl Client {
    /// Gives the run once it has completed, failed or been cancelled.
    ///
    /// Once it has reached the daemon, it waits out a restart.
    pub fn wait_run(&self, run_id: &str) -> Call<Run> {
        let request = Request::new(self, "GET", format!("runs/{}", segment(run_id)));
        Call::new(move |abandoned| {
            let mut run: Run = request.send()?;
            let request = long_poll(request);
            while run.finished_at.is_none() && !abandoned.is_raised() {
                run = retry(None, abandoned, || request.send())?;
            }
            Ok(run)
        })
    }

    /// Gives each entry of the run's history, from the first, until the run has finished.
    ///
    /// Once it has reached the daemon, it waits out a restart.
    pub fn watch_run(&self, run_id: &str) -> Feed<HistoryEntry> {
        let request = Request::new(self, "GET", format!("runs/{}/history", segment(run_id)));
        let (mut after, mut is_first, mut finished) = (0, true, false);
        Feed::new(move |abandoned| {
            let request = request.clone().query("after", after);
            let history: History = if mem::take(&mut is_first) {
                request.send()?
            } else {
                // Of a finished run, only further pages can remain.
                let request = if finished { request } else { long_poll(request) };
                retry(None, abandoned, || request.send())?
            };
            finished = history.finished;
            after = history.items.last().map_or(after, |entry| entry.seq);
            Ok(Some(history.items).filter(|items| !(finished && items.is_empty())))
        })
    }

    /// Links a run to the active span, and gives it the client's service and capture setting.
    pub(super) fn with_run_defaults(&self, mut start: StartRun) -> StartRun {
        start.traceparent = start.traceparent.or_else(|| SpanRef::current().map(|span| span.traceparent()));
        start.resource = start.resource.or_else(|| self.core.config.origin());
        start.capture_payloads.get_or_insert(self.core.config.capture_payloads);
        start
    }
}

fn long_poll(request: Request) -> Request {
    request.query("wait_ms", LONG_POLL_MS).held_for(LONG_POLL_MS)
}

pub(super) fn pages<T: DeserializeOwned + Send + 'static>(first: Request) -> Feed<T> {
    let mut next = Some(first);
    Feed::new(move |_| {
        let Some(request) = next.take() else { return Ok(None) };
        let page: Page<T> = request.send()?;
        next = page.next_cursor.map(|cursor| request.query("cursor", cursor));
        Ok(Some(page.items))
    })
}
