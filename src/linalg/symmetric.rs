//! A symmetric matrix that takes one rank-one update between two products.
//!
//! The update waits, and is applied by the next product in the same pass over memory.

use super::Vector;
use super::triangle::{Tile, Triangle, row_sums};
use crate::error::Result;
use crate::simd::*;

/// The matrix is `scale * triangle + weight * pending pendingᵀ`.
#[derive(Clone, Debug)]
pub(crate) struct Symmetric {
    triangle: Triangle,
    scale: f64,
    weight: f64,
    pending: Vector,
}

impl Symmetric {
    pub fn new() -> Self {
        Self { triangle: Triangle::default(), scale: 1.0, weight: 0.0, pending: Vector::default() }
    }

    /// The matrix whose rows, each up to the diagonal, follow each other in `values`.
    pub fn from_rows(order: usize, values: &[f64]) -> Result<Self> {
        let mut matrix = Self { triangle: Triangle::from_rows(order, values)?, ..Self::new() };
        matrix.pending.zeroed(order);
        Ok(matrix)
    }

    /// The inverse of [`from_rows`](Self::from_rows). It applies a waiting update with the very
    /// rounding of the next product, so that a copy carries on bit for bit.
    pub fn rows(&self) -> impl Iterator<Item = f64> {
        self.triangle.rows(|row, number, mut lanes| {
            dispatch!(|simd| {
                let pending = self.pending.lanes()[number].load(simd);
                let updated = pending.mul_add(self.pending[row] * self.weight, lanes.load(simd) * self.scale);
                // Adding 0 leaves one kind of zero, whether or not an update was waiting.
                lanes.store(updated + 0.0);
            });
            lanes
        })
    }

    /// Clears out what repeated scalings have driven towards the subnormal range.
    pub fn flush(&mut self) {
        self.triangle.numbers_mut().iter_mut().for_each(|value| *value = flush(*value));
    }

    /// `y = self x`.
    pub fn times(&mut self, x: &[Lanes], y: &mut Vector) {
        let y = y.zeroed(self.triangle.len());
        let Self { scale, weight, .. } = *self;
        dispatch!(|simd| {
            let pending = self.pending.lanes();
            for band in 0..y.len() {
                let mut pass = Pass {
                    scale,
                    x: x[band],
                    weights: pending[band],
                    sums: [f64x8::splat(simd, 0.0); LANES],
                };
                pass.weights.store(pending[band].load(simd) * weight);
                let (tiles, diagonal) = self.triangle.band_mut(band).split_at_mut(band);
                for (((tile, x), pending), y) in tiles.iter_mut().zip(x).zip(pending).zip(&mut *y) {
                    y.store(y.load(simd) + pass.tile::<false>(tile, x.load(simd), pending.load(simd)));
                }
                let across =
                    pass.tile::<true>(&mut diagonal[0], x[band].load(simd), pending[band].load(simd));
                y[band].store(across + row_sums(pass.sums));
            }
        });
        (self.scale, self.weight) = (1.0, 0.0);
    }

    /// `self = scale * self + weight * v vᵀ`. A product must have come since the last update.
    pub fn update(&mut self, scale: f64, weight: f64, v: &Vector) {
        self.pending.copy_from(v.lanes(), v.len());
        (self.scale, self.weight) = (scale, weight);
    }

    pub fn reserve_row(&mut self) -> Result<()> {
        self.triangle.reserve_row()
    }

    /// Adds the row `factor * row`, with `corner` on the diagonal. No update may be waiting.
    pub fn push(&mut self, factor: f64, row: &Vector, corner: f64) {
        self.triangle.push(factor, row.lanes(), corner);
        self.pending.push(0.0);
    }

    /// Deletes a row and its column.
    pub fn remove(&mut self, index: usize) {
        self.triangle.remove(index);
        self.pending.remove(index);
    }
}

/// The update and the product, along one band.
struct Pass<S: Simd> {
    scale: f64,
    /// The band's part of `x`, and of the weighted pending vector.
    x: Lanes,
    weights: Lanes,
    sums: [f64x8<S>; LANES],
}

impl<S: Simd> Pass<S> {
    /// Adds the tile's product to the band's sums, and returns that of its mirror image.
    #[inline(always)]
    fn tile<const DIAGONAL: bool>(&mut self, tile: &mut Tile, x: f64x8<S>, pending: f64x8<S>) -> f64x8<S> {
        let (simd, zero) = (x.simd, f64x8::splat(x.simd, 0.0));
        let mut mirrored = [zero; 2];
        for i in 0..LANES {
            let mut row = pending.mul_add(self.weights.0[i], tile[i].load(simd) * self.scale);
            if DIAGONAL {
                row = lane_numbers(simd).simd_le(i as f64).select(row, zero);
            }
            tile[i].store(row);
            self.sums[i] = row.mul_add(x, self.sums[i]);
            if DIAGONAL {
                row = lane_numbers(simd).simd_lt(i as f64).select(row, zero);
            }
            mirrored[i % 2] = row.mul_add(self.x.0[i], mirrored[i % 2]);
        }
        mirrored[0] + mirrored[1]
    }
}
