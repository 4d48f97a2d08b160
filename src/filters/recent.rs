//! The last few samples, which the affine projection filters learn from again.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};

pub(super) fn check_memory(memory: usize) -> Result<()> {
    require((1..=256).contains(&memory), "memory", "from 1 to 256", memory)
}

/// A ring of rows of one width.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recent {
    width: usize,
    values: Vec<f64>,
    /// The place of the oldest row.
    oldest: usize,
}

impl Recent {
    pub fn new(width: usize) -> Self {
        Self { width, values: Vec::new(), oldest: 0 }
    }

    /// Whether a loaded ring is whole, of this width, and holds at most `capacity` rows.
    pub fn fits(&self, width: usize, capacity: usize) -> bool {
        self.width == width
            && self.values.len().is_multiple_of(width)
            && self.len() <= capacity
            && self.oldest < self.len().max(1)
            && self.values.iter().all(|value| value.is_finite())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// The place that the next row will take.
    #[inline]
    pub fn next_place(&self, capacity: usize) -> usize {
        if self.values.len() < capacity * self.width { self.len() } else { self.oldest }
    }

    /// Makes sure that the next [`push`](Self::push) cannot fail.
    pub fn reserve(&mut self, capacity: usize) -> Result<()> {
        if self.values.len() < capacity * self.width {
            self.values.try_reserve(self.width)?;
        }
        Ok(())
    }

    /// Adds the row that `parts` make, over the oldest if there are `capacity` rows.
    #[inline]
    pub fn push(&mut self, capacity: usize, parts: &[&[f64]]) {
        if self.values.len() < capacity * self.width {
            parts.iter().for_each(|part| self.values.extend_from_slice(part));
            return;
        }
        let mut start = self.oldest * self.width;
        for part in parts {
            self.values[start..start + part.len()].copy_from_slice(part);
            start += part.len();
        }
        self.oldest = if start == self.values.len() { 0 } else { self.oldest + 1 };
    }

    #[inline]
    pub fn at(&self, place: usize) -> &[f64] {
        &self.values[place * self.width..][..self.width]
    }

    pub fn at_mut(&mut self, place: usize) -> &mut [f64] {
        &mut self.values[place * self.width..][..self.width]
    }

    /// The rows, oldest first.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &[f64]> + Clone {
        let (newer, older) = self.values.split_at(self.oldest * self.width);
        older.chunks_exact(self.width).chain(newer.chunks_exact(self.width))
    }
}
