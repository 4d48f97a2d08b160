//! The inverse square root, without the slow divider where the level can avoid it.

use super::wide::each;
use super::*;

impl<S: Simd, const N: usize> Wide<S, N> {
    /// `1 / sqrt(self)` to rounding. Not finite at 0.
    #[inline(always)]
    pub fn inverse_sqrt(self) -> Self {
        let simd = self.0[0].simd;
        #[cfg(target_arch = "x86_64")]
        if let fearless_simd::Level::Avx512(avx512) = simd.level() {
            // Each of Newton's steps doubles the estimate's 14 correct bits.
            let mut root = each!(self, |i| estimate(avx512, self.0[i].to_array()).simd_into(simd));
            for _ in 0..2 {
                root = (root * -0.5).mul_add((self * root).mul_add(root, self.constant(-1.0)), root);
            }
            return root;
        }
        each!(self, |i| f64x8::splat(simd, 1.0) / self.0[i].sqrt())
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
