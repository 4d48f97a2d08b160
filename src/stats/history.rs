//! What is kept of a stream: a uniform sample of all its rows, the latest rows, and each column's spread.

use super::{Fence, Spread, draw};
use crate::data::{Ring, Shape};
use crate::error::Result;

/// The number of latest rows.
pub(crate) const RECENT: usize = 256;
/// The rows that it takes a model to carry its function over to new scales, and to learn a new input.
const SETTLING: u64 = 512;

/// A row is a sample's inputs and then its targets.
#[derive(Clone, Debug)]
pub(crate) struct History {
    pub shape: Shape,
    /// The rows of the sample: fewer if they are wide, so that it stays within 2 MB and is quick to measure.
    pub capacity: usize,
    /// A reservoir (Vitter's algorithm R). Until it is full, it is the whole stream in order.
    pub sample: Ring,
    pub recent: Ring,
    /// The rows so far.
    pub len: u64,
    pub spreads: Vec<Spread>,
    /// The rows that there were when the spreads were measured.
    pub measured: u64,
    /// The rows by which a model will have taken up the last input that began to move.
    pub settles: u64,
    /// One for each output.
    pub fences: Vec<Fence>,
}

impl History {
    pub fn new(shape: Shape) -> Self {
        let columns = shape.features + shape.outputs;
        Self {
            shape,
            capacity: ((1 << 18) / columns).clamp(RECENT, 2048),
            sample: Ring::new(columns),
            recent: Ring::new(columns),
            len: 0,
            spreads: vec![Spread::default(); columns],
            measured: 0,
            settles: 0,
            fences: vec![Fence::default(); shape.outputs],
        }
    }

    /// A history of the last `rows` rows alone.
    pub fn tail(&self, rows: usize) -> Result<Self> {
        let mut tail = Self::new(self.shape);
        tail.reserve(rows)?;
        for row in self.recent.rows().skip(self.recent.len().saturating_sub(rows)) {
            let (x, y) = row.split_at(self.shape.features);
            tail.push(x, y);
        }
        tail.measure();
        Ok(tail)
    }

    /// Whether the sample still holds every row.
    pub fn is_complete(&self) -> bool {
        self.sample.len() as u64 == self.len
    }

    /// Makes sure that so many more rows can be pushed.
    #[inline]
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        self.recent.reserve_rows(RECENT, rows)?;
        self.sample.reserve_rows(self.capacity, rows)
    }

    #[inline]
    pub fn push(&mut self, x: &[f64], y: &[f64]) {
        self.len += 1;
        self.recent.push(RECENT, &[x, y]);
        let capacity = self.capacity;
        if !self.sample.is_full(capacity) {
            self.sample.push(capacity, &[x, y]);
        } else if let place = draw(self.len, self.len) as usize
            && place < capacity
        {
            let (inputs, targets) = self.sample.at_mut(place).split_at_mut(x.len());
            inputs.copy_from_slice(x);
            targets.copy_from_slice(y);
        }
        for ((fence, &spread), &target) in self.fences.iter_mut().zip(&self.spreads[x.len()..]).zip(y) {
            fence.note(spread, target, self.len);
        }
    }

    /// Measures the spreads again if the stream has grown by a quarter, or a constant column has moved
    /// within the last `rows`.
    pub fn review(&mut self, rows: usize) {
        let has_moved = |&column: &usize| {
            let spread = self.spreads[column];
            spread.deviation == 0.0
                && self.recent.rows().rev().take(rows).any(|row| spread.is_strange(row[column]))
        };
        let last_moved = (0..self.spreads.len()).rfind(has_moved);
        // If a target has only now begun to move, there was nothing to learn before.
        if last_moved.is_some_and(|column| column < self.shape.features) {
            self.settles = self.len + self.len.min(SETTLING);
        }
        if last_moved.is_some() || self.len > self.measured + self.measured / 4 {
            self.measure();
        }
    }

    fn measure(&mut self) {
        self.measured = self.len;
        let mut values = Vec::new();
        for (column, spread) in self.spreads.iter_mut().enumerate() {
            values.clear();
            values.extend(self.sample.rows().map(|row| row[column]));
            let mut now = Spread::of(&mut values);
            if now.deviation == 0.0 {
                // The sample can miss a rare move.
                values.extend(self.recent.rows().map(|row| row[column]));
                now = Spread::of(&mut values);
            }
            if now.deviation > 0.0 || spread.deviation == 0.0 {
                *spread = now;
            }
        }
    }

    pub fn target_spreads(&self) -> &[Spread] {
        &self.spreads[self.shape.features..]
    }

    #[inline]
    pub fn has_strange_input(&self, x: &[f64]) -> bool {
        x.iter().zip(&self.spreads).any(|(&value, spread)| spread.is_strange(value))
    }

    #[inline]
    pub fn has_strange_target(&self, y: &[f64]) -> bool {
        y.iter().zip(self.target_spreads()).any(|(&value, spread)| spread.is_strange(value))
    }

    #[inline]
    pub fn has_outlier(&self, y: &[f64]) -> bool {
        let mut columns = y.iter().zip(self.target_spreads()).zip(&self.fences);
        columns.any(|((value, &spread), fence)| (value - spread.level).abs() > fence.limit(spread))
    }

    /// The inputs and the targets of those of the `rows` that have no outlier.
    pub fn without_outliers<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> [Vec<f64>; 2] {
        let [mut inputs, mut targets] = [Vec::new(), Vec::new()];
        for (x, y) in rows.map(|row| row.split_at(self.shape.features)).filter(|(_, y)| !self.has_outlier(y))
        {
            inputs.extend_from_slice(x);
            targets.extend_from_slice(y);
        }
        [inputs, targets]
    }

    /// The nearest value of this output that is no outlier.
    #[inline]
    pub fn confined(&self, output: usize, value: f64) -> f64 {
        let spread = self.target_spreads()[output];
        let limit = self.fences[output].limit(spread);
        value.max(spread.level - limit).min(spread.level + limit)
    }

    /// Confines rows of targets or predictions.
    #[inline]
    pub fn confine(&self, values: &mut [f64]) {
        for (value, output) in values.iter_mut().zip((0..self.shape.outputs).cycle()) {
            *value = self.confined(output, *value);
        }
    }
}
