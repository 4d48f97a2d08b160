//! An identified plant: an ensemble of maps, and a model of the noise for predicting one step ahead.

use super::Lags;
use super::band::Band;
use super::member::Member;
use super::record::{Record, Segment, column, thinned, total};
use super::simulation::{Bounds, Simulation};
use crate::error::Result;
use crate::filters::Rls;
use crate::models::{Config, Model};
use crate::simd::dot;
use crate::stats::{Scales, Spread};

/// The past residuals from which the next is predicted, and the samples on which that is first learned.
pub(crate) const NOISE_LAGS: usize = 16;
const PRIMING: usize = 512;
/// A residual counts as at most this many times the usual and the recent size together.
const CLIP: f64 = 6.0;
/// Inputs are beyond a plant when this share of a block lies this many times beyond their peak, and a free
/// run then leaves this share of the outputs' mean square.
const BEYOND: (f64, f64) = (0.125, 5.0);
const MISSED: f64 = 0.1;
/// A plant learns online from free runs of this length, of which the first samples are burn-in.
pub(super) const BLOCK: usize = 128;
const RUN: usize = BLOCK + BLOCK / 7;
/// A block counts in full once some column moves by this share of its usual variance.
const EXCITATION: f64 = 0.1;

#[derive(Clone, Debug)]
pub(crate) struct Plant {
    pub scales: Scales,
    pub bounds: Bounds,
    pub members: Vec<Member>,
    pub bands: Vec<Band>,
    /// One for each output.
    pub noise: Vec<Noise>,
}

/// A map that is good in a free run passes on the noise in measured outputs. An autoregression on its
/// residuals takes that out again, and follows an offset at once.
#[derive(Clone, Debug)]
pub(crate) struct Noise {
    pub filter: Model,
    pub unit: f64,
    /// The latest residuals in that unit, and a 1.
    pub residuals: Vec<f64>,
}

/// Simulations that run side by side, each on its own outputs.
pub(super) struct Ensemble<'a> {
    simulations: Vec<Simulation<'a>>,
    sorted: Vec<f64>,
    results: Vec<[f64; 2]>,
}

impl<'a> Ensemble<'a> {
    pub fn new(members: impl IntoIterator<Item = &'a Member>, bounds: &'a Bounds) -> Self {
        let simulations = members.into_iter().map(|member| Simulation::new(&member.map, bounds)).collect();
        Self { simulations, sorted: Vec::new(), results: vec![[0.0; 2]; bounds.levels.len()] }
    }

    pub fn seek(&mut self, record: &Record, time: usize) {
        self.simulations.iter_mut().for_each(|simulation| simulation.seek(record, time));
    }

    /// For each output, the mean of the middle half of the members, and the variance of all about it.
    pub fn step(&mut self, input: &[f64]) -> &[[f64; 2]] {
        self.simulations.iter_mut().for_each(|simulation| _ = simulation.step(input));
        let count = self.simulations.len();
        let trimmed = (count + 1) / 4;
        for (output, result) in self.results.iter_mut().enumerate() {
            self.sorted.clear();
            self.sorted.extend(self.simulations.iter().map(|simulation| simulation.outputs[output]));
            self.sorted.sort_unstable_by(f64::total_cmp);
            let mean =
                self.sorted[trimmed..count - trimmed].iter().sum::<f64>() / (count - 2 * trimmed) as f64;
            *result =
                [mean, self.sorted.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64];
        }
        &self.results
    }
}

impl Noise {
    /// Learns the next `residual`, and returns what it had expected.
    fn update(&mut self, residual: f64) -> f64 {
        let most = CLIP
            * (1.0
                + self.residuals[..NOISE_LAGS].iter().map(|past| past.abs()).sum::<f64>()
                    / NOISE_LAGS as f64);
        let residual = (residual / self.unit).clamp(-most, most);
        let expected = self.filter.update(&self.residuals, residual).unwrap_or(0.0);
        self.residuals[..NOISE_LAGS].rotate_right(1);
        self.residuals[0] = residual;
        self.unit * expected
    }
}

impl Plant {
    /// A plant that knows nothing of its noise yet.
    pub fn new(scales: Scales, bounds: Bounds, members: Vec<Member>, bands: Vec<Band>) -> Result<Self> {
        let filter = Config::new(Rls { forgetting: 0.999, regularization: NOISE_LAGS as f64 }).build()?;
        let residuals = [&[0.0; NOISE_LAGS][..], &[1.0]].concat();
        let noise = |band: &Band| Noise {
            filter: filter.clone(),
            unit: band.deviations[0],
            residuals: residuals.clone(),
        };
        Ok(Self { scales, bounds, members, noise: bands.iter().map(noise).collect(), bands })
    }

    /// Learns the noise of the last samples of a record.
    pub fn prime(&mut self, record: &Record) {
        let rows = record.len().saturating_sub(self.span()).min(PRIMING);
        self.predict(&record.tail(rows + self.span()), &mut vec![0.0; rows * record.shape.outputs]);
    }

    pub fn lags(&self) -> Lags {
        self.members.iter().map(|member| member.map.reach()).fold(Lags::default(), |most, lags| Lags {
            outputs: most.outputs.max(lags.outputs),
            inputs: most.inputs.max(lags.inputs),
        })
    }

    pub fn span(&self) -> usize {
        self.lags().span()
    }

    pub(super) fn ensemble(&self) -> Ensemble<'_> {
        Ensemble::new(&self.members, &self.bounds)
    }

    /// Predicts each sample of a record after its span, one step ahead, and learns the noise.
    pub fn predict(&mut self, record: &Record, predictions: &mut [f64]) {
        let record = record.scaled(&self.scales);
        let span = self.span();
        let mut ensemble = Ensemble::new(&self.members, &self.bounds);
        for (time, predictions) in (span..).zip(predictions.chunks_exact_mut(record.shape.outputs)) {
            ensemble.seek(&record, time);
            for (output, [mean, _]) in ensemble.step(record.input(time)).iter().enumerate() {
                let expected = mean + self.noise[output].update(record.output(time)[output] - mean);
                let bound =
                    self.bounds.levels[output].max(mean.abs()).max(record.output(time - 1)[output].abs());
                predictions[output] = expected.clamp(-bound, bound);
            }
        }
        self.scales.restore(record.shape.features, predictions);
    }

    /// Whether it was identified on inputs that were next to nothing beside those of a record's last block,
    /// and fails there.
    pub fn was_at_rest(&self, record: &Record) -> bool {
        let span = self.span();
        let latest = record.tail(BLOCK + span);
        let is_beyond = |time: &usize| {
            let mut inputs = latest.input(*time).iter().zip(&self.scales.spreads);
            inputs.any(|(value, spread)| {
                (value - spread.level).abs() > spread.resolution(BEYOND.1 * self.bounds.input_peak)
            })
        };
        (span..latest.len()).filter(is_beyond).count() as f64 > BEYOND.0 * BLOCK as f64 && {
            let record = &latest.scaled(&self.scales);
            let power = dot(&record.y, &record.y) / record.y.len() as f64;
            let block = [Segment { record, start: span, end: record.len() }];
            self.members[0].map.free_run_error(&self.bounds, &block).powi(2) >= MISSED * power
        }
    }

    /// Lets each member learn from the last block of the stored records.
    pub fn adapt(&mut self, records: &[Record]) {
        let (span, Some(last)) = (self.span(), records.last()) else { return };
        let latest = last.tail(RUN + span).scaled(&self.scales);
        let is_first = self.members.iter().any(|member| member.information.is_none());
        let scaled: Vec<_> =
            records.iter().filter(|_| is_first).map(|record| record.scaled(&self.scales)).collect();
        let stored = scaled.iter().filter(|record| record.len() > span);
        let stored: Vec<_> =
            stored.map(|record| Segment { record, start: span, end: record.len() }).collect();
        let stored = thinned(&stored, RUN, total(&stored));

        let columns = 0..last.shape.features + last.shape.outputs;
        let variances = columns
            .map(|index| Spread::plain(column(std::slice::from_ref(&latest), index)).deviation.powi(2));
        let excitation = (variances.fold(0.0, f64::max) / EXCITATION).min(1.0);
        let share =
            excitation * BLOCK as f64 / (BLOCK + records.iter().map(Record::len).sum::<usize>()) as f64;
        for member in &mut self.members {
            member.adapt(
                &self.bounds,
                &stored,
                Segment { record: &latest, start: span, end: latest.len() },
                share,
            );
        }
    }
}
