//! A dictionary as it is saved: without padding, boxes or scratch space.

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use super::bucket::Bucket;
use super::budget::Budget;
use super::layout::Referee;
use super::tree::Tree;
use super::{Dictionary, Layout, Spec, Upkeep};
use crate::batch::is_allowed;
use crate::error::{Error, Result, ensure};

#[derive(Serialize, Deserialize)]
pub(super) struct Saved<Leaf = Vec<f64>> {
    spec: Spec,
    /// For each leaf, for each centre: its coordinates, then its columns.
    leaves: Vec<Leaf>,
    /// For each level of the tree from the bottom, each node's number of children. None if flat.
    levels: Vec<Vec<u8>>,
    births: u64,
    referee: Referee,
    budget: Option<Box<Budget>>,
}

/// A leaf that writes itself out without a copy.
struct Records<'a>(&'a Bucket, usize);

impl Serialize for Records<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(bucket, fields) = *self;
        let mut records = serializer.serialize_seq(Some(bucket.len() * fields))?;
        (0..bucket.len())
            .flat_map(|index| bucket.record(index))
            .try_for_each(|value| records.serialize_element(&value))?;
        records.end()
    }
}

impl Serialize for Dictionary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { spec, store, referee, budget, .. } = self;
        let (order, levels) = store.tree.as_ref().map_or((vec![0], Vec::new()), |tree| tree.to_levels());
        let leaves = order
            .into_iter()
            .map(|leaf| Records(&store.leaves[leaf], store.features + spec.columns()))
            .collect();
        Saved {
            spec: spec.clone(),
            leaves,
            levels,
            births: store.births,
            referee: referee.clone(),
            budget: budget.clone(),
        }
        .serialize(serializer)
    }
}

impl TryFrom<Saved> for Dictionary {
    type Error = Error;

    fn try_from(Saved { spec, leaves, levels, births, referee, budget }: Saved) -> Result<Self> {
        spec.shape.check()?;
        ensure!(!spec.kernels.is_empty() && births < 1 << 53, "the dictionary is malformed");
        let (features, fields) = (spec.shape.features, spec.shape.features + spec.columns());
        let fresh = Self::new(spec)?;
        let (mut store, mut buckets) = (fresh.store, Vec::new());
        for records in leaves {
            let is_whole = records.len() % fields == 0 && (levels.is_empty() || !records.is_empty());
            ensure!(is_whole && records.iter().all(|value| value.is_finite()), "a leaf is malformed");
            let mut bucket = store.leaves[0].sibling(records.len() / fields)?;
            for record in records.chunks_exact(fields) {
                ensure!(
                    record[..features].iter().all(|&value| is_allowed(value)),
                    "a centre is out of range"
                );
                bucket.push(record.iter().copied())?;
            }
            store.len += bucket.len();
            buckets.push(bucket);
        }
        store.tree = Tree::from_levels(features, &buckets, &levels).map(Box::new);
        let is_flat = levels.is_empty() && buckets.len() == 1;
        let may_branch =
            matches!(fresh.spec.upkeep, Upkeep::Automatic { layout, .. } if layout != Layout::Flat);
        let is_tree = store.tree.is_some() && fresh.reach.is_finite() && may_branch;
        ensure!(is_flat || is_tree, "the tree is malformed");
        let is_bounded = fresh.spec.max_centers.is_none_or(|limit| store.len <= limit);
        ensure!(is_bounded && budget.is_some() == fresh.budget.is_some(), "the budget is malformed");
        (store.leaves, store.births) = (buckets, births);
        Ok(Self { store, referee, budget, ..fresh })
    }
}
