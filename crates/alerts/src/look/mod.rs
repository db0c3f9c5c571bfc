//! Reads traces and runs for a rule. Every call blocks, and none changes anything.

mod arrivals;
mod runs;
mod totals;
mod traces;

use std::collections::BTreeMap;

use mcpd_model::{AlertMatch, AlertSource, ProjectName, RunId, Timestamp, TraceId, Usd};
use mcpd_telemetry::filter::{Filter, Vocabulary, parse_as};
use mcpd_telemetry::{Error, Result};

pub(crate) use self::totals::{Reading, measure};
use crate::Links;
use crate::context::Context;
use crate::rule::Rule;
use crate::store::{Occasion, Subject};

#[derive(Default)]
pub(crate) struct Findings {
    pub sightings: Vec<Sighting>,
    /// Unfinished runs that matched and no longer do.
    pub ended: Vec<Subject>,
    pub rootless: BTreeMap<TraceId, Timestamp>,
    pub cursor: [i64; 3],
    /// More has arrived than one look reads.
    pub is_behind: bool,
}

/// A trace or run that matches. It may be known already.
pub(crate) struct Sighting {
    pub subject: Subject,
    pub occasion: Occasion,
    /// An unfinished run.
    pub is_open: bool,
    trace_id: TraceId,
    run_id: Option<RunId>,
    name: String,
    status: &'static str,
    tokens: u64,
    total_cost: Option<Usd>,
}

impl Sighting {
    pub fn show(self, links: &Links, project: &ProjectName) -> AlertMatch {
        let Self { trace_id, run_id, name, status, tokens, total_cost, .. } = self;
        let link = run_id.map_or_else(|| links.to(project, "traces", trace_id), |id| links.to(project, "runs", id));
        AlertMatch { trace_id, run_id, name, status: status.to_owned(), tokens, total_cost, link }
    }
}

/// Where a new rule starts: the latest arrival, and the unfinished runs that match already. It also checks the filter.
pub(crate) fn baseline(context: &Context, rule: &Rule) -> Result<Findings> {
    match rule.condition.source {
        AlertSource::Traces => traces::baseline(context, rule),
        AlertSource::Runs => runs::baseline(context, rule),
    }
}

/// What has changed since the rule last looked.
pub(crate) fn find(context: &Context, rule: &Rule) -> Result<Findings> {
    match rule.condition.source {
        AlertSource::Traces => traces::find(context, rule),
        AlertSource::Runs => runs::find(context, rule),
    }
}

fn filter<T: Vocabulary>(q: &str) -> Result<Filter<T>> {
    parse_as(q).map_err(|mistake| Error::Filter { field: "q", mistake })
}

fn narrowed<T: Clone>(filter: &Filter<T>, term: T) -> Filter<T> {
    Filter::All(vec![Filter::Term(term), filter.clone()])
}

fn has_term<T>(filter: &Filter<T>, is_it: fn(&T) -> bool) -> bool {
    match filter {
        Filter::All(parts) | Filter::Any(parts) => parts.iter().any(|part| has_term(part, is_it)),
        Filter::Not(inner) => has_term(inner, is_it),
        Filter::Term(term) => is_it(term),
    }
}
