//! Runs that come to match, however old they are.
//!
//! Runs have no order of change. Unfinished ones are found by their status and compared with those that matched last
//! time. Finished ones are too many for that, so they are found by the span that a run writes when it ends.

use std::collections::{BTreeSet, HashMap};

use mcpd_model::{ProjectName, RunId, RunStatus, Window};
use mcpd_runs::filter::{RunFilter, RunTerm};
use mcpd_runs::state::{Phase, RunState};
use mcpd_runs::store::{RunQuery, Slot, Stored};
use mcpd_telemetry::Result;
use mcpd_telemetry::query::{Listed, Sort};
use mcpd_telemetry::store::Item;

use super::{Findings, Sighting, arrivals, filter, has_term, narrowed};
use crate::context::Context;
use crate::rule::Rule;
use crate::store::Occasion;

const RUNS_PER_PAGE: usize = 500;

pub(super) fn baseline(context: &Context, rule: &Rule) -> Result<Findings> {
    let (wanted, mut sightings) = (filter(&rule.condition.q)?, Vec::new());
    let cursor = context.telemetry.store().latest_arrival(&rule.project, Listed::Spans)?;
    if rule.condition.threshold.is_none() {
        context.runs.read(|viewer| each_open(viewer.stored, &rule.project, &wanted, |seen| sightings.push(seen)))?;
    }
    Ok(Findings { sightings, cursor: cursor.0, ..Findings::default() })
}

pub(super) fn find(context: &Context, rule: &Rule) -> Result<Findings> {
    let (wanted, mut sightings, mut finished) = (filter(&rule.condition.q)?, Vec::new(), BTreeSet::new());
    let (cursor, is_behind) = arrivals::follow(context, rule, Listed::Spans, filter("kind:workflow_run")?, |item| {
        if let Item::Span(span) = item {
            finished.extend(span.end_time.and(span.run_id).and_then(|id| id.parse::<RunId>().ok()));
        }
    })?;
    let mut ended: HashMap<_, _> = context.transact(|tx| tx.open_matches(rule.key))?.into_iter().collect();
    context.runs.read(|viewer| {
        each_open(viewer.stored, &rule.project, &wanted, |seen| {
            if ended.remove(&seen.subject) < Some(seen.occasion) {
                sightings.push(seen);
            }
        })?;
        // One that matched, has finished and still matches must be remembered, or its span would make it news.
        finished.extend(ended.keys().copied().map(RunId));
        for id in finished {
            let by_id = narrowed(&wanted, RunTerm::Ids(id, id));
            each(viewer.stored, &rule.project, Window::ALL, by_id, |run| {
                // Repricing writes the spans of runs that ended long ago.
                if run.finished.is_some_and(|end| ended.remove(&id.0).is_some() || end >= rule.progress.since) {
                    sightings.push(sighting(run, 0));
                }
                Ok(())
            })?;
        }
        Ok(())
    })?;
    Ok(Findings { sightings, ended: ended.into_keys().collect(), cursor, is_behind, ..Findings::default() })
}

/// Oldest first.
pub(super) fn each(
    stored: &dyn Stored,
    project: &ProjectName,
    window: Window,
    filter: RunFilter,
    mut visit: impl FnMut(RunState) -> Result<()>,
) -> Result<()> {
    let (project, sort) = (project.clone(), Sort::OLDEST_FIRST);
    let mut query = RunQuery { project, window, filter, sort, limit: RUNS_PER_PAGE, after: None };
    loop {
        let page = stored.runs(&query)?;
        query.after = page.next();
        page.rows.into_iter().try_for_each(|(_, run)| visit(run))?;
        if query.after.is_none() {
            return Ok(());
        }
    }
}

fn each_open(
    stored: &dyn Stored,
    project: &ProjectName,
    wanted: &RunFilter,
    mut visit: impl FnMut(Sighting),
) -> Result<()> {
    let minds_asks = has_term(wanted, |term| *term == RunTerm::HasAsk);
    // One status at a time, which is how they are indexed.
    RunStatus::ALL.iter().filter(|status| !status.is_finished()).try_for_each(|status| {
        each(stored, project, Window::ALL, narrowed(wanted, RunTerm::Status(*status)), |run| {
            let asked = if minds_asks { last_asked(stored, &run)? } else { 0 };
            visit(sighting(run, asked));
            Ok(())
        })
    })
}

/// A run may go from one question to the next without ever ceasing to match.
fn last_asked(stored: &dyn Stored, run: &RunState) -> Result<i64> {
    let mut waits = stored.open_instances(run.key, usize::MAX)?;
    waits.retain(|step| matches!(step.phase, Phase::Awaiting { .. }));
    waits.sort_unstable_by_key(|step| step.started);
    for step in waits.iter().rev() {
        if stored.value(run.key, &step.path, Slot::Ask)?.is_some() {
            return Ok(step.started.unwrap_or_default().nanos());
        }
    }
    Ok(0)
}

fn sighting(run: RunState, asked: i64) -> Sighting {
    Sighting {
        subject: run.id.0,
        occasion: Occasion { retries: run.walk, asked },
        is_open: run.finished.is_none(),
        trace_id: run.family.trace_id,
        run_id: Some(run.id),
        status: run.status.as_str(),
        tokens: run.spend.usage.tokens(),
        total_cost: run.spend.cost(),
        name: run.workflow,
    }
}
