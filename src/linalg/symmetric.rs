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
        if self.scale == 1.0 {
            dispatch!(|simd| self.update_and_multiply::<_, false>(simd, x, y));
        } else {
            dispatch!(|simd| self.update_and_multiply::<_, true>(simd, x, y));
        }
        (self.scale, self.weight) = (1.0, 0.0);
    }

    #[inline(always)]
    fn update_and_multiply<S: Simd, const SCALES: bool>(&mut self, simd: S, x: &[Lanes], y: &mut [Lanes]) {
        let pending = self.pending.lanes();
        for band in 0..y.len() {
            let mut pass = Pass::<S, SCALES> {
                simd,
                scale: self.scale,
                x: x[band],
                weights: pending[band],
                sums: [S::f64s::splat(simd, 0.0); LANES],
            };
            pass.weights.store(pending[band].load(simd) * self.weight);
            let (tiles, diagonal) = self.triangle.band_mut(band).split_at_mut(band);
            for (((tile, x), pending), y) in tiles.iter_mut().zip(x).zip(pending).zip(&mut *y) {
                pass.tile::<false>(tile, x, pending, y);
            }
            pass.tile::<true>(&mut diagonal[0], &x[band], &pending[band], &mut y[band]);
            y[band].store(y[band].load(simd) + row_sums(simd, pass.sums));
        }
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
struct Pass<S: Simd, const SCALES: bool> {
    simd: S,
    scale: f64,
    /// The band's part of `x`, and of the weighted pending vector.
    x: Lanes,
    weights: Lanes,
    sums: [S::f64s; LANES],
}

impl<S: Simd, const SCALES: bool> Pass<S, SCALES> {
    /// Adds the tile's product to the band's sums, and that of its mirror image to `y`.
    #[inline(always)]
    fn tile<const DIAGONAL: bool>(&mut self, tile: &mut Tile, x: &Lanes, pending: &Lanes, y: &mut Lanes) {
        let (simd, zero) = (self.simd, S::f64s::splat(self.simd, 0.0));
        for part in parts::<S>() {
            let [x, pending, mut mirrored, columns] = [
                x.load_part(simd, part),
                pending.load_part(simd, part),
                y.load_part(simd, part),
                Lanes::NUMBERS.load_part(simd, part),
            ];
            for i in if DIAGONAL { part * S::f64s::LEN } else { 0 }..LANES {
                let old = tile[i].load_part(simd, part);
                let mut row = pending.mul_add(self.weights.0[i], if SCALES { old * self.scale } else { old });
                if DIAGONAL {
                    row = columns.simd_le(i as f64).select(row, zero);
                }
                tile[i].store_part::<S>(part, row);
                self.sums[i] = row.mul_add(x, self.sums[i]);
                if DIAGONAL {
                    row = columns.simd_lt(i as f64).select(row, zero);
                }
                mirrored = row.mul_add(self.x.0[i], mirrored);
            }
            y.store_part::<S>(part, mirrored);
        }
    }
}
