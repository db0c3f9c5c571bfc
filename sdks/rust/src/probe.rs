//! Learns two things about a value that `serde_json` does not tell: that it is a string, and that it holds a NaN.

use std::fmt;

use serde::ser::{self, Serialize, Serializer};

/// A copy of the value, if it is a string of at most `limit` bytes.
pub(crate) fn as_text<T: Serialize + ?Sized>(value: &T, limit: usize) -> Option<String> {
    match value.serialize(Probe::Text { limit }) {
        Err(Found::Text(text)) => Some(text),
        _ => None,
    }
}

/// `serde_json` writes NaN and the infinities as null, which would pass for data.
pub(crate) fn has_non_finite<T: Serialize + ?Sized>(value: &T) -> bool {
    matches!(value.serialize(Probe::Numbers), Err(Found::NonFinite))
}

#[derive(Clone, Copy)]
enum Probe {
    Text { limit: usize },
    Numbers,
}

/// Travels as an error, which ends the walk.
#[derive(Debug)]
enum Found {
    Text(String),
    NonFinite,
    Nothing,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe has ended")
    }
}

impl std::error::Error for Found {}

impl ser::Error for Found {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Nothing
    }
}

type Walked<T = ()> = Result<T, Found>;

macro_rules! leaves {
    ($($method:ident($($argument:ty),*)),*) => {$(
        fn $method(self, $(_: $argument),*) -> Walked {
            Ok(())
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($argument:ty),*)),*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Walked {
            value.serialize(self)
        }
    )*};
}

macro_rules! compounds {
    ($($part:ident = $method:ident($($argument:ty),*)),*) => {$(
        type $part = Self;

        fn $method(self, $(_: $argument),*) -> Walked<Self> {
            self.descend()
        }
    )*};
}

macro_rules! parts {
    ($($part:ident { $($method:ident($($key:ty)?)),* }),*) => {$(
        impl ser::$part for Probe {
            type Ok = ();
            type Error = Found;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Walked {
                value.serialize(*self)
            })*

            fn end(self) -> Walked {
                Ok(())
            }
        }
    )*};
}

impl Probe {
    fn descend(self) -> Walked<Self> {
        match self {
            Self::Text { .. } => Err(Found::Nothing),
            Self::Numbers => Ok(self),
        }
    }
}

type Name = &'static str;

impl Serializer for Probe {
    type Ok = ();
    type Error = Found;

    fn serialize_str(self, text: &str) -> Walked {
        match self {
            Self::Text { limit } if text.len() <= limit => Err(Found::Text(text.to_owned())),
            _ => Ok(()),
        }
    }

    fn serialize_f32(self, number: f32) -> Walked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Walked {
        if number.is_finite() { Ok(()) } else { Err(Found::NonFinite) }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, _: u32, _: Name, value: &T) -> Walked {
        value.serialize(self.descend()?)
    }

    leaves! {
        serialize_bool(bool), serialize_char(char), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_none(), serialize_unit(), serialize_unit_struct(Name), serialize_unit_variant(Name, u32, Name)
    }

    wrappers! { serialize_some(), serialize_newtype_struct(Name) }

    compounds! {
        SerializeSeq = serialize_seq(Option<usize>),
        SerializeTuple = serialize_tuple(usize),
        SerializeTupleStruct = serialize_tuple_struct(Name, usize),
        SerializeTupleVariant = serialize_tuple_variant(Name, u32, Name, usize),
        SerializeMap = serialize_map(Option<usize>),
        SerializeStruct = serialize_struct(Name, usize),
        SerializeStructVariant = serialize_struct_variant(Name, u32, Name, usize)
    }
}

parts! {
    SerializeSeq { serialize_element() },
    SerializeTuple { serialize_element() },
    SerializeTupleStruct { serialize_field() },
    SerializeTupleVariant { serialize_field() },
    SerializeMap { serialize_key(), serialize_value() },
    SerializeStruct { serialize_field(Name) },
    SerializeStructVariant { serialize_field(Name) }
}
