//! A map fed its own outputs, and how they depend on its parameters.

use super::map::{Features, Map};
use super::record::{Record, Segment, column};
use crate::data::Shape;
use crate::simd::{add_scaled, dot};

/// An impulse response has settled when its second half is below this share of its first, and that below the
/// gain of an unstable map that has overflowed.
const SETTLED: f64 = 0.2;
const MOST_GAIN: f64 = 1e6;
/// A plant may have this many times the gain of its linear model.
const SLACK: f64 = 1.5;

/// The bounds that keep a simulation from running away. They stretch as far as an input goes beyond its
/// usual peak, or a measured output beyond its own bound.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    pub input_peak: f64,
    /// For each output, of the output and of its change in one step.
    pub levels: Vec<f64>,
    pub changes: Vec<f64>,
}

impl Bounds {
    /// The peaks of standardised records, each times `room`.
    pub fn of(records: &[Record], room: f64) -> Self {
        let shape = records[0].shape;
        let peak = |values: &mut dyn Iterator<Item = f64>| {
            values.fold(0.0, |peak: f64, value| peak.max(value.abs()))
        };
        let level = |output: usize| room * peak(&mut column(records, shape.features + output)).max(1.0);
        Self {
            input_peak: peak(&mut records.iter().flat_map(|record| &record.u).copied()).max(1.0),
            levels: (0..shape.outputs).map(level).collect(),
            changes: (0..shape.outputs).map(|output| room * peak(&mut changes(records, output))).collect(),
        }
    }

    /// Makes room for all that a `linear` map can do with inputs within their peak, if it settles in so many
    /// `steps`. A brisk input can leave a slow plant far short of what a held one brings it to.
    pub(super) fn admit(&mut self, linear: &Map, steps: usize) {
        let Shape { features, outputs } = linear.shape;
        let open =
            Self { levels: vec![f64::MAX; outputs], changes: vec![f64::MAX; outputs], input_peak: 1.0 };
        let span = linear.reach().span();
        let rest =
            Record { shape: linear.shape, u: vec![0.0; span * features], y: vec![0.0; span * outputs] };
        // The sums of the sizes of the states' impulse responses, over the first half of the steps and over
        // the second.
        let mut gains = vec![[0.0; 2]; outputs];
        for input in 0..features {
            let [mut pushed, mut free] = [(); 2].map(|()| Simulation::new(linear, &open));
            pushed.seek(&rest, span);
            free.seek(&rest, span);
            let impulse: Vec<_> = (0..features).map(|column| f64::from(column == input)).collect();
            for step in 0..steps {
                pushed.step(if step == 0 { &impulse } else { rest.input(0) });
                free.step(rest.input(0));
                for (gain, (pushed, free)) in gains.iter_mut().zip(pushed.states.iter().zip(&free.states)) {
                    gain[2 * step / steps] += (pushed - free).abs();
                }
            }
        }
        for (output, [early, late]) in gains.into_iter().enumerate() {
            if late < SETTLED * early && early < MOST_GAIN {
                let state = SLACK * self.input_peak * (early + late);
                let change = linear.rates[output] * state;
                self.changes[output] = self.changes[output].max(change);
                self.levels[output] =
                    self.levels[output].max(if change > 0.0 { change * steps as f64 } else { state });
            }
        }
    }
}

/// An output's changes from one sample to the next.
pub(super) fn changes(records: &[Record], output: usize) -> impl Iterator<Item = f64> + Clone {
    records.iter().flat_map(move |record| {
        (1..record.len()).map(move |time| record.output(time)[output] - record.output(time - 1)[output])
    })
}

pub(super) struct Simulation<'a> {
    map: &'a Map,
    bounds: &'a Bounds,
    stretch: f64,
    /// The levels about which the outputs are bounded. An integrator may start anywhere.
    origins: Vec<f64>,
    features: Features,
    /// Of the last step.
    states: Vec<f64>,
    pub outputs: Vec<f64>,
    is_bounded: Vec<bool>,
}

impl<'a> Simulation<'a> {
    pub fn new(map: &'a Map, bounds: &'a Bounds) -> Self {
        let mut features = Features::default();
        features.values.zeroed(map.width());
        let zeros = vec![0.0; map.shape.outputs];
        let is_bounded = vec![false; zeros.len()];
        Self {
            map,
            bounds,
            stretch: 1.0,
            origins: zeros.clone(),
            features,
            states: zeros.clone(),
            outputs: zeros,
            is_bounded,
        }
    }

    /// An output's measured state.
    #[inline]
    fn state(&self, record: &Record, time: usize, output: usize) -> f64 {
        let (level, rate) = (record.output(time)[output], self.map.rates[output]);
        if rate > 0.0 { (level - record.output(time - 1)[output]) / rate } else { level }
    }

    /// Starts from what was measured before this `time`.
    pub fn seek(&mut self, record: &Record, time: usize) {
        let Map { shape, lags, .. } = *self.map;
        let first = self.map.kernels();
        for output in 0..shape.outputs {
            for lag in 0..lags.outputs {
                let state = self.state(record, time - 1 - lag, output);
                // As they were for the step before, since the next begins by shifting them.
                match lag.checked_sub(1) {
                    Some(older) => self.features.values[first + older * shape.outputs + output] = state,
                    None => self.states[output] = state,
                }
            }
        }
        self.outputs.copy_from_slice(record.output(time - 1));
        self.stretch = 1.0;
        for (output, (&level, &bound)) in self.outputs.iter().zip(&self.bounds.levels).enumerate() {
            if self.map.rates[output] > 0.0 {
                self.origins[output] = level - level.max(-0.5 * bound).min(0.5 * bound);
            } else {
                self.stretch = self.stretch.max(level.abs() / bound);
            }
        }
        for lag in 1..lags.inputs {
            let start = first + lags.outputs * shape.outputs + (lag - 1) * shape.features;
            self.features.values[start..][..shape.features].copy_from_slice(record.input(time - lag));
            self.note_input(record.input(time - lag));
        }
    }

    fn note_input(&mut self, input: &[f64]) {
        input.iter().for_each(|value| self.stretch = self.stretch.max(value.abs() / self.bounds.input_peak));
    }

    /// Works out the features for the next step.
    fn load(&mut self, input: &[f64]) {
        let Map { shape, lags, .. } = *self.map;
        let x = &mut self.features.values[self.map.kernels()..][..self.map.regressors()];
        let (states, inputs) = x.split_at_mut(lags.outputs * shape.outputs);
        for (lagged, newest) in [(states, &self.states[..]), (inputs, input)] {
            if let Some(kept) = lagged.len().checked_sub(newest.len()) {
                lagged.copy_within(..kept, newest.len());
                lagged[..newest.len()].copy_from_slice(newest);
            }
        }
        self.map.expand(&mut self.features);
    }

    /// An output's state at the features, before any bound.
    #[inline]
    fn estimate(&self, output: usize) -> f64 {
        dot(&self.map.parameters[output * self.features.values.len()..], &self.features.values)
    }

    /// Shows `look` the features at each of these times, and the errors of the states one step ahead.
    pub fn visit<'r>(
        &mut self,
        times: impl Iterator<Item = (&'r Record, usize)>,
        mut look: impl FnMut(&Features, &[f64]),
    ) {
        let mut errors = self.outputs.clone();
        for (record, time) in times {
            self.seek(record, time);
            self.load(record.input(time));
            for (output, error) in errors.iter_mut().enumerate() {
                *error = self.state(record, time, output) - self.estimate(output);
            }
            look(&self.features, &errors);
        }
    }

    pub fn step(&mut self, input: &[f64]) -> &[f64] {
        self.load(input);
        self.note_input(input);
        for (output, &rate) in self.map.rates.iter().enumerate() {
            let within = |value: f64, bounds: &[f64]| {
                let bound = self.stretch * bounds[output];
                value.max(-bound).min(bound)
            };
            let estimate = self.estimate(output);
            let free = if rate > 0.0 { rate * estimate } else { estimate };
            let bounded = within(free, if rate > 0.0 { &self.bounds.changes } else { &self.bounds.levels });
            self.is_bounded[output] = bounded != free;
            self.states[output] = if rate > 0.0 { bounded / rate } else { bounded };
            self.outputs[output] = if rate > 0.0 {
                let origin = self.origins[output];
                origin + within(self.outputs[output] - origin + bounded, &self.bounds.levels)
            } else {
                bounded
            };
        }
        &self.outputs
    }

    /// The sum of the squared errors over a segment after its first `skipped` samples. None counts for
    /// more than the square of `clip`.
    pub fn squared_error(
        &mut self,
        Segment { record, start, end }: Segment,
        skipped: usize,
        clip: f64,
    ) -> f64 {
        self.seek(record, start);
        let mut sum = 0.0;
        for time in start..end {
            let outputs = self.step(record.input(time)).iter().zip(record.output(time));
            let squares: f64 = outputs.map(|(ours, truth)| (ours - truth).abs().min(clip).powi(2)).sum();
            sum += if time - start < skipped { 0.0 } else { squares };
        }
        sum
    }
}

/// The slopes of a simulation's outputs in all its parameters, carried forward from step to step.
pub(super) struct Sensitivities {
    /// For the last step and those of the lags before it, a row for each state.
    states: Vec<Vec<f64>>,
    /// A row for each output.
    pub outputs: Vec<f64>,
    slopes: Vec<f64>,
}

impl Sensitivities {
    /// Those of a measured start, which depends on no parameter.
    pub fn new(map: &Map) -> Self {
        let outputs = vec![0.0; map.shape.outputs * map.parameters.len()];
        Self { states: vec![outputs.clone(); map.lags.outputs + 1], outputs, slopes: vec![0.0; map.rank()] }
    }

    /// Follows the step that the simulation has just taken.
    pub fn follow(&mut self, simulation: &Simulation) {
        let Simulation { map, features, is_bounded, .. } = simulation;
        let (count, width, regressors) = (map.parameters.len(), map.width(), map.regressors());
        let x = &features.values[map.kernels()..][..regressors];
        self.states.rotate_right(1);
        let Some((present, past)) = self.states.split_first_mut() else { return };
        present.fill(0.0);
        let rows = present.chunks_exact_mut(count).zip(self.outputs.chunks_exact_mut(count));
        for (output, (row, total)) in rows.enumerate() {
            if !is_bounded[output] {
                map.kernel_slopes(features, output, &mut self.slopes);
                row[output * width..][..width].copy_from_slice(&features.values);
                let metric_rows = row[map.shape.outputs * width..].chunks_exact_mut(regressors);
                metric_rows.zip(&self.slopes).for_each(|(row, &slope)| add_scaled(row, slope, x));
                let linear = &map.parameters[output * width + map.kernels()..];
                for (lagged, earlier) in past.iter().flat_map(|rows| rows.chunks_exact(count)).enumerate() {
                    let through_kernel =
                        self.slopes.iter().zip(map.metric().iter().skip(lagged).step_by(regressors));
                    let slope =
                        linear[lagged] + through_kernel.map(|(slope, entry)| slope * entry).sum::<f64>();
                    add_scaled(row, slope, earlier);
                }
            }
            match map.rates[output] {
                0.0 => total.copy_from_slice(row),
                rate => add_scaled(total, rate, row),
            }
        }
    }
}
