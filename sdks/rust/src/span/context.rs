//! Ids, sampling and W3C Trace Context.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::sync::Arc;

use crate::worker::ledger::Tally;

/// Hashes a counter under a key from the system, so no seed that the program sets can make ids repeat.
pub(crate) fn random() -> u64 {
    thread_local! {
        static SOURCE: (RandomState, Cell<u64>) = (RandomState::new(), Cell::new(0));
    }
    SOURCE.with(|(key, counter)| key.hash_one(counter.replace(counter.get() + 1)))
}

/// What a span hands down to its children.
#[derive(Clone)]
pub(crate) struct SpanContext {
    pub trace_id: u128,
    pub span_id: NonZeroU64,
    pub is_sampled: bool,
    pub tracestate: Option<Arc<str>>,
    /// Present inside the body of a step.
    pub tally: Option<Arc<Tally>>,
}

impl SpanContext {
    pub fn root(sample_rate: f64) -> Self {
        const SCALE: u64 = 1 << 56;
        let low = random().max(1);
        Self {
            trace_id: u128::from(random()) << 64 | u128::from(low),
            span_id: new_span_id(),
            is_sampled: low % SCALE >= ((1.0 - sample_rate) * SCALE as f64).ceil() as u64,
            tracestate: None,
            tally: None,
        }
    }

    pub fn parse(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.trim_matches([' ', '\t']).split('-');
        let mut field = |digits| hex(parts.next()?, digits);
        let (version, trace_id, span_id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        // Versions after 00 may add fields.
        if version == 0xff || version == 0 && parts.next().is_some() || trace_id == 0 {
            return None;
        }
        let span_id = NonZeroU64::new(span_id as u64)?;
        Some(Self { trace_id, span_id, is_sampled: flags & 1 == 1, tracestate: None, tally: None })
    }

    pub fn trace_hex(&self) -> String {
        format!("{:032x}", self.trace_id)
    }

    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, u8::from(self.is_sampled))
    }
}

pub(super) fn new_span_id() -> NonZeroU64 {
    NonZeroU64::new(random()).unwrap_or(NonZeroU64::MIN)
}

pub(super) fn span_hex(id: NonZeroU64) -> String {
    format!("{id:016x}")
}

/// Whether these are a trace's id and, if there is one, a span's.
pub(crate) fn are_valid_ids(trace_id: &str, span_id: Option<&str>) -> bool {
    let is_id = |text: &str, digits| hex(&text.to_ascii_lowercase(), digits).is_some_and(|id| id != 0);
    is_id(trace_id, 32) && span_id.is_none_or(|id| is_id(id, 16))
}

fn hex(text: &str, digits: usize) -> Option<u128> {
    let is_hex = text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    u128::from_str_radix(text, 16).ok().filter(|_| is_hex)
}
