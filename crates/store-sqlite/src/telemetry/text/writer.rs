//! Turns bodies into blocks.

use std::ops::Range;

use foldhash::HashMap;
use lru::LruCache;
use mcpd_model::{Json, SpanId};
use mcpd_telemetry::record::Body;
use rusqlite::{Connection, params};
use xxhash_rust::xxh3::xxh3_128;

use super::anchors::{self, Message};
use super::block::{Block, CHUNK_END, Reference, SECTION_END, SECTIONS, compress};
use super::cut::{Piece, cut};
use super::{Location, Placement};
use crate::fault::Result;
use crate::sql::Sql;

/// A leaf this long is worth an entry in the project's index, and is then shared between conversations.
const MIN_TEXT: usize = 1_024;

/// Reading one span decompresses its whole block.
const BLOCK_BYTES: usize = 128 << 10;

/// A full pool is followed by a new one, which bounds what erasing or searching one trace can touch.
const MAX_POOL_CHUNKS: i64 = 1 << 15;

/// How much of a pool's latest text is read to learn what it holds. No model's context is larger.
const POOL_WINDOW_BYTES: usize = 8 << 20;

const MAX_CACHED_CHUNKS: usize = 150_000;

pub(in crate::telemetry) struct Entry<'a> {
    pub body: &'a Body,
    /// The span's name, as JSON.
    pub name: Option<Json>,
    /// The logs of one span together make one conversation.
    pub span: Option<SpanId>,
    /// The sender names the session beside the messages, so the next turn will too.
    pub names_session: bool,
}

pub(in crate::telemetry) struct Destination<'a> {
    pub project: i64,
    pub trace: Option<i64>,
    pub session_id: Option<&'a str>,
    pub placement: &'a mut Placement,
}

/// What a pool holds, by hash.
#[derive(Default)]
struct PoolIndex {
    next_chunk: i64,
    known: HashMap<u128, Reference>,
}

/// It caches what recent pools hold, so it must be dropped when a transaction fails.
pub(in crate::telemetry) struct TextWriter {
    pools: LruCache<i64, PoolIndex>,
    cached_chunks: usize,
}

impl Default for TextWriter {
    fn default() -> Self {
        Self { pools: LruCache::unbounded(), cached_chunks: 0 }
    }
}

type CutBody<'a> = [(&'a str, Vec<Piece>); SECTIONS];
const INPUT: usize = 1;
const OUTPUT: usize = 2;

impl TextWriter {
    /// Stores the bodies of one trace, given in order of time, and says where each one is.
    pub fn store(&mut self, db: &Connection, to: Destination, entries: &[Entry]) -> Result<Vec<Location>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let bodies: Vec<CutBody> = entries.iter().map(cut_body).collect();
        let conversations = conversations(entries, &bodies);
        let was_settled = to.placement.settled;
        if !was_settled {
            let longest =
                conversations.iter().map(|(_, messages)| messages.as_slice()).max_by_key(|messages| messages.len());
            let found = match session_pool(db, to.project, to.session_id)? {
                Some(pool) => Some(pool),
                // A sender that names its session here did so in the earlier turns, and left no anchors.
                None if conversations.iter().all(|(entry, _)| entry.names_session) => None,
                None => anchors::find_pool(db, to.project, longest.unwrap_or_default())?,
            };
            *to.placement =
                Placement { pool: found.or(to.placement.pool), settled: found.is_some() || longest.is_some() };
        }

        let (pool, index) = self.open(db, to.placement.pool)?;
        to.placement.pool = Some(pool);
        let mut builder = Builder::new(db, &to, pool, index);
        let locations = builder.add_all(&bodies)?;
        self.keep(pool, builder.index);

        if let Some((_, first)) = conversations.first().filter(|(entry, _)| !entry.names_session) {
            let answer = bodies.iter().rev().find_map(|body| anchors::last_leaf(body[OUTPUT].0, &body[OUTPUT].1));
            anchors::mark(db, to.project, pool, if was_settled { &[] } else { first }, answer)?;
        }
        Ok(locations)
    }

    /// Takes `pool` out of the cache, or starts a new one if there is none or it is full.
    fn open(&mut self, db: &Connection, pool: Option<i64>) -> Result<(i64, PoolIndex)> {
        if let Some(pool) = pool {
            let index = match self.pools.pop(&pool) {
                Some(index) => {
                    self.cached_chunks -= index.known.len() + 1;
                    index
                }
                None => load_index(db, pool)?,
            };
            if index.next_chunk < MAX_POOL_CHUNKS {
                return Ok((pool, index));
            }
        }
        // A pool is named after its first block.
        let last_block: Option<i64> = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'", [])?;
        Ok((last_block.unwrap_or(0) + 1, PoolIndex::default()))
    }

    /// For a pool that has lost text.
    pub fn forget(&mut self, pool: i64) {
        self.cached_chunks -= self.pools.pop(&pool).map_or(0, |index| index.known.len() + 1);
    }

    fn keep(&mut self, pool: i64, index: PoolIndex) {
        self.cached_chunks += index.known.len() + 1;
        self.pools.put(pool, index);
        while self.cached_chunks > MAX_CACHED_CHUNKS && self.pools.len() > 1 {
            self.cached_chunks -= self.pools.pop_lru().map_or(0, |(_, index)| index.known.len() + 1);
        }
    }
}

fn cut_body<'a>(entry: &'a Entry) -> CutBody<'a> {
    let [details, input, output, attributes, events] = entry.body.sections();
    [details, input, output, attributes, events, entry.name.as_ref()]
        .map(|json| json.map_or("", |json| json.text()))
        .map(|json| (json, cut(json)))
}

/// The lists of two or more messages in the inputs, each with its first entry.
fn conversations<'a>(entries: &'a [Entry<'a>], bodies: &[CutBody<'a>]) -> Vec<(&'a Entry<'a>, Vec<Message<'a>>)> {
    let mut found: Vec<(&Entry, Vec<Message>)> = Vec::new();
    for (entry, body) in entries.iter().zip(bodies) {
        let messages = anchors::messages(body[INPUT].0, &body[INPUT].1);
        match found.last_mut() {
            Some((first, so_far)) if first.span == entry.span => so_far.extend(messages),
            _ => found.push((entry, messages.collect())),
        }
    }
    found.retain(|(_, messages)| messages.len() >= 2);
    found
}

fn session_pool(db: &Connection, project: i64, session_id: Option<&str>) -> Result<Option<i64>> {
    let Some(session_id) = session_id else { return Ok(None) };
    let latest = "SELECT pool FROM (SELECT pool, pool_settled FROM traces WHERE project = ? AND session_id = ? \
                  ORDER BY start DESC LIMIT 16) WHERE pool_settled LIMIT 1";
    db.value(latest, params![project, session_id])
}

fn load_index(db: &Connection, pool: i64) -> Result<PoolIndex> {
    let (mut index, mut bytes) = (PoolIndex::default(), 0);
    db.visit("SELECT first_chunk, data FROM blocks WHERE pool = ? ORDER BY first_chunk DESC", [pool], |row| {
        let block = Block::decode(pool, row.take()?, row.blob()?.unwrap_or_default())?;
        index.next_chunk = index.next_chunk.max(block.next_first_chunk());
        index.known.extend(block.chunks().map(|(id, chunk)| (xxh3_128(chunk.as_bytes()), Reference::Chunk(id))));
        bytes += block.size();
        Ok(bytes < POOL_WINDOW_BYTES && index.next_chunk < MAX_POOL_CHUNKS)
    })?;
    Ok(index)
}

struct Builder<'a> {
    db: &'a Connection,
    project: i64,
    trace: Option<i64>,
    pool: i64,
    index: PoolIndex,
    /// The next three are of the block that is being filled.
    first_chunk: i64,
    chunks: String,
    bodies: String,
}

impl<'a> Builder<'a> {
    fn new(db: &'a Connection, to: &Destination, pool: i64, index: PoolIndex) -> Self {
        let (chunks, bodies) = (String::with_capacity(4_096), String::with_capacity(4_096));
        Self { db, project: to.project, trace: to.trace, pool, first_chunk: index.next_chunk, index, chunks, bodies }
    }

    fn add_all(&mut self, bodies: &[CutBody]) -> Result<Vec<Location>> {
        let mut locations = Vec::with_capacity(bodies.len());
        for (added, body) in (1..).zip(bodies) {
            let mut templates = std::mem::take(&mut self.bodies);
            for (json, pieces) in body {
                self.template(json, 0..json.len(), pieces, Some(self.first_chunk), &mut templates)?;
                templates.push(SECTION_END);
            }
            self.bodies = templates;
            if added == bodies.len() || self.chunks.len() + self.bodies.len() >= BLOCK_BYTES {
                let block = self.finish_block()?;
                locations.extend((0..added - locations.len()).map(|slot| Location { block, slot }));
            }
        }
        Ok(locations)
    }

    fn finish_block(&mut self) -> Result<i64> {
        let data = Block::encode(&self.chunks, &self.bodies);
        let insert = "INSERT INTO blocks (project, trace, pool, first_chunk, data) VALUES (?, ?, ?, ?, ?)";
        let block = self.db.insert(insert, params![self.project, self.trace, self.pool, self.first_chunk, data])?;
        self.index.next_chunk += 1;
        self.first_chunk = self.index.next_chunk;
        self.chunks.clear();
        self.bodies.clear();
        Ok(block)
    }

    fn template(
        &mut self,
        json: &str,
        range: Range<usize>,
        pieces: &[Piece],
        mut previous: Option<i64>,
        out: &mut String,
    ) -> Result<()> {
        let mut at = range.start;
        for piece in pieces {
            out.push_str(&json[at..piece.range.start]);
            let reference = match &piece.inner {
                None if piece.range.len() >= MIN_TEXT => self.text(&json[piece.range.clone()])?,
                None => self.chunk(&json[piece.range.clone()]),
                Some(inner) => {
                    let mut item = String::with_capacity(128);
                    self.template(json, piece.range.clone(), inner, None, &mut item)?;
                    self.chunk(&item)
                }
            };
            reference.write(out, &mut previous);
            at = piece.range.end;
        }
        out.push_str(&json[at..range.end]);
        Ok(())
    }

    fn chunk(&mut self, template: &str) -> Reference {
        *self.index.known.entry(xxh3_128(template.as_bytes())).or_insert_with(|| {
            self.chunks.push_str(template);
            self.chunks.push(CHUNK_END);
            self.index.next_chunk += 1;
            Reference::Chunk(self.index.next_chunk - 1)
        })
    }

    fn text(&mut self, text: &str) -> Result<Reference> {
        let hash = xxh3_128(text.as_bytes());
        if let Some(known) = self.index.known.get(&hash) {
            return Ok(*known);
        }
        let (db, project, key) = (self.db, self.project, hash.to_be_bytes());
        let id = match db.value("SELECT id FROM texts WHERE project = ? AND hash = ?", params![project, key])? {
            Some(id) => id,
            None => db.insert(
                "INSERT INTO texts (project, hash, data) VALUES (?, ?, ?)",
                params![project, key, compress(text)],
            )?,
        };
        db.run("INSERT OR IGNORE INTO text_uses (text, pool) VALUES (?, ?)", [id, self.pool])?;
        self.index.known.insert(hash, Reference::Text(id));
        Ok(Reference::Text(id))
    }
}
