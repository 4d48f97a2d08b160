//! What a filter has learned.

use ndarray::Array2;

use crate::data::{Shape, zeros};
use crate::dictionary::{Dictionary, Spec};
use crate::error::Result;
use crate::memory::filled;
use crate::simd::*;

pub(crate) trait State: Send + Sync {
    fn new(spec: Spec) -> Result<Self>
    where
        Self: Sized;

    /// The part that predicts.
    fn function(&self) -> Function<'_>;

    /// See [`Dictionary::look_ahead`].
    fn look_ahead(&mut self, _samples: &[f64]) -> usize {
        0
    }

    fn looks_ahead_in_parallel(&self) -> bool {
        false
    }

    /// Roughly the nanoseconds that one step takes.
    fn cost(&self) -> usize {
        self.function().cost()
    }
}

/// A learned function of the inputs.
#[derive(Clone, Copy)]
pub(crate) enum Function<'a> {
    Expansion(&'a Dictionary),
    Linear(&'a Weights),
}

impl<'a> Function<'a> {
    pub fn dictionary(self) -> Option<&'a Dictionary> {
        if let Self::Expansion(dictionary) = self { Some(dictionary) } else { None }
    }

    /// Roughly the nanoseconds that one prediction takes.
    pub fn cost(self) -> usize {
        match self {
            Self::Expansion(dictionary) => dictionary.cost(),
            Self::Linear(weights) => 5 + weights.values.len() / 8,
        }
    }

    pub fn predict(self, rows: &[f64], predictions: &mut [f64]) {
        match self {
            Self::Expansion(dictionary) => dictionary.predict(rows, predictions),
            Self::Linear(weights) => {
                let outputs = predictions.chunks_exact_mut(weights.values.len() / weights.features);
                rows.chunks_exact(weights.features).zip(outputs).for_each(|(x, out)| weights.predict(x, out));
            }
        }
    }

    /// Writes, for each row and then each output, the slope in each feature.
    pub fn gradient(self, rows: &[f64], slopes: &mut [f64]) -> Result<()> {
        match self {
            Self::Expansion(dictionary) => dictionary.gradient(rows, slopes),
            Self::Linear(Weights { values, .. }) => {
                slopes.chunks_exact_mut(values.len()).for_each(|slopes| slopes.copy_from_slice(values));
                Ok(())
            }
        }
    }

    /// One row for each centre, or for each feature of a linear function.
    pub fn coefficients(self) -> Result<Array2<f64>> {
        match self {
            Self::Expansion(dictionary) => dictionary.coefficient_table(),
            Self::Linear(Weights { features, values }) => {
                let mut table = zeros(*features, values.len() / features)?;
                table
                    .indexed_iter_mut()
                    .for_each(|((k, output), cell)| *cell = values[output * features + k]);
                Ok(table)
            }
        }
    }
}

impl State for Dictionary {
    fn new(spec: Spec) -> Result<Self> {
        Self::new(spec)
    }

    fn function(&self) -> Function<'_> {
        Function::Expansion(self)
    }

    fn look_ahead(&mut self, samples: &[f64]) -> usize {
        self.look_ahead(samples)
    }

    fn looks_ahead_in_parallel(&self) -> bool {
        self.looks_ahead_in_parallel()
    }
}

/// The weights of a linear filter: one row for each output.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    pub features: usize,
    pub values: Vec<f64>,
}

impl Weights {
    pub fn zeros(shape: Shape) -> Result<Self> {
        Ok(Self { features: shape.features, values: filled(0.0, shape.features * shape.outputs)? })
    }

    #[inline]
    pub fn predict(&self, x: &[f64], prediction: &mut [f64]) {
        for (output, value) in prediction.iter_mut().enumerate() {
            *value = dot(&self.values[output * self.features..], x);
        }
    }

    /// Adds `direction` to each output's weights, times that output's step.
    #[inline]
    pub fn descend(&mut self, steps: impl Iterator<Item = f64>, direction: &[f64]) {
        for (output, step) in steps.enumerate() {
            add_scaled(&mut self.values[output * self.features..], step, direction);
        }
    }
}
