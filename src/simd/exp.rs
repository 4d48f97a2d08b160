//! The vector exponential.
//!
//! `2^x = 2^n * 2^f`, where `n` is `x` rounded to a grid and a polynomial gives `2^f`. The grid is
//! the whole numbers, or sixteenths where one instruction can look up sixteen roots of two, which
//! halves the polynomial.

use super::wide::each;
use super::*;

/// Below `2^CUTOFF` the result is exactly 0, so that its square is never subnormal.
pub(crate) const CUTOFF: f64 = -500.0;

/// Chebyshev fits to `(2^f - 1) / f`, highest power first, for |f| <= 1/2 and for |f| <= 1/32.
const WHOLE: [f64; 11] = [
    4.4549605981865186e-10,
    7.072585949269223e-9,
    1.0178062445845774e-7,
    1.321544258792169e-6,
    1.525273382983612e-5,
    1.540353044173605e-4,
    1.3333558146416936e-3,
    9.618129107606888e-3,
    5.55041086648216e-2,
    2.4022650695910097e-1,
    std::f64::consts::LN_2,
];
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
        let simd = self.0[0].simd;
        let (grid_bits, polynomial): (u32, &[f64]) =
            if S::f64s::LEN == LANES { (4, &SIXTEENTH) } else { (0, &WHOLE) };

        // Adding this constant rounds to the grid and leaves the grid index in the low bits.
        let shift = (3u64 << (51 - grid_bits)) as f64;
        let shifted = self.mul_add(self.constant(rate), self.constant(shift));
        let rest = self.mul_add(self.constant(rate), self.constant(shift) - shifted);

        let mut power = self.constant(polynomial[0]);
        for &coefficient in &polynomial[1..] {
            power = power.mul_add(rest, self.constant(coefficient));
        }

        each!(self, |i| {
            let index = shifted.0[i].to_bits();
            let scale = f64x8::from_bits(root_of_two(index) + (index << (52 - grid_bits)));
            let in_range = shifted.0[i].simd_ge(shift + CUTOFF);
            in_range.select(power.0[i].mul_add(scale * rest.0[i], scale), f64x8::splat(simd, 0.0))
        })
    }
}

/// The bits of `2^(the index's fraction)`, less what shifting that fraction into place will add.
#[inline(always)]
fn root_of_two<S: Simd>(index: u64x8<S>) -> u64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx512(avx512) = index.simd.level() {
        return sixteenths::look_up(avx512, index.to_array()).simd_into(index.simd);
    }
    u64x8::splat(index.simd, 1f64.to_bits())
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
        dispatch!(|simd| Wide::<_, 1>::splat(simd, -x).exp2_of(-1.0).0[0][3])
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
