//! Least squares on many rows at once, by faer. It runs on one thread, so that threads change no bit.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, solve};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

/// The rows that are gathered for one product.
const BLOCK_ROWS: usize = 192;

/// The sums of the products of each two columns of some rows. As normal equations, its leading columns
/// belong to the unknowns, and each of the others is a right-hand side.
#[derive(Clone, Debug)]
pub(crate) struct Gram {
    /// Only the lower triangle counts.
    sums: Mat<f64>,
    pub rows: f64,
}

impl Gram {
    pub fn zeros(width: usize) -> Self {
        Self { sums: Mat::zeros(width, width), rows: 0.0 }
    }

    /// That of the rows which `produce` hands to its argument, each in parts.
    pub fn of(width: usize, produce: impl FnOnce(&mut dyn FnMut(&[&[f64]]))) -> Self {
        let mut gram = Self::zeros(width);
        let mut pending = Vec::with_capacity(BLOCK_ROWS * width);
        produce(&mut |parts| {
            parts.iter().for_each(|part| pending.extend_from_slice(part));
            if pending.len() == BLOCK_ROWS * width {
                gram.add_rows(&pending);
                pending.clear();
            }
        });
        gram.add_rows(&pending);
        gram
    }

    /// The equations with this symmetric `matrix`, given row by row, and these right-hand `sides`.
    pub fn of_equations(matrix: &[f64], sides: &[Vec<f64>]) -> Self {
        let unknowns = sides[0].len();
        let entry = |i: usize, j: usize| match i.checked_sub(unknowns) {
            _ if j >= unknowns => 0.0,
            Some(side) => sides[side][j],
            None => matrix[j * unknowns + i],
        };
        Self { sums: Mat::from_fn(unknowns + sides.len(), unknowns + sides.len(), entry), rows: 1.0 }
    }

    /// The inverse of [`triangle`](Self::triangle).
    pub fn from_triangle(width: usize, values: &[f64], rows: f64) -> Self {
        let entry = |i: usize, j: usize| if j <= i { values[i * (i + 1) / 2 + j] } else { 0.0 };
        Self { sums: Mat::from_fn(width, width, entry), rows }
    }

    /// Each row up to the diagonal.
    pub fn triangle(&self) -> impl Iterator<Item = f64> {
        (0..self.width()).flat_map(move |i| (0..=i).map(move |j| self.sums[(i, j)]))
    }

    pub fn width(&self) -> usize {
        self.sums.nrows()
    }

    /// The sum of the squares of so many leading columns.
    pub fn trace(&self, columns: usize) -> f64 {
        (0..columns).map(|k| self.sums[(k, k)]).sum()
    }

    fn add_rows(&mut self, values: &[f64]) {
        let rows = MatRef::from_row_major_slice(values, values.len() / self.width(), self.width());
        let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            &mut self.sums,
            lower,
            Accum::Add,
            rows.transpose(),
            full,
            rows,
            full,
            1.0,
            Par::Seq,
        );
        self.rows += rows.nrows() as f64;
    }

    /// Counts its own rows `kept` times, and those of `other` `weight` times.
    pub fn blend(&mut self, kept: f64, weight: f64, other: &Self) {
        for j in 0..self.width() {
            let columns = self.sums.col_as_slice_mut(j).iter_mut().zip(other.sums.col_as_slice(j));
            columns.skip(j).for_each(|(sum, other)| *sum = kept * *sum + weight * other);
        }
        self.rows = kept * self.rows + weight * other.rows;
    }

    /// Makes it that of rows whose right-hand sides are 0.
    pub fn clear_sides(&mut self, unknowns: usize) {
        self.sums.as_mut().split_at_row_mut(unknowns).1.fill(0.0);
    }

    /// Takes each two columns as a complex number, and averages in each row times `i`. A solution is
    /// then complex-linear.
    pub fn symmetrise_phase(&mut self) {
        let entry = |i: usize, j: usize| self.sums[(i.max(j), i.min(j))];
        let turned =
            |i: usize, j: usize| if (i + j).is_multiple_of(2) { 1.0 } else { -1.0 } * entry(i ^ 1, j ^ 1);
        self.sums = Mat::from_fn(self.width(), self.width(), |i, j| 0.5 * (entry(i, j) + turned(i, j)));
    }

    /// For each side in turn, the unknowns with the least mean squared error plus `Σ ridge[k] v[k]²`, plus
    /// twice their product with any `slopes`. `None` if rounding leaves no solution.
    pub fn solve(&self, ridge: &[f64], slopes: &[f64]) -> Option<Vec<f64>> {
        let unknowns = ridge.len();
        let mut lower = self.sums.submatrix(0, 0, unknowns, unknowns).to_owned();
        ridge.iter().enumerate().for_each(|(k, ridge)| lower[(k, k)] += self.rows * ridge);
        let mut solution = Vec::with_capacity((self.width() - unknowns) * unknowns);
        for side in unknowns..self.width() {
            solution.extend(self.sums.row(side).iter().take(unknowns));
        }
        solution.iter_mut().zip(slopes).for_each(|(side, slope)| *side -= self.rows * slope);

        let mut memory =
            MemBuffer::new(factor::cholesky_in_place_scratch::<f64>(unknowns, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut memory);
        factor::cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .ok()?;
        let sides = MatMut::from_column_major_slice_mut(&mut solution, unknowns, self.width() - unknowns);
        solve::solve_in_place(lower.as_ref(), sides, Par::Seq, stack);
        solution.iter().all(|value| value.is_finite()).then_some(solution)
    }

    /// The principal axes of the rows, each with the mean square along it, greatest first.
    pub fn axes(&self) -> Option<Vec<(f64, Vec<f64>)>> {
        let eigen = self.sums.self_adjoint_eigen(Side::Lower).ok()?;
        let axis = |k: usize| (eigen.S()[k].max(0.0) / self.rows, eigen.U().col(k).iter().copied().collect());
        Some((0..self.width()).rev().map(axis).collect())
    }
}
