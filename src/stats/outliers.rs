//! The one policy on outliers: a strange target is an outlier until such values recur, and from
//! then on they are not.
//!
//! An outlier is not learned from, and no prediction may be one.

use super::Spread;

/// Strange values recur when one block of rows has this many.
const RECURRENCES: usize = 3;
/// The rows of a block.
const BLOCK: u64 = 4096;
/// Those that recur make room for others this many times as far out, so that growth can go on.
const HEADROOM: f64 = 2.1;
/// One far value that keeps coming back stands for a missing target, unless it comes in one row of
/// this many. Then it is a state of the system, such as "off".
const RARITY: u64 = 32;
/// The repeats below which that share says nothing.
const LEAST_REPEATS: u64 = 8;

/// How far from its level a target may lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fence {
    /// The distance that strange values have earned by recurring.
    pub reach: f64,
    pub block: Block,
}

/// The strange values of the present block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    /// The greatest distances, in falling order.
    pub largest: [f64; RECURRENCES],
    /// The value at the greatest, and how often it has come again.
    pub farthest: f64,
    pub repeats: u64,
}

impl Fence {
    #[inline]
    pub fn limit(&self, spread: Spread) -> f64 {
        self.reach.max(spread.tolerance())
    }

    /// Takes the target of the `row`-th row.
    #[inline]
    pub fn note(&mut self, spread: Spread, value: f64, row: u64) {
        if row.is_multiple_of(BLOCK) {
            self.block = Block::default();
        }
        if !spread.is_strange(value) || spread.deviation == 0.0 {
            return;
        }
        let Block { largest, farthest, repeats } = &mut self.block;
        let mut distance = (value - spread.level).abs();
        if value == *farthest && spread.could_be_sentinel(value) {
            *repeats += 1;
            if *repeats < LEAST_REPEATS.max(row % BLOCK / RARITY) {
                return;
            }
        } else if distance > largest[0] {
            *farthest = value;
        }
        for largest in &mut *largest {
            (*largest, distance) = (largest.max(distance), largest.min(distance));
        }
        self.reach = self.reach.max(HEADROOM * largest[RECURRENCES - 1]);
    }
}
