//! The vector exponential.
//!
//! `2^x = 2^n * 2^f`, where `n` is `x` rounded to a grid and a polynomial gives `2^f`. The grid is
//! the whole numbers, or sixteenths where one instruction can look up sixteen roots of two, which
//! halves the polynomial.

use super::*;

/// From `2^CUTOFF` down the result is exactly 0, so that its square is never subnormal.
pub(crate) const CUTOFF: f64 = -500.0;

/// A minimax fit to `2^f` for |f| <= 1/2, highest power first.
const WHOLE: [f64; 11] = [
    7.038183080667656e-9,
    1.0208323348127871e-7,
    1.3215653577174096e-6,
    1.5252659425667804e-5,
    1.5403529994273532e-4,
    1.3333558225804207e-3,
    9.618129107983125e-3,
    5.550410866448179e-2,
    2.40226506959091e-1,
    6.931471805599492e-1,
    1.0,
];
/// A Chebyshev fit to `(2^f - 1) / f` for |f| <= 1/32.
#[cfg(target_arch = "x86_64")]
const SIXTEENTH: [f64; 6] = [
    1.5403723980749256e-4,
    1.3333781576784268e-3,
    9.618129106919537e-3,
    5.55041086566393e-2,
    2.4022650695910075e-1,
    6.931471805599457e-1,
];

impl<S: Simd, const N: usize> Wide<S, N> {
    /// `2^(self * rate)`, for products that are at most 0 and may be infinite.
    ///
    /// Exactly 1 at 0, with a relative error under `1e-15 * (1 + |product|)`.
    #[inline(always)]
    pub fn exp2_of(self, rate: f64) -> Self {
        let grid_bits = if S::f64s::LEN == LANES { 4 } else { 0 };

        // Adding this constant rounds to the grid and leaves the grid index in the low bits.
        let shift = (3u64 << (51 - grid_bits)) as f64;
        let shifted = self.mul_add(self.constant(rate), self.constant(shift));
        let rest = self.mul_add(self.constant(rate), self.constant(shift) - shifted);

        shifted.scale_by_grid(rest).where_above(shifted, shift + CUTOFF)
    }

    /// `2^rest` times two to the grid point whose index is in the low bits of `self`.
    #[inline(always)]
    fn scale_by_grid(self, rest: Self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let simd = self.0[0].simd
            && let fearless_simd::Level::Avx512(avx512) = simd.level()
        {
            let slope = rest.horner(self.constant(SIXTEENTH[0]), &SIXTEENTH[1..]);
            return each!(self, |i| {
                let index = self.0[i].to_bits();
                let root: u64x8<S> = sixteenths::look_up(avx512, index.to_array()).simd_into(simd);
                let scale = f64x8::from_bits(root + (index << 48));
                slope.0[i].mul_add(scale * rest.0[i], scale)
            });
        }
        let mut power = self.constant(WHOLE[0]);
        for coefficients in &WHOLE[1..].as_chunks::<5>().0[..self.rounds(2)] {
            power = rest.horner(power, coefficients);
        }
        each!(self, |i| f64x8::from_bits(power.0[i].to_bits() + (self.0[i].to_bits() << 52)))
    }
}

#[cfg(target_arch = "x86_64")]
mod sixteenths {
    use super::*;

    const ROOTS: [f64; 16] = [
        1.0,
        1.0442737824274138,
        1.0905077326652577,
        1.1387886347566916,
        1.189207115002721,
        1.241857812073484,
        1.2968395546510096,
        1.3542555469368927,
        std::f64::consts::SQRT_2,
        1.4768261459394993,
        1.5422108254079407,
        1.6104903319492543,
        1.681792830507429,
        1.7562521603732995,
        1.8340080864093424,
        1.9152065613971474,
    ];

    /// The bits of each root, less what shifting its index into place will add.
    const TABLE: [[u64; 8]; 2] = {
        let (mut table, mut i) = ([[0; 8]; 2], 0);
        while i < 16 {
            table[i / 8][i % 8] = ROOTS[i].to_bits() - ((i as u64) << 48);
            i += 1;
        }
        table
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn look_up(simd: Avx512, index: [u64; 8]) -> [u64; 8] {
            let low = u64x8::load_array(simd, TABLE[0]).into();
            let high = u64x8::load_array(simd, TABLE[1]).into();
            let index = u64x8::load_array(simd, index).into();
            let roots = std::arch::x86_64::_mm512_permutex2var_epi64(low, index, high);
            u64x8::simd_from(simd, roots).to_array()
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exp2(x: f64) -> f64 {
        let alone = dispatch!(|simd| Wide::<_, 1>::splat(simd, -x).exp2_of(-1.0).0[0][3]);
        assert_eq!(dispatch!(|simd, N| Wide::<_, N>::splat(simd, -x).exp2_of(-1.0).0[N - 1][6]), alone);
        alone
    }

    #[test]
    fn is_accurate_to_rounding() {
        on_every_level(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            for _ in 0..50_000 {
                let x = -499.0 * rng.f64().powi(4);
                assert!((exp2(x) / x.exp2() - 1.0).abs() < 5e-16, "2^{x}");
                assert!(exp2(x) <= 1.0);
            }
        });
    }

    #[test]
    fn is_exact_at_both_ends() {
        on_every_level(|| {
            assert_eq!(exp2(0.0), 1.0);
            for x in [-501.0, -1075.0, -1e15, -1e17, -1e300, f64::NEG_INFINITY] {
                assert_eq!(exp2(x), 0.0, "2^{x}");
            }
        });
    }
}
