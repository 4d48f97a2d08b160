//! A named part of a saved model, and the ranges that its numbers must lie in.

use std::fmt::Display;

use rmpv::ValueRef;

use crate::error::{DIVERGED, Error, MAX_MAGNITUDE, Result};

/// The least and the greatest number allowed.
pub(crate) type Range = (f64, f64);

pub(super) const FINITE: Range = (f64::MIN, f64::MAX);
pub(super) const NON_NEGATIVE: Range = (0.0, f64::MAX);
pub(super) const FRACTION: Range = (0.0, 1.0);
/// What a user's sample may hold.
pub(super) const SAMPLE: Range = (-MAX_MAGNITUDE, MAX_MAGNITUDE);
/// What is computed from samples and in their units, and the size of such a thing.
pub(super) const ESTIMATE: Range = (-DIVERGED, DIVERGED);
pub(super) const SIZE: Range = (0.0, DIVERGED);
/// The square of a size.
pub(super) const SQUARE: Range = (0.0, DIVERGED * DIVERGED);
/// Counts, which stay exact as floats and cannot overflow as integers.
pub(super) const COUNT: Range = (0.0, (1u64 << 53) as f64);

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    name: &'a str,
    /// `None` if the record lacks it.
    value: Option<&'a ValueRef<'a>>,
    range: Option<Range>,
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, value: &'a ValueRef<'a>) -> Self {
        Self { name, value: Some(value), range: None }
    }

    pub fn name(self) -> &'a str {
        self.name
    }

    pub fn value(self) -> Option<&'a ValueRef<'a>> {
        self.value
    }

    /// The same field, whose numbers must lie in `range`. Otherwise that is [`FINITE`] or [`COUNT`].
    pub fn within(self, range: Range) -> Self {
        Self { range: Some(range), ..self }
    }

    #[cold]
    pub fn must_be(self, what: impl Display) -> Error {
        match self.value {
            Some(_) => Error::invalid(format_args!("{} must be {what}", self.name)),
            None => Error::invalid(format_args!("{} is missing", self.name)),
        }
    }

    /// The fields of a record; none, for anything else.
    pub fn fields(self) -> impl Iterator<Item = Self> {
        let pairs = if let Some(ValueRef::Map(pairs)) = self.value { &pairs[..] } else { &[] };
        pairs.iter().filter_map(|(key, value)| Some(Self::new(Self::new("", key).text().ok()?, value)))
    }

    /// The field of this name. If there is none, reading it fails.
    pub fn get(self, name: &'a str) -> Self {
        self.fields().find(|field| field.name == name).unwrap_or(Self { name, value: None, range: None })
    }

    pub fn items(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        let Some(ValueRef::Array(items)) = self.value else { return Err(self.must_be("a list")) };
        Ok(items.iter().map(move |item| Self { value: Some(item), ..self }))
    }

    /// `None` for nil.
    pub fn present(self) -> Option<Self> {
        (!matches!(self.value, Some(ValueRef::Nil))).then_some(self)
    }

    pub fn text(self) -> Result<&'a str> {
        let text = if let Some(ValueRef::String(text)) = self.value { text.as_str() } else { None };
        text.ok_or_else(|| self.must_be("text"))
    }

    pub fn flag(self) -> Result<bool> {
        let Some(&ValueRef::Boolean(flag)) = self.value else { return Err(self.must_be("true or false")) };
        Ok(flag)
    }

    /// Any float, for a caller that has its own checks.
    pub fn unchecked_number(self) -> Result<f64> {
        let Some(&ValueRef::F64(number)) = self.value else { return Err(self.must_be("a number")) };
        Ok(number)
    }

    pub fn number(self) -> Result<f64> {
        let number = self.unchecked_number()?;
        self.check(&[number], FINITE).map(|()| number)
    }

    pub fn count(self) -> Result<u64> {
        let count = self.value.and_then(ValueRef::as_u64).ok_or_else(|| self.must_be("a count"))?;
        self.check(&[count as f64], COUNT).map(|()| count)
    }

    /// Any packed floats, for a caller that has its own checks.
    pub fn unchecked_numbers(self) -> Result<Vec<f64>> {
        let parts = match self.value {
            Some(ValueRef::Array(parts)) => parts,
            Some(part) => std::slice::from_ref(part),
            None => return Err(self.must_be("there")),
        };
        let mut numbers = Vec::new();
        for part in parts {
            let ValueRef::Binary(bytes) = part else { return Err(self.must_be("packed numbers")) };
            let (packed, []) = bytes.as_chunks() else { return Err(self.must_be("packed numbers")) };
            numbers.try_reserve_exact(packed.len())?;
            numbers.extend(packed.iter().copied().map(f64::from_le_bytes));
        }
        Ok(numbers)
    }

    pub fn numbers(self) -> Result<Vec<f64>> {
        let numbers = self.unchecked_numbers()?;
        self.check(&numbers, FINITE).map(|()| numbers)
    }

    /// Exactly `len` numbers.
    pub fn vector(self, len: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers()?;
        if numbers.len() != len {
            return Err(self.must_be(format_args!("{len} numbers, got {}", numbers.len())));
        }
        Ok(numbers)
    }

    /// Whole rows of `width` numbers, and how many.
    pub fn table(self, width: usize) -> Result<(Vec<f64>, usize)> {
        let numbers = self.numbers()?;
        if !numbers.len().is_multiple_of(width) {
            return Err(self.must_be(format_args!("rows of {width} numbers")));
        }
        let rows = numbers.len() / width;
        Ok((numbers, rows))
    }

    fn check(self, numbers: &[f64], usual: Range) -> Result<()> {
        let (low, high) = self.range.unwrap_or(usual);
        match numbers.iter().find(|number| !(low..=high).contains(number)) {
            Some(number) => Err(self.must_be(format_args!("from {low:?} to {high:?}, got {number:?}"))),
            None => Ok(()),
        }
    }

    /// What `read` makes of this record's working state; `None` if that is absent, of another
    /// `revision` or of no use, so that it must be rebuilt.
    pub fn working<T>(self, revision: u64, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        let working = self.get("working");
        if working.get("revision").count().ok() != Some(revision) {
            return Ok(None);
        }
        match read(working) {
            Err(Error::Memory) => Err(Error::Memory),
            outcome => Ok(outcome.ok()),
        }
    }
}
