//! Vector loops over whole slices.

use super::*;

/// The sum of the products of `a` and `b`, as far as the shorter goes.
#[inline(always)]
pub(crate) fn dot_lanes<S: Simd>(simd: S, a: &[Lanes], b: &[Lanes]) -> f64 {
    let len = a.len().min(b.len());
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a[..len].as_chunks::<4>(), b[..len].as_chunks::<4>());
    let mut sums = Wide::<S, 4>::splat(simd, 0.0);
    for (a, b) in a_fours.iter().zip(b_fours) {
        sums = Wide::load(simd, a).mul_add(Wide::load(simd, b), sums);
    }
    let mut sum = (sums.0[0] + sums.0[1]) + (sums.0[2] + sums.0[3]);
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = a.load(simd).mul_add(b.load(simd), sum);
    }
    sum.reduce_sum()
}

/// `target += factor * source`, as far as the shorter goes.
#[inline(always)]
pub(crate) fn add_lanes<S: Simd>(simd: S, target: &mut [Lanes], factor: f64, source: &[Lanes]) {
    for (target, source) in target.iter_mut().zip(source) {
        target.store(source.load(simd).mul_add(factor, target.load(simd)));
    }
}

/// Below this length a plain loop beats dispatching.
pub(crate) const SHORT: usize = 2 * LANES;

/// The dot product of `b` with the start of `a`.
#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    if b.len() < SHORT { plain_dot(a, b) } else { dispatch!(|simd| dot_with(simd, a, b)) }
}

#[inline(always)]
fn plain_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).fold(0.0, |sum, term| sum + term)
}

/// [`dot`], for a caller that has already chosen the level.
#[inline(always)]
pub(crate) fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a[..b.len()].as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (a, b) in a.iter().zip(b) {
        // Two chains that take turns, for half the latency.
        sums = [sums[1], f64x8::load_array_ref(simd, a).mul_add(f64x8::load_array_ref(simd, b), sums[0])];
    }
    plain_dot(a_rest, b_rest) + (sums[0] + sums[1]).reduce_sum()
}

/// Adds `factor * source` to the start of `target`.
#[inline]
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    #[inline(always)]
    fn add(target: &mut [f64], factor: f64, source: &[f64]) {
        for (target, source) in target.iter_mut().zip(source) {
            *target += factor * source;
        }
    }
    if source.len() < SHORT {
        add(target, factor, source)
    } else {
        dispatch!(|_simd| add(target, factor, source))
    }
}

/// The least number in each lane. None may be NaN.
#[inline(always)]
pub(crate) fn least_lanes<S: Simd>(simd: S, values: &[Lanes]) -> f64x8<S> {
    let ((fours, rest), mut least) = (values.as_chunks::<4>(), Lanes::INFINITY.load(simd));
    for [a, b, c, d] in fours {
        least = least.min(a.load(simd).min(b.load(simd)).min(c.load(simd).min(d.load(simd))));
    }
    for values in rest {
        least = least.min(values.load(simd));
    }
    least
}

/// The position of the first number equal to `target`, from the vector `start` on.
#[inline(always)]
pub(crate) fn find_lane<S: Simd>(simd: S, values: &[Lanes], target: f64, start: usize) -> Option<usize> {
    // One branch for each 64 numbers, since where the number lies cannot be predicted.
    for (number, chunk) in values[start..].chunks(8).enumerate() {
        let mut mask = 0;
        for (i, values) in chunk.iter().enumerate() {
            mask |= values.load(simd).simd_eq(target).to_bitmask() << (i * LANES);
        }
        if mask != 0 {
            return Some((start + 8 * number) * LANES + mask.trailing_zeros() as usize);
        }
    }
    None
}

/// The position of the first of the least values, none of which may be NaN.
pub(crate) fn first_least(values: &[f64]) -> Option<usize> {
    let (vectors, rest) = values.as_chunks::<LANES>();
    dispatch!(|simd| {
        let mut least = f64x8::splat(simd, rest.iter().copied().fold(f64::INFINITY, f64::min));
        for vector in vectors {
            least = least.min(f64x8::load_array_ref(simd, vector));
        }
        let least = least.reduce_min();
        let mut start = 0;
        for vector in vectors {
            if f64x8::load_array_ref(simd, vector).simd_eq(least).any_true() {
                break;
            }
            start += LANES;
        }
        values[start..].iter().position(|&value| value == least).map(|offset| start + offset)
    })
}

/// Deletes the `index`-th number from each of `width` interleaved sequences, moving the later
/// numbers down and putting `filler` last. `data` holds one vector of each sequence in turn.
#[inline(always)]
pub(crate) fn delete_lane<S: Simd>(simd: S, data: &mut [Lanes], width: usize, index: usize, filler: f64) {
    let (data, filler) = (&mut data[index / LANES * width..], f64x8::splat(simd, filler));
    let stays = Lanes::NUMBERS.load(simd).simd_lt((index % LANES) as f64);
    let last = data.len() - width;
    for k in 0..width {
        let (current, next) =
            (data[k].load(simd), if last > 0 { data[k + width].load(simd) } else { filler });
        data[k].store(stays.select(current, current.slide::<1>(next)));
    }
    for i in width..last {
        data[i].store(data[i].load(simd).slide::<1>(data[i + width].load(simd)));
    }
    for lanes in &mut data[last.max(width)..] {
        lanes.store(lanes.load(simd).slide::<1>(filler));
    }
}
