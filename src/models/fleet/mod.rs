//! One model for each of many streams. A stream is sequential, but streams are independent.

mod job;
mod member;

use std::hash::BuildHasher;

use foldhash::HashMap;
pub(crate) use job::Job;
pub use member::{Key, KeyRef, Member};
use ndarray::{Array2, AsArray, Ix2};
use serde::{Deserialize, Serialize};

use super::Schema;
use super::run::FOREVER;
use crate::batch::{Shape, check_width_kept, zeros};
use crate::error::{Error, Result, ensure};

/// The keys are hashed into this many maps, each of which one thread has to itself.
const SHARDS: usize = 64;
type Shard = HashMap<Key, Member>;

#[inline]
fn shard_of(key: KeyRef) -> usize {
    foldhash::quality::FixedState::default().hash_one(key) as usize % SHARDS
}

/// A copy of one model for each key. Results are those of separate models, on any number of threads.
///
/// ```
/// use ndarray::array;
/// use rkaf::{Config, Fleet, Kernel, filters::Klms};
///
/// let mut fleet = Fleet::new(Config::new(Klms::default()).kernel(Kernel::Linear).build()?);
/// let outcome = fleet.run(&["a", "b", "a"], &array![[1.0], [1.0], [1.0]], &array![[2.0], [8.0], [2.0]])?;
/// assert_eq!(outcome.predictions, array![[0.0], [0.0], [1.0]]);
/// assert!(outcome.failures.is_empty() && fleet.len() == 2);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fleet {
    template: Member,
    shape: Option<Shape>,
    /// Kept once, for all the members.
    pub(crate) schema: Schema,
    #[serde(rename = "members", with = "members")]
    shards: Vec<Shard>,
}

/// What a batch gave.
#[derive(Debug)]
pub struct Outcome {
    /// The prediction made before each row was learned, or NaN for a row that was not.
    pub predictions: Array2<f64>,
    /// The keys whose models failed. Each keeps its last good state, and skipped its later rows.
    pub failures: Vec<(Key, Error)>,
}

impl Fleet {
    /// A fleet whose every new key starts as a copy of `template`.
    pub fn new(template: impl Into<Member>) -> Self {
        let template = template.into();
        let schema = template.schema();
        Self { shape: template.shape(), template, schema, shards: vec![Shard::default(); SHARDS] }
    }

    /// Lets each key's model learn from its rows, in their order. A bad batch teaches nothing.
    pub fn run<'a, 'k>(
        &mut self,
        keys: &[impl Copy + Into<KeyRef<'k>> + Sync],
        x: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Outcome> {
        let y = y.into();
        let (mut job, mut predictions) =
            (Job::new(&self.template, keys, x.into(), y)?, zeros(y.nrows(), y.ncols())?);
        job.advance(self, &Schema { vector_targets: y.ncols() > 1, ..Schema::default() }, FOREVER)?;
        Ok(Outcome { failures: job.finish(predictions.as_slice_mut().unwrap_or_default()), predictions })
    }

    /// Checks the shape of a batch, and fixes it if it is the first to come with a `schema`.
    fn accept_shape(&mut self, shape: Shape, schema: Option<&Schema>) -> Result<()> {
        if let Some(known) = self.shape {
            return check_width_kept("X", shape.features, known.features).and(check_width_kept(
                "y",
                shape.outputs,
                known.outputs,
            ));
        }
        let mut members = self.shards.iter().flat_map(HashMap::values).chain([&self.template]);
        members.try_for_each(|member| member.check_start(shape, schema.unwrap_or(&self.schema)))?;
        if let Some(schema) = schema {
            (self.shape, self.schema) = (Some(shape), schema.clone());
        }
        Ok(())
    }

    /// The model that new keys start from.
    pub fn template(&self) -> &Member {
        &self.template
    }

    /// The shape of the rows, once it is known.
    pub fn shape(&self) -> Option<Shape> {
        self.shape
    }

    /// A key's model.
    pub fn get<'k>(&self, key: impl Into<KeyRef<'k>>) -> Option<&Member> {
        let key = key.into();
        self.shards[shard_of(key)].get(&key.into())
    }

    /// Gives a key this model, which must be of the fleet's kind and take its rows.
    pub fn insert<'k>(&mut self, key: impl Into<KeyRef<'k>>, member: impl Into<Member>) -> Result<()> {
        let (key, member) = (key.into(), member.into());
        let is_alike = std::mem::discriminant(&member) == std::mem::discriminant(&self.template);
        ensure!(is_alike, "a fleet holds filters or forecasters, not both");
        match (self.shape, member.shape()) {
            (Some(shape), learned) => {
                member.check_start(shape, &self.schema)?;
                ensure!(
                    learned.is_none() || self.schema.agrees_with(&member.schema()),
                    "the model has learned from other columns than the fleet"
                );
            }
            (None, Some(shape)) => self.accept_shape(shape, Some(&member.schema()))?,
            (None, None) => {}
        }
        self.shards[shard_of(key)].insert(key.into(), member);
        Ok(())
    }

    /// Drops a key, and returns its model.
    pub fn remove<'k>(&mut self, key: impl Into<KeyRef<'k>>) -> Option<Member> {
        let key = key.into();
        self.shards[shard_of(key)].remove(&key.into())
    }

    /// The keys and their models, in the order of the keys: numbers before strings.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Member)> {
        members::sorted(&self.shards).into_iter()
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.shards.iter().map(HashMap::len).sum()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn check_loaded(&self) -> Result<()> {
        let is_filter = matches!(self.template, Member::Filter(_));
        ensure!(
            !is_filter || self.shape.is_none_or(|shape| shape.check().is_ok() && self.schema.fits(shape)),
            "the fleet is malformed"
        );
        self.shards
            .iter()
            .flat_map(HashMap::values)
            .chain([&self.template])
            .try_for_each(Member::check_loaded)
    }
}

/// The shards are saved as one list, sorted by key, so that a file does not depend on the hashing.
mod members {
    use super::*;

    pub fn sorted(shards: &[Shard]) -> Vec<(&Key, &Member)> {
        let mut members: Vec<_> = shards.iter().flatten().collect();
        members.sort_unstable_by_key(|(key, _)| *key);
        members
    }

    pub fn serialize<S: serde::Serializer>(shards: &[Shard], serializer: S) -> Result<S::Ok, S::Error> {
        sorted(shards).serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Shard>, D::Error> {
        let mut shards = vec![Shard::default(); SHARDS];
        for (key, member) in Vec::<(Key, Member)>::deserialize(deserializer)? {
            shards[shard_of((&key).into())].insert(key, member);
        }
        Ok(shards)
    }
}
