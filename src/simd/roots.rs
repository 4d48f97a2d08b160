//! The inverse square root, without the slow divider.

use super::*;

impl<S: Simd, const N: usize> Wide<S, N> {
    /// `1 / sqrt(self)` to rounding, for normal numbers above 0. At 0 it is huge but finite.
    #[inline(always)]
    pub fn inverse_sqrt(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let simd = self.0[0].simd
            && let fearless_simd::Level::Avx512(avx512) = simd.level()
        {
            // 14 correct bits.
            let roots = each!(self, |i| estimate(avx512, self.0[i].max(f64::MIN_POSITIVE).to_array())
                .simd_into(simd));
            return self.refine(roots);
        }
        // The bits of a float are nearly its logarithm, so halving them gives 4 correct bits.
        let offset = u64x8::splat(self.0[0].simd, 0x5fe6_eb50_c7b5_37a9);
        let mut roots = each!(self, |i| f64x8::from_bits(offset - (self.0[i].to_bits() >> 1)));
        for _ in 0..self.rounds(2) {
            roots = self.refine(roots);
        }
        roots
    }

    /// Four times as many correct bits, from the series of `(1 + miss)^(-1/2)`.
    #[inline(always)]
    fn refine(self, root: Self) -> Self {
        let miss = (self * root).mul_add(root, self.constant(-1.0));
        let series = miss.horner(self.constant(-5.0 / 16.0), &[3.0 / 8.0, -0.5]);
        (root * miss).mul_add(series, root)
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn estimate(simd: Avx512, x: [f64; 8]) -> [f64; 8] {
        let estimate = std::arch::x86_64::_mm512_rsqrt14_pd(f64x8::load_array(simd, x).into());
        f64x8::simd_from(simd, estimate).to_array()
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_accurate_to_rounding() {
        on_every_level(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            let root = |x| dispatch!(|simd| Wide::<_, 1>::splat(simd, x).inverse_sqrt().0[0][5]);
            for _ in 0..50_000 {
                let x = (2000.0 * rng.f64() - 1000.0).exp2();
                assert!((root(x) * x.sqrt() - 1.0).abs() < 5e-16, "{x}");
            }
            assert!(root(0.0).is_finite());
        });
    }
}
