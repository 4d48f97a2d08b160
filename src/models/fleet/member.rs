//! The keys of a fleet, and the models that they name.

use std::fmt;
use std::time::Duration;

use ndarray::ArrayView2;

use crate::data::{Shape, check_samples};
use crate::error::Result;
use crate::models::forecast::{Forecaster, check_series};
use crate::models::model::Model;

/// The name of one stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// A whole number.
    Number(i64),
    /// A string.
    Text(Box<str>),
}

/// A [`Key`] that borrows its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyRef<'a> {
    /// A whole number.
    Number(i64),
    /// A string.
    Text(&'a str),
}

impl From<i64> for KeyRef<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for KeyRef<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Key> for KeyRef<'a> {
    fn from(key: &'a Key) -> Self {
        match key {
            Key::Number(number) => Self::Number(*number),
            Key::Text(text) => Self::Text(text),
        }
    }
}

impl From<KeyRef<'_>> for Key {
    fn from(key: KeyRef) -> Self {
        match key {
            KeyRef::Number(number) => Self::Number(number),
            KeyRef::Text(text) => Self::Text(text.into()),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Text(text) => write!(out, "{text:?}"),
        }
    }
}

/// One stream's model. For a forecaster, a row's inputs are its exogenous inputs, and may be none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Member {
    /// A filter.
    Filter(Box<Model>),
    /// A forecaster.
    Forecaster(Box<Forecaster>),
}

impl From<Model> for Member {
    fn from(model: Model) -> Self {
        Self::Filter(Box::new(model))
    }
}

impl From<Forecaster> for Member {
    fn from(forecaster: Forecaster) -> Self {
        Self::Forecaster(Box::new(forecaster))
    }
}

impl Member {
    pub(crate) fn shape(&self) -> Option<Shape> {
        match self {
            Self::Filter(model) => model.shape(),
            Self::Forecaster(forecaster) => {
                forecaster.n_exog().map(|features| Shape { features, outputs: 1 })
            }
        }
    }

    pub(super) fn check_values(&self, x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<()> {
        if let Self::Filter(_) = self { check_samples(x, y) } else { check_series(x, y) }
    }

    /// Checks that the model can learn from samples of this shape.
    pub(crate) fn check_start(&self, shape: Shape) -> Result<()> {
        match self {
            Self::Filter(model) => model.check_start(shape),
            Self::Forecaster(forecaster) => forecaster.check_exog(shape.features),
        }
    }

    pub(super) fn learn_rows(
        &mut self,
        x: ArrayView2<f64>,
        y: ArrayView2<f64>,
        predictions: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        match self {
            Self::Filter(model) => model.learn_rows(x, y, predictions, done, patience),
            Self::Forecaster(forecaster) => forecaster.learn_rows(x, y, predictions, done, patience),
        }
    }
}
