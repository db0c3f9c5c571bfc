//! Key names, whatever their case and separators.

/// The letters and digits of a name, in lower case.
#[derive(Debug)]
pub(super) struct KeyName(String);

impl KeyName {
    pub fn new(name: &str) -> Result<Self, String> {
        let letters: String = name.chars().filter(|letter| letter.is_alphanumeric()).map(lower).collect();
        if letters.is_empty() {
            return Err(format!("expected a name with a letter or a digit, got {name:?}"));
        }
        Ok(Self(letters))
    }

    /// A number may follow the name, as in `password2` or a flattened list's `cookie.0`.
    pub fn matches(&self, key: &str) -> bool {
        let unnumbered = key.trim_end_matches(|last: char| last.is_ascii_digit());
        ends_with_words(key, &self.0) || (unnumbered.len() < key.len() && ends_with_words(unnumbered, &self.0))
    }
}

/// For the top level of attributes and metadata: ids that join records, and what charts are drawn from.
pub(super) fn is_kept(key: &str) -> bool {
    const IDS: [&str; 9] =
        ["traceid", "spanid", "sessionid", "conversationid", "threadid", "userid", "runid", "stepid", "responseid"];
    matches!(key, "mcpd.step.path" | "mcpd.distribution") || IDS.iter().any(|id| ends_with_words(key, id))
}

/// Whether a number under `key` measures a model's tokens.
pub(super) fn counts_tokens(key: &str) -> bool {
    ["tokens", "tokencount", "firsttoken", "pertoken"].iter().any(|name| ends_with_words(key, name))
        || key.contains("token_count.")
        || key.contains("tokens_details.")
}

/// Whether the last words of `key` spell `letters`.
fn ends_with_words(key: &str, letters: &str) -> bool {
    let (mut own, mut start) = (key.char_indices().rev().filter(|(_, letter)| letter.is_alphanumeric()), 0);
    for wanted in letters.chars().rev() {
        match own.next() {
            Some((at, letter)) if lower(letter) == wanted => start = at,
            _ => return false,
        }
    }
    let Some(before) = key[..start].chars().next_back().filter(|before| before.is_alphabetic()) else { return true };
    let mut word = key[start..].chars();
    word.next().is_some_and(char::is_uppercase)
        && (before.is_lowercase() || word.next().is_some_and(char::is_lowercase))
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}
