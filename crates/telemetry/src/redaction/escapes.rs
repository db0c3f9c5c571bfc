//! Reads through backslash escapes, and finds the way back to the bytes that came.

use std::borrow::Cow;
use std::ops::Range;

use super::edits::Edit;

/// A backslash that starts no escape stays, since `raw` may be any text.
pub(super) fn unescape(raw: &str) -> Cow<'_, str> {
    let (mut plain, mut done) = (String::new(), 0);
    for (range, meant) in escapes(raw) {
        plain.push_str(&raw[done..range.start]);
        plain.push(meant);
        done = range.end;
    }
    if done == 0 { raw.into() } else { (plain + &raw[done..]).into() }
}

/// Turns ordered edits of `unescape(raw)` into edits of a text that has `raw` at `offset`.
pub(super) fn lift(raw: &str, offset: usize, edits: Vec<Edit>) -> impl Iterator<Item = Edit> {
    let (mut escapes, mut saved) = (escapes(raw).peekable(), 0);
    let mut place = move |plain: usize| {
        while let Some((range, meant)) = escapes.next_if(|(range, _)| range.start - saved < plain) {
            saved += range.len() - meant.len_utf8();
        }
        offset + plain + saved
    };
    edits.into_iter().map(move |Edit { range, quote_escapes }| Edit {
        range: place(range.start)..place(range.end),
        quote_escapes: quote_escapes.map(|count| 2 * count + 1),
    })
}

fn escapes(raw: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut next = 0;
    memchr::memchr_iter(b'\\', raw.as_bytes()).filter_map(move |at| {
        let (length, meant) = if at < next { None } else { escape(&raw[at..]) }?;
        next = at + length;
        Some((at..next, meant))
    })
}

/// The length and meaning of the escape that `text` starts with.
fn escape(text: &str) -> Option<(usize, char)> {
    let code_unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let meant = match *text.as_bytes().get(1)? {
        b'u' => {
            let units = [code_unit(0)?, code_unit(6).unwrap_or(0)];
            let meant = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((6 * meant.len_utf16(), meant));
        }
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        itself @ (b'"' | b'\'' | b'\\' | b'/') => char::from(itself),
        _ => return None,
    };
    Some((2, meant))
}
