//! The one policy on outliers: a strange target is an outlier until such values recur.
//!
//! An outlier is not learned from, and no prediction may be one.

use super::Spread;

/// Strange values recur when there are this many in one block of this many rows.
const RECURRENCES: usize = 3;
pub(super) const BLOCK: u64 = 4096;
/// Those that recur make room for others this many times as far out, so that growth can go on.
const HEADROOM: f64 = 2.1;

/// How far from its level a target may lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fence {
    /// The distance that strange values have earned by recurring.
    pub reach: f64,
    /// The greatest distances of the present block, in falling order.
    pub largest: [f64; RECURRENCES],
}

impl Fence {
    #[inline]
    pub fn limit(&self, spread: Spread) -> f64 {
        self.reach.max(spread.tolerance())
    }

    #[inline]
    pub fn note(&mut self, spread: Spread, value: f64) {
        if spread.is_strange(value) && spread.deviation > 0.0 {
            let mut distance = (value - spread.level).abs();
            for largest in &mut self.largest {
                (*largest, distance) = (largest.max(distance), largest.min(distance));
            }
            self.reach = self.reach.max(HEADROOM * self.largest[RECURRENCES - 1]);
        }
    }
}
