//! Finds what to redact in JSON and in text, each of which may hold the other.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::edits::{self, Edit};
use super::escapes::{lift, unescape};
use super::values::{closing_quote, json_end, last_key, value_after};
use super::{Redactor, cards, keys};

/// Each layer of escapes costs one more pass. At this depth a quote has 255 backslashes before it.
const MAX_LAYERS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Payload,
    /// Attributes or metadata, whose top level may have correlation ids.
    Labels,
}

impl Redactor {
    /// `None` if nothing is to change.
    pub(super) fn redacted_text(&self, text: &str) -> Option<String> {
        edits::apply(text, &self.in_text(text, 0))
    }

    pub(super) fn redacted_json(&self, json: &str, holds: Holds) -> Option<String> {
        edits::apply(json, &self.in_json(json, holds, 0))
    }

    /// `json` is valid, and stays so. It does not recurse into lists and objects, so any depth is safe.
    fn in_json(&self, json: &str, holds: Holds, layer: usize) -> Vec<Edit> {
        let (mut edits, mut at, mut depth, mut pending_key) = (Vec::new(), 0, 0, None);
        while let Some(&first) = json.as_bytes().get(at) {
            if first.is_ascii_whitespace() || b":,}]".contains(&first) {
                depth -= usize::from(matches!(first, b'}' | b']'));
                at += 1;
                continue;
            }
            let key = pending_key.take().map(unescape).unwrap_or_default();
            let is_kept = |key: &str| holds == Holds::Labels && depth == 1 && keys::is_kept(key);
            let (start, is_number) = (at, matches!(first, b'-' | b'0'..=b'9'));
            let is_id = !matches!(first, b'{' | b'[') && is_kept(&key);
            if matches!(first, b't' | b'f' | b'n') || is_id || (is_number && keys::counts_tokens(&key)) {
                at = json_end(json, start);
            } else if self.is_named(&key) {
                at = json_end(json, start);
                edits.push(Edit::of_value(start..at));
            } else if is_number {
                at = json_end(json, start);
                if self.matches_integer(&json[start..at]) {
                    edits.push(Edit::of_value(start..at));
                }
            } else if first == b'"' {
                at = closing_quote(json, start) + 1;
                let raw = &json[start + 1..at - 1];
                let is_key = json[at..].trim_ascii_start().starts_with(':');
                pending_key = is_key.then_some(raw);
                let found = self.in_text(&unescape(raw), layer + 1);
                if !(found.is_empty() || (is_key && (is_kept(raw) || keys::counts_tokens(raw)))) {
                    edits.extend(lift(raw, start + 1, found));
                }
            } else {
                (at, depth) = (at + 1, depth + 1);
            }
        }
        edits
    }

    fn in_text(&self, text: &str, layer: usize) -> Vec<Edit> {
        let may_descend = layer < MAX_LAYERS;
        let may_be_json = text.trim_ascii_start().starts_with(['{', '[', '"']);
        if may_descend && may_be_json && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            return self.in_json(text, Holds::Payload, layer);
        }
        let mut edits = Vec::new();
        let mut found = |range| edits.push(Edit::of_text(range));
        self.find_matches(text, &mut found);
        self.find_named_values(text, &mut found);
        // JSON that is cut off, or quoted in a sentence, still has its escapes.
        let plain = unescape(text);
        if may_descend && plain.len() < text.len() {
            edits.extend(lift(text, 0, self.in_text(&plain, layer + 1)));
        }
        edits::merge(&mut edits);
        edits
    }

    fn find_matches(&self, text: &str, found: &mut impl FnMut(Range<usize>)) {
        for pattern in &self.patterns {
            pattern.find(text, found);
        }
        if self.finds_cards {
            cards::find(text, found);
        }
    }

    /// As in a header, a query string, a command line or a Python `repr`.
    fn find_named_values(&self, text: &str, found: &mut impl FnMut(Range<usize>)) {
        let mut done = 0;
        for separator in memchr::memchr2_iter(b':', b'=', text.as_bytes()) {
            let Some(key) = text.get(done..separator).map(last_key).filter(|key| self.is_named(key)) else { continue };
            let range = value_after(text, separator);
            let value = &text[range.clone()];
            let is_count = keys::counts_tokens(key) && value.starts_with(|first: char| first.is_ascii_digit());
            done = range.end;
            if !is_count && !matches!(value, "" | "null" | "None" | "true" | "True" | "false" | "False") {
                found(range);
            }
        }
    }

    fn is_named(&self, key: &str) -> bool {
        self.keys.iter().any(|name| name.matches(key))
    }

    /// A fraction is a measurement, whatever its digits look like.
    fn matches_integer(&self, number: &str) -> bool {
        let mut matches = false;
        if !number.contains(['.', 'e', 'E']) {
            self.find_matches(number, &mut |_| matches = true);
        }
        matches
    }
}
