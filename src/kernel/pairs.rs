//! Distances and dot products between a point and blocks of eight points.
//!
//! Every path adds the features in the same order, so a distance has the same bits wherever it is
//! computed. That is what keeps ties, and with them the choice of centres, the same on all paths.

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

/// The squared distances from a point to `G` groups of `N` blocks.
#[inline(always)]
pub(crate) fn squared_distances<S: Simd, const G: usize, const N: usize>(
    simd: S,
    features: usize,
    point: impl Points,
    mut groups: [[impl Points; N]; G],
) -> [Wide<S, N>; G] {
    let point = point.fit(features);
    for block in groups.as_flattened_mut() {
        *block = block.fit(features);
    }
    let mut sums = [Wide::splat(simd, 0.0); G];
    for k in 0..features {
        let coordinate = point.feature(simd, k);
        for g in 0..G {
            for i in 0..N {
                let offset = coordinate - groups[g][i].feature(simd, k);
                sums[g].0[i] = offset.mul_add(offset, sums[g].0[i]);
            }
        }
    }
    sums
}

/// One point against `N` blocks, with the measures that kernels share.
pub(crate) struct Pairs<S: Simd, A, B, const N: usize> {
    pub point: A,
    pub blocks: [B; N],
    pub squared: Wide<S, N>,
    dots: Option<Wide<S, N>>,
}

impl<S: Simd, A: Points, B: Points, const N: usize> Pairs<S, A, B, N> {
    #[inline(always)]
    pub fn new(simd: S, features: usize, point: A, blocks: [B; N]) -> Self {
        Self::measured(point, blocks, squared_distances(simd, features, point, [blocks])[0])
    }

    #[inline(always)]
    pub fn measured(point: A, blocks: [B; N], squared: Wide<S, N>) -> Self {
        Self { point, blocks, squared, dots: None }
    }

    /// The squared distances after multiplying each feature by its weight.
    #[inline(always)]
    pub fn weighted(&self, weights: &[f64]) -> Wide<S, N> {
        self.accumulate(
            weights.len(),
            #[inline(always)]
            |k, a, b, sum| {
                let offset = (b - a) * weights[k];
                offset.mul_add(offset, sum)
            },
        )
    }

    #[inline(always)]
    pub fn dots(&mut self, features: usize) -> Wide<S, N> {
        let dots = match self.dots {
            Some(dots) => dots,
            None => self.accumulate(
                features,
                #[inline(always)]
                |_, a, b, sum| a.mul_add(b, sum),
            ),
        };
        *self.dots.insert(dots)
    }

    #[inline(always)]
    fn accumulate(
        &self,
        features: usize,
        add: impl Fn(usize, f64x8<S>, f64x8<S>, f64x8<S>) -> f64x8<S>,
    ) -> Wide<S, N> {
        let (point, mut blocks) = (self.point.fit(features), self.blocks);
        for block in &mut blocks {
            *block = block.fit(features);
        }
        let mut sums = self.squared.constant(0.0);
        let simd = sums.0[0].simd;
        for k in 0..features {
            for i in 0..N {
                sums.0[i] = add(k, point.feature(simd, k), blocks[i].feature(simd, k), sums.0[i]);
            }
        }
        sums
    }
}
