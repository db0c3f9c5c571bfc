//! What the HTTP API takes and gives, generated from its OpenAPI document.
//!
//! A newer daemon may add fields, which are ignored, and enum values, which arrive as `Other`. So that a newer SDK
//! can add them too, every type is `#[non_exhaustive]`: build one with `new` and its setters.
//!
//! ```
//! use mcpd_sdk::json;
//! use mcpd_sdk::types::{Budget, StartRun};
//!
//! let start = StartRun::new("triage").input(json!({"ticket": 41})).budget(Budget::new().max_cost(2.5));
//! assert_eq!(start.input.as_str(), r#"{"ticket":41}"#);
//! ```

use serde::{Deserialize, Serialize};

macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
            /// A value that is newer than this SDK.
            Other(Box<str>),
        }

        impl $name {
            /// The value as it is on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)*
                    _ => Self::Other(text.into()),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(|text| text.as_str().into())
            }
        }
    };
}

mod generated;
mod json;
mod timestamp;
mod usage;

pub use generated::*;
pub use json::Json;
pub use timestamp::{InvalidTimestamp, Timestamp};

/// Part of a list. A request's `items()` goes through every page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next_cursor: Option<String>,
}

impl Level {
    pub(crate) fn rank(&self) -> Option<usize> {
        [Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Fatal].iter().position(|level| level == self)
    }
}
