//! Stored rows, oldest first, as one table for each group of their columns; and sums over rows.

use rmpv::Value;

use super::field::{Field, Range, SAMPLE, SIZE};
use super::plain::{named, numbers, record};
use crate::data::{Ring, Shape};
use crate::error::Result;
use crate::linalg::Gram;
use crate::memory::filled;

/// A group of columns: its name, its width, and the range of its numbers.
pub(super) type Columns = (&'static str, usize, Range);

pub(super) fn samples(shape: Shape) -> [Columns; 2] {
    [("inputs", shape.features, SAMPLE), ("targets", shape.outputs, SAMPLE)]
}

pub(super) fn write_rows(ring: &Ring, groups: &[Columns]) -> Result<Value> {
    let mut end = 0;
    let tables = groups.iter().map(|&(name, width, _)| {
        end += width;
        (name, numbers(ring.rows().flat_map(|row| &row[end - width..end]).copied()))
    });
    named(tables.collect())
}

/// The last `capacity` rows. The first group must have a column.
pub(super) fn read_rows(record: Field, groups: &[Columns], capacity: usize) -> Result<Ring> {
    let (_, rows) = record.get(groups[0].0).table(groups[0].1)?;
    let tables =
        groups.iter().map(|&(name, width, range)| record.get(name).within(range).vector(rows * width));
    let tables = tables.collect::<Result<Vec<_>>>()?;

    let total = groups.iter().map(|&(_, width, _)| width).sum();
    let mut values = filled(0.0, rows * total)?;
    for (index, mut row) in values.chunks_exact_mut(total).enumerate() {
        for (table, &(_, width, _)) in tables.iter().zip(groups) {
            let (part, rest) = row.split_at_mut(width);
            part.copy_from_slice(&table[index * width..][..width]);
            row = rest;
        }
    }
    Ok(Ring::from_rows(total, capacity, values))
}

/// Normal equations of this `width`.
pub(super) fn read_gram(record: Field, width: usize) -> Result<Gram> {
    let sums = record.get("sums").vector(width * (width + 1) / 2)?;
    Ok(Gram::from_triangle(width, &sums, record.get("count").within(SIZE).read()?))
}

pub(super) fn write_gram(gram: &Gram) -> Result<Value> {
    record! { sums: numbers(gram.triangle()), count: &gram.rows }
}
