//! What the kernel least-squares filters share: centres with the inverse of their Gram matrix.

use super::state::{Function, State};
use crate::data::{Sample, Steps};
use crate::dictionary::{Dictionary, Nearest, Slot, Spec};
use crate::error::{Result, sound};
use crate::linalg::{InverseFactor, Vector};

/// The least ridge on the Gram matrix, relative to `k(u, u)`. Less would be lost to rounding.
pub(super) const LEAST_RIDGE: f64 = 1e-11;

/// `A` is the Gram matrix of the centres, plus whatever ridge each was added with.
#[derive(Clone, Debug)]
pub(crate) struct Basis {
    pub dictionary: Dictionary,
    pub inverse: InverseFactor,
    /// The diagonal of `A⁻¹`.
    pub diagonal: Vector,
    /// `b = A⁻¹ k`, after [`project`](Self::project).
    pub b: Vector,
    pub scratch: Vector,
}

impl Basis {
    pub fn around(dictionary: Dictionary, inverse: InverseFactor) -> Self {
        let [diagonal, b, scratch] = Default::default();
        let mut basis = Self { dictionary, inverse, diagonal, b, scratch };
        basis.refresh_diagonal();
        basis
    }

    pub fn len(&self) -> usize {
        self.dictionary.len()
    }

    pub fn is_over_budget(&self) -> bool {
        self.dictionary.spec().max_centers.is_some_and(|limit| self.len() > limit)
    }

    /// Predicts, and returns `k(u, u)` and the nearest centre, if that is wanted.
    pub fn evaluate(&mut self, sample: &mut Sample, wants_nearest: bool) -> Result<(f64, Nearest)> {
        let nearest = self.dictionary.evaluate(sample.x, wants_nearest, sample.prediction).nearest;
        let own = self.dictionary.bank().own(0, sample.x);
        sound(own).and(sample.check())?;
        Ok((own, nearest))
    }

    /// Sets `b` for the last sample evaluated, and returns `k·b`: how much of it the centres explain.
    pub fn project(&mut self) -> f64 {
        self.inverse.solve(self.dictionary.kernel_values(), &mut self.b)
    }

    /// Adds `x` as a centre with zero coefficients, given `b` and the part of its diagonal entry
    /// that is not explained. Afterwards `b` ends in -1.
    pub fn push(&mut self, x: &[f64], pivot: f64) -> Result<()> {
        self.inverse.reserve_row()?;
        self.dictionary.push(x, Nearest::NONE)?;
        self.inverse.push(self.b.lanes(), pivot);
        self.b.push(-1.0);
        self.diagonal.push(0.0);
        self.diagonal.add_squares(pivot.recip(), self.b.lanes());
        Ok(())
    }

    /// Adds `x` as a centre, and moves the coefficients so that they fit its target too.
    pub fn interpolate(&mut self, sample: &Sample, pivot: f64) -> Result<()> {
        let steps: Steps = sample.steps_along(-pivot.recip(), 1.0 + self.b.squared_norm())?;
        self.push(sample.x, pivot)?;
        self.dictionary.step_along(steps, self.b.lanes());
        Ok(())
    }

    /// Takes `amount` off a centre's ridge, or as much as is safe, and returns what it took.
    /// Afterwards `b` is that centre's column of the new `A⁻¹`.
    pub fn lower_ridge(&mut self, index: usize, amount: f64) -> f64 {
        self.inverse.whiten_unit(index, &mut self.scratch);
        let entry = self.scratch.squared_norm();
        let amount = amount.min(0.75 / entry);
        self.inverse.update(&self.scratch, -amount.recip().min(f64::MAX), &[], &mut self.b);
        let remainder = 1.0 - amount * entry;
        self.diagonal.add_squares(amount / remainder, self.b.lanes());
        self.b.scale(remainder.recip());
        amount
    }

    /// The centre with the least `weight(j) |a_j| / A⁻¹_jj`: the error there if it were left out.
    pub fn least_useful(&mut self, weight: impl Fn(usize) -> f64) -> usize {
        self.scratch.zeroed(self.len());
        for output in 0..self.dictionary.spec().shape.outputs {
            self.scratch.add_squares(1.0, self.dictionary.coefficient_lanes(output));
        }
        crate::simd::dispatch!(|_simd| {
            for (j, (score, entry)) in self.scratch.iter_mut().zip(self.diagonal.iter()).enumerate() {
                *score = (*score * (weight(j) / entry).powi(2)).min(f64::MAX);
            }
        });
        crate::simd::first_least(&self.scratch).unwrap_or(0)
    }

    /// Removes a centre, and projects its part of the function onto the others.
    pub fn remove(&mut self, index: usize) {
        self.inverse.remove(index, &mut self.scratch, &mut self.b);
        let share = -self.b[index].recip();
        for output in 0..self.dictionary.spec().shape.outputs {
            let step = share * self.dictionary.coefficient(index, output);
            self.dictionary.step_output_along(output, step, self.b.lanes());
        }
        self.diagonal.add_squares(share, self.b.lanes());
        self.diagonal.remove(index);
        self.dictionary.remove(Slot::flat(index));
    }

    /// Recomputes the diagonal, whose recursion subtracts large numbers.
    pub fn refresh_diagonal(&mut self) {
        self.inverse.inverse_diagonal(&mut self.diagonal);
    }
}

impl State for Basis {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self::around(Dictionary::new(spec)?, InverseFactor::default()))
    }

    fn function(&self) -> Function<'_> {
        Function::Expansion(&self.dictionary)
    }

    fn cost(&self) -> usize {
        100 + self.dictionary.cost() + self.len() * self.len() / 8
    }
}
