//! Keys in `keys.db`. It is read for each request, so that another process can change it while the daemon runs.

use std::path::Path;

use mcpd_access::{Digest, KeyStore};
use mcpd_model::{ApiKey, Json, Timestamp};
use mcpd_telemetry::Result;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, params};

use crate::database::{self, Layout, Readers};
use crate::sql::Sql;
use crate::{DataDir, OpenError};

pub(crate) const LAYOUT: Layout = Layout { page_size: 4_096, migrations: &[include_str!("1.sql")] };

pub struct SqliteKeys {
    // Dropped in this order, as the last connection to close empties the log and must be the one that may write.
    readers: Readers,
    writer: Mutex<Connection>,
}

impl SqliteKeys {
    /// Takes no lock on the directory.
    pub fn open(dir: &Path) -> std::result::Result<Self, OpenError> {
        DataDir::create(dir)?;
        let path = dir.join("keys.db");
        Ok(Self { writer: Mutex::new(database::open_writer(&path, &LAYOUT)?), readers: Readers::new(path, |_| Ok(())) })
    }

    fn change(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.writer.lock().run(sql, params).map(drop)?)
    }
}

impl KeyStore for SqliteKeys {
    fn insert(&self, key: &ApiKey, digest: &Digest) -> Result<()> {
        self.change("INSERT INTO keys VALUES (?, ?, ?)", params![digest, key.id, Json::of(key).text()])
    }

    fn has_keys(&self) -> Result<bool> {
        Ok(self.readers.read(|db| db.value::<i64>("SELECT 1 FROM keys", []))?.is_some())
    }

    fn keys(&self) -> Result<Vec<ApiKey>> {
        Ok(self.readers.read(|db| db.rows("SELECT state FROM keys ORDER BY rowid DESC", [], |row| row.json()))?)
    }

    fn key_with_digest(&self, digest: &Digest) -> Result<Option<ApiKey>> {
        Ok(self.readers.read(|db| db.row("SELECT state FROM keys WHERE digest = ?", [digest], |row| row.json()))?)
    }

    fn revoke(&self, id: &str, now: Timestamp) -> Result<()> {
        let sql = "UPDATE keys SET state = json_set(state, '$.revoked_at', ?) WHERE id = ? AND state ->> 'revoked_at' IS NULL";
        self.change(sql, params![now.to_string(), id])
    }

    fn insert_sign_in(&self, token: &Digest, key: &Digest, now: Timestamp, until: Timestamp) -> Result<()> {
        self.change("DELETE FROM sign_ins WHERE until < ?", [now.nanos()])?;
        self.change("INSERT INTO sign_ins VALUES (?, ?, ?)", params![token, key, until.nanos()])
    }

    fn sign_in(&self, token: &Digest, now: Timestamp) -> Result<Option<Digest>> {
        let sql = "SELECT key FROM sign_ins WHERE digest = ? AND until >= ?";
        Ok(self.readers.read(|db| db.value(sql, params![token, now.nanos()]))?)
    }

    fn delete_sign_in(&self, token: &Digest) -> Result<()> {
        self.change("DELETE FROM sign_ins WHERE digest = ?", [token])
    }
}
