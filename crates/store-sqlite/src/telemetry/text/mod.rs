//! Bodies, stored so that the disk follows the new text and not the text sent.
//!
//! Agents resend their whole conversation on every call. So a body's JSON is cut, at byte ranges, into *chunks*:
//! messages, and long strings wherever they stand. A chunk is stored once in a *pool*, which is one conversation: the
//! traces of a session, or of turns that resend each other's messages. Very long strings are *texts*, stored once per
//! project. What is left of the body is a template that refers to them, and expands to the very bytes that came.
//!
//! A *block* is one compressed row: the templates of one trace from one write, and the chunks that were new. A block
//! never mixes traces, and only its pool refers to its chunks, so erasing a trace touches no other conversation.

mod anchors;
pub(super) mod block;
mod collect;
mod cut;
mod reader;
mod words;
mod writer;

pub(super) use collect::{Collected, collect};
pub(super) use reader::{TextReader, Wanted};
pub(super) use words::{WordSearch, fold_block, fold_shared_text};
pub(super) use writer::{Destination, Entry, TextWriter};

/// Where a body is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Location {
    pub block: i64,
    pub slot: usize,
}

/// Where a trace's next block goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Placement {
    pub pool: Option<i64>,
    /// False until the trace shows which conversation it is part of. It may then move to that one's pool.
    pub settled: bool,
}
