//! One input measured against a run of centres.

use crate::kernel::Measure;
use crate::simd::*;

/// Blocks in a stretch: few enough that their buffers stay in the nearest cache.
pub(super) const STRETCH: usize = 64;

/// The first `len` vectors of a buffer, which grows if it must.
#[inline(always)]
pub(super) fn at_least(buffer: &mut Vec<Lanes>, len: usize) -> &mut [Lanes] {
    #[cold]
    fn grow(buffer: &mut Vec<Lanes>, len: usize) {
        // A fleet has many small dictionaries, so there is little room to spare.
        buffer.reserve_exact(len + len / 4 - buffer.len());
        buffer.resize(len, Lanes::ZERO);
    }
    if buffer.len() < len {
        grow(buffer, len);
    }
    &mut buffer[..len]
}

/// Measures `x` against the leading blocks of `centers`, as many as `out` takes.
#[inline(always)]
pub(super) fn measure_blocks<S: Simd, const N: usize>(
    simd: S,
    measure: &Measure,
    x: &[f64],
    centers: &[Lanes],
    out: &mut [Lanes],
) {
    in_groups!(out.len(), N, |first, size| {
        let group = size.blocks(&centers[first * x.len()..], x.len());
        measure.of(simd, x.len(), x, group).store(&mut out[first..]);
    });
}

/// [`measure_blocks`] out of line, which keeps the scan's usual path short.
#[inline(never)]
pub(super) fn measure_otherwise(measure: &Measure, x: &[f64], centers: &[Lanes], out: &mut [Lanes]) {
    dispatch!(|simd, N| measure_blocks::<_, N>(simd, measure, x, centers, out));
}
