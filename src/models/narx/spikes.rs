//! Taking faulty readings out of a record, before a least-squares fit can lean on them.

use super::record::{Record, column};
use crate::stats::median;

/// A spike lies further from the median of its neighbours than this many times all but a few samples do, and
/// than this share of the range of all but a few.
const SPIKE: (f64, f64) = (3.1, 0.5);
const FEW: f64 = 0.02;
const NEIGHBORS: usize = 2;
/// An output's spike is a response if an input has had one within so many samples.
const MEMORY: usize = 64;

/// The times at which a signal has a spike, each with the median there.
fn spikes(values: &[f64]) -> Vec<(usize, f64)> {
    let usual = |time: usize| {
        let first = time.saturating_sub(NEIGHBORS).min(values.len().saturating_sub(2 * NEIGHBORS + 1));
        median(&mut std::array::from_fn::<_, { 2 * NEIGHBORS + 1 }, _>(|k| {
            values[(first + k).min(values.len() - 1)]
        }))
    };
    let usual: Vec<_> = (0..values.len()).map(usual).collect();
    let gaps: Vec<_> = values.iter().zip(&usual).map(|(value, usual)| (value - usual).abs()).collect();
    let few = (FEW * values.len() as f64).ceil() as usize;
    let ranked =
        |values: &[f64], rank: usize| *values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1;
    let top = values.len() - 1 - few;
    let least = (SPIKE.0 * ranked(&gaps, top)).max(SPIKE.1 * (ranked(values, top) - ranked(values, few)));
    (0..values.len()).filter(|&time| gaps[time] > least).map(|time| (time, usual[time])).collect()
}

impl Record {
    /// A copy in which each spike of an output, unless an input accounts for it, is the median there.
    pub(super) fn without_spikes(&self) -> Self {
        let spikes = |index: usize| spikes(&column(std::slice::from_ref(self), index).collect::<Vec<_>>());
        let mut is_response = vec![false; self.len() + MEMORY];
        (0..self.shape.features)
            .flat_map(spikes)
            .for_each(|(time, _)| is_response[time..][..MEMORY].fill(true));
        let mut clean = self.clone();
        for index in self.shape.features..self.shape.features + self.shape.outputs {
            for (time, usual) in spikes(index).into_iter().filter(|&(time, _)| !is_response[time]) {
                *clean.at_mut(time, index) = usual;
            }
        }
        clean
    }
}
