//! The statistics that the self-tuning models share.

mod blend;
mod change;
mod error_bars;
mod history;
mod outliers;
mod scales;
mod spread;

pub(crate) use blend::Blend;
pub(crate) use change::{Cusum, Detector, LULL_ROWS, PERIOD, is_lull, log_ratio, swept_span};
pub(crate) use error_bars::{ErrorBars, size_quantile};
pub(crate) use history::{History, RECENT};
pub(crate) use outliers::{Block, Fence};
pub(crate) use scales::Scales;
pub(crate) use spread::{Spread, median};

/// A pseudo-random number below `limit` that depends on `seed` alone (SplitMix64), so that a model
/// has no generator to save.
pub(crate) fn draw(seed: u64, limit: u64) -> u64 {
    let mut bits = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((u128::from(bits) * u128::from(limit)) >> 64) as u64
}

/// The weight of the `count`-th term in a running mean. It discounts the first terms polynomially,
/// as a learner's early errors say little, and in the end forgets over `memory` terms.
#[inline]
pub(crate) fn averaging_gain(count: u64, memory: f64) -> f64 {
    (4.0 / (count as f64 + 3.0)).max(memory.recip()).min(1.0)
}
