//! One batch on its way through a fleet: sorted by key, learned shard by shard, and put back in order.
//!
//! Every phase runs on all the cores, since any that did not would soon take most of the time.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use ndarray::ArrayView2;

use super::{Fleet, Key, KeyRef, Member, SHARDS, Shard, shard_of};
use crate::data::Shape;
use crate::error::{Error, Result, ensure};
use crate::memory::{check_allocation, filled};
use crate::simd::{prefetch, prefetch_all};
use crate::threads::for_each_task;

/// Rows that one task deals out to the shards.
const CHUNK: usize = 1 << 16;
/// With fewer rows, sorting them is not worth threads.
const MANY: usize = 20_000;

/// The keys of one shard that there is room for from the start.
const USUAL_KEYS: usize = 2048;
/// The models that are brought into cache together, so that their waits for memory overlap.
const WINDOW: usize = 16;

/// A chunk's rows, reordered shard by shard, so that no later phase reads the batch at random.
struct Chunk<'k> {
    keys: Vec<KeyRef<'k>>,
    /// Each row's inputs and then its targets.
    values: Vec<f64>,
    /// Each row's place in the chunk, and where each shard's rows begin.
    places: Vec<u16>,
    starts: [usize; SHARDS + 1],
}

/// One shard's rows, reordered key by key.
#[derive(Default)]
struct Pile<'k> {
    /// Each key, with the end of its rows.
    groups: Vec<(KeyRef<'k>, usize)>,
    x: Vec<f64>,
    y: Vec<f64>,
    predictions: Vec<f64>,
    /// For each of the shard's rows in the order of the batch, its place here.
    places: Vec<u32>,
    /// The groups that are finished, and the rows of the next that are.
    finished: usize,
    partial: usize,
    failures: Vec<(KeyRef<'k>, Error)>,
}

pub(crate) struct Job<'k> {
    shape: Shape,
    chunks: Vec<(Vec<u16>, [usize; SHARDS + 1])>,
    piles: Vec<Pile<'k>>,
}

impl<'k> Job<'k> {
    /// Checks and sorts a batch for models like `template`.
    pub fn new<K>(template: &Member, keys: &[K], x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<Self>
    where
        K: Copy + Into<KeyRef<'k>> + Sync,
    {
        let rows = keys.len();
        let shape = Shape { features: x.ncols(), outputs: y.ncols() };
        ensure!(
            [x.nrows(), y.nrows()] == [rows; 2],
            "there are {rows} keys, {} rows of X and {} of y",
            x.nrows(),
            y.nrows()
        );
        ensure!(rows <= u32::MAX as usize, "a batch must have at most {} rows", u32::MAX);
        check_allocation(rows.saturating_mul(24 * (shape.features + shape.outputs) + 32))?;

        let mut chunks: Vec<_> =
            (0..rows).step_by(CHUNK).map(|start| (start..rows.min(start + CHUNK), None)).collect();
        for_each_task(rows > MANY, &mut chunks, |(rows, chunk)| {
            let [x, y] = [x.view(), y.view()]
                .map(|table| table.slice_axis_move(ndarray::Axis(0), rows.clone().into()));
            *chunk = template.check_values(x, y).and_then(|()| deal(&keys[rows.clone()], x, y)).ok();
        });
        let Some(chunks) = chunks.into_iter().map(|(_, chunk)| chunk).collect::<Option<Vec<_>>>() else {
            // Again as a whole, so that the message names the row of the batch.
            return template.check_values(x, y).and(Err(Error::Memory));
        };
        let mut piles: Vec<_> = (0..SHARDS).map(|shard| (shard, Err(Error::Memory))).collect();
        for_each_task(rows > MANY, &mut piles, |(shard, pile)| *pile = Pile::gather(&chunks, *shard, shape));
        let piles = piles.into_iter().map(|(_, pile)| pile).collect::<Result<_>>()?;
        Ok(Self {
            shape,
            chunks: chunks.into_iter().map(|chunk| (chunk.places, chunk.starts)).collect(),
            piles,
        })
    }

    /// Learns until the batch ends or `patience` runs out, and returns the rows dealt with so far.
    pub fn advance(&mut self, fleet: &mut Fleet, patience: Duration) -> Result<usize> {
        let start = Instant::now();
        let shape = self.shape;
        let rows: usize = self.piles.iter().map(|pile| pile.places.len()).sum();
        fleet.check_shape(shape)?;
        if rows > 0 {
            fleet.shape = Some(shape);
        }
        let mut tasks: Vec<_> =
            self.piles.iter_mut().zip(&mut fleet.shards).filter(|(pile, _)| pile.left() > 0).collect();
        // The longest first, so that a key with many rows does not start last.
        tasks.sort_by_key(|(pile, _)| std::cmp::Reverse(pile.left()));
        let is_long = rows > MANY || patience > crate::models::run::BRIEF;
        for_each_task(is_long, &mut tasks, |(pile, shard)| {
            pile.learn(shard, &fleet.template, shape, start, patience)
        });
        Ok(rows - self.piles.iter().map(Pile::left).sum::<usize>())
    }

    /// Writes the predictions in the order of the batch, and returns the keys that failed.
    pub fn finish(self, keys: &[impl Copy + Into<KeyRef<'k>>], predictions: &mut [f64]) -> Vec<(Key, Error)> {
        let outputs = self.shape.outputs;
        let mut firsts = [0; SHARDS];
        let mut tasks = Vec::new();
        for ((places, starts), predictions) in self.chunks.iter().zip(predictions.chunks_mut(CHUNK * outputs))
        {
            tasks.push((places, starts, firsts, predictions));
            (0..SHARDS).for_each(|shard| firsts[shard] += starts[shard + 1] - starts[shard]);
        }
        for_each_task(true, &mut tasks, |(places, starts, firsts, predictions)| {
            for (shard, pile) in self.piles.iter().enumerate() {
                for (&to, &from) in
                    places[starts[shard]..starts[shard + 1]].iter().zip(&pile.places[firsts[shard]..])
                {
                    copy_row(
                        &mut predictions[to as usize * outputs..],
                        &pile.predictions[from as usize * outputs..][..outputs],
                    );
                }
            }
        });
        // A key failed at the first of its rows that has no prediction.
        let mut errors: HashMap<_, _> = self.piles.into_iter().flat_map(|pile| pile.failures).collect();
        let mut failures = Vec::new();
        for (row, &key) in keys.iter().enumerate().take(if errors.is_empty() { 0 } else { keys.len() }) {
            if predictions[row * outputs].is_nan()
                && let Some(error) = errors.remove(&key.into())
            {
                failures.push((Key::from(key.into()), error.at_row(row)));
            }
        }
        failures.sort_by(|a, b| a.0.cmp(&b.0));
        failures
    }
}

/// Rows are mostly a few numbers, for which calling `memcpy` would cost more than the copy.
#[inline(always)]
fn copy_row(to: &mut [f64], from: &[f64]) {
    match *from {
        [a] => to[0] = a,
        [a, b] => to[..2].copy_from_slice(&[a, b]),
        _ => to[..from.len()].copy_from_slice(from),
    }
}

fn deal<'k>(
    keys: &[impl Copy + Into<KeyRef<'k>>],
    x: ArrayView2<f64>,
    y: ArrayView2<f64>,
) -> Result<Chunk<'k>> {
    let (features, outputs) = (x.ncols(), y.ncols());
    let mut starts = [0; SHARDS + 1];
    let shards: Vec<_> = keys.iter().map(|&key| shard_of(key.into()) as u8).collect();
    shards.iter().for_each(|&shard| starts[shard as usize + 1] += 1);
    (0..SHARDS).for_each(|shard| starts[shard + 1] += starts[shard]);
    let mut places = vec![0; keys.len()];
    let mut next = starts;
    for (row, &shard) in shards.iter().enumerate() {
        places[next[shard as usize]] = row as u16;
        next[shard as usize] += 1;
    }
    let (x, y) = (crate::data::contiguous(x), crate::data::contiguous(y));
    let mut values = filled(0.0, keys.len() * (features + outputs))?;
    for (record, &row) in values.chunks_exact_mut(features + outputs).zip(&places) {
        copy_row(record, &x[row as usize * features..][..features]);
        copy_row(&mut record[features..], &y[row as usize * outputs..][..outputs]);
    }
    Ok(Chunk { keys: places.iter().map(|&row| keys[row as usize].into()).collect(), values, places, starts })
}

impl<'k> Pile<'k> {
    fn gather(chunks: &[Chunk<'k>], shard: usize, Shape { features, outputs }: Shape) -> Result<Self> {
        let width = features + outputs;
        let parts = chunks.iter().map(|chunk| (chunk, chunk.starts[shard]..chunk.starts[shard + 1]));
        let mut places = Vec::with_capacity(parts.clone().map(|(_, rows)| rows.len()).sum());
        let expected = places.capacity().min(USUAL_KEYS);
        let (mut numbers, mut groups) = (HashMap::with_capacity(expected), Vec::with_capacity(expected));
        for &key in parts.clone().flat_map(|(chunk, rows)| &chunk.keys[rows]) {
            let number = *numbers.entry(key).or_insert_with(|| {
                groups.push((key, 0));
                groups.len() - 1
            });
            groups[number].1 += 1;
            places.push(number as u32);
        }
        // Each count becomes the start of its group, and then grows to its end.
        groups.iter_mut().fold(0, |start, (_, count)| start + std::mem::replace(count, start));
        let (mut x, mut y) = (filled(0.0, places.len() * features)?, filled(0.0, places.len() * outputs)?);
        let records = parts
            .flat_map(|(chunk, rows)| chunk.values[rows.start * width..rows.end * width].chunks_exact(width));
        for (place, record) in places.iter_mut().zip(records) {
            let next = &mut groups[*place as usize].1;
            copy_row(&mut x[*next * features..], &record[..features]);
            copy_row(&mut y[*next * outputs..], &record[features..]);
            (*place, *next) = (*next as u32, *next + 1);
        }
        Ok(Self { groups, predictions: filled(0.0, y.len())?, x, y, places, ..Self::default() })
    }

    fn start(&self) -> usize {
        self.finished.checked_sub(1).map_or(0, |group| self.groups[group].1)
    }

    fn left(&self) -> usize {
        self.places.len() - self.start() - self.partial
    }

    fn learn(
        &mut self,
        shard: &mut Shard,
        template: &Member,
        Shape { features, outputs }: Shape,
        start: Instant,
        patience: Duration,
    ) {
        let mut is_due = true;
        while let Some(&(key, end)) = self.groups.get(self.finished) {
            let begins_window = self.finished.is_multiple_of(WINDOW);
            if begins_window {
                prefetch_filters(shard, &self.groups[self.finished..]);
            }
            if (is_due || begins_window) && start.elapsed() > patience {
                return;
            }
            let first = self.start();
            let (x, y) = (&self.x[first * features..end * features], &self.y[first * outputs..end * outputs]);
            let predictions = &mut self.predictions[first * outputs..end * outputs];
            let is_new = self.finished.is_multiple_of(256) && shard.len() < self.groups.len();
            let outcome = if is_new { check_allocation(1 << 24) } else { Ok(()) }.and_then(|()| {
                let member = match shard.get_mut(&key) {
                    Some(member) => member,
                    None => shard.entry(key.into()).or_insert(template.clone()),
                };
                is_due = end - first > 1 || !matches!(member, Member::Filter(_));
                match member {
                    // Live data comes one row to a key, which takes less time than reading the clock.
                    Member::Filter(model) if !is_due => {
                        model.update_outputs(x, y, predictions).map(|()| self.partial = 1)
                    }
                    _ => {
                        let view = |values, width: usize| {
                            ArrayView2::from_shape((end - first, width), values).expect("the rows are there")
                        };
                        let patience = patience.saturating_sub(start.elapsed());
                        member.learn_rows(
                            view(x, features),
                            view(y, outputs),
                            predictions,
                            &mut self.partial,
                            patience,
                        )
                    }
                }
            });
            match outcome {
                Ok(()) if first + self.partial < end => return,
                Ok(()) => {}
                Err(error) => {
                    predictions[self.partial * outputs..].fill(f64::NAN);
                    self.failures.push((key, error));
                }
            }
            (self.finished, self.partial) = (self.finished + 1, 0);
        }
    }
}

/// Starts loading the filters of the first [`WINDOW`] of these keys. Each lies behind a chain of
/// pointers, so all the chains are followed together, a link at a time.
fn prefetch_filters(shard: &Shard, groups: &[(KeyRef, usize)]) {
    let mut models = [None; WINDOW];
    for (model, (key, _)) in models.iter_mut().zip(groups) {
        if let Some(Member::Filter(found)) = shard.get(key) {
            *model = Some(&found.started);
            prefetch(&raw const found.started);
        }
    }
    let learners = models.map(|model| model?.as_ref()?.1.learner().inspect(|&learner| prefetch_all(learner)));
    let dictionaries = learners.map(|learner| learner?.state().function().dictionary());
    dictionaries.iter().flatten().for_each(|dictionary| dictionary.prefetch_headers());
    dictionaries.iter().flatten().for_each(|dictionary| dictionary.prefetch_centers());
}
