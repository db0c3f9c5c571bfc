//! One HTTP exchange with the daemon.

use std::cell::Cell;
use std::fmt;
use std::io::{Read, Write};
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, Response, Uri};
use ureq::{Agent, Body, BodyReader, Proxy};

use crate::config::Config;
use crate::types::ErrorBody;
use crate::{ApiError, Call, Client, Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Longer timeouts would overflow the HTTP client's clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

// Clients share their connections, so that those which are dropped leave no sockets behind.
static LOCAL: LazyLock<Agent> = LazyLock::new(|| agent(None));
static REMOTE: LazyLock<Agent> = LazyLock::new(|| agent(Proxy::try_from_env()));

thread_local! {
    /// The HTTP client logs, and to record what it logs during an export would never end.
    pub(crate) static IS_CALLING: Cell<bool> = const { Cell::new(false) };
}

fn agent(proxy: Option<Proxy>) -> Agent {
    let config = Agent::config_builder().proxy(proxy).http_status_as_error(false).max_redirects(0);
    let config = config.max_idle_connections(64).max_idle_connections_per_host(32);
    config.user_agent(concat!("mcpd-sdk-rust/", env!("CARGO_PKG_VERSION"))).build().into()
}

fn agent_for(uri: &Uri) -> &'static Agent {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) { &LOCAL } else { &REMOTE }
}

pub(crate) fn segment(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

#[derive(Clone)]
pub(crate) struct Request {
    config: Arc<Config>,
    method: &'static str,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Result<Vec<u8>>,
    is_gzipped: bool,
    idempotency_key: Option<String>,
    timeout: Duration,
}

impl Request {
    pub fn new(client: &Client, method: &'static str, path: impl Into<String>) -> Self {
        Self::to(&client.core.config, method, path.into())
    }

    pub fn to(config: &Arc<Config>, method: &'static str, path: String) -> Self {
        Self {
            config: Arc::clone(config),
            method,
            path,
            query: Vec::new(),
            body: Ok(Vec::new()),
            is_gzipped: false,
            idempotency_key: None,
            timeout: config.timeout,
        }
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.retain(|(other, _)| *other != name);
        self.query.push((name, value.to_string()));
        self
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.body = serde_json::to_vec(body).map_err(Error::json);
        self
    }

    pub fn body_len(&self) -> usize {
        self.body.as_ref().map_or(0, Vec::len)
    }

    pub fn gzip(mut self) -> Self {
        self.body = self.body.and_then(|body| {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body).and_then(|()| encoder.finish()).map_err(Error::export)
        });
        self.is_gzipped = true;
        self
    }

    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }

    /// Allows for the time that the daemon was asked to hold its reply.
    pub fn held_for(mut self, wait_ms: u64) -> Self {
        self.timeout = self.config.timeout.saturating_add(Duration::from_millis(wait_ms));
        self
    }

    pub fn shorten_timeout(&mut self, limit: Duration) {
        self.timeout = self.timeout.min(limit);
    }

    pub fn decode<T: DeserializeOwned>(self) -> Call<T> {
        Call::new(move |_| self.send())
    }

    pub fn discard(self) -> Call<()> {
        Call::new(move |_| self.read().map(drop))
    }

    /// For a reply that is read as it comes, however long that takes.
    pub fn open<T: FromReply>(self) -> Call<T> {
        Call::new(move |_| self.exchange(true).map(|body| T::from_reply(body.into_reader())))
    }

    pub fn send<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.read()?).map_err(Error::json)
    }

    fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut reader = self.exchange(false)?.into_reader();
        calling(|| reader.read_to_end(&mut bytes)).map_err(Error::connection)?;
        Ok(bytes)
    }

    fn exchange(&self, is_stream: bool) -> Result<Body> {
        let request = self.build()?;
        let (agent, timeout) = (agent_for(request.uri()), Some(self.timeout.min(LONGEST_TIMEOUT)));
        let request = agent.configure_request(request);
        let request = match is_stream {
            true => request.timeout_connect(timeout).timeout_recv_response(timeout),
            false => request.timeout_global(timeout),
        };
        calling(|| match agent.run(request.build()) {
            Ok(response) if response.status().is_success() => Ok(response.into_body()),
            Ok(response) => Err(Error::Api(refusal(response))),
            Err(error @ (ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::TlsRequired)) => {
                Err(Error::Request(Arc::new(error)))
            }
            Err(error) => Err(Error::connection(error)),
        })
    }

    fn build(&self) -> Result<http::Request<&[u8]>> {
        let body = self.body.as_deref().map_err(Error::clone)?;
        let mut url = format!("{}/api/v1/{}", self.config.endpoint, self.path);
        for (index, (name, value)) in self.query.iter().enumerate() {
            url += &format!("{}{name}={}", if index == 0 { '?' } else { '&' }, segment(value));
        }
        let bearer = self.config.api_key.as_ref().map(|key| format!("Bearer {key}"));
        let headers = [
            ("content-type", (!body.is_empty()).then_some("application/json")),
            ("content-encoding", self.is_gzipped.then_some("gzip")),
            ("authorization", bearer.as_deref()),
            ("x-mcpd-project", self.config.project.as_deref()),
            ("idempotency-key", self.idempotency_key.as_deref()),
        ];
        let mut request = http::Request::builder().method(self.method).uri(url);
        for (name, value) in headers {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        request.body(body).map_err(|error| Error::Request(Arc::new(error)))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {:?}", self.method, self.path, self.query)
    }
}

pub(crate) trait FromReply {
    fn from_reply(body: BodyReader<'static>) -> Self;
}

fn calling<T>(io: impl FnOnce() -> T) -> T {
    IS_CALLING.set(true);
    let result = io();
    IS_CALLING.set(false);
    result
}

fn refusal(response: Response<Body>) -> ApiError {
    let status = response.status();
    let retry_after = response.headers().get("retry-after").and_then(|value| parse_retry_after(value.to_str().ok()?));
    let body = response.into_body().read_to_vec().unwrap_or_default();
    let (code, message) = match serde_json::from_slice(&body) {
        Ok(ErrorBody { error }) => (error.code, error.message),
        Err(_) => (String::new(), status.canonical_reason().unwrap_or_default().to_owned()),
    };
    ApiError { status: status.as_u16(), code, message, retry_after }
}

fn parse_retry_after(text: &str) -> Option<Duration> {
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().map(Duration::from_secs).ok().or_else(until_date)
}
