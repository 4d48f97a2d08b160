//! The static nonlinearity: the identity, plus Gaussians spread over the range that the input has lately had.

use std::f64::consts::LOG2_E;

use crate::linalg::Gram;
use crate::simd::*;

/// One number for each Gaussian.
pub(crate) type Bumps = [Lanes; 2];
pub(crate) const BUMPS: usize = 2 * LANES;
/// Their width, in spacings of their centres.
const WIDTH: f64 = 1.5;
/// The prior precision of a coefficient, in units of the range: a bend of a tenth of it is usual.
const PRECISION: f64 = 100.0;
/// The range is widened by this share on each side, so that it seldom has to be.
const MARGIN: f64 = 0.1;
/// It is narrowed when the inputs fill less than this share of it.
const LEAST_FILL: f64 = 0.5;
/// The points at which a curve is carried over to another range, and the ridge for that.
const POINTS: usize = 64;
const RIDGE: f64 = 1e-8;
/// This share of the information is carried over, spread over this share of the old range.
const CARRIED: f64 = 0.01;
const KNOWN: f64 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Curve {
    pub low: f64,
    pub high: f64,
    pub coefficients: Bumps,
    /// The precision that the samples have given the coefficients.
    pub information: Gram,
}

impl Curve {
    /// The identity, for inputs within these.
    pub fn new(low: f64, high: f64) -> Self {
        let margin = MARGIN * (high - low);
        Self {
            low: low - margin,
            high: high + margin,
            coefficients: Bumps::default(),
            information: Gram::zeros(BUMPS + 1),
        }
    }

    /// Writes the Gaussians at each input, and the curve's value there.
    pub(super) fn evaluate(&self, inputs: &[f64], bumps: &mut Vec<Bumps>, values: &mut Vec<f64>) {
        let span = self.high - self.low;
        let spacings = (BUMPS - 1) as f64 / span;
        dispatch!(|simd| {
            let centers = Wide([Lanes::NUMBERS.load(simd), Lanes::NUMBERS.load(simd) + LANES as f64]);
            for &input in inputs {
                let gaps = centers - (input - self.low) * spacings;
                let gaussians = (gaps * gaps).exp2_of(-0.5 * LOG2_E / (WIDTH * WIDTH)) * span;
                let mut stored = Bumps::default();
                gaussians.store(&mut stored);
                bumps.push(stored);
                values.push(input + gaussians.dot(Wide::load(simd, &self.coefficients)).reduce_sum());
            }
        });
    }

    /// A step of recursive least squares, which keeps a share of what it knew. Each of the `rows` is the
    /// Gaussians as filtered and then the error, and has this `variance`.
    pub(super) fn learn(&mut self, rows: &Gram, variance: f64, kept: f64) {
        self.information.clear_sides(BUMPS);
        self.information.blend(kept, variance.recip(), rows);
        self.information.rows = 1.0;
        let slopes: Vec<_> =
            numbers(&self.coefficients).iter().map(|value| PRECISION * (1.0 - kept) * value).collect();
        match self.information.solve(&[PRECISION; BUMPS], &slopes) {
            Some(step) => add_scaled(numbers_mut(&mut self.coefficients), 1.0, &step),
            None => self.information = Gram::zeros(BUMPS + 1),
        }
    }

    /// The range without its margins.
    pub fn extent(&self) -> [f64; 2] {
        let margin = MARGIN / (1.0 + 2.0 * MARGIN) * (self.high - self.low);
        [self.low + margin, self.high - margin]
    }

    /// The same curve for inputs of this extent, if they leave its range or fill little of it.
    pub(super) fn covering(&self, [low, high]: [f64; 2]) -> Option<Self> {
        let [known_low, known_high] = self.extent();
        if low < self.low || high > self.high {
            return Some(self.carried_to(Self::new(low.min(known_low), high.max(known_high))));
        }
        (high - low < LEAST_FILL * (known_high - known_low)).then(|| self.carried_to(Self::new(low, high)))
    }

    fn carried_to(&self, mut other: Self) -> Self {
        let span = other.high - other.low;
        let points: Vec<_> =
            (0..POINTS).map(|point| other.low + span * point as f64 / (POINTS - 1) as f64).collect();
        let (mut bumps, mut values) = (Vec::new(), Vec::new());
        self.evaluate(&points, &mut Vec::new(), &mut values);
        other.evaluate(&points, &mut bumps, &mut Vec::new());
        let gram = Gram::of(BUMPS + 1, |push| {
            (0..POINTS).for_each(|point| push(&[numbers(&bumps[point]), &[values[point] - points[point]]]))
        });
        let coefficients = gram.solve(&[RIDGE * span * span; BUMPS], &[]).unwrap_or_default();
        add_scaled(numbers_mut(&mut other.coefficients), 1.0, &coefficients);

        // What was known well, in the middle of the old range, stays known.
        let middle = points.iter().zip(&bumps).filter(|(point, _)| {
            (2.0 * *point - self.low - self.high).abs() < KNOWN * (self.high - self.low)
        });
        let known = Gram::of(BUMPS + 1, |push| middle.for_each(|(_, bumps)| push(&[numbers(bumps), &[0.0]])));
        let weight = self.information.trace(BUMPS) / (known.trace(BUMPS) + f64::MIN_POSITIVE);
        other.information.blend(0.0, if known.rows > 0.0 { CARRIED * weight } else { 0.0 }, &known);
        other
    }
}
