//! A dictionary made again from its centres, and its tree from the leaf that each was in.

use super::expansion::Dictionary;
use super::spec::{Layout, Spec, Upkeep};
use super::store::Slot;
use super::tree::Tree;
use crate::error::{Result, ensure};
use crate::memory::filled;

impl Dictionary {
    /// A flat dictionary of these `centers`, one after another and oldest first. Each of the
    /// `tables` has a row for each centre: the coefficients, and then the notes.
    pub fn from_rows(spec: Spec, centers: &[f64], tables: &[Vec<f64>]) -> Result<Self> {
        let mut dictionary = Self::new(spec)?;
        let store = &mut dictionary.store;
        let len = centers.len() / store.features;
        store.leaves[0] = store.leaves[0].sibling(len)?;
        for (index, center) in centers.chunks_exact(store.features).enumerate() {
            let columns = tables.iter().flat_map(|table| {
                let width = table.len() / len;
                &table[index * width..][..width]
            });
            store.leaves[0].push(center.iter().chain(&[index as f64]).chain(columns).copied())?;
        }
        store.len = len;
        store.births = len as u64;
        Ok(dictionary)
    }

    /// One of the numbers that the upkeep stores after a centre's coefficients.
    pub fn note(&self, slot: Slot, note: usize) -> f64 {
        self.store.value(self.notes_column() + note, slot)
    }

    /// If there is a tree: each leaf's position from the left, by its number in a [`Slot`]; and
    /// level by level from the bottom, each node's number of children.
    pub fn tree_shape(&self) -> Option<(Vec<usize>, Vec<Vec<u8>>)> {
        let (order, levels) = self.store.tree.as_ref()?.to_levels();
        let mut positions = vec![0; self.store.leaves.len()];
        order.into_iter().enumerate().for_each(|(position, leaf)| positions[leaf] = position);
        Some((positions, levels))
    }

    /// Turns a flat dictionary into the tree of these `levels`, given the position of each
    /// centre's leaf. On failure it stays flat.
    pub fn arrange(&mut self, positions: &[usize], levels: &[Vec<u8>]) -> Result<()> {
        let may_branch =
            matches!(self.spec.upkeep, Upkeep::Automatic { layout, .. } if layout != Layout::Flat);
        ensure!(may_branch && self.reach.is_finite(), "this dictionary cannot have a tree");
        let count = levels.iter().take(1).flatten().map(|&children| usize::from(children)).sum();
        let is_placed = positions.len() == self.len() && positions.iter().all(|&position| position < count);
        ensure!(is_placed && count <= self.len(), "each centre must be in a leaf");

        let mut sizes = filled(0, count)?;
        positions.iter().for_each(|&position| sizes[position] += 1);
        ensure!(!sizes.contains(&0), "each leaf must have a centre");
        let flat = &self.store.leaves[0];
        let mut leaves = sizes.into_iter().map(|size| flat.sibling(size)).collect::<Result<Vec<_>>>()?;
        for (index, &position) in positions.iter().enumerate() {
            leaves[position].push(flat.record(index))?;
        }
        let tree = Tree::from_levels(self.store.features, &leaves, levels);
        ensure!(tree.is_some(), "the levels must make a tree");
        self.store.tree = tree.map(Box::new);
        self.store.leaves = leaves;
        Ok(())
    }
}
