//! A batch sorted by shard and key, and its predictions put back in order.
//!
//! Every phase runs on all the cores, since any that did not would soon take most of the time.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use ndarray::{ArrayView2, Axis};

use super::{Key, KeyRef, SHARDS, shard_of};
use crate::error::{Error, Result, ensure};
use crate::memory::{check_allocation, filled};
use crate::threads::for_each_task;

/// Rows that one task deals out to the shards: few enough to stay in cache.
const CHUNK: usize = 1 << 14;
/// With fewer rows, sorting them is not worth threads.
pub(super) const MANY: usize = 20_000;
/// The keys of one shard that there is room for from the start.
const USUAL_KEYS: usize = 2048;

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
pub(super) struct Pile<'k> {
    /// Each key, with the end of its rows.
    pub groups: Vec<(KeyRef<'k>, usize)>,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// NaN for the rows that a key's failure has left out.
    pub predictions: Vec<f64>,
    pub failures: Vec<(KeyRef<'k>, Error)>,
    /// For each of the shard's rows in the order of the batch, its place here.
    places: Vec<u32>,
}

pub(super) struct Sorted<'k> {
    /// One for each shard.
    pub piles: Vec<Pile<'k>>,
    chunks: Vec<(Vec<u16>, [usize; SHARDS + 1])>,
    outputs: usize,
}

impl<'k> Sorted<'k> {
    /// Sorts rows that pass the `check`, with room for so many `outputs`. `y` may have no columns.
    pub fn new(
        keys: &[impl Copy + Into<KeyRef<'k>> + Sync],
        x: ArrayView2<f64>,
        y: ArrayView2<f64>,
        outputs: usize,
        check: impl Fn(ArrayView2<f64>, ArrayView2<f64>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let rows = keys.len();
        ensure!(rows <= u32::MAX as usize, "a batch must have at most {} rows", u32::MAX);
        check_allocation(rows.saturating_mul(24 * (x.ncols() + outputs) + 32))?;

        let mut chunks: Vec<_> =
            (0..rows).step_by(CHUNK).map(|start| (start..rows.min(start + CHUNK), None)).collect();
        for_each_task(rows > MANY, &mut chunks, |(rows, chunk)| {
            let [x, y] =
                [x.view(), y.view()].map(|table| table.slice_axis_move(Axis(0), rows.clone().into()));
            *chunk = check(x, y).and_then(|()| deal(&keys[rows.clone()], x, y)).ok();
        });
        let Some(chunks) = chunks.into_iter().map(|(_, chunk)| chunk).collect::<Option<Vec<_>>>() else {
            // Again as a whole, so that the message names the row of the batch.
            return check(x, y).and(Err(Error::Memory));
        };
        let mut piles: Vec<_> = (0..SHARDS).map(|shard| (shard, Err(Error::Memory))).collect();
        for_each_task(rows > MANY, &mut piles, |(shard, pile)| {
            *pile = Pile::gather(&chunks, *shard, [x.ncols(), y.ncols(), outputs])
        });
        Ok(Self {
            piles: piles.into_iter().map(|(_, pile)| pile).collect::<Result<_>>()?,
            chunks: chunks.into_iter().map(|chunk| (chunk.places, chunk.starts)).collect(),
            outputs,
        })
    }

    /// Writes the predictions in the order of the batch, and returns the keys that failed.
    pub fn finish(self, keys: &[impl Copy + Into<KeyRef<'k>>], predictions: &mut [f64]) -> Vec<(Key, Error)> {
        let outputs = self.outputs;
        // Each row is only copied, so it takes more of them to repay threads.
        let is_long = keys.len() > 8 * MANY;
        let mut firsts = [0; SHARDS];
        let mut tasks = Vec::new();
        for ((places, starts), predictions) in self.chunks.iter().zip(predictions.chunks_mut(CHUNK * outputs))
        {
            tasks.push((places, starts, firsts, predictions));
            (0..SHARDS).for_each(|shard| firsts[shard] += starts[shard + 1] - starts[shard]);
        }
        for_each_task(is_long, &mut tasks, |(places, starts, firsts, predictions)| {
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
        for (row, &key) in keys.iter().enumerate() {
            if errors.is_empty() {
                break;
            }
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
        [] => {}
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
    fn gather(chunks: &[Chunk<'k>], shard: usize, [features, targets, outputs]: [usize; 3]) -> Result<Self> {
        let width = features + targets;
        let parts = chunks.iter().map(|chunk| (chunk, chunk.starts[shard]..chunk.starts[shard + 1]));
        let rows = parts.clone().map(|(_, rows)| rows.len()).sum();
        let mut places = Vec::with_capacity(rows);
        let expected = rows.min(USUAL_KEYS);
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
        let (mut x, mut y) = (filled(0.0, rows * features)?, filled(0.0, rows * targets)?);
        let records = parts
            .flat_map(|(chunk, rows)| chunk.values[rows.start * width..rows.end * width].chunks_exact(width));
        for (place, record) in places.iter_mut().zip(records) {
            let next = &mut groups[*place as usize].1;
            copy_row(&mut x[*next * features..], &record[..features]);
            copy_row(&mut y[*next * targets..], &record[features..]);
            (*place, *next) = (*next as u32, *next + 1);
        }
        Ok(Self { groups, x, y, predictions: filled(0.0, rows * outputs)?, failures: Vec::new(), places })
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// The number of rows before a group.
    pub fn start(&self, group: usize) -> usize {
        group.checked_sub(1).map_or(0, |earlier| self.groups[earlier].1)
    }

    /// A group's key and rows.
    pub fn group(&self, group: usize) -> (KeyRef<'k>, Range<usize>) {
        let (key, end) = self.groups[group];
        (key, self.start(group)..end)
    }
}

/// Some rows of a pile's `values`, each of this `width`.
pub(super) fn table<'a>(values: &'a [f64], rows: &Range<usize>, width: usize) -> ArrayView2<'a, f64> {
    ArrayView2::from_shape((rows.len(), width), &values[rows.start * width..rows.end * width])
        .expect("the rows are there")
}
