//! One batch on its way through a fleet: learned shard by shard, in pieces of time.

use std::time::{Duration, Instant};

use ndarray::ArrayView2;

use super::lookahead::Lookahead;
use super::sorting::{MANY, Pile, Sorted, table};
use super::{Fleet, Key, KeyRef, Member, SHARDS, Shard};
use crate::data::Shape;
use crate::error::{Error, Result, ensure};
use crate::memory::check_allocation;
use crate::models::run::BRIEF;
use crate::threads::for_each_task;

/// Live data comes one row to a key, which can take less time than reading the clock. So many such steps
/// pass between two readings.
const UNTIMED_STEPS: usize = 16;
/// A model cannot be copied fallibly, so before every so many new keys, these bytes must be free.
const ROOM: (usize, usize) = (256, 1 << 24);

/// How far a pile has been learned: the groups that are finished, and the rows of the next that are.
#[derive(Clone, Copy, Default)]
struct Progress {
    groups: usize,
    rows: usize,
}

pub(crate) struct Job<'k> {
    shape: Shape,
    sorted: Sorted<'k>,
    progress: [Progress; SHARDS],
}

impl<'k> Job<'k> {
    /// Checks and sorts a batch for models like `template`.
    pub fn new<K>(template: &Member, keys: &[K], x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<Self>
    where
        K: Copy + Into<KeyRef<'k>> + Sync,
    {
        let rows = keys.len();
        ensure!(
            [x.nrows(), y.nrows()] == [rows; 2],
            "there are {rows} keys, {} rows of X and {} of y",
            x.nrows(),
            y.nrows()
        );
        Ok(Self {
            shape: Shape { features: x.ncols(), outputs: y.ncols() },
            sorted: Sorted::new(keys, x, y, y.ncols(), |x, y| template.check_values(x, y))?,
            progress: [Progress::default(); SHARDS],
        })
    }

    /// Learns until the batch ends or `patience` runs out, and returns the rows dealt with so far.
    pub fn advance(&mut self, fleet: &mut Fleet, patience: Duration) -> Result<usize> {
        let start = Instant::now();
        let shape = self.shape;
        let rows: usize = self.sorted.piles.iter().map(Pile::len).sum();
        fleet.check_shape(shape)?;
        if rows > 0 {
            fleet.shape = Some(shape);
        }
        let piles = self.sorted.piles.iter_mut().zip(&mut self.progress);
        let mut tasks: Vec<_> =
            piles.zip(&mut fleet.shards).filter(|((pile, done), _)| done.left(pile) > 0).collect();
        // The longest first, so that a key with many rows does not start last.
        tasks.sort_by_key(|((pile, done), _)| std::cmp::Reverse(done.left(pile)));
        for_each_task(rows > MANY || patience > BRIEF, &mut tasks, |((pile, done), shard)| {
            // A copy, since its neighbours in memory belong to other threads.
            **done = done.learn(pile, shard, &fleet.template, shape, (start, patience));
        });
        Ok(rows - tasks.iter().map(|((pile, done), _)| done.left(pile)).sum::<usize>())
    }

    /// Writes the predictions in the order of the batch, and returns the keys that failed.
    pub fn finish(self, keys: &[impl Copy + Into<KeyRef<'k>>], predictions: &mut [f64]) -> Vec<(Key, Error)> {
        self.sorted.finish(keys, predictions)
    }
}

impl Progress {
    fn left(self, pile: &Pile) -> usize {
        pile.len() - pile.start(self.groups) - self.rows
    }

    fn learn(
        mut self,
        pile: &mut Pile,
        shard: &mut Shard,
        template: &Member,
        Shape { features, outputs }: Shape,
        (start, patience): (Instant, Duration),
    ) -> Self {
        let mut lookahead = Lookahead::default();
        let mut is_timed = true;
        while self.groups < pile.groups.len() {
            if (is_timed || self.groups.is_multiple_of(UNTIMED_STEPS)) && start.elapsed() > patience {
                break;
            }
            let (key, rows) = pile.group(self.groups);
            let predictions = &mut pile.predictions[rows.start * outputs..rows.end * outputs];
            let place = lookahead.next(shard, &pile.groups[self.groups..]);
            let outcome = place.map_or_else(|| admit(shard, key, template), Ok).and_then(|place| {
                let member = &mut shard[place];
                is_timed = rows.len() > 1 || !matches!(member, Member::Filter(_));
                match member {
                    Member::Filter(model) if !is_timed => {
                        let x = &pile.x[rows.start * features..][..features];
                        let y = &pile.y[rows.start * outputs..][..outputs];
                        model.update_outputs(x, y, predictions).map(|()| self.rows = 1)
                    }
                    _ => member.learn_rows(
                        table(&pile.x, &rows, features),
                        table(&pile.y, &rows, outputs),
                        predictions,
                        &mut self.rows,
                        patience.saturating_sub(start.elapsed()),
                    ),
                }
            });
            match outcome {
                Ok(()) if self.rows < rows.len() => break,
                Ok(()) => {}
                Err(error) => {
                    predictions[self.rows * outputs..].fill(f64::NAN);
                    pile.failures.push((key, error));
                }
            }
            self = Self { groups: self.groups + 1, rows: 0 };
        }
        self
    }
}

/// Gives a new key its model, and returns its place.
#[cold]
fn admit(shard: &mut Shard, key: KeyRef, template: &Member) -> Result<usize> {
    if shard.len().is_multiple_of(ROOM.0) {
        check_allocation(ROOM.1)?;
    }
    shard.try_reserve(1).map_err(|_| Error::Memory)?;
    Ok(shard.insert_full(key.into(), template.clone()).0)
}
