//! Payment card numbers. One number in ten passes the Luhn check, so the issuer, length and grouping must fit too.

use std::ops::Range;

const MAX_DIGITS: usize = 19;

pub(super) fn find(text: &str, found: &mut impl FnMut(Range<usize>)) {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(skipped) = bytes[at..].iter().position(u8::is_ascii_digit) {
        let start = at + skipped;
        let is_part_of_more = match bytes[..start] {
            [.., before, b'.'] => before.is_ascii_digit(),
            [.., before] => before.is_ascii_alphabetic(),
            [] => false,
        };
        let end = if is_part_of_more { None } else { card_end(text, start) };
        end.inspect(|&end| found(start..end));
        at = end.unwrap_or_else(|| start + count_digits(&bytes[start..]));
    }
}

/// The end of the shortest card that starts at `start`, since an expiry date or a security code may follow it.
fn card_end(text: &str, start: usize) -> Option<usize> {
    let (bytes, mut digits, mut count, mut at) = (text.as_bytes(), [0; MAX_DIGITS], 0, start);
    loop {
        let group = count_digits(&bytes[at..]);
        digits.get_mut(count..count + group)?.copy_from_slice(&bytes[at..at + group]);
        (count, at) = (count + group, at + group);
        if is_issued(&digits[..count]) && passes_luhn(&digits[..count]) {
            return (!bytes.get(at).is_some_and(u8::is_ascii_alphabetic)).then_some(at);
        }
        let separator = text[at..].chars().next().filter(|next| matches!(next, ' ' | '-' | '\u{a0}'))?;
        if !matches!(group, 4 | 6) {
            return None;
        }
        at += separator.len_utf8();
    }
}

fn count_digits(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn is_issued(digits: &[u8]) -> bool {
    match digits {
        [b'4', ..] => matches!(digits.len(), 13 | 16 | 19),
        [b'3', b'4' | b'7', ..] => digits.len() == 15,
        [b'3', b'0' | b'6' | b'8' | b'9', ..] => matches!(digits.len(), 14 | 16),
        [b'2', b'2'..=b'7', ..] | [b'5', ..] => digits.len() == 16,
        [b'3', b'5', ..] | [b'6', ..] => matches!(digits.len(), 16 | 19),
        _ => false,
    }
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| u32::from(digit - b'0') * by);
    weighted.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}
