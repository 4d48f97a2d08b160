//! The inverse of a positive definite matrix `A`, kept as `A⁻¹ = WᵀW` with `W` lower triangular.
//!
//! Unlike a recursion on `A⁻¹` itself, this cannot lose its positive pivots, and its error grows
//! only with the square root of the condition number. Unlike a Cholesky factor, it is applied by
//! products, which vectorise.

use super::Vector;
use super::triangle::{Tile, Triangle, row_sums};
use crate::error::Result;
use crate::simd::*;

#[derive(Clone, Debug, Default)]
pub(crate) struct InverseFactor {
    triangle: Triangle,
    /// The running sums and the two weights of each row, in an [`update`](Self::update).
    scratch: [Vector; 3],
}

#[inline(always)]
fn band_times<S: Simd>(simd: S, band: &[Tile], x: &[Lanes]) -> f64x8<S> {
    let mut sums = [S::f64s::splat(simd, 0.0); LANES];
    for (tile, x) in band.iter().zip(x) {
        for part in parts::<S>() {
            for i in 0..LANES {
                sums[i] = tile[i].load_part(simd, part).mul_add(x.load_part(simd, part), sums[i]);
            }
        }
    }
    row_sums(simd, sums)
}

#[inline(always)]
fn add_band_transposed<S: Simd>(simd: S, band: &[Tile], weights: Lanes, out: &mut [Lanes]) {
    for (tile, out) in band.iter().zip(out) {
        let mut sums = [out.load(simd), f64x8::splat(simd, 0.0)];
        for i in 0..LANES {
            sums[i % 2] = tile[i].load(simd).mul_add(weights.0[i], sums[i % 2]);
        }
        out.store(sums[0] + sums[1]);
    }
}

impl InverseFactor {
    /// The factor whose rows, each up to the diagonal, follow each other in `values`.
    pub fn from_rows(order: usize, values: &[f64]) -> Result<Self> {
        Ok(Self { triangle: Triangle::from_rows(order, values)?, ..Self::default() })
    }

    /// The inverse of [`from_rows`](Self::from_rows).
    pub fn rows(&self) -> impl Iterator<Item = f64> {
        self.triangle.rows(|_, _, lanes| lanes)
    }

    pub fn len(&self) -> usize {
        self.triangle.len()
    }

    pub fn diagonal(&self, index: usize) -> f64 {
        self.triangle.get(index, index)
    }

    /// `z = W x`, whose squared length is `xᵀ A⁻¹ x`.
    pub fn whiten(&self, x: &[Lanes], z: &mut Vector) {
        let z = z.zeroed(self.len());
        dispatch!(|simd| {
            for (band, z) in z.iter_mut().enumerate() {
                z.store(band_times(simd, self.triangle.band(band), x));
            }
        });
    }

    /// `b = Wᵀ z`.
    pub fn unwhiten(&self, z: &[Lanes], b: &mut Vector) {
        let b = b.zeroed(self.len());
        dispatch!(|simd| {
            for (band, &z) in z.iter().enumerate() {
                add_band_transposed(simd, self.triangle.band(band), z, b);
            }
        });
    }

    /// `b = A⁻¹ x` in one pass, returning `xᵀ A⁻¹ x`.
    pub fn solve(&self, x: &[Lanes], b: &mut Vector) -> f64 {
        let b = b.zeroed(self.len());
        dispatch!(|simd| {
            let (mut squares, mut z) = (f64x8::splat(simd, 0.0), Lanes::ZERO);
            // One band ahead, so that its sums are ready when they are needed.
            for band in 0..=b.len() {
                let next =
                    if band < b.len() { band_times(simd, self.triangle.band(band), x) } else { squares };
                if band > 0 {
                    add_band_transposed(simd, self.triangle.band(band - 1), z, b);
                    squares = z.load(simd).mul_add(z.load(simd), squares);
                }
                z.store(next);
            }
            squares.reduce_sum()
        })
    }

    /// Takes from `v` its component along one row of `W`.
    pub fn project_out(&self, row: usize, v: &mut Vector, scratch: &mut Vector) {
        let band = self.triangle.band(row / LANES);
        scratch.zeroed(row + 1).iter_mut().zip(band).for_each(|(lanes, tile)| *lanes = tile[row % LANES]);
        v.add(-v.dot(scratch.lanes()) / scratch.squared_norm(), scratch.lanes());
    }

    /// The diagonal of `A⁻¹`.
    pub fn inverse_diagonal(&self, diagonal: &mut Vector) {
        let sums = diagonal.zeroed(self.len());
        dispatch!(|simd| {
            for band in 0..sums.len() {
                for (tile, sum) in self.triangle.band(band).iter().zip(&mut *sums) {
                    let rows = Wide::<_, LANES>::load(simd, tile);
                    sum.store(sum.load(simd) + rows.dot(rows));
                }
            }
        });
    }

    pub fn reserve_row(&mut self) -> Result<()> {
        self.triangle.reserve_row()
    }

    /// Borders `A` with a column `k` and a corner `c`, given `b = A⁻¹ k` and `pivot = c - k·b`.
    pub fn push(&mut self, b: &[Lanes], pivot: f64) {
        let scale = pivot.sqrt().recip();
        self.triangle.push(-scale, b, scale);
    }

    /// `z = W e`, for the `index`-th unit vector `e`.
    pub fn whiten_unit(&self, index: usize, z: &mut Vector) {
        z.zeroed(self.len());
        for (row, value) in z.iter_mut().enumerate().skip(index) {
            *value = self.triangle.get(row, index);
        }
    }

    /// `A += x xᵀ / spread`, given `z = W x`. Writes the old `A⁻¹ x` to `solution`.
    ///
    /// A negative `spread` takes away, and must be below `-|z|²`. Then row `i` is multiplied by
    /// `growth[i]`, if given, which divides that part of `A` by its square.
    pub fn update(&mut self, z: &Vector, spread: f64, growth: &[f64], solution: &mut Vector) {
        let [sums, own, carried] = &mut self.scratch;
        let first = z.iter().position(|&value| value != 0.0).unwrap_or(z.len()) / LANES;
        let first = if growth.is_empty() { first } else { 0 };
        let mut total = spread;
        for (sum, value) in
            numbers_mut(sums.zeroed(z.len())).iter_mut().zip(numbers(z.lanes())).skip(first * LANES)
        {
            *sum = total;
            total += value * value;
        }
        let own = own.zeroed(z.len());
        let carried = carried.zeroed(z.len());
        let solution = solution.zeroed(z.len());
        dispatch!(|simd| {
            for band in first..own.len() {
                let (z, before) = (z.lanes()[band].load(simd), sums.lanes()[band].load(simd));
                // A sum of 0 comes only before the row that a removal deletes; those rows stay.
                let is_moved = before.simd_ne(0.0);
                let ratio = is_moved.select(z / before, f64x8::splat(simd, 0.0));
                let scale = f64x8::splat(simd, 1.0) / ratio.mul_add(z, 1.0).sqrt();
                let scale = z.simd_eq(0.0).select(f64x8::splat(simd, 1.0), scale);
                own[band].store(scale);
                carried[band].store(-ratio * scale);
            }
            for (i, growth) in growth.iter().enumerate() {
                numbers_mut(own)[i] *= growth;
                numbers_mut(carried)[i] *= growth;
            }
            for band in first..own.len() {
                let (z, own, carried) = (z.lanes()[band].0, own[band].0, carried[band].0);
                for (tile, sum) in self.triangle.band_mut(band).iter_mut().zip(&mut *solution) {
                    let mut carry = sum.load(simd);
                    for i in 0..LANES {
                        let row = tile[i].load(simd);
                        tile[i].store(carry.mul_add(carried[i], row * own[i]));
                        carry = row.mul_add(z[i], carry);
                    }
                    sum.store(carry);
                }
            }
        });
    }

    /// Deletes a row and column of `A`, and writes that column of the old `A⁻¹` to `solution`.
    pub fn remove(&mut self, index: usize, scratch: &mut Vector, solution: &mut Vector) {
        // An infinite diagonal entry cuts the row off from the others.
        self.whiten_unit(index, scratch);
        self.update(scratch, 0.0, &[], solution);
        self.triangle.remove(index);
    }
}
