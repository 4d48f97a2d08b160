//! The units in which a self-tuning model works.

use super::Spread;

/// The map from a user's columns, the features and then the outputs, to the model's.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub spreads: Vec<Spread>,
    /// The model's units in one of the user's. 0 for a constant column, which is then ignored.
    pub gains: Vec<f64>,
}

impl Scales {
    /// Targets get unit deviation. A kernel of unit width is then `width` deviations wide in each input.
    pub fn new(spreads: &[Spread], features: usize, width: f64) -> Self {
        let gain = |(column, spread): (usize, &Spread)| {
            let unit = spread.deviation * if column < features { width } else { 1.0 };
            if unit > 0.0 { unit.recip().min(f64::MAX) } else { 0.0 }
        };
        Self { gains: spreads.iter().enumerate().map(gain).collect(), spreads: spreads.to_vec() }
    }

    /// The `width` that these scales were made with, unless every input was constant.
    pub fn width(&self, features: usize) -> Option<f64> {
        let columns = self.spreads.iter().zip(&self.gains).take(features);
        columns.map(|(spread, gain)| (spread.deviation * gain).recip()).find(|width| width.is_normal())
    }

    /// Appends the inputs in the model's units.
    #[inline(always)]
    pub fn push_inputs(&self, x: &[f64], out: &mut Vec<f64>) {
        // Rounding to 2⁻³² hides the last bits, which depend on the user's units and would break ties.
        const GRID: f64 = (3 << 19) as f64;
        let columns = x.iter().zip(&self.spreads).zip(&self.gains);
        out.extend(
            columns.map(|((x, spread), gain)| ((x - spread.level) * gain).clamp(-1e5, 1e5) + GRID - GRID),
        );
    }

    /// The targets in the model's units.
    #[inline]
    pub fn targets<'a>(&'a self, y: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let first = self.gains.len() - y.len();
        let columns = y.iter().zip(&self.spreads[first..]).zip(&self.gains[first..]);
        columns.map(|((y, spread), gain)| ((y - spread.level) * gain).clamp(-1e30, 1e30))
    }

    /// Brings rows of predictions back to the user's units.
    #[inline]
    pub fn restore(&self, features: usize, predictions: &mut [f64]) {
        for (value, spread) in predictions.iter_mut().zip(self.spreads[features..].iter().cycle()) {
            *value = spread.level + spread.deviation * *value;
        }
    }

    /// Brings rows of differences between predictions, such as coefficients, to the user's units.
    pub fn restore_differences(&self, features: usize, values: &mut [f64]) {
        for (value, spread) in values.iter_mut().zip(self.spreads[features..].iter().cycle()) {
            *value *= spread.deviation;
        }
    }
}
