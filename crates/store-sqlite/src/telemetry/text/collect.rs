//! Takes text out of a pool once no body refers to it.

use foldhash::HashSet;
use rusqlite::{Connection, params};

use super::block::{Block, CHUNK_END, Reference, parts};
use super::reader::missing;
use crate::fault::Result;
use crate::sql::Sql;

/// Counts of blocks and shared texts.
#[derive(Default)]
pub(in crate::telemetry) struct Collected {
    pub deleted: i64,
    pub rewritten: i64,
}

/// What the bodies that stay refer to.
#[derive(Default)]
struct Needed {
    chunks: HashSet<i64>,
    texts: HashSet<i64>,
}

impl Needed {
    fn add(&mut self, template: &str, previous: Option<i64>) -> Result<()> {
        for part in parts(template, previous) {
            match part?.1 {
                Some(Reference::Chunk(id)) => _ = self.chunks.insert(id),
                Some(Reference::Text(id)) => _ = self.texts.insert(id),
                None => {}
            }
        }
        Ok(())
    }
}

/// Drops the bodies of the `released` blocks of `pool`. Such a block stays, with no trace, for as long as other bodies
/// need some of its chunks, and its other chunks are left empty so that the numbers hold.
pub(in crate::telemetry) fn collect(db: &Connection, pool: i64, released: &HashSet<i64>) -> Result<Collected> {
    let (mut needed, mut collected) = (Needed::default(), Collected::default());
    // A reference only ever points back, so one pass from the end finds them all.
    let blocks: Vec<i64> =
        db.rows("SELECT id FROM blocks WHERE pool = ? ORDER BY first_chunk DESC", [pool], |row| row.take())?;
    for id in blocks {
        let is_released = released.contains(&id);
        let remains = if is_released && needed.chunks.is_empty() {
            Remains::Nothing
        } else {
            let block = db.row("SELECT first_chunk, data FROM blocks WHERE id = ?", [id], |row| {
                Block::decode(pool, row.take()?, row.blob()?.unwrap_or_default())
            })?;
            sift(&block.ok_or_else(|| missing("block"))?, is_released, &mut needed)?
        };
        match remains {
            Remains::All => {}
            Remains::Chunks(chunks) => {
                let update = "UPDATE blocks SET trace = NULL, data = ? WHERE id = ?";
                db.run(update, params![Block::encode(&chunks, ""), id])?;
                collected.rewritten += 1;
            }
            Remains::Nothing => collected.deleted += db.run("DELETE FROM blocks WHERE id = ?", [id])? as i64,
        }
    }
    let texts: Vec<i64> = db.rows("SELECT text FROM text_uses WHERE pool = ?", [pool], |row| row.take())?;
    for text in texts.into_iter().filter(|text| !needed.texts.contains(text)) {
        db.run("DELETE FROM text_uses WHERE text = ? AND pool = ?", [text, pool])?;
        let unused = "DELETE FROM texts WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM text_uses WHERE text = ?1)";
        collected.deleted += db.run(unused, [text])? as i64;
    }
    // They are hashes of messages, and do not say of which trace.
    db.run("DELETE FROM anchors WHERE pool = ?", [pool])?;
    Ok(collected)
}

enum Remains {
    All,
    Chunks(String),
    Nothing,
}

/// Adds what `block` still refers to, and says what is left of it.
fn sift(block: &Block, is_released: bool, needed: &mut Needed) -> Result<Remains> {
    let keeps_bodies = !is_released && block.sections().next().is_some();
    for section in block.sections().filter(|_| keeps_bodies) {
        needed.add(section, Some(block.first_chunk))?;
    }
    let (mut chunks, mut is_changed): (Vec<(i64, &str)>, _) = (block.chunks().collect(), is_released);
    for (id, chunk) in chunks.iter_mut().rev() {
        if needed.chunks.remove(id) || keeps_bodies {
            needed.add(chunk, None)?;
        } else {
            is_changed |= !std::mem::take(chunk).is_empty();
        }
    }
    Ok(if !is_changed {
        Remains::All
    } else if chunks.iter().all(|(_, chunk)| chunk.is_empty()) {
        Remains::Nothing
    } else {
        Remains::Chunks(chunks.iter().fold(String::new(), |mut all, (_, chunk)| {
            all.push_str(chunk);
            all.push(CHUNK_END);
            all
        }))
    })
}
