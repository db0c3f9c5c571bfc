//! Finds the rows of runs.

use mcpd_model::{HistoryEntry, Json, Project, ProjectName, RunId, SpanId, Timestamp};
use mcpd_runs::state::{Attempt, Gate, Instance, RunKey, RunState, ScheduleState};
use mcpd_runs::store::{InLine, KeptEvent, Line, Rank, RunQuery, Slot, SpanRef, Stored, Version};
use mcpd_telemetry::{Result, query};
use rusqlite::{Params, params};
use serde::de::DeserializeOwned;

use super::{Rows, list, sql_limit};
use crate::fault::Fault;
use crate::sql::{Columns, Sql};

impl Rows<'_> {
    fn one<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.0.row(sql, params, |row| row.json())?)
    }

    fn all<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        Ok(self.0.rows(sql, params, |row| row.json())?)
    }
}

fn time(row: &mut Columns) -> crate::fault::Result<Timestamp> {
    Ok(Timestamp::MIN.plus_nanos(row.take()?))
}

impl Stored for Rows<'_> {
    fn projects(&self) -> Result<Vec<Project>> {
        Ok(self.0.rows("SELECT project, min(created) FROM workflows GROUP BY project", [], |row| {
            Ok(Project { name: row.take::<String>()?.parse().map_err(Fault::corrupt)?, created_at: time(row)? })
        })?)
    }

    fn versions(&self, project: &ProjectName, workflow: &str) -> Result<Vec<Version>> {
        let sql = "SELECT version, created, registered FROM workflows WHERE project = ? AND name = ? ORDER BY id DESC";
        Ok(self.0.rows(sql, [project.as_str(), workflow], |row| {
            Ok(Version { version: row.take()?, created: time(row)?, registered: time(row)? })
        })?)
    }

    fn definition(&self, project: &ProjectName, workflow: &str, version: &str) -> Result<Option<Json>> {
        let sql = "SELECT definition FROM workflows WHERE project = ? AND name = ? AND version = ?";
        self.one(sql, [project.as_str(), workflow, version])
    }

    fn workflow_names(&self, project: &ProjectName, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM workflows WHERE project = ? AND name > ? ORDER BY name LIMIT ?";
        Ok(self.0.rows(sql, params![project.as_str(), after, sql_limit(limit)], |row| row.take())?)
    }

    fn run(&self, key: RunKey) -> Result<Option<RunState>> {
        self.one("SELECT state FROM runs WHERE id = ?", [key.0])
    }

    fn run_with_id(&self, project: &ProjectName, id: RunId) -> Result<Option<RunState>> {
        self.one("SELECT state FROM runs WHERE project = ? AND run_id = ?", params![project.as_str(), id.0])
    }

    fn run_started_with(&self, project: &ProjectName, idempotency_key: &str) -> Result<Option<RunState>> {
        self.one(
            "SELECT state FROM runs WHERE project = ? AND idempotency_key = ?",
            [project.as_str(), idempotency_key],
        )
    }

    fn runs(&self, query: &RunQuery) -> Result<query::Rows<RunState>> {
        Ok(list::runs(self.0, query)?)
    }

    fn instance(&self, run: RunKey, path: &str) -> Result<Option<Instance>> {
        self.one("SELECT state FROM instances WHERE run = ? AND path = ?", params![run.0, path])
    }

    fn instances(&self, run: RunKey) -> Result<Vec<Instance>> {
        self.all("SELECT state FROM instances WHERE run = ?", [run.0])
    }

    fn open_instances(&self, run: RunKey, limit: usize) -> Result<Vec<Instance>> {
        let sql = "SELECT state FROM instances WHERE run = ? AND open LIMIT ?";
        self.all(sql, [run.0, sql_limit(limit)])
    }

    fn in_line(&self, line: &Line, limit: usize) -> Result<Vec<InLine>> {
        let sql = "SELECT class, place, run, path FROM instances WHERE line = ? ORDER BY class, place LIMIT ?";
        Ok(self.0.rows(sql, params![line.as_str(), sql_limit(limit)], |row| {
            Ok(InLine {
                rank: Rank { class: row.take()?, order: row.take()? },
                run: RunKey(row.take()?),
                path: row.take()?,
            })
        })?)
    }

    fn ready_count(&self) -> Result<i64> {
        let sql = "SELECT count(*) FROM instances WHERE line >= ? AND line < ?";
        Ok(self.0.value(sql, [Line::FOR_WORKERS.start, Line::FOR_WORKERS.end])?.unwrap_or(0))
    }

    fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<(RunKey, String)>> {
        let sql = "SELECT run, path FROM instances WHERE due <= ? ORDER BY due LIMIT ?";
        Ok(self.0.rows(sql, [now.nanos(), sql_limit(limit)], |row| Ok((RunKey(row.take()?), row.take()?)))?)
    }

    fn next_due(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT due FROM instances WHERE due IS NOT NULL UNION ALL \
                   SELECT due FROM schedules WHERE due IS NOT NULL ORDER BY due LIMIT 1";
        Ok(self.0.row(sql, [], time)?)
    }

    fn gate(&self, line: &Line) -> Result<Option<Gate>> {
        self.one("SELECT state FROM gates WHERE line = ?", [line.as_str()])
    }

    fn schedule(&self, project: &ProjectName, id: &str) -> Result<Option<ScheduleState>> {
        self.one("SELECT state FROM schedules WHERE project = ? AND id = ?", [project.as_str(), id])
    }

    fn schedules(&self, project: &ProjectName, after: &str, limit: usize) -> Result<Vec<ScheduleState>> {
        let sql = "SELECT state FROM schedules WHERE project = ? AND id > ? ORDER BY id LIMIT ?";
        self.all(sql, params![project.as_str(), after, sql_limit(limit)])
    }

    fn due_schedules(&self, now: Timestamp, limit: usize) -> Result<Vec<ScheduleState>> {
        self.all("SELECT state FROM schedules WHERE due <= ? ORDER BY due LIMIT ?", [now.nanos(), sql_limit(limit)])
    }

    fn checkpoints(&self, run: RunKey, path: &str) -> Result<Vec<(String, Option<Json>)>> {
        let sql = "SELECT slot, json FROM run_values WHERE run = ? AND path = ? AND slot >= ? ORDER BY slot";
        let (prefix, mut found) = (Slot::Checkpoint("").to_string(), Vec::new());
        self.0.visit(sql, params![run.0, path, prefix], |row| {
            let Some(name) = row.text()?.and_then(|slot| slot.strip_prefix(&prefix)) else { return Ok(false) };
            found.push((name.to_owned(), row.json()?));
            Ok(true)
        })?;
        Ok(found)
    }

    fn attempt(&self, run: RunKey, id: SpanId) -> Result<Option<Attempt>> {
        self.one("SELECT state FROM attempts WHERE run = ? AND id = ?", params![run.0, id.0])
    }

    fn attempts(&self, run: RunKey) -> Result<Vec<Attempt>> {
        self.all("SELECT state FROM attempts WHERE run = ?", [run.0])
    }

    fn value(&self, run: RunKey, path: &str, slot: Slot) -> Result<Option<Json>> {
        self.one(
            "SELECT json FROM run_values WHERE run = ? AND path = ? AND slot = ?",
            params![run.0, path, slot.to_string()],
        )
    }

    fn history(&self, run: RunKey, after: u64, limit: usize) -> Result<Vec<HistoryEntry>> {
        let sql = "SELECT entries FROM history WHERE run = ? AND last_seq > ? ORDER BY last_seq";
        let mut entries = Vec::new();
        self.0.visit(sql, [run.0, after.try_into().unwrap_or(i64::MAX)], |row| {
            entries.extend(row.json::<Vec<HistoryEntry>>()?.into_iter().filter(|entry| entry.seq > after));
            Ok(entries.len() < limit)
        })?;
        entries.truncate(limit);
        Ok(entries)
    }

    fn last_event(&self) -> Result<i64> {
        Ok(self.0.value("SELECT seq FROM sqlite_sequence WHERE name = 'events'", [])?.unwrap_or(0))
    }

    fn next_event(&self, topic: &Line, after: i64, since: Timestamp) -> Result<Option<KeptEvent>> {
        let sql = "SELECT id, coalesce(payload, 'null'), sender FROM events WHERE topic = ? AND id > ? AND +time >= ? ORDER BY id";
        Ok(self.0.row(sql, params![topic.as_str(), after, since.nanos()], |row| {
            Ok(KeptEvent { id: row.take()?, payload: row.json()?, sender: row.take()? })
        })?)
    }

    fn event_published_with(&self, project: &ProjectName, idempotency_key: &str) -> Result<Option<Vec<RunId>>> {
        self.one(
            "SELECT woke FROM events WHERE project = ? AND idempotency_key = ?",
            [project.as_str(), idempotency_key],
        )
    }

    fn last_event_used(&self, top: RunKey, topic: &Line) -> Result<Option<i64>> {
        Ok(self.0.value("SELECT last FROM events_used WHERE run = ? AND topic = ?", params![top.0, topic.as_str()])?)
    }

    fn unsent_spans(&self, limit: usize) -> Result<Vec<(i64, Vec<SpanRef>)>> {
        let sql = "SELECT id, spans FROM outbox ORDER BY id LIMIT ?";
        Ok(self.0.rows(sql, [sql_limit(limit)], |row| Ok((row.take()?, row.json()?)))?)
    }
}
