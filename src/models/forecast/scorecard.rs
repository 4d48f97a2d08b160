//! How past forecasts turned out, horizon by horizon. That gives the intervals and the blend.

use crate::data::Ring;
use crate::stats::{Blend, Spread, size_quantile};

/// The horizons that are scored. Those between are interpolated, and those beyond extrapolated.
pub(crate) const HORIZONS: [usize; 16] = [1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80, 120, 180, 256];
/// The errors kept for each horizon, and the fewest that say anything.
pub(crate) const KEPT: usize = 300;
const ENOUGH: usize = 8;
/// Errors over the scale are within this.
const RELATIVE: Spread = Spread { level: 0.0, deviation: 1e3 };

/// One number for each side of a forecast: the filter, its companion and the classical model.
pub(super) type Sides = [f64; 3];

#[derive(Clone, Debug)]
pub(crate) struct Line {
    /// The sizes of the blend's errors, each over the scale when it was made.
    pub errors: Ring,
    pub blend: Blend,
    pub count: f64,
}

impl Line {
    pub fn around(errors: Ring) -> Self {
        Self { count: errors.len() as f64, errors, blend: Blend::new(3) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Scorecard {
    pub lines: Vec<Line>,
    /// The mean size of the recent one-step errors. Errors are kept relative to it, so that the
    /// intervals narrow as the filter learns, and widen as the series grows.
    pub scale: f64,
    /// The one-step error, over the scale, beyond which a value is an anomaly; 0 if not yet known.
    pub alarm: f64,
    pub last_error: f64,
}

impl Scorecard {
    pub fn new() -> Self {
        Self { lines: Vec::new(), scale: 0.0, alarm: 0.0, last_error: 0.0 }
    }

    /// Records the errors of a forecast for `HORIZONS[index]` steps, made when the scale was `scale`.
    pub fn record(&mut self, index: usize, scale: f64, error: f64, errors: Sides) {
        if scale == 0.0 {
            return;
        }
        while self.lines.len() <= index {
            self.lines.push(Line::around(Ring::new(1)));
        }
        let line = &mut self.lines[index];
        line.errors.push(KEPT, &[&[(error / scale).abs().min(1e30)]]);
        line.count += 1.0;
        line.blend.learn(&errors.map(|error| (error / scale).clamp(-1e30, 1e30)), RELATIVE);
        if index == 0 && line.count >= 32.0 && line.count % 16.0 == 0.0 {
            self.alarm = (3.0 * quantile(&line.errors, 0.9)).max(1.5 * quantile(&line.errors, 0.98));
        }
    }

    /// Follows the size of the one-step errors. `noise` is the least that is not rounding.
    pub fn follow_scale(&mut self, error: f64, noise: f64) {
        let count = self.lines.first().map_or(0.0, |line| line.count);
        // A lone outlier is cut down to size, but two in a row are a change.
        let size =
            if count > 10.0 { error.abs().min(15.0 * self.scale.max(self.last_error)) } else { error.abs() };
        self.last_error = size / 4.0;
        let rate = if self.scale == 0.0 { 1.0 } else { (3.0 / (count + 3.0)).max(0.01) };
        self.scale = (self.scale + rate * (size - self.scale)).max(noise);
    }

    /// Whether an error, of a forecast for `horizon` steps, is far outside its interval.
    pub fn is_anomaly(&self, error: f64, horizon: usize) -> bool {
        let is_beyond = |limit: f64| error.abs() > limit;
        self.alarm > 0.0
            && is_beyond(self.alarm * self.scale)
            && (horizon == 1 || is_beyond(3.0 * self.widths(0.9)(horizon)))
    }

    fn known(&self) -> usize {
        self.lines.iter().take_while(|line| line.errors.len() >= ENOUGH).count()
    }

    /// Each side's share of a forecast for `horizon` steps.
    pub fn shares(&self, horizon: usize) -> Sides {
        let at = |index: usize| std::array::from_fn(|side| self.lines[index].blend.weights[side]);
        let between =
            |a: Sides, b: Sides, way: f64| std::array::from_fn(|side| a[side] + way * (b[side] - a[side]));
        let known = self.known();
        match HORIZONS[..known].iter().position(|&scored| scored >= horizon) {
            _ if known == 0 => [0.5, 0.0, 0.5],
            Some(0) => at(0),
            Some(index) => between(at(index - 1), at(index), position(index, horizon)),
            // Further out, the classical side is the safest.
            None => {
                between([0.0, 0.0, 1.0], at(known - 1), (HORIZONS[known - 1] as f64 / horizon as f64).sqrt())
            }
        }
    }

    /// The half-width of the interval that holds the truth with the chance `level`, by horizon.
    pub fn widths(&self, level: f64) -> impl Fn(usize) -> f64 + use<> {
        let lines = self.lines.iter().take(self.known().max(1)).filter(|line| line.errors.len() > 0);
        let mut logs: Vec<_> =
            lines.map(|line| (self.scale * quantile(&line.errors, level)).max(1e-300).ln()).collect();
        if logs.is_empty() {
            logs.push((self.scale * (1.0 - level).ln().abs()).max(1e-300).ln());
        }
        // Beyond the last, the width grows as it did before; at first, as a random walk's would.
        let (last, earlier) = (logs.len() - 1, logs.len().saturating_sub(4));
        let span = (HORIZONS[last] as f64 / HORIZONS[earlier] as f64).ln();
        let growth = if last < 3 { 0.5 } else { ((logs[last] - logs[earlier]) / span).clamp(0.0, 1.0) };
        move |horizon| match HORIZONS[..=last].iter().position(|&scored| scored >= horizon) {
            Some(0) => logs[0].exp(),
            Some(index) => {
                (logs[index - 1] + (logs[index] - logs[index - 1]) * position(index, horizon)).exp()
            }
            None => logs[last].exp() * (horizon as f64 / HORIZONS[last] as f64).powf(growth),
        }
    }
}

/// How far `horizon` is on the way from the scored horizon before `index` to that at `index`.
fn position(index: usize, horizon: usize) -> f64 {
    (horizon as f64 / HORIZONS[index - 1] as f64).ln()
        / (HORIZONS[index] as f64 / HORIZONS[index - 1] as f64).ln()
}

fn quantile(errors: &Ring, level: f64) -> f64 {
    size_quantile(&mut errors.rows().map(|row| row[0]).collect::<Vec<_>>(), level)
}
