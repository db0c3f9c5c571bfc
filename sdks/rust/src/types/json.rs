use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::{Error, Result, payload};

/// Well past the daemon's limit for a run's values, so that it is the daemon that refuses one, naming size and limit.
const MAX_BYTES: usize = 16 << 20;

/// Any JSON value, kept as text so that its key order and long numbers survive. The default is null.
///
/// ```
/// # use mcpd_sdk::Json;
/// let json = Json::encode(&("pt", 2))?;
/// assert_eq!(json.decode::<(&str, u8)>()?, ("pt", 2));
/// # Ok::<(), mcpd_sdk::Error>(())
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub(crate) Option<Box<RawValue>>);

impl Json {
    /// Fails if the value has no JSON form (NaN included), nests more than 128 deep, or is over 16 MiB.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        payload::encode(value, MAX_BYTES, payload::MAX_DEPTH).map_err(Error::json)
    }

    /// Reads it as a `T`, which may be a [`serde_json::Value`].
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(self.as_str()).map_err(Error::json)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.as_deref().map_or("null", RawValue::get)
    }

    /// Whether it is null, as an absent field is.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// For values that always encode.
    pub(crate) fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(to_raw_value(value).ok())
    }
}

macro_rules! json_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Json {
            fn from(value: $source) -> Self {
                Self::of(&value)
            }
        }
    )*};
}

json_from!(Value, &Value, &str, String, &String, bool, i32, i64, u32, u64, usize);

/// Compares the text, so key order matters.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
