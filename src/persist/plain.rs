//! Plain data: numbers, text, lists and records, and how our types become it.

use rmpv::Value;

use super::field::Field;
use crate::error::{Error, Result};
use crate::simd::{self, LANES, Lanes};

/// A type that is saved and read without knowing anything around it.
pub(crate) trait Plain: Sized {
    fn write(&self) -> Result<Value>;
    fn read(field: Field) -> Result<Self>;

    fn write_all(items: &[Self]) -> Result<Value> {
        list(items.iter().map(Self::write))
    }

    fn read_all(field: Field) -> Result<Vec<Self>> {
        field.items()?.map(Self::read).collect()
    }
}

impl Field<'_> {
    pub fn read<T: Plain>(self) -> Result<T> {
        T::read(self)
    }
}

/// What [`record!`] takes as a field.
pub(super) trait Part {
    fn into_value(self) -> Result<Value>;
}

impl Part for Result<Value> {
    fn into_value(self) -> Self {
        self
    }
}

impl Part for Option<Result<Value>> {
    fn into_value(self) -> Result<Value> {
        self.unwrap_or(Ok(Value::Nil))
    }
}

impl Part for &str {
    fn into_value(self) -> Result<Value> {
        Ok(self.into())
    }
}

impl<T: Plain> Part for &T {
    fn into_value(self) -> Result<Value> {
        self.write()
    }
}

/// A record of these fields, or the first error among them.
macro_rules! record {
    ($($name:ident: $part:expr),* $(,)?) => {
        $crate::persist::plain::named(vec![
            $((stringify!($name), $crate::persist::plain::Part::into_value($part))),*
        ])
    };
}
pub(super) use record;

pub(super) fn named(fields: Vec<(&str, Result<Value>)>) -> Result<Value> {
    let mut pairs = Vec::with_capacity(fields.len());
    for (name, value) in fields {
        pairs.push((name.into(), value?));
    }
    Ok(Value::Map(pairs))
}

/// One record with the fields of two.
pub(super) fn merged(first: Result<Value>, second: Result<Value>) -> Result<Value> {
    match (first?, second?) {
        (Value::Map(mut fields), Value::Map(more)) => {
            fields.extend(more);
            Ok(Value::Map(fields))
        }
        _ => Err(Error::invalid(format_args!("a record is malformed"))),
    }
}

/// Working state, for [`Field::working`]. It is left out if a number in it is not finite.
pub(super) fn working(revision: u64, state: Result<Value>) -> Result<Value> {
    match merged(record! { revision: &revision }, state) {
        Err(Error::Diverged { .. }) => Ok(Value::Nil),
        outcome => outcome,
    }
}

pub(super) fn list(items: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    items.collect::<Result<_>>().map(Value::Array)
}

/// The most numbers in one binary, since MessagePack's end at 4 GB.
const PACKED: usize = 1 << 20;

/// Floats as the little-endian bytes of one binary, or of a list of them if they are very many.
/// They must be finite, or the file would not load.
pub(crate) fn numbers(mut values: impl Iterator<Item = f64>) -> Result<Value> {
    let mut parts = Vec::new();
    loop {
        let mut bytes = Vec::new();
        bytes.try_reserve(8 * values.size_hint().0.min(PACKED))?;
        values.by_ref().take(PACKED).try_for_each(|value| -> Result<()> {
            bytes.try_reserve(8)?;
            bytes.extend_from_slice(&finite(value)?.to_le_bytes());
            Ok(())
        })?;
        let is_last = bytes.len() < 8 * PACKED;
        if is_last && parts.is_empty() {
            return Ok(Value::Binary(bytes));
        }
        parts.push(Value::Binary(bytes));
        if is_last {
            return Ok(Value::Array(parts));
        }
    }
}

#[inline]
fn finite(value: f64) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::DIVERGED) }
}

/// Implements [`Plain`] for a struct whose fields are, each perhaps within a range.
macro_rules! plain {
    ($type:ident { $($name:ident $(in $range:expr)?),* $(,)? }) => {
        impl $crate::persist::plain::Plain for $type {
            fn write(&self) -> $crate::error::Result<rmpv::Value> {
                $crate::persist::plain::record! { $($name: &self.$name),* }
            }

            fn read(record: $crate::persist::field::Field) -> $crate::error::Result<Self> {
                Ok(Self { $($name: record.get(stringify!($name))$(.within($range))?.read()?),* })
            }
        }
    };
}
pub(super) use plain;

impl Plain for f64 {
    fn write(&self) -> Result<Value> {
        finite(*self).map(Value::F64)
    }

    fn read(field: Field) -> Result<Self> {
        field.number()
    }

    fn write_all(items: &[Self]) -> Result<Value> {
        numbers(items.iter().copied())
    }

    fn read_all(field: Field) -> Result<Vec<Self>> {
        field.numbers()
    }
}

macro_rules! counts {
    ($($type:ty),*) => {$(
        impl Plain for $type {
            fn write(&self) -> Result<Value> {
                Ok((*self).into())
            }

            fn read(field: Field) -> Result<Self> {
                field.count()?.try_into().map_err(|_| field.must_be("smaller"))
            }
        }
    )*};
}
counts!(u8, u32, u64, usize);

impl Plain for bool {
    fn write(&self) -> Result<Value> {
        Ok((*self).into())
    }

    fn read(field: Field) -> Result<Self> {
        field.flag()
    }
}

impl Plain for String {
    fn write(&self) -> Result<Value> {
        Ok(self.as_str().into())
    }

    fn read(field: Field) -> Result<Self> {
        field.text().map(Self::from)
    }
}

impl<T: Plain> Plain for Option<T> {
    fn write(&self) -> Result<Value> {
        self.as_ref().map(T::write).into_value()
    }

    fn read(field: Field) -> Result<Self> {
        field.present().map(T::read).transpose()
    }
}

impl<T: Plain> Plain for Vec<T> {
    fn write(&self) -> Result<Value> {
        T::write_all(self)
    }

    fn read(field: Field) -> Result<Self> {
        T::read_all(field)
    }
}

impl<T: Plain, const N: usize> Plain for [T; N] {
    fn write(&self) -> Result<Value> {
        T::write_all(self)
    }

    fn read(field: Field) -> Result<Self> {
        T::read_all(field)?.try_into().map_err(|_| field.must_be(format_args!("{N} in number")))
    }
}

impl Plain for Lanes {
    fn write(&self) -> Result<Value> {
        self.0.write()
    }

    fn read(field: Field) -> Result<Self> {
        field.read().map(Self)
    }

    fn write_all(vectors: &[Self]) -> Result<Value> {
        numbers(simd::numbers(vectors).iter().copied())
    }

    fn read_all(field: Field) -> Result<Vec<Self>> {
        Ok(field.table(LANES)?.0.as_chunks().0.iter().copied().map(Self).collect())
    }
}
