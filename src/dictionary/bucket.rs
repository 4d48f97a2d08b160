//! A run of centres in one allocation, oldest first: the whole of a flat dictionary, or one leaf.

use crate::error::Result;
use crate::kernel::Member;
use crate::memory::filled;
use crate::simd::*;

/// The column that numbers the centres in order of arrival. Ties go to the lower number.
pub(super) const BIRTH: usize = 0;
/// The first column of coefficients. There is one for each kernel and output.
pub(super) const COEFFICIENTS: usize = BIRTH + 1;

/// Blocks of eight centres, each stored feature by feature, and then the columns of numbers that
/// go with the centres. Spare places hold points at infinity and zeros, so scans need no tail loop.
#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    data: Vec<Lanes>,
    features: usize,
    columns: usize,
    len: usize,
    /// Blocks allocated.
    room: usize,
}

impl Bucket {
    pub fn new(features: usize, columns: usize) -> Self {
        Self { data: Vec::new(), features, columns, len: 0, room: 0 }
    }

    /// An empty bucket of the same form, with room for `len` centres.
    pub fn sibling(&self, len: usize) -> Result<Self> {
        let mut sibling = Self::new(self.features, self.columns);
        sibling.reallocate(len.div_ceil(LANES))?;
        Ok(sibling)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn n_blocks(&self) -> usize {
        self.len.div_ceil(LANES)
    }

    /// Starts loading the first centres and their coefficients; or, `in_full`, all that a step reads.
    /// A loop whose length varies is mispredicted, which pays only where the leaves are out of cache.
    #[inline(always)]
    pub fn prefetch(&self, in_full: bool) {
        let (start, blocks) = (self.data.as_ptr(), if in_full { self.n_blocks() } else { 4 });
        for block in 0..blocks {
            prefetch(start.wrapping_add(2 * block));
            prefetch(start.wrapping_add(2 * block + 1));
            prefetch(start.wrapping_add(self.column_start(COEFFICIENTS) + block));
        }
    }

    /// Starts loading the whole of a tiny bucket. In a longer one the processor reads ahead by itself.
    #[inline(always)]
    pub fn prefetch_start(&self) {
        /// The cache lines that a processor can wait for at once.
        const LINES: usize = 12;
        self.data.iter().take(LINES).for_each(|line| prefetch(line));
    }

    /// The blocks from `first` on, followed by whatever lies after them.
    #[inline(always)]
    pub fn centers_from(&self, first: usize) -> &[Lanes] {
        &self.data[first * self.features..]
    }

    /// A column from the block `first` on, followed by whatever lies after it.
    #[inline(always)]
    pub fn column_from(&self, column: usize, first: usize) -> &[Lanes] {
        &self.data[self.column_start(column) + first..]
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> &[Lanes] {
        &self.data[block * self.features..][..self.features]
    }

    #[inline(always)]
    pub fn blocks(&self) -> impl Iterator<Item = &[Lanes]> + Clone {
        self.data[..self.n_blocks() * self.features].chunks_exact(self.features)
    }

    #[inline(always)]
    pub fn center(&self, index: usize) -> Member<'_> {
        Member { block: self.block(index / LANES), lane: index % LANES }
    }

    #[inline(always)]
    fn column_start(&self, column: usize) -> usize {
        (self.features + column) * self.room
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[Lanes] {
        &self.data[self.column_start(column)..][..self.n_blocks()]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [Lanes] {
        let (start, blocks) = (self.column_start(column), self.n_blocks());
        &mut self.data[start..][..blocks]
    }

    /// The columns from `first` on, and the distance from one to the next.
    pub fn columns_mut(&mut self, first: usize) -> (&mut [Lanes], usize) {
        let start = self.column_start(first);
        (&mut self.data[start..], self.room)
    }

    #[inline(always)]
    pub fn value(&self, column: usize, index: usize) -> f64 {
        self.data[self.column_start(column) + index / LANES].0[index % LANES]
    }

    #[inline(always)]
    pub fn value_mut(&mut self, column: usize, index: usize) -> &mut f64 {
        let start = self.column_start(column);
        &mut self.data[start + index / LANES].0[index % LANES]
    }

    /// A centre's coordinates, and then its entry in each column.
    pub fn record(&self, index: usize) -> impl Iterator<Item = f64> + Clone {
        let values = (0..self.columns).map(move |column| self.value(column, index));
        self.center(index).coordinates().chain(values)
    }

    /// Makes sure that the next [`push`](Self::push) cannot fail.
    pub fn reserve_one(&mut self) -> Result<()> {
        if self.len < self.room * LANES {
            return Ok(());
        }
        // A quarter at a time: memory stays close to the raw size, and copying is amortised.
        self.reallocate(self.room + 1 + self.room / 4)
    }

    /// Appends a centre from its [`record`](Self::record); columns that it leaves out are 0.
    pub fn push(&mut self, record: impl Iterator<Item = f64>) -> Result<()> {
        self.reserve_one()?;
        let (block, lane) = (self.len / LANES, self.len % LANES);
        record.enumerate().for_each(|(field, value)| {
            let start =
                if field < self.features { block * self.features + field } else { field * self.room + block };
            self.data[start].0[lane] = value;
        });
        self.len += 1;
        Ok(())
    }

    /// Deletes a centre and keeps the order of the rest.
    pub fn remove(&mut self, index: usize) {
        let (blocks, features) = (self.n_blocks(), self.features);
        dispatch!(|simd| {
            delete_lane(simd, &mut self.data[..blocks * features], features, index, f64::INFINITY);
            for column in 0..self.columns {
                delete_lane(simd, self.column_mut(column), 1, index, 0.0);
            }
        });
        self.len -= 1;
    }

    /// The least and the greatest value of one feature.
    pub fn extent(&self, feature: usize) -> (f64, f64) {
        dispatch!(|simd| {
            let mut low = Lanes::INFINITY.load(simd);
            let mut high = -low;
            for block in self.blocks() {
                let values = block[feature].load(simd);
                low = low.min(values);
                high = values.is_finite().select(high.max(values), high);
            }
            (low.reduce_min(), high.reduce_max())
        })
    }

    /// The two halves on either side of the median of the widest feature. Equal coordinates are
    /// divided by age, so the halves are the same size whatever the data.
    pub fn halves(&self) -> Result<[Self; 2]> {
        let feature = widest((0..self.features).map(|k| self.extent(k)));
        let key = |index: usize| (self.block(index / LANES)[feature].0[index % LANES], index);
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        let mut keys = filled((0.0, 0), self.len)?;
        keys.iter_mut().enumerate().for_each(|(index, slot)| *slot = key(index));
        let median = *keys.select_nth_unstable_by(self.len / 2, order).1;

        let mut halves = [self.sibling(self.len / 2)?, self.sibling(self.len.div_ceil(2))?];
        for index in 0..self.len {
            halves[usize::from(order(&key(index), &median).is_ge())].push(self.record(index))?;
        }
        Ok(halves)
    }

    fn reallocate(&mut self, room: usize) -> Result<()> {
        let mut data = filled(Lanes::ZERO, room * (self.features + self.columns))?;
        let blocks = self.n_blocks();
        let (used, spare) = data[..room * self.features].split_at_mut(blocks * self.features);
        used.copy_from_slice(&self.data[..used.len()]);
        spare.fill(Lanes::INFINITY);
        for column in 0..self.columns {
            data[(self.features + column) * room..][..blocks].copy_from_slice(self.column(column));
        }
        (self.data, self.room) = (data, room);
        Ok(())
    }
}

/// Which of the `(low, high)` intervals is the widest.
pub(super) fn widest(extents: impl Iterator<Item = (f64, f64)>) -> usize {
    let widths = extents.map(|(low, high)| high - low).enumerate();
    widths.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(feature, _)| feature)
}
