use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mcpd_sdk::types::SpanData;
use mcpd_sdk::{BoxError, Client, RecordingSink};

pub type Outcome = Result<(), BoxError>;

/// Only bounds a test that has already failed.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "it did not happen");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A daemon with no data, for as long as this lives.
pub struct Daemon {
    pub url: String,
    process: Child,
    data: PathBuf,
}

impl Daemon {
    pub fn start() -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("mcpd-sdk-{}-{}", process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let data = env::temp_dir().join(name);
        let (output, writer) = std::io::pipe().unwrap();
        let process = Command::new(env::var_os("MCPD_BIN").expect("MCPD_BIN names the daemon's binary"))
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(&data)
            .env_clear()
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .spawn()
            .unwrap();
        let mut daemon = Self { url: String::new(), process, data };
        let (found, url) = mpsc::channel();
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                if let Some((_, rest)) = line.split_once("Listening on ") {
                    let _ = found.send(rest.split([' ', ',']).next().unwrap_or_default().to_owned());
                }
            }
        });
        daemon.url = url.recv_timeout(PATIENCE).expect("the daemon starts");
        daemon
    }

    pub fn client(&self) -> Client {
        Client::builder().endpoint(&self.url).project("default").build()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = fs::remove_dir_all(&self.data);
    }
}

pub struct Recorder {
    pub client: Client,
    pub sink: RecordingSink,
}

impl Recorder {
    pub fn new() -> Self {
        let sink = RecordingSink::new();
        Self { client: Client::builder().sink(sink.clone()).on_warning(|_| {}).build(), sink }
    }

    pub fn span(&self, name: &str) -> SpanData {
        self.client.flush().wait().unwrap();
        self.sink.spans().into_iter().find(|span| span.name == name).unwrap_or_else(|| panic!("{name} has not ended"))
    }

    pub fn parent_of(&self, name: &str) -> Option<String> {
        let id = self.span(name).parent_span_id?;
        self.sink.spans().into_iter().find(|span| span.span_id == id).map(|span| span.name)
    }
}
