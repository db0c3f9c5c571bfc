//! Each mutation makes one change to an input, and may take a piece from a second, the donor.

use std::ops::Range;

use fastrand::Rng;
use mcpd_model::json::{Token, tokens};
use serde_json::json;

/// What means something to one of the grammars, and characters that change length with their case or form.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\"", "'", "\\", "(", ")", "[", "]", "{", "}", ",", ":", ".", "-", "+", "*", "/", "#", "?", "$", "${", "$${", "=",
    "!=", ">", "<=", " ", " OR ", " AND ", "NOT ", "\n", "\r\n", "\0", "“", "”", "é", "ß", "İ", "ﷺ", "注", "😀", "\u{301}",
    "\u{3000}", "\u{feff}", "\\u", "\\ud83d", "\\ude00", "\\x", "None", "NaN", "L", "W", "0", "9", "f", "e9", "ms", "y",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "-0.0", "1", "-1", "0.5", "31", "60", "1e-400", "1e308", "1e999", "4294967296", "9223372036854775807",
    "-9223372036854775808", "18446744073709551615", "340282366920938463463374607431768211456",
];

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "null", "true", "[]", "{}", "[null]", "[[]]", "[{}]", r#""""#, r#"{"":0}"#, r#""\ud83d""#, r#"{"\udc00":"${input}"}"#,
    r#""${input}""#, r#""${item}""#, r#""2262-04-11T23:47:16.854775807Z""#, r#""1970-01-01T00:00:00Z""#,
];

/// Around each limit on depth, and far enough past them to overflow a stack.
const DEPTHS: [usize; 8] = [1, 2, 30, 60, 120, 127, 129, 20_000];

fn pick(rng: &mut Rng, texts: &[&'static str]) -> &'static [u8] {
    rng.choice(texts).unwrap().as_bytes()
}

fn stretch(rng: &mut Rng, length: usize) -> Range<usize> {
    let (start, most) = (rng.usize(..=length), *rng.choice(&[1, 4, 32]).unwrap());
    start..length.min(start + rng.usize(..=most))
}

fn replace(input: &[u8], range: Range<usize>, with: &[u8]) -> Vec<u8> {
    [&input[..range.start], with, &input[range.end..]].concat()
}

pub fn bytes(rng: &mut Rng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let range = stretch(rng, input.len());
    let point = range.start..range.start;
    match rng.u8(..16) {
        0 => input[..range.start].to_vec(),
        1 | 2 => replace(input, range, b""),
        3 => replace(input, range, &[rng.u8(..)]),
        4 | 5 => replace(input, range, &donor[stretch(rng, donor.len())]),
        6 => [input, b" ", donor].concat(),
        7 => replace(input, point, &input[range].repeat(rng.usize(..40))),
        8 => replace(input, point, &pick(rng, PIECES).repeat(*rng.choice(&DEPTHS).unwrap())),
        9 | 10 => {
            let start = (range.start..input.len()).find(|at| input[*at].is_ascii_digit()).unwrap_or(range.start);
            let digits = input[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            replace(input, start..start + digits, pick(rng, NUMBERS))
        }
        11 => replace(input, range, pick(rng, PIECES)),
        _ => replace(input, point, pick(rng, PIECES)),
    }
}

/// Works on the text, because a tree could not hold repeated keys, lone surrogates or great depth.
pub fn json(rng: &mut Rng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let Some(range) = rng.choice(values(input)).filter(|_| rng.u8(..10) > 0) else { return bytes(rng, input, donor) };
    let old = &input[range.clone()];
    let given = rng.choice(values(donor)).map_or(donor, |range| &donor[range]);
    let new = match (rng.u8(..10), serde_json::from_slice::<String>(old)) {
        // A string may hold JSON, a template or a time.
        (..5, Ok(text)) => {
            let given = serde_json::from_slice::<String>(given).map_or(given.to_vec(), String::into_bytes);
            json!(String::from_utf8_lossy(&json(rng, text.as_bytes(), &given))).to_string().into_bytes()
        }
        (0 | 1 | 5, _) => pick(rng, NUMBERS).to_vec(),
        (2 | 6, _) => pick(rng, VALUES).to_vec(),
        (7, _) => {
            let wrappers = [("[", "]"), (r#"{"not":"#, "}"), (r#"{"arrayValue":{"values":["#, "]}}")];
            let ((open, close), depth) = (rng.choice(wrappers).unwrap(), rng.choice(DEPTHS).unwrap());
            [open.repeat(depth).as_bytes(), old, close.repeat(depth).as_bytes()].concat()
        }
        (3, _) => [old, b",", old].concat(),
        _ => given.to_vec(),
    };
    replace(input, range, &new)
}

/// Where the keys and values are.
fn values(input: &[u8]) -> Vec<Range<usize>> {
    let Ok(text) = str::from_utf8(input) else { return Vec::new() };
    let (mut found, mut open, mut done) = (Vec::new(), Vec::new(), 0);
    for token in tokens(text) {
        if let Token::Close(at) | Token::Comma(at) = token {
            found.extend(text[done..at].find(char::is_alphanumeric).map(|start| done + start..at));
        }
        done = match &token {
            Token::String(range) => range.end,
            Token::Open(at) | Token::Close(at) | Token::Comma(at) => at + 1,
        };
        match token {
            Token::String(range) => found.push(range),
            Token::Open(at) => open.push(at),
            Token::Close(at) => found.extend(open.pop().map(|start| start..at + 1)),
            Token::Comma(_) => {}
        }
    }
    found
}

/// Changes one field at any depth and mends the lengths around it, so that the change reaches the convention readers.
pub fn protobuf(rng: &mut Rng, input: &[u8], donor: &[u8]) -> Vec<u8> {
    let Some(own) = fields(input).filter(|own| !own.is_empty()) else { return json(rng, input, donor) };
    // Half of the time by size, which favours spans and payloads over the resource and ids.
    let at = rng.usize(..input.len());
    let field = if rng.bool() { own.iter().find(|field| field.whole.contains(&at)) } else { rng.choice(&own) }.unwrap();
    let alike = fields(donor).unwrap_or_default().into_iter().filter(|other| other.tag == field.tag);
    let given = rng.choice(alike.collect::<Vec<_>>()).map_or(&[][..], |other| &donor[other.value]);
    let old = &input[field.value.clone()];
    let delimited = |value: &[u8]| [&varint(field.tag), &varint(value.len() as u64), value].concat();
    let number = rng.choice([0, 1, 1 << 32, i64::MAX as u64, 1 << 63, u64::MAX, f64::INFINITY.to_bits()]).unwrap();
    let new = match (rng.u8(..40), field.tag & 7) {
        (0, _) => return bytes(rng, input, donor),
        (1, _) => Vec::new(),
        (2, _) => input[field.whole.clone()].repeat(2),
        // In an attribute's value, this is another type.
        (3, _) => [varint(rng.u64(1..8) << 3), varint(number)].concat(),
        (4 | 5, 2) => delimited(given),
        (_, 2) => delimited(&protobuf(rng, old, given)),
        (_, 0) => [varint(field.tag), varint(number)].concat(),
        _ => [&varint(field.tag), &number.to_le_bytes()[..old.len()]].concat(),
    };
    replace(input, field.whole.clone(), &new)
}

struct Field {
    tag: u64,
    whole: Range<usize>,
    value: Range<usize>,
}

/// `None` if `message` is not one.
fn fields(message: &[u8]) -> Option<Vec<Field>> {
    let varint_at = |at: usize| {
        let length = message[at..].iter().take(10).position(|byte| *byte < 0x80)? + 1;
        let value = message[at..at + length].iter().rfold(0, |value, byte| (value << 7) | u64::from(byte & 0x7f));
        Some((value, at + length))
    };
    let (mut found, mut at) = (Vec::new(), 0);
    while at < message.len() {
        let (tag, start) = varint_at(at)?;
        let value = match tag & 7 {
            0 => start..varint_at(start)?.1,
            1 => start..start + 8,
            2 => varint_at(start).map(|(length, start)| start..start.saturating_add(length as usize))?,
            5 => start..start + 4,
            _ => return None,
        };
        message.get(value.clone())?;
        let whole = at..value.end;
        at = value.end;
        found.push(Field { tag, whole, value });
    }
    Some(found)
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], varint(value >> 7)].concat() }
}
