//! One map of a plant's ensemble, and how it descends its free-run error (Levenberg–Marquardt).

use super::map::{Basis, Map};
use super::record::{Segment, thinned, total};
use super::simulation::{Bounds, Sensitivities, Simulation};
use crate::linalg::Gram;

/// A map with more parameters is fitted one step ahead only, where its outputs share one Gram matrix.
const MOST_PARAMETERS: usize = 768;
/// The first samples of a free run show the noise in its measured start, and do not count: up to this
/// many, and this share.
const BURN_IN: (usize, usize) = (32, 8);
/// The first damping, its factors after a step that succeeds and one that fails, and the failures allowed.
pub(crate) const DAMPING: f64 = 1e-3;
const RELAXING: f64 = 0.2;
const TIGHTENING: f64 = 8.0;
const ATTEMPTS: usize = 8;
/// Refinement ends after this many steps in a row that do no better on the samples held out.
const PATIENCE: usize = 5;
/// Beside the kernel's, the linear part is barely penalised.
const LINEAR_SHARE: f64 = 1e-3;
/// Smaller RMS errors are rounding.
pub(crate) const LEAST_ERROR: f64 = 1e-10;
/// In learning online, an error counts as at most this many of the usual size.
const CLIP: f64 = 5.0;
/// The shares of an online step that are tried in turn, and the weight of a block in the usual error.
const STEP_SHARES: [f64; 3] = [1.0, 0.25, 0.0625];
const ERROR_GAIN: f64 = 0.25;

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub map: Map,
    /// On the squares of the kernel's coefficients, beside the mean squared error one step ahead.
    pub penalty: f64,
    /// The RMS errors of its states one step ahead, and of a free run on samples that it has not learned.
    pub noise: f64,
    pub error: f64,
    pub damping: f64,
    /// What the stream has shown of its parameters, once it learns online.
    pub information: Option<Gram>,
}

fn burn_in(segment: &Segment) -> usize {
    BURN_IN.0.min(segment.len() / BURN_IN.1)
}

impl Map {
    pub fn is_refinable(&self) -> bool {
        matches!(self.basis, Basis::Radial { .. }) && self.parameters.len() <= MOST_PARAMETERS
    }

    /// Those of its normal equations, and their right-hand sides.
    pub fn unknowns(&self) -> (usize, usize) {
        if self.is_refinable() { (self.parameters.len(), 1) } else { (self.width(), self.shape.outputs) }
    }

    /// The weight of each of so many `unknowns` in a `penalty`, and `damping` on top.
    pub(super) fn ridge(&self, unknowns: usize, penalty: f64, damping: f64) -> Vec<f64> {
        let (kernels, width) = (self.kernels(), self.width());
        let share = |index: usize| match index {
            _ if index >= self.shape.outputs * width => 0.0,
            _ if index % width < kernels || kernels == 0 => 1.0,
            _ => LINEAR_SHARE,
        };
        (0..unknowns).map(|index| penalty * share(index) + damping).collect()
    }

    /// Of the features and the states' errors, one step ahead, at every `stride`-th sample.
    pub(super) fn one_step_gram(
        &self,
        bounds: &Bounds,
        segments: &[Segment],
        stride: usize,
        clip: f64,
    ) -> Gram {
        let mut errors = Vec::new();
        let mut gram = Gram::of(self.width() + self.shape.outputs, |push| {
            let times = segments.iter().flat_map(|segment| segment.times().step_by(stride));
            Simulation::new(self, bounds).visit(times, |features, misses| {
                errors.clear();
                errors.extend(misses.iter().map(|miss| miss.max(-clip).min(clip)));
                push(&[&features.values, &errors]);
            });
        });
        if let Basis::Envelope { .. } = self.basis {
            gram.symmetrise_phase();
        }
        gram
    }

    /// The normal equations of a Gauss–Newton step.
    fn gram(&self, bounds: &Bounds, segments: &[Segment], clip: f64) -> Gram {
        if !self.is_refinable() {
            return self.one_step_gram(bounds, segments, 1, clip);
        }
        let mut simulation = Simulation::new(self, bounds);
        Gram::of(self.parameters.len() + 1, |push| {
            for segment @ &Segment { record, start, end } in segments {
                let mut sensitivities = Sensitivities::new(self);
                simulation.seek(record, start);
                for time in start..end {
                    simulation.step(record.input(time));
                    sensitivities.follow(&simulation);
                    let rows = sensitivities.outputs.chunks_exact(self.parameters.len());
                    let outputs = rows.zip(&simulation.outputs).zip(record.output(time));
                    for ((row, ours), truth) in outputs.filter(|_| time - start >= burn_in(segment)) {
                        push(&[row, &[(truth - ours).clamp(-clip, clip)]]);
                    }
                }
            }
        })
    }

    /// The mean squared error of a free run through each segment.
    fn loss(&self, bounds: &Bounds, segments: &[Segment], skipped: fn(&Segment) -> usize, clip: f64) -> f64 {
        let mut simulation = Simulation::new(self, bounds);
        let sum: f64 =
            segments.iter().map(|segment| simulation.squared_error(*segment, skipped(segment), clip)).sum();
        let samples = total(segments) - segments.iter().map(skipped).sum::<usize>();
        sum / (samples * self.shape.outputs) as f64
    }

    pub(super) fn free_run_error(&self, bounds: &Bounds, segments: &[Segment]) -> f64 {
        self.loss(bounds, segments, |_| 0, f64::INFINITY).sqrt().max(LEAST_ERROR)
    }

    fn moved(&self, step: &[f64], share: f64) -> Self {
        let mut moved = self.clone();
        moved.parameters.iter_mut().zip(step).for_each(|(value, step)| *value += share * step);
        moved
    }
}

impl Member {
    /// The penalty and the unit of damping for a free run with this `loss`. Its errors pile up those of
    /// single steps, and say no more than they do.
    fn priors(&self, loss: f64) -> (f64, f64) {
        let pile_up = if self.map.is_refinable() { loss / self.noise.powi(2) } else { 1.0 };
        (self.penalty * pile_up / self.map.shape.outputs as f64, loss * pile_up)
    }

    /// Takes a step for each of the `horizons`, on free runs of that length with so many `samples` for each
    /// unknown. It keeps the map that does best on the `held_out` segments, which its error must be of.
    pub(super) fn refine(
        &mut self,
        bounds: &Bounds,
        (training, held_out): (&[Segment], &[Segment]),
        horizons: impl Iterator<Item = usize>,
        samples: usize,
    ) {
        let (unknowns, sides) = self.map.unknowns();
        let mut present = self.clone();
        let mut stalled = None;
        let mut setbacks = 0;
        for horizon in horizons {
            if stalled == Some(horizon) || setbacks == PATIENCE {
                continue;
            }
            let segments = thinned(training, horizon, samples * unknowns * sides / self.map.shape.outputs);
            if !present.descend(bounds, &segments) || !self.map.is_refinable() {
                stalled = Some(horizon);
            }
            present.error = present.map.free_run_error(bounds, held_out);
            setbacks += 1;
            if present.error < self.error {
                setbacks = 0;
                self.clone_from(&present);
            }
        }
    }

    /// Tells whether it has found a step that lowers the penalised error.
    fn descend(&mut self, bounds: &Bounds, segments: &[Segment]) -> bool {
        let loss = |map: &Map| map.loss(bounds, segments, burn_in, f64::INFINITY);
        let first_loss = loss(&self.map);
        let (penalty, unit) = self.priors(first_loss);
        let weights = self.map.ridge(self.map.parameters.len(), penalty, 0.0);
        let size = |map: &Map| {
            map.parameters.iter().zip(&weights).map(|(value, weight)| weight * value * value).sum::<f64>()
        };
        let slopes: Vec<_> =
            self.map.parameters.iter().zip(&weights).map(|(value, weight)| weight * value).collect();
        let gram = self.map.gram(bounds, segments, f64::INFINITY);
        for _ in 0..ATTEMPTS {
            let step =
                gram.solve(&self.map.ridge(self.map.unknowns().0, penalty, self.damping * unit), &slopes);
            if let Some(moved) = step.map(|step| self.map.moved(&step, 1.0))
                && loss(&moved) + size(&moved) < first_loss + size(&self.map)
            {
                self.map = moved;
                self.damping *= RELAXING;
                return true;
            }
            self.damping *= TIGHTENING;
        }
        false
    }

    /// A step of the recursive prediction-error method on the `latest` segment, which takes the `share` of
    /// what is known. At first that comes from the `stored` segments. No penalty pulls at what the segment
    /// says nothing of, so a plant at rest forgets nothing.
    pub(super) fn adapt(&mut self, bounds: &Bounds, stored: &[Segment], latest: Segment, share: f64) {
        let clip = CLIP * self.error;
        let loss = |map: &Map| map.loss(bounds, &[latest], burn_in, clip);
        let unknowns = self.map.unknowns().0;
        let mut information = self.information.clone().unwrap_or_else(|| self.map.gram(bounds, stored, clip));
        let news = self.map.gram(bounds, &[latest], clip);
        information.clear_sides(unknowns);
        information.blend((1.0 - share) / information.rows, share / news.rows, &news);

        let first_loss = loss(&self.map);
        let (penalty, unit) = self.priors(self.noise.min(self.error).powi(2));
        let ridge = self.map.ridge(unknowns, penalty, self.damping.max(DAMPING) * unit);
        if let Some(step) = information.solve(&ridge, &[]) {
            let mut attempts = STEP_SHARES.into_iter().map(|share| self.map.moved(&step, share));
            if let Some(moved) = attempts.find(|moved| loss(moved) < first_loss) {
                self.map = moved;
            }
            self.information = Some(information);
        }
        self.error =
            ((1.0 - ERROR_GAIN) * self.error.powi(2) + ERROR_GAIN * first_loss).sqrt().max(LEAST_ERROR);
    }
}
