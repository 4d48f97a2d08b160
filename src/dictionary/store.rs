//! Where the centres lie: in one flat bucket, or in the leaves of a tree.

use super::bucket::{BIRTH, Bucket};
use super::tree::Tree;
use crate::error::{Result, filled};
use crate::kernel::{Member, squared_distances};
use crate::simd::*;

/// A leaf splits when it holds more centres than this.
pub(super) const LEAF_SIZE: usize = 64;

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
}

/// The least squared distance that each lane has met, and the first place where it met it.
#[derive(Clone, Copy)]
pub(super) struct Closest<S: Simd> {
    pub squared: f64x8<S>,
    pub place: u64x8<S>,
}

impl<S: Simd> Closest<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { squared: f64x8::splat(simd, f64::INFINITY), place: u64x8::splat(simd, 0) }
    }

    /// Meets vectors at the places from `first` on.
    #[inline(always)]
    pub fn meet_all<const N: usize>(&mut self, squared: Wide<S, N>, first: usize) {
        for i in 0..N {
            let closer = squared.0[i].simd_lt(self.squared);
            self.place = closer.select(u64x8::splat(self.place.simd, (first + i) as u64), self.place);
            self.squared = self.squared.min(squared.0[i]);
        }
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

    /// Adds a centre to the leaf of its nearest neighbour, with zeros in its columns.
    pub fn push(&mut self, x: &[f64], nearest: Nearest) -> Result<Slot> {
        let leaf = nearest.slot.leaf;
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

    /// Improves `best` to the exact nearest centre, and returns the work done in centres visited.
    pub fn search(&self, x: &[f64], best: &mut Nearest) -> usize {
        let (bound, mut work) = (best.squared, 0);
        let mut search_leaf = |leaf: usize| {
            dispatch!(|simd, N| {
                let (bucket, mut closest) = (self.leaves[leaf].view(), Closest::new(simd));
                in_groups!(bucket, N, |first, blocks| {
                    let [squared] = squared_distances(simd, self.features, x, [blocks]);
                    closest.meet_all(squared, first);
                });
                self.challenge(best, leaf, closest);
            });
            work += super::layout::leaf_work(self.leaves[leaf].n_blocks());
            best.squared
        };
        let Some(tree) = &self.tree else {
            search_leaf(0);
            return work;
        };
        let nodes = tree.descend(x, bound, &mut search_leaf);
        work + nodes * super::layout::NODE_WORK
    }

    /// Lets the closest centre of one leaf take the place of `best`.
    #[inline(always)]
    pub fn challenge<S: Simd>(&self, best: &mut Nearest, leaf: usize, closest: Closest<S>) {
        if !closest.squared.simd_le(best.squared.min(f64::MAX)).any_true() {
            return;
        }
        let squared = closest.squared.reduce_min();
        let mut index = usize::MAX;
        for lane in set_bits(closest.squared.simd_eq(squared).to_bitmask()) {
            index = index.min(closest.place[lane % LANES] as usize * LANES + lane);
        }
        let slot = Slot { leaf, index };
        if squared < best.squared || self.birth(slot) < self.birth(best.slot) {
            *best = Nearest { slot, squared };
        }
    }
}

/// Runs the body on a bucket's blocks, `$n` at a time and then in smaller groups. It sees the
/// number of the group's first block, and the array of its blocks.
macro_rules! in_groups {
    ($bucket:expr, $n:ident, |$first:ident, $blocks:ident| $body:block) => {{
        let mut $first = 0;
        in_groups!(@size $bucket, $n, while, true, $first, $blocks, $body);
        in_groups!(@size $bucket, 2, if, $n > 2, $first, $blocks, $body);
        in_groups!(@size $bucket, 1, if, $n > 1, $first, $blocks, $body);
        let _ = $first;
    }};
    (@size $bucket:expr, $n:expr, $repeat:tt, $needed:expr, $first:ident, $blocks:ident, $body:block) => {
        $repeat $needed && $first + $n <= $bucket.blocks {
            let $blocks = $bucket.centers::<$n>($first);
            $body
            $first += $n;
        }
    };
}
pub(super) use in_groups;
