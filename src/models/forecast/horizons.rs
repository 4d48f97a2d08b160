//! The horizons at which forecasts are scored.

use super::ridge::scattered;

/// Those between are interpolated, and those beyond extrapolated.
pub(crate) const HORIZONS: [usize; 16] = [1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80, 120, 180, 256];
/// A backtest makes about this many forecasts that reach one horizon, over that horizon. It makes at least so
/// many for each of its origins.
const TRIALS: (f64, f64) = (2048.0, 2.0);

/// The places in [`HORIZONS`] on each side of a horizon, and how far it is on the way between them. Beyond
/// the last, that is over 1.
pub(super) fn locate(horizon: usize) -> (usize, usize, f64) {
    let after = HORIZONS.partition_point(|&scored| scored < horizon).clamp(1, HORIZONS.len() - 1);
    let [near, far] = [after - 1, after].map(|place| HORIZONS[place] as f64);
    (after - 1, after, (horizon as f64 / near).ln() / (far / near).ln())
}

/// The steps that a backtest with so many `origins` forecasts from the one at this `position`. Long forecasts
/// are rare, as they overlap.
pub(super) fn trial_length(position: u64, origins: usize) -> usize {
    let reach = (TRIALS.0 / origins as f64).max(TRIALS.1) / scattered(position + 1);
    HORIZONS.into_iter().rfind(|&horizon| horizon as f64 <= reach).unwrap_or(1)
}

/// How many independent errors those at these `times` are worth, if each overlaps so many steps.
pub(super) fn worth(times: impl Iterator<Item = usize> + Clone, horizon: usize) -> f64 {
    let span = times.clone().max().unwrap_or(0) - times.clone().min().unwrap_or(0);
    (1.0 + span as f64 / horizon as f64).min(times.count() as f64)
}
