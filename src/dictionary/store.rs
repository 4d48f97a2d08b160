//! Where the centres lie: in one flat bucket, or in the leaves of a tree.

use super::bucket::{BIRTH, Bucket};
use super::distances::{STRETCH, at_least, measure_blocks};
use super::tree::{Tree, work};
use crate::error::Result;
use crate::kernel::{Measure, Member};
use crate::memory::filled;
use crate::simd::*;

/// A leaf splits when it holds more centres than this.
pub(super) const LEAF_SIZE: usize = 96;

/// Where a centre is. Removals, splits and changes of layout move centres.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slot {
    pub leaf: usize,
    pub index: usize,
}

impl Slot {
    /// The place of the `index`-th oldest centre of a flat dictionary.
    pub fn flat(index: usize) -> Self {
        Self { leaf: 0, index }
    }
}

/// The centre closest to a query; the oldest of them, if several are.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Nearest {
    pub slot: Slot,
    /// Infinite if there are no centres.
    pub squared: f64,
}

impl Nearest {
    pub const NONE: Self = Self { slot: Slot { leaf: 0, index: 0 }, squared: f64::INFINITY };

    #[inline(always)]
    pub fn distance(&self) -> f64 {
        self.squared.sqrt()
    }

    /// `self.distance() <= radius`, taking the root only where squaring might round the other way.
    #[inline(always)]
    pub fn is_within(&self, radius: f64) -> bool {
        #[cold]
        #[inline(never)]
        fn exactly(squared: f64, radius: f64) -> bool {
            squared.sqrt() <= radius
        }
        self.squared < Self::surely_within(radius)
            || (self.squared <= radius * radius * (1.0 + 1e-15) && exactly(self.squared, radius))
    }

    /// Squared distances below this are within `radius`, however they round.
    #[inline(always)]
    pub(super) fn surely_within(radius: f64) -> f64 {
        radius * radius * (1.0 - 1e-15)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    pub leaves: Vec<Bucket>,
    pub tree: Option<Box<Tree>>,
    pub features: usize,
    pub len: usize,
    /// How many centres have ever been added.
    pub births: u64,
}

impl Store {
    pub fn new(features: usize, columns: usize) -> Self {
        Self { leaves: vec![Bucket::new(features, columns)], tree: None, features, len: 0, births: 0 }
    }

    #[inline(always)]
    pub fn center(&self, slot: Slot) -> Member<'_> {
        self.leaves[slot.leaf].center(slot.index)
    }

    #[inline(always)]
    pub fn value(&self, column: usize, slot: Slot) -> f64 {
        self.leaves[slot.leaf].value(column, slot.index)
    }

    #[inline(always)]
    pub fn value_mut(&mut self, column: usize, slot: Slot) -> &mut f64 {
        self.leaves[slot.leaf].value_mut(column, slot.index)
    }

    pub fn birth(&self, slot: Slot) -> f64 {
        self.value(BIRTH, slot)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &[Lanes]> + Clone {
        self.leaves.iter().flat_map(Bucket::blocks)
    }

    pub fn any_slot(&self) -> Slot {
        Slot { leaf: self.leaves.iter().position(|leaf| leaf.len() > 0).unwrap_or(0), index: 0 }
    }

    /// Every centre's slot, oldest first.
    pub fn slots(&self) -> Result<Vec<Slot>> {
        let mut slots = filled((0.0, Slot::default()), self.len)?;
        let leaves = self.leaves.iter().enumerate();
        let all = leaves.flat_map(|(leaf, bucket)| (0..bucket.len()).map(move |index| Slot { leaf, index }));
        slots.iter_mut().zip(all).for_each(|(entry, slot)| *entry = (self.birth(slot), slot));
        slots.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Ok(slots.into_iter().map(|(_, slot)| slot).collect())
    }

    /// The leaf where a new centre belongs, given its nearest neighbour.
    #[inline(always)]
    pub fn home(&self, x: &[f64], nearest: Nearest) -> usize {
        self.tree.as_ref().map_or(0, |tree| tree.closest_box(x, nearest.slot.leaf))
    }

    /// Adds a centre to its [`home`](Self::home), with zeros in its columns.
    pub fn push(&mut self, x: &[f64], leaf: usize) -> Result<Slot> {
        self.leaves[leaf].push(x.iter().copied().chain([self.births as f64]))?;
        if let Some(tree) = &mut self.tree {
            tree.include(leaf, x);
        }
        self.len += 1;
        self.births += 1;
        Ok(Slot { leaf, index: self.leaves[leaf].len() - 1 })
    }

    /// Removes a centre. A tree must keep at least one.
    pub fn remove(&mut self, slot: Slot) {
        self.leaves[slot.leaf].remove(slot.index);
        self.len -= 1;
        if let Some(tree) = &mut self.tree {
            tree.tighten(slot.leaf, &self.leaves);
        }
    }

    /// Splits a leaf if it has outgrown its size, and returns the new one. Without memory for
    /// that it stays large, which is only slower.
    #[inline(always)]
    pub fn split_if_full(&mut self, leaf: usize) -> Option<usize> {
        let tree = self.tree.as_mut().filter(|_| self.leaves[leaf].len() > LEAF_SIZE)?;
        tree.split(leaf, &mut self.leaves).ok()
    }

    /// Turns a flat store with at least one centre into a tree.
    pub fn branch(&mut self) {
        self.tree = Tree::from_levels(self.features, &self.leaves, &[vec![1]]).map(Box::new);
        // Level by level, so that the nodes above the leaves group them as the splits did.
        while (0..self.leaves.len()).filter_map(|leaf| self.split_if_full(leaf)).count() > 0 {}
    }

    pub fn flatten(&mut self) -> Result<()> {
        let mut flat = self.leaves[0].sibling(self.len)?;
        for slot in self.slots()? {
            flat.push(self.leaves[slot.leaf].record(slot.index))?;
        }
        (self.leaves, self.tree) = (vec![flat], None);
        Ok(())
    }

    /// Improves `best` to the exact nearest centre, and returns the work done.
    pub fn search(&self, x: &[f64], best: &mut Nearest, buffer: &mut Vec<Lanes>) -> usize {
        let bound = best.squared;
        let mut leaves = 0;
        let mut blocks = 0;
        let mut search_leaf = |leaf: usize| {
            let bucket = &self.leaves[leaf];
            dispatch!(|simd, N| {
                for first in (0..bucket.n_blocks()).step_by(STRETCH) {
                    let squared = at_least(buffer, STRETCH.min(bucket.n_blocks() - first));
                    measure_blocks::<_, N>(simd, &Measure::Squared, x, bucket.centers_from(first), squared);
                    self.update_nearest(simd, best, (leaf, first), squared);
                }
            });
            leaves += 1;
            blocks += bucket.n_blocks();
            best.squared
        };
        let Some(tree) = &self.tree else {
            search_leaf(0);
            return 0;
        };
        let nodes = tree.descend(x, bound, &mut search_leaf);
        work(nodes, leaves, blocks)
    }

    /// Lets the closest of a leaf's blocks from `first` on take the place of `best`.
    #[inline(always)]
    pub fn update_nearest<S: Simd>(
        &self,
        simd: S,
        best: &mut Nearest,
        (leaf, first): (usize, usize),
        squared: &[Lanes],
    ) {
        let least = least_lanes(simd, squared).reduce_min();
        if least <= best.squared
            && let Some(index) = find_lane(simd, squared, least, 0)
        {
            self.offer(best, Slot { leaf, index: first * LANES + index }, least);
        }
    }

    /// The closest centre of some `leaves`, given the squared distances to all their blocks in turn.
    #[inline(always)]
    pub fn nearest_among<S: Simd>(&self, simd: S, leaves: &[u32], squared: &[Lanes]) -> Nearest {
        let least = least_lanes(simd, squared).reduce_min();
        let mut best = Nearest::NONE;
        let mut start = 0;
        let mut leaves = leaves.iter().map(|&leaf| leaf as usize);
        while let Some(position) = find_lane(simd, squared, least, start) {
            for leaf in leaves.by_ref() {
                let first = start;
                start += self.leaves[leaf].n_blocks();
                if position < start * LANES {
                    self.offer(&mut best, Slot { leaf, index: position - first * LANES }, least);
                    break;
                }
            }
        }
        best
    }

    #[inline(always)]
    fn offer(&self, best: &mut Nearest, slot: Slot, squared: f64) {
        if squared < best.squared || self.birth(slot) < self.birth(best.slot) {
            *best = Nearest { slot, squared };
        }
    }
}
