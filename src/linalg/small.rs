//! Small dense systems.

use crate::simd::dot;

/// Solves `A x = b` in place for each run of `n` numbers in `sides`, by `A = L D Lᵀ`. Only the
/// lower triangle of `matrix` is read. Unknowns whose pivot is not positive come out as 0.
pub(crate) fn solve_small(matrix: &mut [f64], n: usize, sides: &mut [f64]) {
    // Afterwards the matrix holds L below its diagonal, and 1/D on it.
    for i in 0..n {
        let (above, row) = matrix.split_at_mut(i * n);
        for j in 0..i {
            row[j] -= dot(&above[j * n..], &row[..j]);
        }
        let mut pivot = row[i];
        for j in 0..i {
            let ratio = row[j] * above[j * n + j];
            pivot -= ratio * row[j];
            row[j] = ratio;
        }
        row[i] = if pivot >= f64::MIN_POSITIVE { pivot.recip() } else { 0.0 };
    }
    for side in sides.chunks_exact_mut(n) {
        for i in 0..n {
            side[i] -= dot(&matrix[i * n..], &side[..i]);
        }
        (0..n).for_each(|i| side[i] *= matrix[i * n + i]);
        for i in (1..n).rev() {
            let (earlier, known) = side.split_at_mut(i);
            earlier.iter_mut().zip(&matrix[i * n..]).for_each(|(value, ratio)| *value -= ratio * known[0]);
        }
    }
}
