//! Replacements by byte range, so that everything else stays as it came.

use std::ops::Range;

const MARK: &str = "[REDACTED]";

pub(super) struct Edit {
    pub range: Range<usize>,
    /// For a whole JSON value, whose mark needs quotes: how many backslashes go before each.
    pub quote_escapes: Option<usize>,
}

impl Edit {
    pub fn of_text(range: Range<usize>) -> Self {
        Self { range, quote_escapes: None }
    }

    pub fn of_value(range: Range<usize>) -> Self {
        Self { range, quote_escapes: Some(0) }
    }
}

/// Puts edits in order, and joins those that touch.
pub(super) fn merge(edits: &mut Vec<Edit>) {
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup_by(|next, kept| {
        let touches = next.range.start <= kept.range.end;
        if touches {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        touches
    });
}

/// `edits` are in order and apart. `None` if there are none.
pub(super) fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    edits.first()?;
    let (mut edited, mut done) = (String::with_capacity(text.len()), 0);
    for Edit { range, quote_escapes } in edits {
        let quote = quote_escapes.map_or_else(String::new, |count| "\\".repeat(count) + "\"");
        edited.extend([&text[done..range.start], &quote, MARK, &quote]);
        done = range.end;
    }
    Some(edited + &text[done..])
}
