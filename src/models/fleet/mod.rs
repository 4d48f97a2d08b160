//! One model for each of many streams. A stream is sequential, but streams are independent.

mod job;
mod lookahead;
mod member;
mod prediction;
mod sorting;

use std::hash::BuildHasher;

pub(crate) use job::Job;
pub use member::{Key, KeyRef, Member};
use ndarray::{Array2, AsArray, Ix2};

use super::run::{BRIEF, FOREVER};
use crate::data::{Shape, check_width_kept, zeros};
use crate::error::{Error, Result, ensure};

/// The keys are hashed into this many maps, each of which one thread has to itself.
const SHARDS: usize = 64;
/// Its models can also be reached by their places, so that a key need be looked up only once.
type Shard = indexmap::IndexMap<Key, Member, foldhash::fast::RandomState>;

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
#[derive(Clone, Debug)]
pub struct Fleet {
    template: Member,
    pub(crate) shape: Option<Shape>,
    shards: Vec<Shard>,
}

/// What a batch gave.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The prediction made before each row was learned, or NaN for a row that was not.
    pub predictions: Array2<f64>,
    /// The keys whose models failed. Each keeps its last good state, and skipped its rows from the
    /// one that its error names.
    pub failures: Vec<(Key, Error)>,
}

impl Fleet {
    /// A fleet whose every new key starts as a copy of `template`.
    pub fn new(template: impl Into<Member>) -> Self {
        let template = template.into();
        Self { shape: template.shape(), template, shards: vec![Shard::default(); SHARDS] }
    }

    /// Lets each key's model learn from its rows, in their order. A bad batch teaches nothing.
    pub fn run<'a, 'k>(
        &mut self,
        keys: &[impl Copy + Into<KeyRef<'k>> + Sync],
        x: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Outcome> {
        let y = y.into();
        let mut job = Job::new(&self.template, keys, x.into(), y)?;
        let mut predictions = zeros(y.nrows(), y.ncols())?;
        // A short batch is over before threads would have started.
        if job.advance(self, BRIEF)? < keys.len() {
            job.advance(self, FOREVER)?;
        }
        let failures = job.finish(keys, predictions.as_slice_mut().unwrap_or_default());
        Ok(Outcome { predictions, failures })
    }

    /// Checks that all the models can take rows of this shape.
    pub(crate) fn check_shape(&self, shape: Shape) -> Result<()> {
        if let Some(known) = self.shape {
            check_width_kept("X", shape.features, known.features)?;
            return check_width_kept("y", shape.outputs, known.outputs);
        }
        let mut members = self.shards.iter().flat_map(Shard::values).chain([&self.template]);
        members.try_for_each(|member| member.check_start(shape))
    }

    /// The template, and each key's model.
    #[cfg(feature = "python")]
    pub(crate) fn models_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.shards.iter_mut().flat_map(Shard::values_mut).chain([&mut self.template])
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
        self.shards[shard_of(key)].get(&key)
    }

    /// Gives a key this model, which must be of the fleet's kind and take its rows.
    pub fn insert<'k>(&mut self, key: impl Into<KeyRef<'k>>, member: impl Into<Member>) -> Result<()> {
        let (key, member) = (key.into(), member.into());
        let is_alike = std::mem::discriminant(&member) == std::mem::discriminant(&self.template);
        ensure!(is_alike, "a fleet holds filters or forecasters or one kind of system model, not a mixture");
        match (self.shape, member.shape()) {
            (Some(shape), _) => member.check_start(shape)?,
            (None, Some(shape)) => self.check_shape(shape)?,
            (None, None) => {}
        }
        self.shape = self.shape.or(member.shape());
        self.shards[shard_of(key)].insert(key.into(), member);
        Ok(())
    }

    /// Drops a key, and returns its model.
    pub fn remove<'k>(&mut self, key: impl Into<KeyRef<'k>>) -> Option<Member> {
        let key = key.into();
        self.shards[shard_of(key)].swap_remove(&key)
    }

    /// The keys and their models, in the order of the keys: numbers before strings.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Member)> {
        let mut members: Vec<_> = self.shards.iter().flatten().collect();
        members.sort_unstable_by_key(|(key, _)| *key);
        members.into_iter()
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.shards.iter().map(Shard::len).sum()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
