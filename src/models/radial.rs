//! A fixed basis of Gaussians of unit width, for models that are fitted to many rows at once. Its centres are
//! a whole number of vectors, and stored coordinate by coordinate.

use std::f64::consts::LOG2_E;

use crate::simd::*;
use crate::stats::draw;

/// Writes each Gaussian's value at a point.
pub(super) fn evaluate(centers: &[Lanes], point: &[f64], gaussians: &mut [Lanes]) {
    let vectors = gaussians.len();
    dispatch!(|simd, N| in_groups!(vectors, N, |first, size| {
        let mut squares = size.load(simd, &gaussians[first..]).constant(0.0);
        for (axis, &coordinate) in point.iter().enumerate() {
            let gaps = size.load(simd, &centers[axis * vectors + first..]) - coordinate;
            squares = gaps.mul_add(gaps, squares);
        }
        squares.exp2_of(-0.5 * LOG2_E).store(&mut gaussians[first..]);
    }));
}

/// Centres on so many of the points, which come coordinate by coordinate.
pub(super) fn spread_centers(points: &[Vec<f64>], count: usize) -> Vec<Lanes> {
    let chosen = spread_out(points, count);
    let vectors = chosen.as_chunks::<LANES>().0;
    points
        .iter()
        .flat_map(|axis| vectors.iter().map(|indices| Lanes(indices.map(|index| axis[index]))))
        .collect()
}

/// The places of so many of the points, each drawn with a preference for those far from the ones before.
pub(super) fn spread_out(points: &[Vec<f64>], count: usize) -> Vec<usize> {
    let len = points[0].len();
    let mut nearest = vec![f64::MAX; len];
    let mut squares = nearest.clone();
    let mut chosen = vec![0];
    while let [.., last] = chosen[..]
        && chosen.len() < count
    {
        squares.fill(0.0);
        dispatch!(|_simd| {
            for axis in points {
                let center = axis[last];
                for (square, value) in squares.iter_mut().zip(axis) {
                    *square += (value - center) * (value - center);
                }
            }
        });
        let mut favourite = (0.0, 0);
        for (index, (nearest, square)) in nearest.iter_mut().zip(&squares).enumerate() {
            *nearest = nearest.min(*square);
            let merit = *nearest * draw((chosen.len() * len + index) as u64, 1 << 20) as f64;
            favourite = if merit > favourite.0 { (merit, index) } else { favourite };
        }
        chosen.push(favourite.1);
    }
    chosen
}
