//! The inner loop of a scan: from measures to kernel values, and from those to sums.

use crate::kernel::{Form, Points, Profile};
use crate::simd::*;

#[derive(Clone, Copy)]
pub(super) struct Totals<S: Simd> {
    pub sum: f64x8<S>,
    pub energy: f64x8<S>,
    pub peak: f64x8<S>,
}

impl<S: Simd> Totals<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        Self { sum: zero, energy: zero, peak: zero }
    }

    /// Counts kernel `values` in. `KEEP` writes them to `kept` from `start` on.
    #[inline(always)]
    pub fn add<const N: usize, const KEEP: bool>(
        &mut self,
        values: Wide<S, N>,
        coefficients: Wide<S, N>,
        kept: &mut [Lanes],
        start: usize,
    ) {
        self.sum += values.dot(coefficients);
        if KEEP {
            values.store(&mut kept[start..]);
            self.energy += values.dot(values);
            self.peak = self.peak.max(values.greatest());
        }
    }

    /// Applies a kernel to a stretch. `KEEP` writes its values to `kept` from `start` on; those of
    /// the kernel before it lie `stride` earlier. The `coefficients` are a vector for each of the
    /// `measured`, or a number if its lanes are different inputs.
    #[inline(always)]
    pub fn weigh<const N: usize, const KEEP: bool>(
        &mut self,
        form: &Form,
        measured: &[Lanes],
        coefficients: impl Points,
        kept: &mut [Lanes],
        start: usize,
        stride: usize,
    ) {
        let (earlier, kept) = kept.split_at_mut(if KEEP { start } else { 0 });
        // One call for each case, so that no loop holds a choice of kernel.
        match form.profile {
            _ if KEEP && form.halves_width => {
                let wider = &earlier[start - stride..][..measured.len()];
                self.weigh_as::<N, KEEP>(Profile::FourthPower, wider, coefficients, kept);
            }
            Profile::Gaussian { rate } => {
                self.weigh_as::<N, KEEP>(Profile::Gaussian { rate }, measured, coefficients, kept)
            }
            profile => {
                let (simd, mut copy) = (self.sum.simd, *self);
                out_of_line(|| {
                    simd.vectorize(
                        #[inline(always)]
                        || match profile {
                            Profile::Power { degree, offset } => copy.weigh_as::<N, KEEP>(
                                Profile::Power { degree, offset },
                                measured,
                                coefficients,
                                kept,
                            ),
                            Profile::Exponential { scale, linear, quadratic } => copy.weigh_as::<N, KEEP>(
                                Profile::Exponential { scale, linear, quadratic },
                                measured,
                                coefficients,
                                kept,
                            ),
                            _ => unreachable!("a kernel has no other profile"),
                        },
                    )
                });
                *self = copy;
            }
        }
    }

    #[inline(always)]
    pub fn weigh_as<const N: usize, const KEEP: bool>(
        &mut self,
        profile: Profile,
        measured: &[Lanes],
        coefficients: impl Points,
        kept: &mut [Lanes],
    ) {
        let (simd, len) = (self.sum.simd, measured.len());
        let (coefficients, kept) = (coefficients.fit(len), if KEEP { &mut kept[..len] } else { kept });
        in_groups!(len, N, |first, size| {
            let values = profile.of(size.load(simd, &measured[first..]));
            self.add::<_, KEEP>(
                values,
                each!(values, |i| coefficients.feature(simd, first + i)),
                kept,
                first,
            );
        });
    }
}
