//! Replies that are read as they come.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use ureq::BodyReader;

use crate::transport::FromReply;
use crate::{Error, Feed, Json};

/// An export, as JSON lines or CSV. Reading it blocks: in a future, use [`chunks`](Self::chunks).
pub struct Download(BodyReader<'static>);

impl Download {
    /// The bytes, in pieces of any length.
    pub fn chunks(mut self) -> Feed<Vec<u8>> {
        Feed::new(move |_| {
            let mut chunk = Vec::new();
            let length = self.by_ref().take(64 << 10).read_to_end(&mut chunk).map_err(Error::connection)?;
            Ok((length > 0).then(|| vec![chunk]))
        })
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl FromReply for Download {
    fn from_reply(body: BodyReader<'static>) -> Self {
        Self(body)
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download").finish_non_exhaustive()
    }
}

/// Records as they arrive, until the daemon hangs up.
pub type Tail = Feed<TailEvent>;

/// A record that has just arrived.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TailEvent {
    /// Continues a later tail from here.
    pub cursor: String,
    /// As its list gives it, such as a [`Trace`](crate::types::Trace).
    pub record: Json,
}

impl FromReply for Tail {
    fn from_reply(body: BodyReader<'static>) -> Self {
        let mut lines = BufReader::new(body).lines();
        let (mut cursor, mut data) = (String::new(), String::new());
        // One line at a time, so that a keep-alive comment ends the read of a feed that was dropped.
        Feed::new(move |_| {
            let Some(line) = lines.next().transpose().map_err(Error::connection)? else { return Ok(None) };
            if let Some(id) = line.strip_prefix("id:") {
                id.trim_start().clone_into(&mut cursor);
            } else if let Some(part) = line.strip_prefix("data:") {
                data += part;
            } else if line.is_empty() && !data.is_empty() {
                let record = serde_json::from_str(&data).map_err(Error::json)?;
                data.clear();
                return Ok(Some(vec![TailEvent { cursor: cursor.clone(), record }]));
            }
            Ok(Some(Vec::new()))
        })
    }
}
