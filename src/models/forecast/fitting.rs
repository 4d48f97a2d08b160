//! Choosing the smoother: by its forecasts on the later part of the history, which its cycles
//! were not fitted to.

use super::periods::{candidates, fit_cycle, slope};
use super::smoother::{Gains, Smoother, Trend};

/// Standardised values, of which some only bridge a gap.
pub(super) struct Series<'a> {
    pub values: &'a [f64],
    pub is_observed: &'a [bool],
    /// The time of the first.
    pub start: u64,
}

const LEVELS: [f64; 7] = [0.003, 0.03, 0.1, 0.25, 0.5, 0.75, 1.0];
/// The slope's gain and damping: none, a steady drift, a slowly changing one, and a damped one.
const TRENDS: [(f64, f64); 4] = [(0.0, 0.0), (0.0005, 1.0), (0.02, 1.0), (0.15, 0.93)];
const CYCLES: [f64; 3] = [0.03, 0.2, 0.6];

impl Series<'_> {
    /// The first `len` values without the smoother's cycles.
    fn adjusted(&self, smoother: &Smoother, len: usize) -> Vec<f64> {
        (self.start..).zip(&self.values[..len]).map(|(t, value)| value - smoother.seasonal(t)).collect()
    }

    /// The trend to start from, fitted to the first `len` values.
    pub fn first_trend(&self, smoother: &Smoother, len: usize) -> Trend {
        let adjusted = self.adjusted(smoother, len);
        let slope = if smoother.gains.damping == 1.0 { slope(&adjusted) } else { 0.0 };
        // A slow level must start well, from many values.
        let count = ((2.0 / smoother.gains.level) as usize).clamp(1, len);
        Trend {
            level: adjusted[..count].iter().sum::<f64>() / count as f64 - 0.5 * slope * (count + 1) as f64,
            slope,
        }
    }

    /// The sum of the logarithms of the squared errors at a short, a medium and a long horizon.
    fn score(&self, mut smoother: Smoother, split: usize) -> f64 {
        let (n, mut trend) = (self.values.len(), self.first_trend(&smoother, split));
        let horizons = [1, (n / 16).clamp(1, 6), (n / 10).clamp(1, 24).max(n / 40)];
        let drifts = horizons.map(|h| (1..=h).map(|k| smoother.gains.damping.powi(k as i32)).sum::<f64>());
        let (mut squares, stride) = ([1e-12; 3], 1 + 2 * (n / 2000));
        for (i, t) in (self.start..).take(n).enumerate() {
            for k in if i >= split && i % stride == 0 { 0..3 } else { 0..0 } {
                if self.is_observed.get(i + horizons[k] - 1) == Some(&true) {
                    let guess =
                        trend.level + drifts[k] * trend.slope + smoother.seasonal(t + horizons[k] as u64 - 1);
                    squares[k] += (self.values[i + horizons[k] - 1] - guess).powi(2);
                }
            }
            let error = if self.is_observed[i] { self.values[i] - smoother.predict(trend, t) } else { 0.0 };
            trend = smoother.advance(trend, error);
            smoother.adapt_cycles(t, error);
        }
        squares.iter().map(|sum| sum.ln()).sum()
    }

    /// Improves the gains one at a time, and returns the score.
    fn tune(&self, smoother: &mut Smoother, split: usize, rounds: usize) -> f64 {
        let mut best = self.score(smoother.clone(), split);
        let mut attempt = |change: &dyn Fn(Gains) -> Gains| {
            let gains = change(smoother.gains);
            let score = self.score(Smoother { gains, ..smoother.clone() }, split);
            if score < best - 0.01 {
                (best, smoother.gains) = (score, gains);
            }
        };
        for _ in 0..rounds {
            LEVELS.into_iter().for_each(|level| attempt(&|gains| Gains { level, ..gains }));
            TRENDS
                .into_iter()
                .for_each(|(slope, damping)| attempt(&|gains| Gains { slope, damping, ..gains }));
            CYCLES.into_iter().for_each(|cycle| attempt(&|gains| Gains { cycle, ..gains }));
        }
        best
    }

    pub fn choose_smoother(&self) -> Smoother {
        let (n, split) = (self.values.len(), (3 * self.values.len()).div_ceil(5));
        let mut smoother = Smoother {
            gains: Gains { level: 0.25, slope: 0.0, cycle: CYCLES[0], damping: 0.0 },
            cycles: Vec::new(),
        };
        let mut best = self.tune(&mut smoother, split, 2);
        for _ in 0..if n >= 8 { 2 } else { 0 } {
            let fitted = self.adjusted(&smoother, split);
            let is_new = |(period, _): &(f64, usize)| {
                smoother.cycles.iter().all(|cycle| (period / cycle.period - 1.0).abs() > 0.1)
            };
            let trials =
                candidates(&self.adjusted(&smoother, n)).into_iter().filter(is_new).map(|candidate| {
                    let mut trial = smoother.clone();
                    trial.cycles.push(fit_cycle(&fitted, self.start, candidate));
                    // Without the cycle, the level had to chase it.
                    let scores = [trial.gains.level, 0.1].map(|level| {
                        self.score(Smoother { gains: Gains { level, ..trial.gains }, ..trial.clone() }, split)
                    });
                    (scores[0].min(scores[1]) + 0.02 * (candidate.1 as f64).ln(), trial)
                });
            let Some((_, mut trial)) = trials.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            // The best of many trials looks a little good by chance, the more so on few values.
            let score = self.tune(&mut trial, split, 2);
            if score > best - (0.1 + 20.0 / n as f64) * trial.cycles.len().pow(2) as f64 {
                break;
            }
            (best, smoother) = (score, trial);
        }
        let shapes: Vec<_> =
            smoother.cycles.drain(..).map(|cycle| (cycle.period, cycle.knots.len())).collect();
        for shape in shapes {
            smoother.cycles.push(fit_cycle(&self.adjusted(&smoother, n), self.start, shape));
        }
        smoother
    }
}
