//! The storage of a lower triangle that gains and loses rows.

use crate::error::Result;
use crate::memory::filled;
use crate::simd::*;

/// Eight rows of eight columns.
pub(super) type Tile = [Lanes; LANES];

/// Bands of eight rows, each a run of tiles that ends on the diagonal. All else in them is 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Triangle {
    tiles: Vec<Tile>,
    len: usize,
}

#[inline(always)]
fn tiles_before(band: usize) -> usize {
    band * (band + 1) / 2
}

impl Triangle {
    /// The triangle of this order whose rows, each up to the diagonal, follow each other in `values`.
    pub fn from_rows(order: usize, values: &[f64]) -> Result<Self> {
        let tiles = filled([Lanes::ZERO; LANES], tiles_before(order.div_ceil(LANES)))?;
        let mut triangle = Self { tiles, len: order };
        for row in 0..order {
            let parts = values[row * (row + 1) / 2..][..=row].chunks(LANES);
            for (tile, part) in triangle.band_mut(row / LANES).iter_mut().zip(parts) {
                tile[row % LANES].0[..part.len()].copy_from_slice(part);
            }
        }
        Ok(triangle)
    }

    /// The inverse of [`from_rows`](Self::from_rows), with `adjust` applied to each vector on the
    /// way. That is told the row, and which of its vectors it has.
    pub fn rows(&self, adjust: impl Fn(usize, usize, Lanes) -> Lanes + Copy) -> impl Iterator<Item = f64> {
        (0..self.len).flat_map(move |row| {
            let tiles = self.band(row / LANES).iter().enumerate();
            tiles.flat_map(move |(number, tile)| adjust(row, number, tile[row % LANES]).0).take(row + 1)
        })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn bands(&self) -> usize {
        self.len.div_ceil(LANES)
    }

    #[inline(always)]
    pub fn band(&self, band: usize) -> &[Tile] {
        &self.tiles[tiles_before(band)..][..=band]
    }

    #[inline(always)]
    pub fn band_mut(&mut self, band: usize) -> &mut [Tile] {
        &mut self.tiles[tiles_before(band)..][..=band]
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.band(row / LANES)[column / LANES][row % LANES].0[column % LANES]
    }

    pub fn numbers_mut(&mut self) -> &mut [f64] {
        numbers_mut(self.tiles.as_flattened_mut())
    }

    /// Makes sure that the next [`push`](Self::push) cannot fail.
    pub fn reserve_row(&mut self) -> Result<()> {
        let needed = tiles_before(self.len / LANES + 1);
        if needed > self.tiles.capacity() {
            self.tiles.try_reserve_exact(needed + needed / 4 - self.tiles.len())?;
        }
        Ok(())
    }

    /// Adds the row `factor * row`, with `corner` on the diagonal.
    pub fn push(&mut self, factor: f64, row: &[Lanes], corner: f64) {
        let (band, lane) = (self.len / LANES, self.len % LANES);
        self.tiles.resize(tiles_before(band + 1), [Lanes::ZERO; LANES]);
        let tiles = self.band_mut(band);
        dispatch!(|simd| {
            for (tile, values) in tiles.iter_mut().zip(row) {
                tile[lane].store(values.load(simd) * factor);
            }
        });
        tiles[band][lane].0[lane] = corner;
        self.len += 1;
    }

    /// Deletes a row and the column of the same number.
    pub fn remove(&mut self, index: usize) {
        dispatch!(|simd| {
            let (zero, cut) = (f64x8::splat(simd, 0.0), index / LANES);
            let stays = Lanes::NUMBERS.load(simd).simd_lt((index % LANES) as f64);
            let tiles = self.tiles.as_flattened_mut();
            for row in index..self.len - 1 {
                let start = |row: usize| tiles_before(row / LANES) * LANES + row % LANES;
                let (to, from, last) = (start(row), start(row + 1), (row + 1) / LANES);
                for column in 0..cut {
                    tiles[to + column * LANES] = tiles[from + column * LANES];
                }
                let untouched = tiles[from + cut * LANES].load(simd);
                let mut current = untouched;
                for column in cut..=row / LANES {
                    let next =
                        if column < last { tiles[from + (column + 1) * LANES].load(simd) } else { zero };
                    let moved = current.slide::<1>(next);
                    tiles[to + column * LANES].store(if column == cut {
                        stays.select(untouched, moved)
                    } else {
                        moved
                    });
                    current = next;
                }
            }
        });
        self.len -= 1;
        let (band, lane) = (self.len / LANES, self.len % LANES);
        self.band_mut(band).iter_mut().for_each(|tile| tile[lane] = Lanes::ZERO);
        self.tiles.truncate(tiles_before(self.bands()));
    }
}

/// The vector whose `i`-th number is the sum of the `i`-th of `rows`.
#[inline(always)]
pub(super) fn row_sums<S: Simd>(simd: S, mut rows: [S::f64s; LANES]) -> f64x8<S> {
    for round in 1..=S::f64s::LEN.ilog2() {
        for i in 0..LANES >> round {
            let (even, odd) = rows[2 * i].deinterleave(rows[2 * i + 1]);
            rows[i] = even + odd;
        }
    }
    let mut sums = Lanes::ZERO;
    for part in parts::<S>() {
        sums.store_part::<S>(part, rows[part]);
    }
    sums.load(simd)
}
