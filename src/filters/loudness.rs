//! The energy `|u|²` by which the defaults of LMS and NLMS are measured, so that they hold in any units.

use crate::data::Sample;
use crate::simd::{dot, flush};

/// One sample counts in a long mean as at most this many times that mean.
const MOST_ENERGY: f64 = 100.0;
/// The samples that a recent mean covers.
const RECENT: f64 = 8.0;

/// Means over the samples whose input is not 0, of the input's energy and then of the target's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Loudness {
    /// Over the whole stream, with its first samples discounted polynomially.
    pub usual: [f64; 2],
    pub recent: [f64; 2],
    pub samples: u64,
}

impl Loudness {
    /// With one more sample, whose input has this `energy`.
    #[inline(always)]
    pub fn with(mut self, energy: f64, sample: &Sample) -> Self {
        if energy > 0.0 {
            self.samples += 1;
            let gain = 4.0 / (self.samples as f64 + 3.0);
            for (side, energy) in [energy, dot(sample.y, sample.y)].into_iter().enumerate() {
                let usual = self.usual[side];
                // The first sample had nothing to be measured against.
                let usual = if self.samples == 2 { usual.min(MOST_ENERGY * energy) } else { usual };
                let counted = if usual > 0.0 { energy.min(MOST_ENERGY * usual) } else { energy };
                self.usual[side] = usual + gain * (counted - usual);
                self.recent[side] =
                    flush(self.recent[side] + gain.max(1.0 / RECENT) * (counted - self.recent[side]));
            }
        }
        self
    }

    /// The usual energy, or the recent one where the target has grown as quiet as the `present` input.
    /// Where it has not, it is mostly noise and must not be learned, so this rises steeply again.
    #[inline(always)]
    pub fn energy(&self, present: f64) -> f64 {
        let [input, target] = [0, 1].map(|side| self.recent[side] / self.usual[side]);
        self.usual[0] * (input * (target / input.min(present / self.usual[0])).max(1.0).powi(3)).min(1.0)
    }
}
