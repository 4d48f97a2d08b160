//! The fused scan: distances, kernels, weighted sum and nearest centre in one pass over the centres.
//!
//! The centres are taken a stretch at a time. Their distances go to a small buffer, from which
//! each kernel works, so that every inner loop is short and keeps its constants in registers.

use super::ahead::Known;
use super::bucket::{Bucket, COEFFICIENTS};
use super::distances::{STRETCH, at_least, measure_blocks, measure_otherwise};
use super::store::{Nearest, Slot, Store};
use super::totals::Totals;
use super::tree::{Tree, work};
use crate::kernel::{Bank, Form, Measure, Profile, with_forms};
use crate::simd::*;

/// The most blocks that are scanned one by one.
const SHORT_SCAN: usize = 4;
/// The vectors of centres that are still in the nearest cache when a second measure reads them.
const CACHED: usize = 384;

/// What a scan finds besides the prediction.
///
/// The fields are kept in this order, with no two floats side by side. The compiler would load
/// such a pair at once, which stalls until the whole scan has retired.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Scan {
    /// The sum of the squares of the kernel values, if they were kept.
    pub energy: f64,
    /// Found only if it was wanted.
    pub nearest: Nearest,
    /// The tree's work, in centres visited.
    pub(super) work: usize,
    /// The greatest of the kernel values, if they were kept.
    pub peak: f64,
}

impl Scan {
    const EMPTY: Self = Self { nearest: Nearest::NONE, energy: 0.0, peak: 0.0, work: 0 };

    /// Takes the `totals` of a scan that is over, and returns the prediction.
    #[inline(always)]
    fn finish<const KEEP: bool>(&mut self, totals: Totals<impl Simd>) -> f64 {
        if KEEP {
            self.energy = totals.energy.reduce_sum();
            self.peak = totals.peak.reduce_max();
        }
        totals.sum.reduce_sum()
    }
}

/// A scan's buffers, and what it leaves for the update that follows it.
#[derive(Clone, Debug, Default)]
pub(super) struct ScanBuffers {
    /// The leaves visited, in a tree.
    pub leaves: Vec<u32>,
    /// The kernel values: for each kernel, for each leaf visited, for each block.
    pub values: Vec<Lanes>,
    pub squared: Vec<Lanes>,
    /// A measure other than the squared distance.
    pub other: Vec<Lanes>,
}

thread_local! {
    /// The buffers of work that may not touch the dictionary's own.
    pub(super) static BUFFERS: std::cell::RefCell<ScanBuffers> = Default::default();
}

#[inline(always)]
pub(super) fn visited<'a>(leaves: &'a [u32], store: &Store) -> &'a [u32] {
    if store.tree.is_some() { leaves } else { &[0] }
}

/// What a kernel is a function of: the `squared` distances, or what `measure` writes to `other`.
#[inline(always)]
pub(super) fn measured<'a>(
    form: &Form,
    squared: &'a [Lanes],
    other: &'a mut Vec<Lanes>,
    measure: impl FnOnce(&Measure, &mut [Lanes]),
) -> &'a [Lanes] {
    if matches!(form.measure, Measure::Squared) {
        return squared;
    }
    let other = at_least(other, squared.len());
    if !form.shares_measure {
        measure(&form.measure, other);
    }
    other
}

/// The parts of a dictionary that a scan reads.
pub(super) struct Scanner<'a> {
    pub store: &'a Store,
    pub bank: &'a Bank,
    pub reach: f64,
    pub wants_nearest: bool,
    pub known: Known<'a>,
}

impl Scanner<'_> {
    /// Predicts at `x`. `KEEP` leaves the kernel values in `buffers`, which several outputs need.
    #[inline(always)]
    pub fn scan<const KEEP: bool>(
        &self,
        x: &[f64],
        buffers: &mut ScanBuffers,
        prediction: &mut [f64],
    ) -> Scan {
        let mut scan = Scan::EMPTY;
        let outputs = prediction.len();
        prediction[0] = match &self.store.tree {
            None if KEEP && self.knows_all() => self.scan_known(outputs, buffers, &mut scan),
            None if !KEEP && let Some(rate) = self.short_gaussian() => self.scan_short(x, rate, &mut scan),
            None => self.scan_flat::<KEEP>(x, outputs, buffers, &mut scan),
            Some(tree) => self.scan_tree::<KEEP>(tree, x, outputs, buffers, &mut scan),
        };
        if KEEP {
            for output in 1..outputs {
                prediction[output] = self.predict_from_kept(buffers, output, outputs);
            }
        }
        // Field by field, for the same reason that the fields are in order.
        let Scan { nearest: Nearest { slot: Slot { leaf, index }, squared }, energy, peak, work } = scan;
        Scan { nearest: Nearest { slot: Slot { leaf, index }, squared }, energy, peak, work }
    }

    #[inline(always)]
    fn knows_all(&self) -> bool {
        !self.known.values.is_empty() && self.known.squared.len() == self.store.len.div_ceil(LANES)
    }

    /// The rate of the one plain Gaussian, if that is the kernel and the centres are very few.
    #[inline(always)]
    fn short_gaussian(&self) -> Option<f64> {
        self.bank.only_gaussian().filter(|_| self.store.len <= SHORT_SCAN * LANES)
    }

    /// A fleet's dictionaries are often so short that setting up the loops would cost more than they do.
    #[inline(always)]
    fn scan_short(&self, x: &[f64], rate: f64, scan: &mut Scan) -> f64 {
        dispatch!(|simd| {
            let bucket = &self.store.leaves[0];
            let (mut sum, mut places) = (f64x8::splat(simd, 0.0), Lanes::NUMBERS.load(simd));
            let (mut least, mut nearest) = (Lanes::INFINITY.load(simd), sum);
            for (number, coefficients) in bucket.column(COEFFICIENTS).iter().enumerate() {
                let squared = Measure::Squared.of(simd, x.len(), x, [bucket.centers_from(number)]);
                sum = squared.exp2_of(rate).0[0].mul_add(coefficients.load(simd), sum);
                nearest = squared.0[0].simd_lt(least).select(places, nearest);
                least = least.min(squared.0[0]);
                places += LANES as f64;
            }
            let squared = least.reduce_min();
            let index = least.simd_eq(squared).select(nearest, places).reduce_min();
            scan.nearest = Nearest { slot: Slot::flat(index as u32 as usize), squared };
            sum.reduce_sum()
        })
    }

    /// Only sums are left to do.
    #[inline(always)]
    fn scan_known(&self, outputs: usize, buffers: &mut ScanBuffers, scan: &mut Scan) -> f64 {
        dispatch!(|simd, N| {
            let bucket = &self.store.leaves[0];
            let blocks = self.known.squared.len();
            let mut totals = Totals::new(simd);
            let kept = at_least(&mut buffers.values, blocks * self.bank.len());
            for m in 0..self.bank.len() {
                let values = &self.known.values[m * self.known.stride..][..blocks];
                let coefficients = bucket.column_from(COEFFICIENTS + m * outputs, 0);
                totals.weigh_as::<N, true>(Profile::Same, values, coefficients, &mut kept[m * blocks..]);
            }
            if self.wants_nearest {
                self.store.update_nearest(simd, &mut scan.nearest, (0, 0), self.known.squared);
            }
            scan.finish::<true>(totals)
        })
    }

    #[inline(always)]
    fn scan_flat<const KEEP: bool>(
        &self,
        x: &[f64],
        outputs: usize,
        buffers: &mut ScanBuffers,
        scan: &mut Scan,
    ) -> f64 {
        dispatch!(|simd, N| {
            let bucket = &self.store.leaves[0];
            let forms = self.bank.forms();
            let blocks = bucket.n_blocks();
            let mut totals = Totals::new(simd);
            let mut first = 0;
            let is_measured_twice =
                !self.bank.is_radial() && (self.wants_nearest || self.bank.needs_distances());
            let stretch =
                if is_measured_twice { (CACHED / N / x.len()).clamp(1, STRETCH / N) * N } else { STRETCH };
            let kept = at_least(&mut buffers.values, if KEEP { blocks * forms.len() } else { 0 });
            while first < blocks {
                let centers = bucket.centers_from(first);
                let squared = if first < self.known.squared.len() {
                    &self.known.squared[first..self.known.squared.len().min(first + stretch)]
                } else {
                    let squared = at_least(&mut buffers.squared, stretch.min(blocks - first));
                    if self.wants_nearest || self.bank.needs_distances() {
                        measure_blocks::<_, N>(simd, &Measure::Squared, x, centers, squared);
                    }
                    squared
                };
                if self.wants_nearest {
                    self.store.update_nearest(simd, &mut scan.nearest, (0, first), squared);
                }
                for (m, form) in forms.iter().enumerate() {
                    let measured = measured(form, squared, &mut buffers.other, |measure, out| {
                        measure_otherwise(measure, x, centers, out)
                    });
                    let coefficients = bucket.column_from(COEFFICIENTS + m * outputs, first);
                    totals.weigh::<N, KEEP>(form, measured, coefficients, kept, m * blocks + first, blocks);
                }
                first += squared.len();
            }
            scan.finish::<KEEP>(totals)
        })
    }

    /// Leaves are short and seldom in cache, so here each group of blocks goes through all the
    /// kernels at once, and the arithmetic overlaps the loading of the next.
    #[inline(never)]
    fn scan_tree<const KEEP: bool>(
        &self,
        tree: &Tree,
        x: &[f64],
        outputs: usize,
        buffers: &mut ScanBuffers,
        scan: &mut Scan,
    ) -> f64 {
        let prediction = dispatch!(|simd, N| with_forms!(self.bank, |forms| {
            let nodes = tree.within(simd, x, self.reach, &mut buffers.leaves);
            tree.prefetch_parents(&buffers.leaves);
            let buckets = buffers.leaves.iter().map(|&leaf| &self.store.leaves[leaf as usize]);
            let blocks: usize = buckets
                .clone()
                .inspect(|bucket| bucket.prefetch(self.store.len > 100_000))
                .map(Bucket::n_blocks)
                .sum();
            scan.work = work(nodes, buffers.leaves.len(), blocks);

            let (mut totals, mut start) = (Totals::new(simd), 0);
            let squared = at_least(&mut buffers.squared, blocks);
            let kept = at_least(&mut buffers.values, if KEEP { blocks * forms.len() } else { 0 });
            for bucket in buckets {
                in_groups!(bucket.n_blocks(), N, |first, size| {
                    let group = size.blocks(bucket.centers_from(first), x.len());
                    let distances = Measure::Squared.of(simd, x.len(), x, group);
                    distances.store(&mut squared[start + first..]);
                    for (m, form) in forms.iter().enumerate() {
                        let measured = match form.measure {
                            Measure::Squared => distances,
                            ref other => other.of(simd, x.len(), x, group),
                        };
                        let coefficients = bucket.column_from(COEFFICIENTS + m * outputs, first);
                        totals.add::<_, KEEP>(
                            form.profile.of(measured),
                            size.load(simd, coefficients),
                            kept,
                            m * blocks + start + first,
                        );
                    }
                });
                start += bucket.n_blocks();
            }
            if self.wants_nearest {
                scan.nearest = self.store.nearest_among(simd, &buffers.leaves, squared);
            }
            scan.finish::<KEEP>(totals)
        }));
        // The nearest centre may lie beyond the kernel's reach, in a leaf that was skipped.
        if self.wants_nearest && scan.nearest.squared > self.reach {
            scan.work += self.store.search(x, &mut scan.nearest, &mut buffers.squared);
        }
        prediction
    }

    fn predict_from_kept(&self, buffers: &ScanBuffers, output: usize, outputs: usize) -> f64 {
        dispatch!(|simd| {
            let (mut sum, mut kept) = (0.0, &buffers.values[..]);
            for m in 0..self.bank.len() {
                for &leaf in visited(&buffers.leaves, self.store) {
                    let column = self.store.leaves[leaf as usize].column(COEFFICIENTS + m * outputs + output);
                    sum += dot_lanes(simd, column, kept);
                    kept = &kept[column.len()..];
                }
            }
            sum
        })
    }
}
