//! Exponential smoothing of a level, a trend and up to two cycles (Holt and Winters).
//!
//! It carries trends and periods far longer than a filter's lags can span.

/// A periodic shape: straight lines between evenly spaced knots. The period need not be whole.
#[derive(Clone, Debug)]
pub(crate) struct Cycle {
    pub period: f64,
    pub knots: Vec<f64>,
}

impl Cycle {
    /// The two knots around the time `t`, each with its share.
    #[inline]
    pub fn around(&self, t: u64) -> [(usize, f64); 2] {
        let count = self.knots.len();
        // Multiplying first is exact where the knots fall on whole steps.
        let position = (t as f64 * count as f64) / self.period;
        let (knot, share) = ((position as u64 % count as u64) as usize, position - position as u64 as f64);
        [(knot, 1.0 - share), (if knot + 1 == count { 0 } else { knot + 1 }, share)]
    }

    #[inline]
    pub fn at(&self, t: u64) -> f64 {
        self.around(t).into_iter().map(|(knot, share)| share * self.knots[knot]).sum()
    }
}

/// The shares of an error that go to each part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gains {
    pub level: f64,
    /// As a share of the level's.
    pub slope: f64,
    /// As a share of what the level leaves.
    pub cycle: f64,
    /// What is left of the slope after one step.
    pub damping: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trend {
    pub level: f64,
    pub slope: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Smoother {
    pub gains: Gains,
    pub cycles: Vec<Cycle>,
}

impl Smoother {
    #[inline]
    pub fn seasonal(&self, t: u64) -> f64 {
        self.cycles.iter().map(|cycle| cycle.at(t)).sum()
    }

    /// The value at the time `t`, one step on from `trend`.
    #[inline]
    pub fn predict(&self, trend: Trend, t: u64) -> f64 {
        trend.level + self.gains.damping * trend.slope + self.seasonal(t)
    }

    /// The trend one step on, given that step's error.
    #[inline]
    pub fn advance(&self, Trend { level, slope }: Trend, error: f64) -> Trend {
        let (slope, correction) = (self.gains.damping * slope, self.gains.level * error);
        Trend {
            level: level + slope + correction,
            slope: crate::simd::flush(slope + self.gains.slope * correction),
        }
    }

    #[inline]
    pub fn adapt_cycles(&mut self, t: u64, error: f64) {
        let step = self.gains.cycle * (1.0 - self.gains.level) * error;
        for cycle in &mut self.cycles {
            let density = cycle.knots.len() as f64 / cycle.period;
            for (knot, share) in cycle.around(t) {
                cycle.knots[knot] += share * density * step;
            }
        }
    }
}
