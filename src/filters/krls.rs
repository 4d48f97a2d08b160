use super::basis::{Basis, LEAST_RIDGE};
use super::state::{Function, State};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, non_negative};
use crate::linalg::{Symmetric, Vector};

parameters! {
    /// Kernel recursive least squares (Engel, Mannor and Meir 2004): least squares on all the samples
    /// so far. A sample becomes a centre if the others cannot approximate it, until there are
    /// `max_centers`.
    Krls {
        /// ν, at least 0: the squared distance from the centres' span beyond which a sample is new.
        /// `None` for 0.01, or without a kernel for what calibration finds.
        ald_threshold: Option<f64> = None,
    }
}

impl Krls {
    fn ald_threshold(&self) -> f64 {
        self.ald_threshold.unwrap_or(0.01)
    }
}

/// With `G⁻¹ = WᵀW`, the filter is plain RLS on the orthonormal features `z = W k`. It keeps
/// `Q = W P Wᵀ` in place of the paper's `P`.
#[derive(Clone, Debug)]
pub(crate) struct KrlsState {
    pub basis: Basis,
    pub q: Symmetric,
    pub z: Vector,
    pub gain: Vector,
}

impl Filter for Krls {
    type State = KrlsState;
    const FAMILY: Family = Family::LeastSquares { budget: 500 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        non_negative("ald_threshold", self.ald_threshold())
    }

    fn resolved(&self, _: &Spec) -> Self {
        Self { ald_threshold: Some(self.ald_threshold()) }
    }

    fn step(&self, KrlsState { basis, q, z, gain }: &mut KrlsState, sample: &mut Sample) -> Result<()> {
        let (own, _) = basis.evaluate(sample, false)?;
        basis.inverse.whiten(basis.dictionary.kernel_values(), z);
        q.times(z.lanes(), gain);
        let novelty = own - z.squared_norm();
        let spread = 1.0 + z.dot(gain.lanes()).max(0.0);

        let has_room = Some(basis.len()) < basis.dictionary.spec().max_centers;
        if has_room && (novelty > self.ald_threshold() || basis.len() == 0) {
            basis.inverse.unwhiten(z.lanes(), &mut basis.b);
            // Whatever the threshold, a novelty that could be rounding error is none.
            if novelty > LEAST_RIDGE * own * (1.0 + basis.b.squared_norm()) + f64::MIN_POSITIVE.sqrt() {
                q.reserve_row()?;
                basis.interpolate(sample, novelty)?;
                q.push(-novelty.sqrt().recip(), gain, spread / novelty);
                return Ok(());
            }
        }
        basis.inverse.unwhiten(gain.lanes(), &mut basis.b);
        let steps = sample.steps_along(spread.recip(), basis.b.squared_norm())?;
        basis.dictionary.step_along(steps, basis.b.lanes());
        q.update(1.0, -spread.recip(), gain);
        Ok(())
    }
}

impl State for KrlsState {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self {
            basis: Basis::new(spec)?,
            q: Symmetric::new(),
            z: Vector::default(),
            gain: Vector::default(),
        })
    }

    fn function(&self) -> Function<'_> {
        self.basis.function()
    }

    fn cost(&self) -> usize {
        self.basis.cost()
    }
}
