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
/// It is also one if the spikes follow rare inputs at one lag, with this likelihood ratio for each step of
/// the lag.
const EVIDENCE: f64 = 50.0;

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

/// How rare each value of an input is, and each of its changes, as a likelihood ratio. The share of samples
/// that go as far is uniform by chance, and taken as log-uniform before a response.
fn rarities(values: &[f64]) -> [Vec<f64>; 2] {
    let (center, count) = (median(&mut values.to_vec()), values.len() as f64);
    let sizes = values.iter().map(|value| (value - center).abs()).collect();
    let changes =
        (0..values.len()).map(|time| (values[time] - values[time.saturating_sub(1)]).abs()).collect();
    [sizes, changes].map(|sizes: Vec<f64>| {
        let mut sorted = sizes.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let as_far = |size: &f64| count - sorted.partition_point(|other| other < size) as f64;
        sizes.iter().map(|size| count / (as_far(size) * count.ln())).collect()
    })
}

/// Leaves the `spikes` that no lag of an input of this `rarity` accounts for.
fn drop_responses(spikes: &mut Vec<(usize, f64)>, rarity: &[f64]) {
    for lag in 0..MEMORY {
        let ratio = |&(time, _): &(usize, f64)| time.checked_sub(lag).map_or(0.0, |cause| rarity[cause]);
        // Half of the spikes may be faulty readings all the same.
        let evidence: f64 = spikes.iter().map(|spike| (0.5 + 0.5 * ratio(spike)).ln()).sum();
        if evidence > (EVIDENCE * (lag + 1) as f64).ln() {
            spikes.retain(|spike| ratio(spike) < 1.0);
        }
    }
}

impl Record {
    /// A copy in which each spike of an output, unless an input accounts for it, is the median there.
    pub(super) fn without_spikes(&self) -> Self {
        let signal = |index: usize| column(std::slice::from_ref(self), index).collect::<Vec<_>>();
        let inputs = || (0..self.shape.features).map(signal);
        let mut is_response = vec![false; self.len() + MEMORY];
        inputs().flat_map(|u| spikes(&u)).for_each(|(time, _)| is_response[time..][..MEMORY].fill(true));
        let mut clean = self.clone();
        for index in self.shape.features..self.shape.features + self.shape.outputs {
            let mut faults = spikes(&signal(index));
            faults.retain(|&(time, _)| !is_response[time]);
            if !faults.is_empty() {
                inputs().flat_map(|u| rarities(&u)).for_each(|rarity| drop_responses(&mut faults, &rarity));
            }
            faults.into_iter().for_each(|(time, usual)| *clean.at_mut(time, index) = usual);
        }
        clean
    }
}
