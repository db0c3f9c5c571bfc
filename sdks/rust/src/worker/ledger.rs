//! Adds up what one attempt has spent, by the rules that the daemon applies to a trace.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::sync::lock;
use crate::types::{Heartbeat, Lease, ModelCall, SpanKind, Usage};

/// Short of the 10,000 calls that the daemon takes in a report, which leaves room for models not yet seen.
const FOLD_CALLS_FROM: usize = 9_900;

pub(crate) struct Ledger {
    run_id: String,
    step_id: String,
    on_spending: Box<dyn Fn() + Send + Sync>,
    book: Mutex<Book>,
    pub is_interrupted: AtomicBool,
}

#[derive(Default)]
struct Book {
    is_closed: bool,
    entries: Vec<Entry>,
    /// By response id, the entry that counts for the latest call.
    responses: HashMap<String, usize>,
    last_model: Option<(String, Option<String>)>,
    own_model: Option<(String, Option<String>)>,
    own_usage: Option<Usage>,
}

struct Entry {
    call: ModelCall,
    time: Range<Instant>,
    is_model_call: bool,
    /// Another span has the same response.
    is_copy: bool,
    below: Arc<Below>,
}

/// What a span's descendants have reported. It changes only under the book's lock.
#[derive(Default)]
struct Below {
    has_usage: AtomicBool,
    /// There is usage with no tool in between.
    has_direct_usage: AtomicBool,
}

impl Entry {
    /// A model call counts unless it wraps another, and any other span only if nothing below it has usage.
    fn counts(&self) -> bool {
        let repeats = if self.is_model_call { &self.below.has_direct_usage } else { &self.below.has_usage };
        !self.is_copy && !repeats.load(Relaxed)
    }
}

/// A span's place in the tree under a step.
pub(crate) struct Tally {
    ledger: Arc<Ledger>,
    parent: Option<Arc<Tally>>,
    kind: SpanKind,
    below: Arc<Below>,
}

/// What a span that has ended says about its cost.
pub(crate) struct Spend<'a> {
    pub model: Option<&'a String>,
    pub provider: Option<&'a String>,
    pub usage: &'a Usage,
    pub response_id: Option<&'a String>,
    pub time: Range<Instant>,
}

impl Tally {
    pub fn root(ledger: Arc<Ledger>) -> Arc<Self> {
        Arc::new(Self { ledger, parent: None, kind: SpanKind::WorkflowStep, below: Arc::default() })
    }

    pub fn below(parent: &Arc<Self>, kind: SpanKind) -> Arc<Self> {
        let ledger = Arc::clone(&parent.ledger);
        Arc::new(Self { ledger, parent: Some(Arc::clone(parent)), kind, below: Arc::default() })
    }

    /// The ids of the run and the step.
    pub fn step(&self) -> (&str, &str) {
        (&self.ledger.run_id, &self.ledger.step_id)
    }

    /// Whether the step's body has been told to stop.
    pub fn is_interrupted(&self) -> bool {
        self.ledger.is_interrupted.load(Relaxed)
    }

    /// Enters a span, and says whether the step's report covers it.
    pub fn report(&self, spend: Spend<'_>) -> bool {
        let mut book = lock(&self.ledger.book);
        if book.is_closed {
            return false;
        }
        if let Some(model) = spend.model {
            book.last_model = Some((model.clone(), spend.provider.cloned()));
        }
        if spend.usage.is_empty() {
            return false;
        }
        let mut entry = Entry {
            call: ModelCall {
                model: spend.model.cloned(),
                provider: spend.provider.cloned(),
                usage: spend.usage.clone(),
            },
            time: spend.time,
            is_model_call: match self.kind {
                SpanKind::ModelGeneration | SpanKind::Embedding => true,
                SpanKind::Generic => spend.model.is_some(),
                _ => false,
            },
            is_copy: false,
            below: Arc::clone(&self.below),
        };
        if let Some(id) = spend.response_id.filter(|_| entry.is_model_call && entry.counts()) {
            book.claim_response(id, &mut entry);
        }
        book.entries.push(entry);
        let mut is_direct = true;
        for above in iter::successors(self.parent.as_deref(), |tally| tally.parent.as_deref()) {
            above.below.has_usage.store(true, Relaxed);
            above.below.has_direct_usage.fetch_or(is_direct, Relaxed);
            is_direct &= !matches!(above.kind, SpanKind::ToolCall | SpanKind::McpToolCall);
        }
        drop(book);
        (self.ledger.on_spending)();
        true
    }
}

impl Book {
    /// Of two overlapping calls with one id, the earlier is a copy. The id alone proves nothing: caches repeat them.
    fn claim_response(&mut self, id: &str, entry: &mut Entry) {
        if let Some(&index) = self.responses.get(id)
            && let other = &mut self.entries[index]
            && other.time.end > entry.time.start
        {
            if other.time.start > entry.time.start {
                entry.is_copy = true;
                return;
            }
            other.is_copy = true;
        }
        self.responses.insert(id.to_owned(), self.entries.len());
    }
}

impl Ledger {
    pub fn new(lease: &Lease, on_spending: impl Fn() + Send + Sync + 'static) -> Self {
        let (run_id, step_id) = (lease.run_id.clone(), lease.step_id.clone());
        Self {
            run_id,
            step_id,
            on_spending: Box::new(on_spending),
            book: Mutex::default(),
            is_interrupted: false.into(),
        }
    }

    pub fn set_model(&self, model: String, provider: String) {
        lock(&self.book).own_model = Some((model, Some(provider)));
    }

    pub fn set_usage(&self, usage: &Usage) {
        lock(&self.book).own_usage.get_or_insert_default().overlay(usage);
        (self.on_spending)();
    }

    /// Gives the final totals. Spans that end later count in the trace by themselves.
    pub fn close(&self) -> Heartbeat {
        lock(&self.book).is_closed = true;
        self.totals()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.book).is_closed
    }

    pub fn totals(&self) -> Heartbeat {
        let book = lock(&self.book);
        let mut totals = Heartbeat::new();
        if let Some((model, provider)) = book.own_model.clone().or_else(|| book.last_model.clone()) {
            (totals.model, totals.provider) = (Some(model), provider);
        }
        for entry in book.entries.iter().filter(|entry| entry.counts()) {
            let mut call = entry.call.clone();
            if let (None, Some((model, provider))) = (&call.model, &book.own_model) {
                (call.model, call.provider) = (Some(model.clone()), provider.clone());
            }
            totals.usage.get_or_insert_default().add(&call.usage);
            push_call(&mut totals.calls, call);
        }
        if let Some(own) = &book.own_usage {
            totals.usage.get_or_insert_default().overlay(own);
            totals.calls.clear();
        }
        totals
    }
}

fn push_call(calls: &mut Vec<ModelCall>, call: ModelCall) {
    if calls.len() >= FOLD_CALLS_FROM
        && let Some(same) =
            calls.iter_mut().find(|other| (&other.model, &other.provider) == (&call.model, &call.provider))
    {
        same.usage.add(&call.usage);
    } else {
        calls.push(call);
    }
}
