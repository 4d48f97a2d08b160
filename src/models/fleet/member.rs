//! The keys of a fleet, and the models that they name.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use ndarray::ArrayView2;

use crate::data::{Shape, check_samples};
use crate::error::Result;
use crate::models::forecast::{Forecaster, Report, check_series};
use crate::models::model::Model;
use crate::models::narx::check_record;
use crate::models::{Hammerstein, Narx};

/// The name of one stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

// A map of keys can then be searched without copying a key's text.
impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        KeyRef::from(self).hash(hasher);
    }
}

impl indexmap::Equivalent<Key> for KeyRef<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        *self == key.into()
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
    /// A plant's model.
    Narx(Box<Narx>),
    /// An echo canceller.
    Hammerstein(Box<Hammerstein>),
}

macro_rules! members {
    ($($type:ident => $variant:ident),*) => {$(
        impl From<$type> for Member {
            fn from(model: $type) -> Self {
                Self::$variant(Box::new(model))
            }
        }
    )*};
}
members!(Model => Filter, Forecaster => Forecaster, Narx => Narx, Hammerstein => Hammerstein);

impl Member {
    pub(crate) fn shape(&self) -> Option<Shape> {
        match self {
            Self::Filter(model) => model.shape(),
            Self::Forecaster(forecaster) => {
                forecaster.n_exog().map(|features| Shape { features, outputs: 1 })
            }
            Self::Narx(plant) => plant.shape(),
            Self::Hammerstein(canceller) => (canceller.seen > 0).then_some(Hammerstein::SHAPE),
        }
    }

    pub(super) fn check_values(&self, x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<()> {
        match self {
            Self::Filter(_) => check_samples(x, y),
            Self::Forecaster(_) => check_series(x, y),
            Self::Narx(_) | Self::Hammerstein(_) => check_record(x, y),
        }
    }

    /// Checks that the model can learn from samples of this shape.
    pub(crate) fn check_start(&self, shape: Shape) -> Result<()> {
        match self {
            Self::Filter(model) => model.check_start(shape),
            Self::Forecaster(forecaster) => forecaster.check_exog(shape.features),
            Self::Narx(plant) => plant.check_start(shape),
            Self::Hammerstein(_) => Hammerstein::check_start(shape),
        }
    }

    pub(crate) fn learn_rows(
        &mut self,
        x: ArrayView2<f64>,
        y: ArrayView2<f64>,
        predictions: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        match self {
            Self::Filter(model) => model.learn_rows(x, y, predictions, done, patience),
            Self::Forecaster(forecaster) => {
                forecaster.take_rows((x, y), Report::Guess, predictions, done, patience)
            }
            Self::Narx(plant) => plant.learn_rows(x, y, predictions, done, patience),
            Self::Hammerstein(canceller) => canceller.learn_rows(x, y, predictions, done, patience),
        }
    }
}
