//! Captures the user's values, within bounds, as they are when set.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use crate::client::Core;
use crate::error::contain;
use crate::{Json, probe};

// The daemon's limits for one value.
pub(crate) const MAX_BYTES: usize = 4 << 20;
pub(crate) const MAX_DEPTH: usize = 128;

#[derive(Clone, Default)]
pub(crate) enum Payload {
    #[default]
    Null,
    /// A string is only copied. The exporter escapes it, which costs several times more.
    Text(String),
    Encoded(Json),
}

impl Payload {
    pub fn capture<T: Serialize + ?Sized>(core: &Core, value: &T) -> Self {
        Self::capture_within(core, value, MAX_BYTES, MAX_DEPTH)
    }

    fn capture_within<T: Serialize + ?Sized>(core: &Core, value: &T, bytes: usize, depth: usize) -> Self {
        // An escape can take six bytes.
        if let Ok(Some(text)) = contain(|| probe::as_text(value, bytes.saturating_sub(2) / 6)) {
            return Self::Text(text);
        }
        encode(value, bytes, depth).map(Self::Encoded).unwrap_or_else(|cause| {
            core.warn(format_args!("a value was cut: {cause}"));
            Self::Text(cut(&cause))
        })
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Text(text) => text.len(),
            Self::Encoded(json) => json.as_str().len(),
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::default(),
            Self::Text(text) => Json::of(text),
            Self::Encoded(json) => json.clone(),
        }
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Text(text) => text.serialize(serializer),
            Self::Encoded(json) => json.serialize(serializer),
        }
    }
}

/// What stands in for a value that could not be kept.
pub(crate) fn cut(cause: &str) -> String {
    format!("[mcpd: cut, {cause:.200}]")
}

/// Attributes or metadata. The values share the room of one, and a bad one does not cost the others.
#[derive(Clone, Default)]
pub(crate) struct Object {
    values: BTreeMap<Cow<'static, str>, Payload>,
    size: usize,
}

impl Object {
    /// Apart from [`Self::insert`], since the user's `Serialize` must not run under a lock.
    pub fn capture<T: Serialize + ?Sized>(core: &Core, value: &T) -> Payload {
        Payload::capture_within(core, value, MAX_BYTES, MAX_DEPTH - 1)
    }

    pub fn insert(&mut self, key: Cow<'static, str>, mut value: Payload) {
        if let Some(old) = self.values.remove(&key) {
            self.size -= key.len() + old.size();
        }
        if self.size + key.len() + value.size() > MAX_BYTES {
            value = Payload::Text(cut("too large"));
        }
        self.size += key.len() + value.size();
        self.values.insert(key, value);
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn to_json(&self) -> Json {
        if self.values.is_empty() { Json::default() } else { Json::of(&self.values) }
    }
}

/// Encodes a value, and gives up as soon as it is too large or, as a cycle is, too deep.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, bytes: usize, depth: usize) -> Result<Json, String> {
    contain(|| {
        let (mut text, mut has_null) = (Bounded { text: Vec::with_capacity(128), limit: bytes }, false);
        let formatter = Shallow { depth_left: depth, has_null: &mut has_null };
        let mut serializer = serde_json::Serializer::with_formatter(&mut text, formatter);
        value.serialize(&mut serializer).map_err(|error| error.to_string())?;
        if has_null && probe::has_non_finite(value) {
            return Err("a number is not finite".to_owned());
        }
        let text = String::from_utf8(text.text).map_err(|error| error.to_string())?;
        RawValue::from_string(text).map(|raw| Json(Some(raw))).map_err(|error| error.to_string())
    })?
}

struct Bounded {
    text: Vec<u8>,
    limit: usize,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.text.len() + bytes.len() > self.limit {
            return Err(io::Error::other("too large"));
        }
        self.text.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Shallow<'a> {
    depth_left: usize,
    has_null: &'a mut bool,
}

impl Shallow<'_> {
    fn open<W: Write + ?Sized>(&mut self, writer: &mut W, bracket: u8) -> io::Result<()> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or_else(|| io::Error::other("nested too deeply"))?;
        writer.write_all(&[bracket])
    }

    fn close<W: Write + ?Sized>(&mut self, writer: &mut W, bracket: u8) -> io::Result<()> {
        self.depth_left += 1;
        writer.write_all(&[bracket])
    }
}

impl Formatter for Shallow<'_> {
    fn write_null<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.has_null = true;
        writer.write_all(b"null")
    }

    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b'[')
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b'{')
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b'}')
    }
}
