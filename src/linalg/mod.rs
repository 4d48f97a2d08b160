//! The few O(r²) updates that the least-squares filters share, and least squares in a batch.
//!
//! One triangle is stored, in tiles of eight by eight that every pass reads in order. Buffers only
//! grow, so a full filter allocates nothing.

mod batch;
mod factor;
mod small;
mod symmetric;
#[cfg(test)]
mod tests;
mod triangle;
mod vector;

pub(crate) use batch::Gram;
pub(crate) use factor::InverseFactor;
pub(crate) use small::solve_small;
pub(crate) use symmetric::Symmetric;
pub(crate) use vector::Vector;

use crate::error::{Result, require};
use crate::memory::check_allocation;

/// The most rows of a matrix: a triangle of this size takes 1.6 GB.
pub const MAX_ORDER: usize = 20_000;

/// Refuses at once a size at which a filter's two triangles could not be allocated.
pub(crate) fn check_order(name: &str, order: usize) -> Result<()> {
    require(order <= MAX_ORDER, name, "at most 20000, because memory grows with its square", order)?;
    check_allocation(8 * order * order)
}
