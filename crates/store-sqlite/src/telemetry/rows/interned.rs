//! Resources and rates, which are stored once and shared by many rows.

use std::sync::Arc;

use foldhash::HashMap;
use mcpd_model::{PriceSource, Resource, Usd};
use mcpd_telemetry::pricing::Rates;
use rusqlite::{Connection, params};

use crate::fault::{Fault, Result};
use crate::sql::Sql;

/// A cache in both directions. It must be dropped when a transaction that added to it fails.
#[derive(Default)]
pub(in crate::telemetry) struct Interned {
    resources: HashMap<i64, Arc<Resource>>,
    /// The spans of a batch share one resource, so the last one is nearly always the next.
    last_resource: Option<(i64, Arc<Resource>, i64)>,
    rates: HashMap<i64, Arc<Rates>>,
    rate_keys: HashMap<Arc<Rates>, i64>,
}

impl Interned {
    pub fn resource(&mut self, db: &Connection, key: i64) -> Result<Arc<Resource>> {
        if let Some(known) = self.resources.get(&key) {
            return Ok(Arc::clone(known));
        }
        let resource = serde_json::from_str(&json(db, "SELECT json FROM resources WHERE id = ?", key)?)?;
        Ok(Arc::clone(self.resources.entry(key).or_insert(resource)))
    }

    pub fn resource_key(&mut self, db: &Connection, project: i64, resource: &Arc<Resource>) -> Result<i64> {
        if let Some((of, last, key)) = &self.last_resource
            && *of == project
            && (Arc::ptr_eq(last, resource) || last == resource)
        {
            return Ok(*key);
        }
        let row = params![project, serde_json::to_string(resource)?];
        let key = match db.value("SELECT id FROM resources WHERE project = ? AND json = ?", row)? {
            Some(key) => key,
            None => db.insert("INSERT INTO resources (project, json) VALUES (?, ?)", row)?,
        };
        db.run("DELETE FROM doubted_resources WHERE id = ?", [key])?;
        self.last_resource = Some((project, Arc::clone(resource), key));
        Ok(key)
    }

    pub fn rates(&mut self, db: &Connection, key: i64) -> Result<Arc<Rates>> {
        if let Some(known) = self.rates.get(&key) {
            return Ok(Arc::clone(known));
        }
        let (source, nanos): (PriceSource, Vec<i64>) =
            serde_json::from_str(&json(db, "SELECT json FROM rates WHERE id = ?", key)?)?;
        let rates = Rates::from_fn(source, |kind| Usd(nanos.get(kind as usize).copied().unwrap_or(0)));
        Ok(Arc::clone(self.rates.entry(key).or_insert(Arc::new(rates))))
    }

    pub fn rates_key(&mut self, db: &Connection, rates: &Arc<Rates>) -> Result<i64> {
        if let Some(key) = self.rate_keys.get(rates) {
            return Ok(*key);
        }
        let json = serde_json::to_string(&(rates.source, rates.per_million.map(|rate| rate.0)))?;
        let key = match db.value("SELECT id FROM rates WHERE json = ?", [&json])? {
            Some(key) => key,
            None => db.insert("INSERT INTO rates (json) VALUES (?)", [&json])?,
        };
        self.rate_keys.insert(Arc::clone(rates), key);
        Ok(key)
    }
}

fn json(db: &Connection, sql: &str, key: i64) -> Result<String> {
    db.value(sql, [key])?.ok_or_else(|| Fault::corrupt("a shared row is missing"))
}
