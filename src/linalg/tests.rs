//! Random sequences of updates against a dense matrix, on every level.

use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, s};

use super::*;
use crate::simd::{dot, on_every_level};

fn random(rng: &mut Rng, len: usize) -> (Array1<f64>, Vector) {
    let values: Vec<_> = (0..len).map(|_| rng.f64() - 0.5).collect();
    (values.clone().into(), values.into())
}

fn border(matrix: &Array2<f64>, column: &Array1<f64>, corner: f64) -> Array2<f64> {
    let n = matrix.nrows();
    let mut larger = Array2::from_elem((n + 1, n + 1), corner);
    larger.slice_mut(s![..n, ..n]).assign(matrix);
    larger.slice_mut(s![n, ..n]).assign(column);
    larger.slice_mut(s![..n, n]).assign(column);
    larger
}

fn delete(matrix: &mut Array2<f64>, index: usize) {
    matrix.remove_index(Axis(0), index);
    matrix.remove_index(Axis(1), index);
}

fn outer(x: &Array1<f64>) -> Array2<f64> {
    x * &x.view().insert_axis(Axis(1))
}

fn assert_close(actual: &[f64], expected: &Array1<f64>) {
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10), "{actual:?} {expected}");
}

#[test]
fn the_factor_inverts_its_matrix() {
    on_every_level(|| {
        let (mut rng, mut factor, mut matrix) =
            (Rng::with_seed(6), InverseFactor::default(), Array2::zeros((0, 0)));
        let [mut z, mut b] = [Vector::default(), Vector::default()];
        for _ in 0..400 {
            let (x, vector) = random(&mut rng, factor.len());
            let quadratic = factor.solve(vector.lanes(), &mut b);
            assert_close(&matrix.dot(&Array1::from(b.to_vec())).to_vec(), &x);
            factor.whiten(vector.lanes(), &mut z);
            match rng.usize(..5) {
                0 if factor.len() > 0 => {
                    let index = rng.usize(..factor.len());
                    factor.remove(index, &mut z, &mut b);
                    delete(&mut matrix, index);
                }
                1 => {
                    let spread = if rng.bool() { 0.5 } else { -2.0 * quadratic - 1.0 };
                    factor.update(&z, spread, &vec![1.001; factor.len()], &mut b);
                    matrix = (matrix + outer(&x) / spread) / 1.001f64.powi(2);
                }
                _ if factor.len() < 35 => {
                    factor.unwhiten(z.lanes(), &mut b);
                    // A fixed pivot would square the condition number at every push.
                    let pivot = 1.5 + dot(&b, &b);
                    factor.push(b.lanes(), pivot);
                    matrix = border(&matrix, &x, quadratic + pivot);
                }
                _ => {}
            }
        }
    });
}

#[test]
fn the_symmetric_matrix_applies_its_waiting_update() {
    on_every_level(|| {
        let (mut rng, mut symmetric, mut matrix) =
            (Rng::with_seed(7), Symmetric::new(), Array2::zeros((0, 0)));
        for _ in 0..400 {
            let ((x, vector), mut y) = (random(&mut rng, matrix.nrows()), Vector::default());
            symmetric.times(vector.lanes(), &mut y);
            assert_close(&y, &matrix.dot(&x));
            symmetric.push(2.0, &vector, 0.7);
            let (v, vector) = random(&mut rng, matrix.nrows() + 1);
            symmetric.update(0.9, -0.3, &vector);
            matrix = 0.9 * border(&matrix, &(2.0 * x), 0.7) - 0.3 * outer(&v);
            while matrix.nrows() > rng.usize(15..40) {
                let index = rng.usize(..matrix.nrows());
                symmetric.remove(index);
                delete(&mut matrix, index);
            }
        }
    });
}
