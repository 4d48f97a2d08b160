//! Learning curves, averaged over independent trials on all cores.

use ndarray::{Array1, ArrayView2, Axis};

use super::{Model, Query};
use crate::data::{Sample, Shape, check_samples, contiguous};
use crate::dictionary::Probes;
use crate::error::{Result, ensure, sound};
use crate::memory::filled;
use crate::threads;

/// One stream to learn from, and perhaps samples held out from it.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// The inputs and the targets, with one column for each output.
    pub train: (ArrayView2<'a, f64>, ArrayView2<'a, f64>),
    /// The held-out inputs and targets.
    pub test: Option<(ArrayView2<'a, f64>, ArrayView2<'a, f64>)>,
}

/// Means over the trials, with one entry for each step. Errors are summed over the outputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Curve {
    /// The squared error of the prediction made before the step.
    pub train_mse: Array1<f64>,
    /// The mean squared error on the held-out samples after the step.
    pub test_mse: Option<Array1<f64>>,
    /// The number of centres after the step.
    pub n_centers: Array1<f64>,
}

/// Lets a copy of `model` learn each trial, and averages how they did.
///
/// Where a step changes one coefficient, the held-out predictions are corrected for it, at the
/// cost of one kernel value each.
pub fn learning_curve(model: &Model, trials: &[Trial]) -> Result<Curve> {
    ensure!(!trials.is_empty(), "there must be at least one trial");
    let steps = trials[0].train.0.nrows();
    let has_test = trials[0].test.is_some();
    for Trial { train, test } in trials {
        ensure!(
            train.0.nrows() == steps && test.is_some() == has_test,
            "the trials must be alike in length and kind"
        );
        check_samples(train.0, train.1)?;
        if let Some((x, y)) = test {
            check_samples(*x, *y)?;
            let is_alike = (x.ncols(), y.ncols()) == (train.0.ncols(), train.1.ncols());
            ensure!(
                is_alike && x.nrows() > 0,
                "the held-out samples must be at least one, shaped like the others"
            );
        }
    }
    let mut records: Vec<_> = trials.iter().map(|&trial| (trial, Ok(Vec::new()))).collect();
    threads::for_each_task(steps * trials.len() > 4000, &mut records, |(trial, record)| {
        *record = record_trial(model.clone(), *trial);
    });
    let mut sums = filled([0.0; 3], steps)?;
    for (_, record) in records {
        sums.iter_mut().flatten().zip(record?.into_iter().flatten()).for_each(|(sum, value)| *sum += value);
    }
    let mean = |field: usize| sums.iter().map(|sum| sum[field] / trials.len() as f64).collect();
    Ok(Curve { train_mse: mean(0), test_mse: has_test.then(|| mean(1)), n_centers: mean(2) })
}

/// For each step: the squared error, the held-out error and the size.
fn record_trial(mut model: Model, Trial { train: (x, y), test }: Trial) -> Result<Vec<[f64; 3]>> {
    let shape = Shape { features: x.ncols(), outputs: y.ncols() };
    let (test_x, test_y) = test.map_or_else(Default::default, |(x, y)| (contiguous(x), contiguous(y)));
    let n_test = test_y.len() / shape.outputs;
    let mut probes = Probes::new(shape, n_test)?;
    let mut are_probes_current = false;
    let mut held_out = filled(0.0, test_y.len())?;
    let mut prediction = vec![0.0; shape.outputs];
    let mut record = filled([0.0; 3], x.nrows())?;

    for (row, entry) in record.iter_mut().enumerate() {
        let [x, y] = [x.view(), y.view()]
            .map(|table| contiguous(table.index_axis_move(Axis(0), row).insert_axis(Axis(0))));
        let mut sample = Sample { x: &x, y: &y, prediction: &mut prediction };
        let engine = model.engine_for(shape)?;
        let followed = engine.step_probed(&mut sample, &mut probes).map_err(|error| error.at_row(row))?;
        match engine.filter().filter(|_| followed) {
            Some(_) if are_probes_current => probes.read(&mut held_out),
            Some(filter) => {
                let inputs = engine.inputs(shape, &test_x);
                filter.function().predict(&inputs, &mut held_out);
                let rows = inputs.chunks_exact(shape.features).zip(held_out.chunks_exact(shape.outputs));
                rows.enumerate().for_each(|(row, (x, prediction))| probes.set(row, x, prediction));
            }
            None => engine.predict(Query::Any, &test_x, &mut held_out, None)?,
        }
        if followed {
            engine.restore(&mut held_out);
        }
        are_probes_current = followed;
        let squares: f64 =
            held_out.iter().zip(&*test_y).map(|(guess, target)| (guess - target).powi(2)).sum();
        sound(squares.sqrt())?;
        *entry = [sample.error_norm().powi(2), squares / n_test.max(1) as f64, model.n_centers() as f64];
    }
    Ok(record)
}
