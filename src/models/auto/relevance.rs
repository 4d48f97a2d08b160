//! How much each feature counts in what an ensemble has learned.

use super::{Ensemble, Query, Tuned};
use crate::error::Result;
use crate::stats::{History, draw};

/// The predictions to spend, within these numbers of rows for each feature.
const PREDICTIONS: usize = 4096;
const ROWS: (usize, usize) = (8, 256);

impl Ensemble {
    /// Permutation importance: the RMS change of the prediction, in deviations of the targets, when
    /// one feature of a stored row is taken from another. Each `group` of features counts as one.
    /// The results are shares of their sum, and equal if no feature has any effect.
    pub fn relevance(&self, history: &History, group: usize) -> Result<Vec<f64>> {
        let features = history.shape.features;
        let count = (PREDICTIONS / features).clamp(ROWS.0, ROWS.1);
        let stored = |seed: usize| self.memory.at(draw(seed as u64, self.memory.len() as u64) as usize).x;
        let predict = |rows: &[f64]| {
            let mut means = vec![0.0; count * history.shape.outputs];
            self.predict(history, Query::Any, rows, &mut means, None).map(|()| means)
        };
        let rows: Vec<_> = (0..count).flat_map(stored).copied().collect();
        let before = predict(&rows)?;

        let mut effects = Vec::new();
        for first in (0..features).step_by(group) {
            let mut changed = rows.clone();
            for (index, row) in changed.chunks_exact_mut(features).enumerate() {
                row[first..][..group].copy_from_slice(&stored(count + index)[first..][..group]);
            }
            let after = predict(&changed)?;
            let changes = after.iter().zip(&before).zip(history.target_spreads().iter().cycle());
            let squares =
                changes.map(|((after, before), spread)| ((after - before) / spread.resolution(1.0)).powi(2));
            effects.push(squares.sum::<f64>().sqrt().clamp(f64::MIN_POSITIVE, 1e150));
        }
        let total: f64 = effects.iter().sum();
        Ok(effects.into_iter().map(|effect| effect / total).collect())
    }
}
