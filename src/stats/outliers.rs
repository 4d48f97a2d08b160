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
const RARITY: u64 = 16;
/// The repeats beyond that share which rule out chance.
const EXCESS: u64 = 10;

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
    /// The greatest distances, in falling order, and the values at them.
    pub largest: [f64; RECURRENCES],
    pub values: [f64; RECURRENCES],
    /// The row by which the repeats so far will have been rare.
    pub rare_by: u64,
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
        let Block { largest, values, rare_by } = &mut self.block;
        if spread.could_be_sentinel(value) && values.contains(&value) {
            *rare_by = row.max(*rare_by) + RARITY;
            if *rare_by < row + EXCESS * RARITY {
                return;
            }
        }
        let mut entry = ((value - spread.level).abs(), value);
        for (distance, value) in largest.iter_mut().zip(values) {
            if entry.0 > *distance {
                entry = (std::mem::replace(distance, entry.0), std::mem::replace(value, entry.1));
            }
        }
        self.reach = self.reach.max(HEADROOM * largest[RECURRENCES - 1]);
    }
}
