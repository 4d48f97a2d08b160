//! Turning a model's own deviations into calibrated ones.

/// The share of errors that the bars are made to hold, and its normal quantile.
const LEVEL: f64 = 0.9;
const NORMAL_QUANTILE: f64 = 1.644_853_626_951_472;
/// The mean size of a normal error, in deviations.
const MEAN_SIZE: f64 = 0.797_884_560_802_865;
/// The steps shrink with the root of time until this many samples, and so go on following the stream.
const ANNEALED: u64 = 10_000;
/// An input counts for at most this many deviations, and an error for this many mean sizes.
const REACH: f64 = 2.0;
const CLIP: f64 = 4.0;
/// No logarithm leaves this range, even if every error is 0.
const LOG_RANGE: f64 = 20.0;

/// The deviation is multiplied by `exp(offset + Σ aₖ zₖ + bₖ |zₖ|)` for standardised inputs `z`. The
/// slopes descend the likelihood, and find noise that follows an input which the mean does not.
/// The offset tracks a quantile, as adaptive conformal inference does.
#[derive(Clone, Debug)]
pub(crate) struct ErrorBars {
    pub offset: f64,
    /// `a` and `b` for each input in turn.
    pub slopes: Vec<f64>,
    /// The offset at which the errors have the mean size of normal ones.
    pub size_offset: f64,
    pub samples: u64,
}

fn terms(z: &[f64]) -> impl Iterator<Item = f64> {
    z.iter().map(|z| z.clamp(-REACH, REACH)).flat_map(|z| [z, z.abs() - MEAN_SIZE])
}

impl ErrorBars {
    pub fn new(inputs: usize) -> Self {
        Self { offset: 0.0, slopes: vec![0.0; 2 * inputs], size_offset: 0.0, samples: 0 }
    }

    fn shape(&self, z: &[f64]) -> f64 {
        terms(z).zip(&self.slopes).map(|(term, slope)| term * slope).sum::<f64>().clamp(-CLIP, CLIP)
    }

    pub fn calibrate(&self, deviation: f64, z: &[f64]) -> f64 {
        deviation * (self.offset + self.shape(z)).exp()
    }

    pub fn learn(&mut self, error: f64, deviation: f64, z: &[f64]) {
        self.samples += 1;
        let step = (self.samples.min(ANNEALED) as f64 + 10.0).sqrt().recip();
        let size = (error.abs() / deviation).ln() - self.shape(z);
        let is_missed = size - self.offset > NORMAL_QUANTILE.ln();
        self.offset =
            (self.offset + 2.0 * step * (f64::from(is_missed) - (1.0 - LEVEL))).clamp(-LOG_RANGE, LOG_RANGE);

        let pull = step * (((size - self.size_offset).exp() / MEAN_SIZE).min(CLIP) - 1.0);
        self.size_offset = (self.size_offset + pull).clamp(-LOG_RANGE, LOG_RANGE);
        let share = pull / self.slopes.len() as f64;
        for (slope, term) in self.slopes.iter_mut().zip(terms(z)) {
            *slope = (*slope + share * term).clamp(-LOG_RANGE, LOG_RANGE);
        }
    }
}

/// The size that the next error stays within with the chance `level`, if it is like these.
pub(crate) fn size_quantile(sizes: &mut [f64], level: f64) -> f64 {
    let count = sizes.len() as f64;
    let rank = ((level * (count + 1.0)).ceil() as usize).clamp(1, sizes.len());
    // Past the greatest error seen, the tail is taken to be exponential.
    let stretch = ((1.0 - level).ln() / -(count + 1.0).ln()).max(1.0);
    stretch * *sizes.select_nth_unstable_by(rank - 1, f64::total_cmp).1
}
