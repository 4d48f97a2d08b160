use super::state::{Function, State, Weights};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, fraction, sound, within};
use crate::linalg::{InverseFactor, Vector, check_order};

parameters! {
    /// Linear recursive least squares, without a bias term.
    ///
    /// A direction that the inputs have stopped exciting is no longer forgotten once next to
    /// nothing is known of it, so neither silence nor collinear inputs can overflow the filter.
    Rls {
        /// λ, in (0, 1].
        forgetting: f64 = 0.999,
        /// ρ, from 1e-80 to 1e80: `P` starts at `I / ρ`.
        regularization: f64 = 0.01,
    }
}

/// Forgetting stops where a feature's unexplained part is this small beside its recent size.
const LEAST_EXCITATION: f64 = 1e-7;
/// It also stops here, so that tiny inputs cannot overflow `P`.
const LARGEST_FACTOR: f64 = 1e40;
/// In a direction that is no longer forgotten, a sample that adds less than this share to what is
/// known adds nothing. `P` is so large there that it would turn rounding error into a step.
const LEAST_INFORMATION: f64 = 1e-8;

/// `ρ P = WᵀW`, which starts at the identity.
#[derive(Clone, Debug)]
pub(crate) struct RlsState {
    pub weights: Weights,
    pub inverse: InverseFactor,
    /// Each feature's recent size, which silence leaves as it was.
    pub sizes: Vec<f64>,
    pub scratch: [Vector; 3],
}

impl Rls {
    /// `xᵀ P x`: the variance of the prediction at `x`, over that of the noise.
    pub(crate) fn leverage(&self, state: &RlsState, x: &[f64], [input, whitened]: &mut [Vector; 2]) -> f64 {
        input.zeroed(x.len());
        input.copy_from_slice(x);
        state.inverse.whiten(input.lanes(), whitened);
        whitened.squared_norm() / self.regularization
    }
}

impl Filter for Rls {
    type State = RlsState;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        fraction("forgetting", self.forgetting)?;
        let is_usable = (1e-80..=1e80).contains(&self.regularization);
        within("regularization", self.regularization, is_usable, "between 1e-80 and 1e80")
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.regularization == earlier.regularization
    }

    fn step(&self, regression: &mut RlsState, sample: &mut Sample) -> Result<()> {
        let RlsState { weights, inverse, sizes, scratch: [growth, z, gain] } = regression;
        weights.predict(sample.x, sample.prediction);
        gain.zeroed(sizes.len());
        gain.copy_from_slice(sample.x);
        inverse.whiten(gain.lanes(), z);
        let prior = self.forgetting * self.regularization;
        let explained = z.squared_norm();
        sound(explained.sqrt() * 1e-30)?;
        let steps = sample.steps_along((prior + explained).recip(), explained)?;

        let rate = self.forgetting.sqrt();
        let least = LEAST_EXCITATION / self.regularization.sqrt();
        let is_excited = |factor: f64, size: f64| factor * size * least < 1.0;
        let mut has_idle_direction = false;
        growth.zeroed(sizes.len());
        for (k, (size, &x)) in sizes.iter_mut().zip(sample.x).enumerate() {
            *size = if x == 0.0 { *size } else { x.abs().max(*size * rate) };
            let factor = inverse.diagonal(k);
            if !is_excited(factor, *size) && z[k] * z[k] < LEAST_INFORMATION * prior {
                z[k] = 0.0;
                has_idle_direction = true;
            }
            let is_forgotten = *size > 0.0 && is_excited(factor, *size) && factor < LARGEST_FACTOR;
            growth[k] = if is_forgotten { rate.recip() } else { 1.0 };
        }
        inverse.update(z, prior, growth, gain);

        // No input tells apart steps that differ along an idle direction, so the shortest is taken.
        if has_idle_direction {
            for k in (0..sizes.len()).filter(|&k| z[k] == 0.0 && !is_excited(inverse.diagonal(k), sizes[k])) {
                inverse.project_out(k, gain, growth);
            }
        }
        weights.descend(steps, gain);
        Ok(())
    }
}

impl State for RlsState {
    fn new(spec: Spec) -> Result<Self> {
        let features = spec.shape.features;
        check_order("the number of features", features)?;
        let mut inverse = InverseFactor::default();
        for _ in 0..features {
            inverse.reserve_row()?;
            inverse.push(&[], 1.0);
        }
        Ok(Self {
            weights: Weights::zeros(spec.shape)?,
            inverse,
            sizes: vec![0.0; features],
            scratch: Default::default(),
        })
    }

    fn function(&self) -> Function<'_> {
        Function::Linear(&self.weights)
    }

    fn cost(&self) -> usize {
        50 + self.function().cost() + self.sizes.len().pow(2) / 8
    }
}
