//! The format of a block. JSON never holds a raw control character, so those mark its structure.
//!
//! ```text
//! block    = { template CHUNK_END } BODIES { 6 * ( template SECTION_END ) }     an empty section is absent
//! template = { JSON text | CHUNK_REF number REF_END | TEXT_REF number REF_END }
//! ```
//!
//! In a chunk, a chunk's number is its id. In a body it is the step from the reference before, or at first from the
//! block's first chunk, which makes a resent history one short pattern that compresses to nearly nothing.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Range;

use zstd::bulk::{Compressor, Decompressor};

use crate::fault::{Fault, Result};

const CHUNK_REF: char = '\x01';
const TEXT_REF: char = '\x02';
const REF_END: char = '\x03';
const BODIES: char = '\x1d';
pub(super) const CHUNK_END: char = '\x1e';
pub(super) const SECTION_END: char = '\x1f';

/// Those of a body, then the name of its span, so that a block alone says what the search index holds for it.
pub(super) const SECTIONS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::telemetry) enum Reference {
    Chunk(i64),
    Text(i64),
}

impl Reference {
    /// `previous` is the last chunk referred to, for a body, and `None` for a chunk.
    pub fn write(self, template: &mut String, previous: &mut Option<i64>) {
        let (marker, number) = match self {
            Self::Text(id) => (TEXT_REF, id),
            Self::Chunk(id) => (CHUNK_REF, id - previous.as_mut().map_or(0, |last| std::mem::replace(last, id))),
        };
        _ = write!(template, "{marker}{number}{REF_END}");
    }
}

/// A template as stretches of JSON, each followed by a reference, except for the last.
pub(in crate::telemetry) fn parts(
    template: &str,
    mut previous: Option<i64>,
) -> impl Iterator<Item = Result<(&str, Option<Reference>)>> {
    template.split(REF_END).map(move |part| {
        let Some(at) = memchr::memrchr2(CHUNK_REF as u8, TEXT_REF as u8, part.as_bytes()) else {
            return Ok((part, None));
        };
        let number: i64 = part[at + 1..].parse().map_err(Fault::corrupt)?;
        let reference = match (part[at..].starts_with(TEXT_REF), &mut previous) {
            (true, _) => Reference::Text(number),
            (false, None) => Reference::Chunk(number),
            (false, Some(last)) => {
                *last += number;
                Reference::Chunk(*last)
            }
        };
        Ok((&part[..at], Some(reference)))
    })
}

pub(in crate::telemetry) struct Block {
    pub pool: i64,
    pub first_chunk: i64,
    text: String,
    chunks: Vec<Range<usize>>,
    sections: Vec<Range<usize>>,
}

impl Block {
    pub fn encode(chunks: &str, bodies: &str) -> Vec<u8> {
        compress(&format!("{chunks}{BODIES}{bodies}"))
    }

    pub fn decode(pool: i64, first_chunk: i64, data: &[u8]) -> Result<Self> {
        let text = decompress(data)?;
        let bodies = text.find(BODIES).ok_or_else(|| Fault::corrupt("a block has no bodies"))?;
        let split = |within: Range<usize>, end: char| {
            let mut start = within.start;
            let ends = memchr::memchr_iter(end as u8, text[within.clone()].as_bytes()).map(|at| within.start + at);
            ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
        };
        let (chunks, sections) = (split(0..bodies, CHUNK_END), split(bodies + 1..text.len(), SECTION_END));
        Ok(Self { pool, first_chunk, text, chunks, sections })
    }

    pub fn size(&self) -> usize {
        self.text.len() + (self.chunks.len() + self.sections.len()) * size_of::<Range<usize>>()
    }

    pub fn chunks(&self) -> impl Iterator<Item = (i64, &str)> {
        (self.first_chunk..).zip(self.chunks.iter().map(|range| &self.text[range.clone()]))
    }

    /// Those of every body. A block that is kept only for its chunks has none.
    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|range| &self.text[range.clone()])
    }

    /// Every chunk and section.
    pub fn templates(&self) -> impl Iterator<Item = &str> {
        self.chunks.iter().chain(&self.sections).map(|range| &self.text[range.clone()])
    }

    pub fn chunk(&self, id: i64) -> Option<&str> {
        Some(&self.text[self.chunks.get(usize::try_from(id - self.first_chunk).ok()?)?.clone()])
    }

    /// One id is left unused after each block, so that blocks without chunks also differ in their first.
    pub fn next_first_chunk(&self) -> i64 {
        self.first_chunk + self.chunks.len() as i64 + 1
    }

    pub fn section(&self, slot: usize, section: usize) -> Result<&str> {
        let range = self.sections.get(slot * SECTIONS + section).ok_or_else(|| Fault::corrupt("a body is missing"))?;
        Ok(&self.text[range.clone()])
    }
}

thread_local! {
    // Setting up a context costs more than a small block does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new({
        let mut compressor = Compressor::new(1).expect("1 is a zstd level");
        compressor.include_checksum(true).expect("zstd has checksums");
        compressor
    });
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(super) fn compress(text: &str) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(text.as_bytes())).expect("compressing into memory cannot fail")
}

pub(in crate::telemetry) fn decompress(data: &[u8]) -> Result<String> {
    let size = zstd::zstd_safe::get_frame_content_size(data).ok().flatten().and_then(|size| u32::try_from(size).ok());
    let size = size.ok_or_else(|| Fault::corrupt("a block has no size"))?;
    let bytes = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(data, size as usize)).map_err(Fault::corrupt)?;
    String::from_utf8(bytes).map_err(Fault::corrupt)
}
