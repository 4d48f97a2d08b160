//! The latest rows of a stream.

use crate::error::Result;

/// A ring of rows of one width.
#[derive(Clone, Debug)]
pub(crate) struct Ring {
    width: usize,
    values: Vec<f64>,
    oldest: usize,
}

impl Ring {
    pub fn new(width: usize) -> Self {
        Self { width, values: Vec::new(), oldest: 0 }
    }

    /// A ring of the last `capacity` of these rows, which come oldest first.
    pub fn from_rows(width: usize, capacity: usize, mut values: Vec<f64>) -> Self {
        values.drain(..values.len().saturating_sub(capacity * width));
        Self { width, values, oldest: 0 }
    }

    /// The place of the oldest row.
    pub fn oldest(&self) -> usize {
        self.oldest
    }

    /// Turns a full ring so that its oldest row is at `place`.
    pub fn turn_to(&mut self, place: usize) {
        self.values.rotate_left(self.oldest * self.width);
        self.values.rotate_right(place * self.width);
        self.oldest = place;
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
        self.reserve_rows(capacity, 1)
    }

    /// The same for so many `rows`.
    #[inline]
    pub fn reserve_rows(&mut self, capacity: usize, rows: usize) -> Result<()> {
        if !self.is_full(capacity) {
            self.values.try_reserve(rows.min(capacity - self.len()) * self.width)?;
        }
        Ok(())
    }

    #[inline]
    pub fn is_full(&self, capacity: usize) -> bool {
        self.values.len() >= capacity * self.width
    }

    /// The place of the row that has `index` older ones.
    #[inline]
    pub fn place(&self, index: usize) -> usize {
        (self.oldest + index) % self.len()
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
