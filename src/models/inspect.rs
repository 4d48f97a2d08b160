//! Reading what a model has learned, in the user's units.

use ndarray::{Array2, Array3, AsArray, Axis, Ix2};

use super::engine::Engine;
use super::model::Model;
use crate::data::{Shape, check_inputs, contiguous, zeros};
use crate::dictionary::Dictionary;
use crate::error::{Error, Result, sound};
use crate::filters::Algorithm;
use crate::kernel::Kernel;

impl Model {
    fn dictionary(&self) -> Option<&Dictionary> {
        self.started.as_ref()?.1.dictionary()
    }

    fn n_kernels(&self) -> usize {
        match self.dictionary() {
            Some(dictionary) => dictionary.bank().len(),
            None => self.config.spec(Shape { features: 1, outputs: 1 }).kernels.len(),
        }
    }

    /// The number of centres, or of the rows that an [`Auto`](crate::filters::Auto) filter stores.
    pub fn n_centers(&self) -> usize {
        match &self.started {
            Some((_, Engine::Auto(regimes))) => regimes.current.model.memory.len(),
            _ => self.dictionary().map_or(0, Dictionary::len),
        }
    }

    /// The parameters in use: those given, and the defaults or what calibration has found so far.
    pub fn algorithm(&self) -> Algorithm {
        let filter = self.started.as_ref().and_then(|(_, engine)| engine.filter());
        filter.map_or_else(|| self.config.algorithm.clone(), |filter| filter.algorithm())
    }

    /// Whether the centres are in a k-d tree at present.
    pub fn uses_tree(&self) -> bool {
        self.dictionary().is_some_and(Dictionary::is_tree)
    }

    /// The centres, one to a row, oldest first.
    pub fn centers(&self) -> Result<Array2<f64>> {
        let mut centers = self.dictionary().map_or_else(|| zeros(0, 0), Dictionary::centers)?;
        if let Some(scales) = self.started.as_ref().and_then(|(_, engine)| engine.scales()) {
            for ((_, k), value) in centers.indexed_iter_mut() {
                *value = scales.spreads[k].level
                    + if scales.gains[k] > 0.0 { *value / scales.gains[k] } else { 0.0 };
            }
        }
        Ok(centers)
    }

    /// One row for each centre, or for each feature of a linear filter. A row holds, for each
    /// kernel, the coefficient of each output.
    pub fn coefficients(&self) -> Result<Array2<f64>> {
        let Some((shape, engine)) = &self.started else { return zeros(0, self.n_kernels().max(1)) };
        let Some(learner) = engine.learner() else { return zeros(0, 0) };
        let mut coefficients = learner.state().function().coefficients()?;
        engine.restore_differences(*shape, coefficients.as_slice_mut().unwrap_or_default());
        if coefficients.iter().all(|value| value.is_finite()) {
            Ok(coefficients)
        } else {
            Err(Error::DIVERGED)
        }
    }

    /// What the model predicts far from all its centres, for each output: the targets' level if it
    /// calibrates itself, and 0 otherwise.
    pub fn intercept(&self) -> Vec<f64> {
        let mut levels = vec![0.0; self.n_outputs()];
        self.started.iter().for_each(|(_, engine)| engine.restore(&mut levels));
        levels
    }

    /// The members of an [`Auto`](crate::filters::Auto) filter, with the weight that each has now.
    pub fn member_weights(&self) -> Vec<(&'static str, f64)> {
        match &self.started {
            Some((_, Engine::Auto(regimes))) => regimes.current.model.weights(),
            _ => Vec::new(),
        }
    }

    /// Each feature's share in what an [`Auto`](crate::filters::Auto) filter has learned: how far its
    /// predictions move when that feature is shuffled. A complex feature has one share.
    pub fn relevance(&self) -> Result<Vec<f64>> {
        let Some((shape, Engine::Auto(regimes))) = &self.started else { return Ok(Vec::new()) };
        let is_paired = self.config.complex_inputs && shape.features.is_multiple_of(2);
        regimes.current.model.relevance(&regimes.current.history, 1 + usize::from(is_paired))
    }

    /// The kernels in use: those given, or those that calibration has chosen so far. A feature
    /// that has been constant gets the greatest width, 1e100.
    pub fn kernels(&self) -> Vec<Kernel> {
        let scales =
            self.started.as_ref().and_then(|(shape, engine)| Some(&engine.scales()?.gains[..shape.features]));
        let (Some(gains), Some(dictionary)) = (scales, self.dictionary()) else {
            return self.config().kernels.clone();
        };
        let widths = |kernel: &Kernel| {
            gains.iter().map(|gain| (kernel.widths()[0] / gain).clamp(1e-100, 1e100)).collect()
        };
        dictionary
            .spec()
            .kernels
            .iter()
            .map(|kernel| Kernel::GaussianPerFeature { sigma: widths(kernel) })
            .collect()
    }

    /// Each kernel's part of the prediction: for each row, for each kernel, for each output. With
    /// the [`intercept`](Self::intercept) they add up to it.
    pub fn contributions<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let x = x.into();
        let kernels = self.n_kernels();
        let outputs = self.n_outputs();
        check_inputs("X", x)?;
        self.check_shape(Shape { features: x.ncols(), outputs })?;
        let parts = zeros(x.nrows(), kernels * outputs)?.into_shape_with_order((x.nrows(), kernels, outputs));
        let mut parts = parts.expect("the size is the same");
        if let (Some((shape, engine)), Some(dictionary)) = (&self.started, self.dictionary()) {
            let mut part = zeros(x.nrows(), outputs)?;
            let rows = contiguous(x);
            let rows = engine.inputs(*shape, &rows);
            for m in 0..kernels {
                let values = part.as_slice_mut().unwrap_or_default();
                dictionary.part(m)?.predict(&rows, values);
                engine.restore_differences(*shape, values);
                parts.index_axis_mut(Axis(1), m).assign(&part);
            }
        }
        parts.iter().try_for_each(|&value| sound(value))?;
        Ok(parts)
    }
}
