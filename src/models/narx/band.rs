//! How far a simulation may be off: the errors of free runs on held-out samples, by horizon.

use super::folds::Folds;
use super::member::LEAST_ERROR;
use super::plant::Ensemble;
use super::record::{Segment, thinned};
use super::regression::Candidate;
use crate::stats::size_quantile;

/// Near horizons are measured on many runs of this length, with so many samples in all.
const SHORT_RUNS: (usize, usize) = (16, 2048);
/// The errors that are kept for each output.
const KEPT: usize = 512;

/// One for each output.
#[derive(Clone, Debug)]
pub(crate) struct Band {
    /// The RMS error at 1 step, at 2 and 3, at 4 to 7 and so on. It never falls.
    pub deviations: Vec<f64>,
    /// The sizes of errors, each over the deviation at its horizon.
    pub sizes: Vec<f64>,
}

impl Band {
    pub(super) fn measure(folds: &Folds, pool: &[Candidate]) -> Vec<Self> {
        let mut errors = vec![Vec::new(); folds.shape().outputs];
        for (place, fold) in folds.held_out().enumerate() {
            let mut ensemble = Ensemble::new(pool.iter().map(|candidate| &candidate[place]), &folds.bounds);
            let long = folds.validation(fold);
            for Segment { record, start, end } in [thinned(&long, SHORT_RUNS.0, SHORT_RUNS.1), long].concat()
            {
                ensemble.seek(record, start);
                for time in start..end {
                    let outputs = ensemble.step(record.input(time)).iter().zip(record.output(time));
                    for (errors, ([mean, _], truth)) in errors.iter_mut().zip(outputs) {
                        errors.push(((time - start + 1).ilog2() as usize, (mean - truth).abs()));
                    }
                }
            }
        }
        errors.iter().map(|errors| Self::of(errors)).collect()
    }

    /// Each error comes with the octave of its horizon.
    fn of(errors: &[(usize, f64)]) -> Self {
        let mut octaves = vec![(0.0, 0.0); errors.iter().map(|(octave, _)| octave + 1).max().unwrap_or(1)];
        for &(octave, size) in errors {
            octaves[octave] = (octaves[octave].0 + size * size, octaves[octave].1 + 1.0);
        }
        // Isotonic regression, by the max-min formula.
        let mean = |pooled: &[(f64, f64)]| {
            pooled.iter().map(|o| o.0).sum::<f64>() / pooled.iter().map(|o| o.1).sum::<f64>()
        };
        let least_from = |first: usize| {
            (first..octaves.len()).map(|last| mean(&octaves[first..=last])).fold(f64::MAX, f64::min)
        };
        let deviation =
            |octave: usize| (0..=octave).map(least_from).fold(0.0, f64::max).sqrt().max(LEAST_ERROR);
        let deviations: Vec<_> = (0..octaves.len()).map(deviation).collect();

        let mut sizes: Vec<_> = errors.iter().map(|&(octave, size)| size / deviations[octave]).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let count = sizes.len().min(KEPT);
        Self {
            deviations,
            sizes: (1..=count).map(|rank| sizes[(rank * sizes.len()).div_ceil(count + 1) - 1]).collect(),
        }
    }

    /// The half-width that holds the output with the chance `level`, by horizon and by the variance among the
    /// members. An integrator's error goes on growing in proportion, as a bias in its rate would make it.
    pub(super) fn widths(&self, level: f64, integrates: bool) -> impl Fn(usize, f64) -> f64 {
        let factor = size_quantile(&mut self.sizes.clone(), level);
        let last = self.deviations.len() - 1;
        move |horizon, disagreement| {
            let growth =
                if integrates { (horizon as f64 / 2f64.powi(last as i32 + 1)).max(1.0) } else { 1.0 };
            factor
                * ((growth * self.deviations[last.min(horizon.ilog2() as usize)]).powi(2) + disagreement)
                    .sqrt()
        }
    }
}
