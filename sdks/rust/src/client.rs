use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::error::contain;
use crate::export::Queue;
use crate::sync::{after, lock};
use crate::{Call, ClientBuilder, SpanBuilder, SpanRef, Stats};

/// Long enough for a daemon that is up, and short enough not to hold up a program whose daemon is down.
const LAST_FLUSH: Duration = Duration::from_secs(1);

/// Records signals and calls the daemon's API. Clones are cheap, and share one queue.
///
/// Dropping the last clone blocks for up to a second to send what is queued, so that a short program loses nothing.
/// [`shutdown`](Self::shutdown) waits longer, reports what happened, and can be awaited.
#[derive(Clone)]
pub struct Client {
    pub(crate) core: Arc<Core>,
    _owner: Option<Arc<Owner>>,
}

/// What spans and the exporter share. They hold no [`Owner`], so ending a span never flushes.
pub(crate) struct Core {
    pub config: Arc<Config>,
    pub queue: Queue,
    warned_at: Mutex<Option<Instant>>,
}

struct Owner(Arc<Core>);

impl Drop for Owner {
    fn drop(&mut self) {
        // The exporter warns of failures, and goes on with what is left.
        let _ = self.0.queue.flush(after(self.0.config.timeout.min(LAST_FLUSH)));
    }
}

impl Client {
    /// A client set up by the `MCPD_` variables. With none, it reaches a local daemon.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Settings that start from the `MCPD_` variables.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::from_env()
    }

    pub(crate) fn with_config(config: Config) -> Self {
        let core = Arc::new(Core { queue: Queue::new(&config), config: Arc::new(config), warned_at: Mutex::default() });
        Self { _owner: Some(Arc::new(Owner(Arc::clone(&core)))), core }
    }

    /// For background threads, which may outlive the program's last clone and must not put off its flush.
    pub(crate) fn detached(&self) -> Self {
        Self { core: Arc::clone(&self.core), _owner: None }
    }

    /// Describes a span under the active one, or the root of a new trace if none is active.
    pub fn span(&self, name: impl Into<Cow<'static, str>>) -> SpanBuilder {
        SpanBuilder::new(Arc::clone(&self.core), name.into(), SpanRef::current_context())
    }

    /// What has become of the records made so far.
    pub fn stats(&self) -> Stats {
        self.core.queue.stats()
    }

    /// Waits until everything recorded so far has been sent, or a batch is given up.
    pub fn flush(&self) -> Call<()> {
        let core = Arc::clone(&self.core);
        Call::new(move |_| core.queue.flush(None))
    }

    /// Stops recording, and flushes for up to the client's timeout. It may be called again.
    ///
    /// Once awaited, it runs to its end even if the future is dropped. Reads and runs still work afterwards.
    pub fn shutdown(&self) -> Call<()> {
        let core = Arc::clone(&self.core);
        Call::new(move |_| {
            let closed = core.queue.close(after(core.config.timeout));
            closed.inspect_err(|error| core.warn(format_args!("signals were lost at shutdown: {error}")))
        })
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { endpoint, project, .. } = &*self.core.config;
        f.debug_struct("Client").field("endpoint", endpoint).field("project", project).finish_non_exhaustive()
    }
}

impl Core {
    /// Warns at most once per flush interval, so that an outage is not a flood.
    pub fn warn(&self, message: fmt::Arguments<'_>) {
        let mut warned_at = lock(&self.warned_at);
        if warned_at.is_some_and(|at| at.elapsed() < self.config.flush_interval) {
            return;
        }
        *warned_at = Some(Instant::now());
        drop(warned_at);
        // A warning that fails leaves nowhere to report to.
        match &self.config.on_warning {
            Some(hook) => drop(contain(|| hook(&message.to_string()))),
            None => drop(writeln!(io::stderr(), "mcpd: {message}")),
        }
    }
}
