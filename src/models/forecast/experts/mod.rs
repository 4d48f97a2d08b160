//! The models that forecast a series, each in its own way.

mod attractor;
mod autoregression;
mod direct;
mod filter;
mod smoother;

use std::fmt::Debug;

pub(super) use filter::{choose_lags, taught};
pub(super) use smoother::Shapes;
use smoother::Trend;

use super::lagged::Lagged;
use super::series::Series;
use crate::error::Result;
use crate::models::Model;

/// The steps that a series needs for a regression on its lags, and for a kernel.
const LEAST_STEPS: (usize, usize) = (64, 160);

/// Models that return to a level do well in a calm backtest, and badly when a trend sets in.
const LESSER_PRIOR: f64 = 0.3;

/// The exogenous inputs of the steps that are forecast, and their effects.
#[derive(Clone, Copy)]
pub(super) struct Ahead<'a> {
    pub exog: &'a [f64],
    pub effects: &'a [f64],
}

pub(super) trait Expert: Debug + Send + Sync + Copied {
    /// Takes the step at this `time`, which is the next after those that it has had.
    fn follow(&mut self, _series: &Series, _time: usize) -> Result<()> {
        Ok(())
    }

    /// Writes the values from `origin` on, which is its next step. It reads none of them.
    fn forecast(&self, series: &Series, origin: usize, ahead: Ahead, path: &mut [f64]);

    /// The user's filter, if it is that.
    fn filter(&self) -> Option<&Lagged> {
        None
    }
}

pub(super) trait Copied {
    fn copied(&self) -> Box<dyn Expert>;
}

impl<T: Expert + Clone + 'static> Copied for T {
    fn copied(&self) -> Box<dyn Expert> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Expert> {
    fn clone(&self) -> Self {
        self.as_ref().copied()
    }
}

/// A way to make an expert.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<'a> {
    Smoother(Trend),
    Autoregression,
    Direct,
    Attractor,
    /// The user's.
    Filter(&'a Model),
}

impl<'a> Kind<'a> {
    /// Those that a series can bear. One that the calendar drives is no autonomous system, and has no
    /// attractor.
    pub fn all(series: &Series, filter: Option<&'a Model>) -> Vec<Self> {
        let steps = series.len();
        let mut kinds: Vec<_> = smoother::TRENDS.map(Self::Smoother).into();
        kinds.extend((steps >= LEAST_STEPS.0).then_some(Self::Autoregression));
        if steps >= LEAST_STEPS.1 {
            kinds.push(Self::Direct);
            let is_driven = series.signal(steps).is_driven(&series.seasons);
            kinds.extend((!is_driven && attractor::is_nonlinear(series)).then_some(Self::Attractor));
        }
        kinds.retain(|kind| {
            !series.is_intermittent || matches!(kind, Self::Smoother(Trend::Level | Trend::Reverting))
        });
        kinds.extend(filter.map(Self::Filter));
        kinds
    }

    /// Its weight beside the others before any error is known.
    pub fn prior(self) -> f64 {
        match self {
            Self::Smoother(Trend::Level | Trend::Reverting) | Self::Autoregression | Self::Direct => {
                LESSER_PRIOR
            }
            _ => 1.0,
        }
    }

    /// An expert that has learned the first `steps` of a series. Where gaps leave a regression too few rows,
    /// a smoother takes its place.
    pub fn fit(self, series: &Series, steps: usize, shapes: &smoother::Shapes) -> Result<Box<dyn Expert>> {
        fn boxed(expert: impl Expert + 'static) -> Box<dyn Expert> {
            Box::new(expert)
        }
        let smoother = |trend| boxed(smoother::Smoother::fit(series, shapes, trend));
        let expert = match self {
            Self::Smoother(trend) => Some(smoother(trend)),
            Self::Autoregression => autoregression::Autoregression::fit(series, steps).map(boxed),
            Self::Direct => direct::Direct::fit(series, steps).map(boxed),
            Self::Attractor => attractor::Attractor::fit(series, steps).map(boxed),
            Self::Filter(template) => Some(boxed(filter::Filter::fit(series, steps, template)?)),
        };
        Ok(expert.unwrap_or_else(|| smoother(smoother::TRENDS[0])))
    }
}

/// Fills a `path` by feeding back what `extend` appends to the `past`. It is told the steps that are still
/// wanted.
fn feed_back(past: &[f64], path: &mut [f64], mut extend: impl FnMut(&mut Vec<f64>, usize)) {
    /// Values have unit deviation, so only a model that has run away comes here.
    const FARTHEST: f64 = 1e6;
    let mut values = past.to_vec();
    while let wanted @ 1.. = (past.len() + path.len()).saturating_sub(values.len()) {
        let known = values.len();
        extend(&mut values, wanted);
        values[known..].iter_mut().for_each(|value| *value = value.clamp(-FARTHEST, FARTHEST));
    }
    path.copy_from_slice(&values[past.len()..][..path.len()]);
}
