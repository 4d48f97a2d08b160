//! Blocks of numbers in single precision, for work whose statistical error is far above its rounding.

use std::ops::{Add, Deref, DerefMut, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::*;

const WIDTH: usize = 16;
const VECTORS: usize = 3;
/// The numbers of a block. Two blocks fit in the registers of AVX2.
pub(crate) const BLOCK: usize = VECTORS * WIDTH;

/// A block in memory.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Block([[f32; WIDTH]; VECTORS]);

/// A block in registers.
#[derive(Clone, Copy)]
pub(crate) struct Singles<S: Simd>([f32x16<S>; VECTORS]);

impl Block {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Singles<S> {
        each!(Singles::splat(simd, 0.0), |i| f32x16::load_array_ref(simd, &self.0[i]))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: Singles<S>) {
        for i in 0..VECTORS {
            values.0[i].store_array(&mut self.0[i]);
        }
    }
}

impl Deref for Block {
    type Target = [f32; BLOCK];

    #[inline(always)]
    fn deref(&self) -> &[f32; BLOCK] {
        bytemuck::cast_ref(&self.0)
    }
}

impl DerefMut for Block {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32; BLOCK] {
        bytemuck::cast_mut(&mut self.0)
    }
}

impl<S: Simd> Singles<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); VECTORS])
    }

    #[inline(always)]
    pub fn constant(self, value: f32) -> Self {
        Self::splat(self.0[0].simd, value)
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        each!(self, |i| self.0[i].mul_add(factor.0[i], term.0[i]))
    }

    /// `self + Σ factor(k) blocks[k]`.
    #[inline(always)]
    pub fn combine(self, blocks: &[Block], factor: impl Fn(usize) -> f32) -> Self {
        self.combine_vectors::<0>(blocks, factor)
    }

    /// [`combine`](Self::combine), where the numbers before `start` may be left as they are.
    #[inline(always)]
    pub fn combine_from(self, start: usize, blocks: &[Block], factor: impl Fn(usize) -> f32) -> Self {
        match start / WIDTH {
            0 => self.combine_vectors::<0>(blocks, factor),
            1 => self.combine_vectors::<1>(blocks, factor),
            _ => self.combine_vectors::<2>(blocks, factor),
        }
    }

    /// In two chains, for half the latency.
    #[inline(always)]
    fn combine_vectors<const FIRST: usize>(self, blocks: &[Block], factor: impl Fn(usize) -> f32) -> Self {
        let (mut even, mut odd) = (self, self.constant(0.0));
        let (pairs, rest) = blocks.as_chunks::<2>();
        for (k, pair) in pairs.iter().enumerate() {
            even.add_scaled::<FIRST>(factor(2 * k), &pair[0]);
            odd.add_scaled::<FIRST>(factor(2 * k + 1), &pair[1]);
        }
        if let [last] = rest {
            even.add_scaled::<FIRST>(factor(blocks.len() - 1), last);
        }
        even + odd
    }

    #[inline(always)]
    fn add_scaled<const FIRST: usize>(&mut self, factor: f32, block: &Block) {
        for i in FIRST..VECTORS {
            self.0[i] = f32x16::load_array_ref(self.0[i].simd, &block.0[i]).mul_add(factor, self.0[i]);
        }
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32 {
        let mut sum = self.0[0] * other.0[0];
        for i in 1..VECTORS {
            sum = self.0[i].mul_add(other.0[i], sum);
        }
        sum.reduce_sum()
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each!(self, |i| self.0[i].sqrt())
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        each!(self, |i| self.0[i].abs())
    }

    #[inline(always)]
    pub fn copysign(self, sign: Self) -> Self {
        each!(self, |i| self.0[i].copysign(sign.0[i]))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        each!(self, |i| self.0[i].min(other.0[i]))
    }

    #[inline(always)]
    pub fn clamp(self, least: f32, most: f32) -> Self {
        each!(self, |i| self.0[i].max(least).min(most))
    }

    /// A bit for each number that is at most `bound`.
    #[inline(always)]
    pub fn at_most(self, bound: f32) -> u64 {
        let mut bits = 0;
        for i in 0..VECTORS {
            bits |= self.0[i].simd_le(bound).to_bitmask() << (i * WIDTH);
        }
        bits
    }

    /// `exp(self * rate)` to 3e-7, for products that are at most 0. It stops at 2⁻⁴⁰, so that
    /// products with it are not subnormal.
    #[inline(always)]
    pub fn exp_of(self, rate: f32) -> Self {
        /// A Chebyshev fit to `2^f` for |f| <= 1/2, highest power first.
        const POLYNOMIAL: [f32; 6] =
            [0.0013390867, 0.009666374, 0.05550357, 0.24022348, std::f32::consts::LN_2, 1.0];
        /// Adding this rounds to a whole number, and leaves that in the low bits.
        const SHIFT: f32 = (3 << 22) as f32;
        let exponent = each!(self, |i| (self.0[i] * (rate * std::f32::consts::LOG2_E)).max(-40.0));
        let shifted = exponent + SHIFT;
        let rest = exponent - (shifted - SHIFT);
        let mut power = self.constant(POLYNOMIAL[0]);
        for k in 1..POLYNOMIAL.len() {
            power = power.mul_add(rest, self.constant(POLYNOMIAL[k]));
        }
        each!(self, |i| f32x16::from_bits(power.0[i].to_bits() + (shifted.0[i].to_bits() << 23)))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Singles<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self, |i| self.0[i].$method(other.0[i]))
            }
        }

        impl<S: Simd> $trait<f32> for Singles<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);
