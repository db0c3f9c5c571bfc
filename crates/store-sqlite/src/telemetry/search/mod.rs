//! The search index, in `search.db`. It is built in the background and can always be built again. A search reads what
//! is not indexed yet itself, and ingest waits before that grows long.

mod indexer;

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use mcpd_telemetry::words::Needle;
use parking_lot::{Condvar, FairMutex, Mutex};
use rusqlite::{Connection, params};

use self::indexer::Indexer;
use super::text::{fold_block, fold_shared_text};
use crate::OpenError;
use crate::database::{self, Layout, Readers};
use crate::fault::Result;
use crate::sql::Sql;
use crate::upkeep::wipe::wipe;

const LAYOUT: Layout = Layout { page_size: 4_096, migrations: &[include_str!("1.sql")] };

/// Ingest waits while more documents than this are not indexed.
const MAX_BACKLOG: i64 = 6_000;

/// It waits no longer than this for each write, so that it goes on while a whole index is rebuilt.
const MAX_WAIT: Duration = Duration::from_millis(500);

/// A table of `telemetry.db` whose rows are the index's documents.
struct Source {
    table: &'static str,
    fold: fn(&[u8], &mut String) -> Result<()>,
}

const SOURCES: [Source; 2] =
    [Source { table: "blocks", fold: fold_block }, Source { table: "texts", fold: fold_shared_text }];

/// The ids of the documents that may hold a needle, in order.
pub(super) struct Documents {
    pub blocks: Vec<i64>,
    pub texts: Vec<i64>,
}

#[derive(Default)]
struct Progress {
    written: i64,
    indexed: i64,
    /// Ingest does not wait until this many are indexed, as the index is being built again.
    excused: i64,
    stopping: bool,
}

#[derive(Default)]
struct Shared {
    progress: Mutex<Progress>,
    changed: Condvar,
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.lock());
        self.changed.notify_all();
    }
}

pub(super) struct SearchIndex {
    readers: Option<Readers>,
    writer: Arc<FairMutex<Connection>>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

/// How many documents have ever been written to `telemetry`.
pub(super) fn documents(telemetry: &Connection) -> Result<i64> {
    Ok(telemetry.value("SELECT sum(seq) FROM sqlite_sequence WHERE name IN ('blocks', 'texts')", [])?.unwrap_or(0))
}

impl SearchIndex {
    pub fn open(path: &Path, telemetry: Readers) -> std::result::Result<Self, OpenError> {
        let writer = Arc::new(FairMutex::new(database::open_writer(path, &LAYOUT)?));
        let shared = Arc::<Shared>::default();
        let failed = |cause| OpenError::Index { path: path.to_owned(), cause: mcpd_telemetry::Error::from(cause) };
        let indexer = Indexer::new(Arc::clone(&writer), telemetry, Arc::clone(&shared)).map_err(failed)?;
        let thread =
            std::thread::Builder::new().name("indexer".into()).spawn(|| indexer.run()).expect("a thread can start");
        Ok(Self { readers: Some(Readers::new(path.to_owned(), |_| Ok(()))), writer, shared, thread: Some(thread) })
    }

    pub fn wait_for_room(&self) {
        let is_behind = |progress: &mut Progress| {
            progress.indexed >= progress.excused && progress.written - progress.indexed > MAX_BACKLOG
        };
        self.shared.changed.wait_while_for(&mut self.shared.progress.lock(), is_behind, MAX_WAIT);
    }

    /// Empties the index and its log, and has it built again. FTS5 can delete single documents for good, but only word
    /// by word in place, which cannot keep up with ingest, and it keeps the beginnings of words as keys of its pages.
    ///
    /// With `reserve`, the file keeps that many bytes for the new index, with old words in them, and ingest waits for it.
    pub fn clear(&self, reserve: Option<u64>) -> Result<()> {
        let mut db = self.writer.lock();
        self.shared.update(|progress| progress.excused = if reserve.is_some() { 0 } else { progress.written });
        empty(&mut db, reserve.unwrap_or(0))?;
        self.shared.update(|progress| progress.indexed = 0);
        drop(db);
        wipe(|| self.writer.lock())
    }

    /// It does nothing while the indexer is in a step, which may be long.
    pub fn trim_log(&self) -> Result<()> {
        Ok(self.writer.try_lock().map(|db| database::empty_log(&db, Duration::ZERO)).transpose().map(drop)?)
    }

    pub fn bytes(&self) -> Result<u64> {
        self.readers.as_ref().map_or(Ok(0), |readers| readers.read(database::bytes))
    }

    /// Takes the new count of [`documents`].
    pub fn note_written(&self, documents: i64) {
        self.shared.update(|progress| progress.written = documents);
    }

    /// `None` if more than `limit` documents may hold the needle, or if the index is too far behind to help.
    pub fn find(&self, telemetry: &Connection, project: i64, needle: &Needle, limit: i64) -> Result<Option<Documents>> {
        let (terms, is_prefix) = needle.terms();
        // A term holds no quote or other ASCII punctuation.
        let query = format!("\"{}\"{}", terms.join("\" \""), if is_prefix { "*" } else { "" });
        let Some(readers) = &self.readers else { return Ok(None) };
        readers.read(|index| {
            if documents(telemetry)? - indexed(index)? > 4 * MAX_BACKLOG {
                return Ok(None);
            }
            let mut found = Vec::new();
            for Source { table, fold } in SOURCES {
                let sql = format!("SELECT rowid FROM {table}_words WHERE {table}_words MATCH ? LIMIT ?");
                let mut ids: Vec<i64> = index.rows(&sql, params![query, limit.saturating_add(1)], |row| row.take())?;
                if ids.len() as i64 > limit {
                    return Ok(None);
                }
                let (tail, mut folded) =
                    (format!("SELECT id, data FROM {table} WHERE id > ? AND +project = ?"), String::new());
                telemetry.visit(&tail, [last_indexed(index, table)?, project], |row| {
                    let id: i64 = row.take()?;
                    folded.clear();
                    fold(row.blob()?.unwrap_or_default(), &mut folded)?;
                    ids.extend(needle.is_in(&folded).then_some(id));
                    Ok(true)
                })?;
                found.push(ids);
            }
            Ok(found.pop().zip(found.pop()).map(|(texts, blocks)| Documents { blocks, texts }))
        })
    }
}

/// Cuts the file down to `reserve` bytes, or to what an empty index takes.
fn empty(index: &mut Connection, reserve: u64) -> Result<()> {
    // To zero the pages would put the whole index through the log, only to cut them off.
    index.execute_batch("PRAGMA secure_delete = FAST")?;
    let emptied = delete_all(index, reserve);
    index.execute_batch("PRAGMA secure_delete = ON; PRAGMA shrink_memory;")?;
    emptied
}

fn delete_all(index: &mut Connection, reserve: u64) -> Result<()> {
    let tx = index.transaction()?;
    for Source { table, .. } in SOURCES {
        tx.execute_batch(&format!("INSERT INTO {table}_words ({table}_words) VALUES ('delete-all')"))?;
    }
    tx.run("UPDATE progress SET last = 0", [])?;
    // A count of 0 would mean all.
    let pages = (database::bytes(&tx)?.saturating_sub(reserve) / u64::from(LAYOUT.page_size)).max(1);
    tx.visit(&format!("PRAGMA incremental_vacuum({pages})"), [], |_| Ok(true))?;
    Ok(tx.commit()?)
}

fn indexed(index: &Connection) -> Result<i64> {
    Ok(index.value("SELECT sum(last) FROM progress", [])?.unwrap_or(0))
}

fn last_indexed(index: &Connection, table: &str) -> Result<i64> {
    Ok(index.value("SELECT last FROM progress WHERE source = ?", [table])?.unwrap_or(0))
}

impl Drop for SearchIndex {
    fn drop(&mut self) {
        // The last connection to close empties the log, and only the indexer's may write.
        self.readers = None;
        self.shared.update(|progress| progress.stopping = true);
        self.thread.take().map(JoinHandle::join);
    }
}
