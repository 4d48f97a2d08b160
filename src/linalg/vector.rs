//! A vector padded with zeros to whole lanes.

use std::ops::{Deref, DerefMut};

use crate::simd::*;

#[derive(Clone, Debug, Default)]
pub(crate) struct Vector {
    data: Vec<Lanes>,
    len: usize,
}

impl Vector {
    #[inline(always)]
    pub fn lanes(&self) -> &[Lanes] {
        &self.data
    }

    /// Makes it `len` zeros, and gives them to be written. The padding must stay 0.
    #[inline(always)]
    pub fn zeroed(&mut self, len: usize) -> &mut [Lanes] {
        self.data.clear();
        self.data.resize(len.div_ceil(LANES), Lanes::ZERO);
        self.len = len;
        &mut self.data
    }

    /// Makes it the first `len` numbers of `source`, which has zeros after them.
    pub fn copy_from(&mut self, source: &[Lanes], len: usize) {
        self.data.clear();
        self.data.extend_from_slice(&source[..len.div_ceil(LANES)]);
        self.len = len;
    }

    pub fn push(&mut self, value: f64) {
        if self.len.is_multiple_of(LANES) {
            self.data.push(Lanes::ZERO);
        }
        numbers_mut(&mut self.data)[self.len] = value;
        self.len += 1;
    }

    pub fn remove(&mut self, index: usize) {
        let numbers = &mut self[index..];
        numbers.copy_within(1.., 0);
        numbers[numbers.len() - 1] = 0.0;
        self.len -= 1;
        self.data.truncate(self.len.div_ceil(LANES));
    }

    pub fn dot(&self, other: &[Lanes]) -> f64 {
        dispatch!(|simd| dot_lanes(simd, &self.data, other))
    }

    pub fn squared_norm(&self) -> f64 {
        self.dot(&self.data)
    }

    pub fn scale(&mut self, factor: f64) {
        dispatch!(|simd| {
            for lanes in &mut self.data {
                lanes.store(lanes.load(simd) * factor);
            }
        });
    }

    /// Adds `factor * other`, which may be shorter.
    pub fn add(&mut self, factor: f64, other: &[Lanes]) {
        dispatch!(|simd| add_lanes(simd, &mut self.data, factor, other));
    }

    /// Adds `factor` times the square of each number of `other`.
    pub fn add_squares(&mut self, factor: f64, other: &[Lanes]) {
        dispatch!(|simd| {
            for (lanes, other) in self.data.iter_mut().zip(other) {
                lanes.store((other.load(simd) * factor).mul_add(other.load(simd), lanes.load(simd)));
            }
        });
    }
}

impl Deref for Vector {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &numbers(&self.data)[..self.len]
    }
}

impl DerefMut for Vector {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut numbers_mut(&mut self.data)[..self.len]
    }
}

impl From<Vec<f64>> for Vector {
    fn from(values: Vec<f64>) -> Self {
        let mut vector = Self::default();
        vector.zeroed(values.len());
        vector.copy_from_slice(&values);
        vector
    }
}
