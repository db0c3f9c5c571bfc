//! Takes secrets and personal data out of telemetry before it is stored.

mod cards;
mod edits;
mod escapes;
mod keys;
mod pattern;
mod records;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod values;

use self::keys::KeyName;
use self::pattern::Pattern;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Redactor {
    keys: Vec<KeyName>,
    patterns: Vec<Pattern>,
    finds_cards: bool,
}

impl Redactor {
    /// `None` when there is nothing to redact. An error names the setting that is wrong.
    pub fn new(rules: &[String], keys: &[String], patterns: &[String]) -> Result<Option<Self>> {
        let mut redactor = Self::default();
        for rule in given(rules) {
            redactor.add_rule(rule).map_err(|cause| Error::invalid("redact", cause))?;
        }
        for key in given(keys) {
            redactor.keys.push(KeyName::new(key).map_err(|cause| Error::invalid("redact_key", cause))?);
        }
        for pattern in patterns.iter().filter(|pattern| !pattern.is_empty()) {
            redactor.patterns.push(Pattern::new(pattern).map_err(|cause| Error::invalid("redact_pattern", cause))?);
        }
        let has_work = redactor.finds_cards || !redactor.keys.is_empty() || !redactor.patterns.is_empty();
        Ok(has_work.then_some(redactor))
    }
}

/// A variable that is set to nothing gives one blank item.
fn given(items: &[String]) -> impl Iterator<Item = &str> {
    items.iter().map(|item| item.trim()).filter(|item| !item.is_empty())
}
