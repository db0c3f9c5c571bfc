//! The matches of a regular expression, in linear time.

use std::ops::Range;

use regex::{Match, Regex};

/// A pattern with a group of this name redacts only that group.
const GROUP: &str = "value";

/// One search is linear, but with a pattern such as `a.*z|a` each reads to the end of the text, and all together are
/// quadratic. So only this many may, and the rest look [`LOOK_AHEAD`] bytes for a longer match.
const FULL_SEARCHES: usize = 64;
const LOOK_AHEAD: usize = 1_024;

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    has_group: bool,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(source).map_err(|cause| format!("{source:?} is not a regular expression: {cause}"))?;
        if regex.is_match("") {
            return Err(format!("expected a pattern that needs at least one character, got {source:?}"));
        }
        Ok(Self { has_group: regex.capture_names().any(|name| name == Some(GROUP)), regex })
    }

    pub fn find(&self, text: &str, found: &mut impl FnMut(Range<usize>)) {
        let mut from = 0;
        for searches in 0.. {
            let next = if searches < FULL_SEARCHES {
                self.regex.find_at(text, from).map(|whole| (text, whole))
            } else {
                self.find_nearby(text, from)
            };
            let Some((searched, whole)) = next else { return };
            let group = || self.regex.captures_at(searched, whole.start())?.name(GROUP);
            let part = self.has_group.then(group).flatten().unwrap_or(whole);
            if !part.is_empty() {
                found(part.range());
            }
            if whole.end() == text.len() {
                return;
            }
            from = text.ceil_char_boundary(whole.end() + usize::from(whole.is_empty()));
        }
    }

    /// Gives the start of `text` that it searched, and the match.
    fn find_nearby<'a>(&self, text: &'a str, from: usize) -> Option<(&'a str, Match<'a>)> {
        let (earliest_end, mut reach) = (self.regex.shortest_match_at(text, from)?, LOOK_AHEAD);
        loop {
            let searched = &text[..text.ceil_char_boundary(earliest_end + reach)];
            let whole = self.regex.find_at(searched, from)?;
            // A match that comes near the cut may go on past it.
            if whole.end() <= earliest_end + reach / 2 || searched.len() == text.len() {
                return Some((searched, whole));
            }
            reach *= 2;
        }
    }
}
