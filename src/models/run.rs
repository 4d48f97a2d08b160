//! Long calls, cut into pieces so that they can pause between two samples and use threads.
//!
//! Where the pieces fall depends on the data alone, so neither pauses nor threads change a bit.

use std::time::{Duration, Instant};

use ndarray::{ArrayView2, Axis};

use super::{Model, Query};
use crate::data::{Batch, Shape, contiguous};
use crate::dictionary::TILE;
use crate::error::{Result, sound};
use crate::threads::{WORTH_A_POOL, can_start_pool, with_pool};

pub(crate) const FOREVER: Duration = Duration::MAX;
/// With no more patience than this, a call pauses where it would start threads.
pub(crate) const BRIEF: Duration = Duration::from_millis(2);

/// The rows to gather at once from an array with strides: enough for any block, few enough to stay in cache.
fn chunk_rows(features: usize) -> usize {
    ((1 << 19) / features).next_power_of_two().clamp(TILE, 1024)
}

impl Model {
    /// Learns from checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn learn_rows(
        &mut self,
        x: ArrayView2<f64>,
        y: ArrayView2<f64>,
        predictions: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        let shape = Shape { features: x.ncols(), outputs: y.ncols() };
        let total = x.nrows();
        let start = Instant::now();
        self.check_shape(shape)?;
        let chunk = chunk_rows(shape.features);

        // Returns true if it stopped because threads would now help.
        let mut work = |may_call_for_threads: bool| -> Result<bool> {
            while *done < total {
                let rows = *done..total.min((*done + 1).next_multiple_of(chunk));
                let [x, y] = [x.view(), y.view()]
                    .map(|table| contiguous(table.slice_axis_move(Axis(0), rows.clone().into())));
                let predictions = &mut predictions[rows.start * shape.outputs..rows.end * shape.outputs];
                let mut batch = Batch { shape, x: &x, y: &y, predictions };
                while *done < rows.end {
                    let engine = self.engine_for(shape)?;
                    if may_call_for_threads
                        && let Some(learner) = engine.learner()
                        && learner.is_parallel()
                        && (total - *done) * learner.state().cost() > WORTH_A_POOL
                        && can_start_pool()
                    {
                        return Ok(true);
                    }
                    let learned = engine.advance(&mut batch.rows(*done - rows.start..rows.len()));
                    *done += self.count(learned).map_err(|error| error.at_row(*done))?;
                    if start.elapsed() > patience {
                        return Ok(false);
                    }
                }
            }
            Ok(false)
        };
        if work(true)? && patience > BRIEF {
            with_pool(true, || work(false))?;
        }
        Ok(())
    }

    /// Roughly the nanoseconds that one prediction takes.
    pub(super) fn prediction_cost(&self, with_deviations: bool) -> usize {
        self.started.as_ref().map_or(1, |(_, engine)| engine.prediction_cost(with_deviations))
    }

    /// Predicts at checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn predict_rows(
        &self,
        query: Query,
        x: ArrayView2<f64>,
        predictions: &mut [f64],
        mut deviations: Option<&mut [f64]>,
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        let total = x.nrows();
        let start = Instant::now();
        let shape = Shape {
            features: x.ncols(),
            outputs: predictions.len().checked_div(total).unwrap_or(self.n_outputs()),
        };
        self.check_shape(shape)?;
        let cost = self.prediction_cost(deviations.is_some());
        let chunk =
            (4 * chunk_rows(shape.features)).min((20_000_000 / cost).next_power_of_two().max(2 * TILE));
        let is_large = (total - *done) * cost > WORTH_A_POOL && total - *done > TILE;
        if is_large && patience <= BRIEF && can_start_pool() {
            return Ok(());
        }
        with_pool(is_large, || {
            while *done < total {
                let rows = *done..total.min(*done + chunk);
                let x = contiguous(x.slice_axis(Axis(0), rows.clone().into()));
                let part = rows.start * shape.outputs..rows.end * shape.outputs;
                let deviations = deviations.as_mut().map(|all| &mut all[part.clone()]);
                let predictions = &mut predictions[part];
                self.predict_slice(query, &x, predictions, deviations).map_err(|error| {
                    let sound_values = predictions.iter().take_while(|&&value| sound(value).is_ok()).count();
                    error.at_row(rows.start + sound_values / shape.outputs % rows.len())
                })?;
                *done = rows.end;
                if start.elapsed() > patience {
                    break;
                }
            }
            Ok(())
        })
    }
}
