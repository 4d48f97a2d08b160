//! The widths of a stream's samples.

use crate::error::{Result, ensure};

/// The most features, and the most outputs, that a model takes.
pub const MAX_COLUMNS: usize = 100_000;

/// The numbers of inputs and of targets in one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Inputs in one sample.
    pub features: usize,
    /// Targets in one sample.
    pub outputs: usize,
}

impl Shape {
    pub(crate) fn check(self) -> Result<()> {
        check_width("X", self.features)?;
        check_width("y", self.outputs)
    }
}

pub(super) fn check_width(name: &str, columns: usize) -> Result<()> {
    ensure!(
        (1..=MAX_COLUMNS).contains(&columns),
        "{name} must have from 1 to {MAX_COLUMNS} columns, got {columns}"
    );
    Ok(())
}

pub(crate) fn check_width_kept(name: &str, columns: usize, learned: usize) -> Result<()> {
    ensure!(columns == learned, "{name} has {columns} columns, but the model has learned from {learned}");
    Ok(())
}
