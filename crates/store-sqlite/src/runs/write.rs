//! Writes the rows of runs.

use mcpd_model::{HistoryEntry, Json, ProjectName, Timestamp};
use mcpd_runs::state::{Attempt, Gate, Instance, RunKey, RunState, ScheduleState};
use mcpd_runs::store::{Event, Line, Rank, Slot, SpanRef, Tx};
use mcpd_telemetry::Result;
use rusqlite::{Params, params};

use super::{Rows, sql_limit};
use crate::sql::Sql;

impl Rows<'_> {
    fn change(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.0.run(sql, params).map(drop)?)
    }
}

fn json(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the records have a JSON form")
}

impl Tx for Rows<'_> {
    fn isolated(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Result<()>> {
        self.change("SAVEPOINT command", [])?;
        let outcome = work();
        if let Err(error) = &outcome {
            // On a full disk, SQLite may have rolled back the whole transaction.
            self.change("ROLLBACK TO command", []).map_err(|_| error.clone())?;
        }
        self.change("RELEASE command", []).map(|()| outcome)
    }

    fn register(
        &self,
        project: &ProjectName,
        workflow: &str,
        version: &str,
        definition: &Json,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO workflows (project, name, version, created, registered, definition) \
                   VALUES (?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT DO UPDATE SET registered = ?4";
        self.change(sql, params![project.as_str(), workflow, version, now.nanos(), definition.text()])
    }

    fn new_run_key(&self) -> Result<RunKey> {
        Ok(RunKey(self.0.value::<i64>("SELECT max(id) FROM runs", [])?.unwrap_or(0) + 1))
    }

    fn insert_run(&self, run: &RunState, idempotency_key: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO runs (id, project, run_id, trace_id, parent_id, workflow, session_id, user_id, \
                   idempotency_key, created, status, tokens, cost, state) VALUES (?,?,?,?,?,?,?,?,?,?,?,0,0,?)";
        let values = params![
            run.key.0,
            run.project.as_str(),
            run.id.0,
            run.family.trace_id.0,
            run.parent.as_ref().map(|parent| parent.id.0),
            run.workflow,
            run.family.session_id,
            run.family.user_id,
            idempotency_key,
            run.created.nanos(),
            run.status as u8,
            json(run),
        ];
        self.change(sql, values)
    }

    fn update_run(&self, run: &RunState, status_changed: bool) -> Result<()> {
        let (finished, cost) = (run.finished.map(Timestamp::nanos), run.spend.cost().map(|cost| cost.0));
        let tokens = i64::try_from(run.spend.usage.tokens()).unwrap_or(i64::MAX);
        let values = params![run.key.0, finished, tokens, cost, json(run), run.status as u8];
        // SQLite rewrites an index entry whenever its column is assigned.
        if status_changed {
            self.change(
                "UPDATE runs SET (finished, tokens, cost, state, status) = (?2, ?3, ?4, ?5, ?6) WHERE id = ?1",
                values,
            )
        } else {
            self.change(
                "UPDATE runs SET (finished, tokens, cost, state) = (?2, ?3, ?4, ?5) WHERE id = ?1",
                &values[..5],
            )
        }
    }

    fn put_instance(&self, run: RunKey, instance: &Instance, place: Option<(Line, Rank)>) -> Result<()> {
        let (line, rank) = place.unzip();
        let values = params![
            run.0,
            instance.path,
            instance.phase.is_open(),
            instance.phase.due().map(Timestamp::nanos),
            line.as_ref().map(Line::as_str),
            rank.map(|rank| rank.class),
            rank.map(|rank| rank.order),
            json(instance),
        ];
        self.change("INSERT OR REPLACE INTO instances VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    }

    fn put_attempt(&self, run: RunKey, attempt: &Attempt) -> Result<()> {
        self.change("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)", params![run.0, attempt.id.0, json(attempt)])
    }

    fn put_value(&self, run: RunKey, path: &str, slot: Slot, value: Option<&Json>) -> Result<()> {
        let values = params![run.0, path, slot.to_string(), value.map(Json::text)];
        match value {
            Some(_) => {
                self.change("INSERT OR REPLACE INTO run_values (run, path, slot, json) VALUES (?, ?, ?, ?)", values)
            }
            None => self.change("DELETE FROM run_values WHERE run = ? AND path = ? AND slot = ?", &values[..3]),
        }
    }

    fn append_history(&self, run: RunKey, entries: &[HistoryEntry]) -> Result<()> {
        // In parts, so that a page of history does not decode all of one huge transition.
        entries.chunks(100).try_for_each(|part| {
            self.change("INSERT INTO history VALUES (?, ?, ?)", params![run.0, part[part.len() - 1].seq, json(part)])
        })
    }

    fn put_gate(&self, line: &Line, gate: &Gate) -> Result<()> {
        if *gate == Gate::default() {
            return self.change("DELETE FROM gates WHERE line = ?", [line.as_str()]);
        }
        let idle =
            gate.grants.last().filter(|_| gate.slots == 0 && gate.offer.is_none()).map(|(until, _)| until.nanos());
        self.change("INSERT OR REPLACE INTO gates VALUES (?, ?, ?)", params![line.as_str(), idle, json(gate)])
    }

    fn delete_idle_gates(&self, now: Timestamp, limit: usize) -> Result<usize> {
        let sql = "DELETE FROM gates WHERE line IN (SELECT line FROM gates WHERE idle < ? LIMIT ?)";
        Ok(self.0.run(sql, [now.nanos(), sql_limit(limit)])?)
    }

    fn put_schedule(&self, schedule: &ScheduleState) -> Result<()> {
        let values =
            params![schedule.project.as_str(), schedule.id, schedule.due().map(Timestamp::nanos), json(schedule)];
        self.change("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", values)
    }

    fn delete_schedule(&self, project: &ProjectName, id: &str) -> Result<()> {
        self.change("DELETE FROM schedules WHERE project = ? AND id = ?", [project.as_str(), id])
    }

    fn insert_event(&self, event: &Event) -> Result<i64> {
        let sql =
            "INSERT INTO events (project, topic, time, idempotency_key, woke, payload, sender) VALUES (?,?,?,?,?,?,?)";
        let Event { project, topic, time, payload, idempotency_key, woke, sender } = event;
        let values = params![
            project.as_str(),
            topic.as_str(),
            time.nanos(),
            idempotency_key,
            json(woke),
            payload.map(Json::text),
            sender
        ];
        Ok(self.0.insert(sql, values)?)
    }

    fn set_last_event_used(&self, top: RunKey, topic: &Line, event: i64) -> Result<()> {
        self.change("INSERT OR REPLACE INTO events_used VALUES (?, ?, ?)", params![top.0, topic.as_str(), event])
    }

    fn delete_events_before(&self, time: Timestamp, limit: usize) -> Result<usize> {
        let sql = "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time < ? LIMIT ?)";
        Ok(self.0.run(sql, [time.nanos(), sql_limit(limit)])?)
    }

    fn append_unsent_spans(&self, spans: &[SpanRef]) -> Result<()> {
        self.change("INSERT INTO outbox (spans) VALUES (?)", [json(spans)])
    }

    fn delete_unsent_spans(&self, up_to: i64) -> Result<()> {
        self.change("DELETE FROM outbox WHERE id <= ?", [up_to])
    }
}
