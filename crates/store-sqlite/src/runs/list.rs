//! Pages of runs, by a filter that becomes SQL with bound parameters.

use mcpd_model::Json;
use mcpd_runs::filter::{RunField, RunFilter, RunTerm};
use mcpd_runs::state::RunState;
use mcpd_runs::store::{Line, RunQuery};
use mcpd_telemetry::Error;
use mcpd_telemetry::filter::{Filter, Pattern, Quantity};
use mcpd_telemetry::query::{Cursor, Rows, SortKey};
use rusqlite::{Connection, params_from_iter};

use crate::fault::Result;
use crate::sql::{Parameters, Sql};

const DURATION: &str = "(finished - created)";

pub(super) fn runs(db: &Connection, query: &RunQuery) -> Result<Rows<RunState>> {
    let RunQuery { project, window, filter, sort, limit, after } = query;
    let value = match sort.key {
        SortKey::Time => "created".to_owned(),
        SortKey::Duration => format!("coalesce({DURATION}, -1)"),
        SortKey::Cost => "coalesce(cost, -1)".to_owned(),
        SortKey::Tokens => "tokens".to_owned(),
        other => return Err(Error::invalid("sort", format!("runs cannot be sorted by {other}")).into()),
    };
    let (direction, beyond) = if sort.descending { ("DESC", "<") } else { ("ASC", ">") };
    let (mut from, mut to, mut bound) = (window.from.nanos(), window.to.nanos(), Parameters::default());
    let mut conditions =
        vec![format!("project = {}", bound.bind(project.as_str().to_owned())), condition(filter, &mut bound)];
    if let Some(Cursor([at, id, _])) = *after {
        conditions.push(format!("({value}, id) {beyond} ({}, {})", bound.bind(at), bound.bind(id)));
        match sort.key {
            SortKey::Time if sort.descending => to = to.min(at.saturating_add(1)),
            SortKey::Time => from = from.max(at),
            _ => {}
        }
    }
    conditions.push(format!("created >= {} AND created < {}", bound.bind(from), bound.bind(to)));
    // Left to itself, SQLite would rather have the rows in order than have few of them.
    let index = if names_ids(filter) { "INDEXED BY runs_by_id" } else { "" };
    let sql = format!(
        "SELECT {value}, id, state FROM runs r {index} WHERE {} ORDER BY 1 {direction}, 2 {direction} LIMIT {}",
        conditions.join(" AND "),
        limit + 1
    );
    let rows =
        db.rows(&sql, params_from_iter(bound.0), |row| Ok((Cursor([row.take()?, row.take()?, 0]), row.json()?)))?;
    Ok(Rows::new(rows, *limit))
}

fn names_ids(filter: &RunFilter) -> bool {
    match filter {
        Filter::All(parts) => parts.iter().any(names_ids),
        other => matches!(other, Filter::Term(RunTerm::Ids(..))),
    }
}

fn condition(filter: &RunFilter, bound: &mut Parameters) -> String {
    let mut joined =
        |parts: &[RunFilter], word| parts.iter().map(|part| condition(part, bound)).collect::<Vec<_>>().join(word);
    let sql = match filter {
        Filter::All(parts) if parts.is_empty() => "1".to_owned(),
        Filter::All(parts) => joined(parts, " AND "),
        Filter::Any(parts) => joined(parts, " OR "),
        // A comparison with null is null, and its opposite must be true.
        Filter::Not(inner) => format!("{} IS NOT TRUE", condition(inner, bound)),
        Filter::Term(term) => of_term(term, bound),
    };
    format!("({sql})")
}

fn of_term(term: &RunTerm, bound: &mut Parameters) -> String {
    let mut between = |column, lowest: [u8; 16], highest: [u8; 16]| {
        format!("{column} BETWEEN {} AND {}", bound.bind(lowest.to_vec()), bound.bind(highest.to_vec()))
    };
    match term {
        RunTerm::Ids(lowest, highest) => between("run_id", lowest.0, highest.0),
        RunTerm::TraceIds(lowest, highest) => between("trace_id", lowest.0, highest.0),
        RunTerm::Parent(lowest, highest) => between("parent_id", lowest.0, highest.0),
        RunTerm::Status(status) => format!("status = {}", *status as u8),
        RunTerm::Paused(pause) => format!("state -> 'pause' = {}", bound.bind(Json::of(pause).text().to_owned())),
        RunTerm::HasParent => "parent_id IS NOT NULL".to_owned(),
        RunTerm::HasUnpriced => "state ->> '$.spend.unpriced' > 0".to_owned(),
        // Led by the few instances that wait for an event, not by all runs.
        RunTerm::HasAsk => format!(
            "id IN (SELECT i.run FROM instances i INDEXED BY instances_in_line \
             CROSS JOIN run_values v ON (v.run, v.path, v.slot) = (i.run, i.path, 'ask') WHERE line >= '{}' AND line < '{}')",
            Line::FOR_EVENTS.start,
            Line::FOR_EVENTS.end
        ),
        RunTerm::Number(quantity, op, amount) => {
            let column = match quantity {
                Quantity::Cost => "cost",
                Quantity::Tokens => "tokens",
                _ => DURATION,
            };
            format!("{column} {} {}", op.symbol(), bound.bind(*amount))
        }
        RunTerm::Words(needle) => {
            let needle = bound.bind(Json::of(needle).text().to_owned());
            format!(
                "has_words({needle}, concat(state -> 'workflow', state -> '$.error.message')) OR \
                 state ->> '$.family.hides_payloads' IS NULL AND \
                 has_words({needle}, (SELECT json FROM run_values WHERE run = r.id AND path = '' AND slot = 'input'))"
            )
        }
        RunTerm::Text(field, pattern) => of_text(*field, pattern, bound),
    }
}

fn of_text(field: RunField, pattern: &Pattern, bound: &mut Parameters) -> String {
    let mut fits = |column: &str| match pattern.literal() {
        Some(text) => format!("{column} = {}", bound.bind(text.to_owned())),
        None => format!("fits({}, {column})", bound.bind(Json::of(pattern).text().to_owned())),
    };
    match field {
        RunField::Workflow => fits("workflow"),
        RunField::Version => fits("state ->> 'version'"),
        RunField::Schedule => fits("state ->> '$.schedule[0]'"),
        RunField::User => fits("user_id"),
        RunField::Session => fits("session_id"),
        RunField::Tag => format!("EXISTS (SELECT 1 FROM json_each(r.state, '$.family.tags') WHERE {})", fits("value")),
        RunField::Step => format!(
            "{} OR EXISTS (SELECT 1 FROM instances i WHERE i.run = r.id AND open AND {})",
            fits("state ->> '$.error.step_id'"),
            fits("substr(path, 1, instr(path || '[', '[') - 1)"),
        ),
    }
}
