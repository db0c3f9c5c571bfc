use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use crate::types::{Level, Resource};
use crate::{Client, Sink};

type WarningHook = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Config {
    pub endpoint: String,
    pub project: Option<String>,
    pub api_key: Option<String>,
    pub resource: Resource,
    pub enabled: bool,
    pub capture_payloads: bool,
    pub log_level: Level,
    pub sample_rate: f64,
    pub max_queue: usize,
    pub max_batch: usize,
    pub flush_interval: Duration,
    pub timeout: Duration,
    pub sink: Option<Box<dyn Sink>>,
    pub on_warning: Option<WarningHook>,
}

impl Config {
    /// What signals and runs come from, if it was named.
    pub fn origin(&self) -> Option<Resource> {
        (self.resource != Resource::default()).then(|| self.resource.clone())
    }
}

/// The settings of a [`Client`].
///
/// Each method overrides the variable that it names. A value out of range is ignored, with a warning.
#[must_use]
pub struct ClientBuilder {
    config: Config,
    ignored: Vec<&'static str>,
}

impl ClientBuilder {
    pub(crate) fn from_env() -> Self {
        let config = Config {
            endpoint: "http://localhost:4317".to_owned(),
            project: None,
            api_key: None,
            resource: Resource::default(),
            enabled: true,
            capture_payloads: true,
            log_level: Level::Debug,
            sample_rate: 1.0,
            max_queue: 10_000,
            max_batch: 500,
            flush_interval: Duration::from_secs(1),
            timeout: Duration::from_secs(10),
            sink: None,
            on_warning: None,
        };
        Self { config, ignored: Vec::new() }
            .variable::<String>("MCPD_ENDPOINT", Self::endpoint)
            .variable::<String>("MCPD_PROJECT", Self::project)
            .variable::<String>("MCPD_API_KEY", Self::api_key)
            .variable::<String>("MCPD_ENVIRONMENT", Self::environment)
            .variable::<String>("MCPD_SERVICE_NAME", Self::service_name)
            .variable::<String>("MCPD_SERVICE_VERSION", Self::service_version)
            .variable("MCPD_ENABLED", |this, Switch(on)| this.enabled(on))
            .variable("MCPD_CAPTURE_PAYLOADS", |this, Switch(on)| this.capture_payloads(on))
            .variable("MCPD_LOG_LEVEL", |this, name: String| this.log_level(name.to_lowercase().as_str().into()))
            .variable("MCPD_SAMPLE_RATE", Self::sample_rate)
            .variable("MCPD_MAX_QUEUE", Self::max_queue)
            .variable("MCPD_MAX_BATCH", Self::max_batch)
            .variable("MCPD_FLUSH_INTERVAL_MS", |this, ms| this.flush_interval(Duration::from_millis(ms)))
            .variable("MCPD_TIMEOUT_MS", |this, ms| this.timeout(Duration::from_millis(ms)))
    }

    /// The daemon's base URL (`MCPD_ENDPOINT`). The default is `http://localhost:4317`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        let url = url.into().trim_end_matches('/').to_owned();
        self.set_if(!url.is_empty(), "the endpoint", |config| config.endpoint = url)
    }

    /// The project that is written and read (`MCPD_PROJECT`).
    pub fn project(self, name: impl Into<String>) -> Self {
        self.set(|config| config.project = Some(name.into()))
    }

    /// The bearer token (`MCPD_API_KEY`).
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.set(|config| config.api_key = Some(key.into()))
    }

    /// The deployment, such as `staging` (`MCPD_ENVIRONMENT`).
    pub fn environment(self, name: impl Into<String>) -> Self {
        self.set(|config| config.resource.environment = Some(name.into()))
    }

    /// The program's name (`MCPD_SERVICE_NAME`).
    pub fn service_name(self, name: impl Into<String>) -> Self {
        self.set(|config| config.resource.service_name = Some(name.into()))
    }

    /// The program's version (`MCPD_SERVICE_VERSION`).
    pub fn service_version(self, version: impl Into<String>) -> Self {
        self.set(|config| config.resource.service_version = Some(version.into()))
    }

    /// Whether anything is recorded (`MCPD_ENABLED`). Spans have ids either way, and reads and runs work.
    pub fn enabled(self, on: bool) -> Self {
        self.set(|config| config.enabled = on)
    }

    /// Whether inputs and outputs are recorded (`MCPD_CAPTURE_PAYLOADS`), unless a span says otherwise.
    pub fn capture_payloads(self, on: bool) -> Self {
        self.set(|config| config.capture_payloads = on)
    }

    /// The least level of a recorded log (`MCPD_LOG_LEVEL`). The default is debug.
    pub fn log_level(self, level: Level) -> Self {
        self.set_if(level.rank().is_some(), "the log level", |config| config.log_level = level)
    }

    /// The share of traces kept, from 0 to the default of 1 (`MCPD_SAMPLE_RATE`).
    pub fn sample_rate(self, rate: f64) -> Self {
        self.set_if((0.0..=1.0).contains(&rate), "the sample rate", |config| config.sample_rate = rate)
    }

    /// How many signals may wait before the oldest is dropped (`MCPD_MAX_QUEUE`). The default is 10,000.
    pub fn max_queue(self, signals: usize) -> Self {
        self.set_if(signals > 0, "the queue's size", |config| config.max_queue = signals)
    }

    /// The most signals in a batch (`MCPD_MAX_BATCH`). A full one is sent at once. The default is 500.
    pub fn max_batch(self, signals: usize) -> Self {
        self.set_if(signals > 0, "the batch size", |config| config.max_batch = signals)
    }

    /// How long a signal waits for a batch to fill (`MCPD_FLUSH_INTERVAL_MS`). The default is one second.
    pub fn flush_interval(self, interval: Duration) -> Self {
        self.set_if(!interval.is_zero(), "the flush interval", |config| config.flush_interval = interval)
    }

    /// The limit for one request, and for [`Client::shutdown`] (`MCPD_TIMEOUT_MS`). The default is ten seconds.
    ///
    /// A batch is retried for three times as long.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set_if(!timeout.is_zero(), "the timeout", |config| config.timeout = timeout)
    }

    /// Sends batches to `sink` in place of the daemon.
    pub fn sink(self, sink: impl Sink) -> Self {
        self.set(|config| config.sink = Some(Box::new(sink)))
    }

    /// Takes the SDK's own warnings, at most one per flush interval, in place of standard error.
    pub fn on_warning(self, hook: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.set(|config| config.on_warning = Some(Box::new(hook)))
    }

    /// Makes the client, which connects only when it has something to send.
    pub fn build(self) -> Client {
        let client = Client::with_config(self.config);
        if !self.ignored.is_empty() {
            client.core.warn(format_args!("ignored invalid settings: {}", self.ignored.join(", ")));
        }
        client
    }

    fn set(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(&mut self.config);
        self
    }

    fn set_if(self, is_valid: bool, name: &'static str, change: impl FnOnce(&mut Config)) -> Self {
        if is_valid { self.set(change) } else { self.ignore(name) }
    }

    fn ignore(mut self, name: &'static str) -> Self {
        self.ignored.push(name);
        self
    }

    fn variable<T: FromStr>(self, name: &'static str, apply: fn(Self, T) -> Self) -> Self {
        match env::var(name).unwrap_or_default().trim() {
            "" => self,
            text => match text.parse() {
                Ok(value) => apply(self, value),
                Err(_) => self.ignore(name),
            },
        }
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("endpoint", &self.config.endpoint).finish_non_exhaustive()
    }
}

struct Switch(bool);

impl FromStr for Switch {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.to_lowercase().as_str() {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" => Ok(Self(false)),
            _ => Err(()),
        }
    }
}
