//! A batch of inputs, each predicted by its key's filter.

use ndarray::{Array2, AsArray, Ix2};

use super::lookahead::Lookahead;
use super::sorting::{MANY, Pile, Sorted, table};
use super::{Fleet, KeyRef, Member, Shard};
use crate::data::{Shape, check_inputs, check_width_kept, zeros};
use crate::error::{Error, Result, ensure};
use crate::models::Query;
use crate::models::run::FOREVER;
use crate::threads::{WORTH_A_POOL, for_each_task};

impl Fleet {
    /// Each row's prediction by its key's filter, or by the template for a new key. Nothing is learned.
    pub fn predict<'a, 'k>(
        &self,
        keys: &[impl Copy + Into<KeyRef<'k>> + Sync],
        x: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Array2<f64>> {
        let x = x.into();
        let shape = self.shape.unwrap_or(Shape { features: x.ncols(), outputs: 1 });
        ensure!(
            matches!(self.template, Member::Filter(_)),
            "only a fleet of filters predicts; others forecast or simulate"
        );
        ensure!(keys.len() == x.nrows(), "there are {} keys, and {} rows of X", keys.len(), x.nrows());
        check_width_kept("X", x.ncols(), shape.features)?;
        let no_targets = Array2::zeros((keys.len(), 0));
        let mut sorted = Sorted::new(keys, x, no_targets.view(), shape.outputs, |x, _| check_inputs("X", x))?;

        // The first row's model stands for all.
        let cost = match keys.first().and_then(|&key| self.get(key)).unwrap_or(&self.template) {
            Member::Filter(model) => model.prediction_cost(false),
            _ => 0,
        };
        let is_long = keys.len() > MANY || keys.len() * cost > WORTH_A_POOL;
        let mut tasks: Vec<_> =
            sorted.piles.iter_mut().zip(&self.shards).filter(|(pile, _)| pile.len() > 0).collect();
        for_each_task(is_long, &mut tasks, |(pile, shard)| self.predict_pile(pile, shard, shape));

        let mut predictions = zeros(keys.len(), shape.outputs)?;
        let failures = sorted.finish(keys, predictions.as_slice_mut().unwrap_or_default());
        failures.into_iter().next().map_or(Ok(predictions), |(_, error)| Err(error))
    }

    fn predict_pile(&self, pile: &mut Pile, shard: &Shard, Shape { features, outputs }: Shape) {
        let mut lookahead = Lookahead::default();
        for group in 0..pile.groups.len() {
            let (key, rows) = pile.group(group);
            let place = lookahead.next(shard, &pile.groups[group..]);
            let Member::Filter(model) = place.map_or(&self.template, |place| &shard[place]) else { continue };
            let predictions = &mut pile.predictions[rows.start * outputs..rows.end * outputs];
            let outcome = match rows.len() {
                1 => model.predict_slice(
                    Query::Any,
                    &pile.x[rows.start * features..][..features],
                    predictions,
                    None,
                ),
                _ => model.predict_rows(
                    Query::Any,
                    table(&pile.x, &rows, features),
                    predictions,
                    None,
                    &mut 0,
                    FOREVER,
                ),
            };
            if let Err(error) = outcome {
                let first = if let Error::Diverged { row: Some(row) } = error { row } else { 0 };
                predictions[first * outputs..].fill(f64::NAN);
                pile.failures.push((key, error));
            }
        }
    }
}
