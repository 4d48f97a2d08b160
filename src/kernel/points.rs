//! Points as the vector loops read them.

use crate::simd::*;

/// Eight points, read one feature at a time. A single point fills all eight lanes.
pub(crate) trait Points: Copy {
    /// The same points, with their length made plain to the compiler to spare bounds checks.
    fn fit(self, features: usize) -> Self;
    fn feature<S: Simd>(self, simd: S, k: usize) -> f64x8<S>;
}

impl Points for &[Lanes] {
    #[inline(always)]
    fn fit(self, features: usize) -> Self {
        &self[..features]
    }

    #[inline(always)]
    fn feature<S: Simd>(self, simd: S, k: usize) -> f64x8<S> {
        self[k].load(simd)
    }
}

impl Points for &[f64] {
    #[inline(always)]
    fn fit(self, features: usize) -> Self {
        &self[..features]
    }

    #[inline(always)]
    fn feature<S: Simd>(self, simd: S, k: usize) -> f64x8<S> {
        f64x8::splat(simd, self[k])
    }
}

/// One point of a block of eight.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub block: &'a [Lanes],
    pub lane: usize,
}

impl<'a> Member<'a> {
    pub fn coordinates(self) -> impl Iterator<Item = f64> + Clone + 'a {
        self.block.iter().map(move |lanes| lanes.0[self.lane % LANES])
    }
}

impl Points for Member<'_> {
    #[inline(always)]
    fn fit(self, features: usize) -> Self {
        Self { block: &self.block[..features], ..self }
    }

    #[inline(always)]
    fn feature<S: Simd>(self, simd: S, k: usize) -> f64x8<S> {
        f64x8::splat(simd, self.block[k].0[self.lane % LANES])
    }
}
