//! One filter of the mixture, and its view of a scaled sample.

use super::roles::{Bumps, Kind, Role};
use crate::data::{Sample, Shape};
use crate::dictionary::{Spec, Upkeep};
use crate::error::Result;
use crate::filters::{Running, Weights};
use crate::kernel::Kernel;

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub filter: Running,
    /// What a kernel member multiplies each feature by.
    pub metric: Vec<f64>,
    /// A resting member neither learns nor counts.
    pub is_resting: bool,
}

/// A sample's inputs in a team's units, with all that a member may compare them to.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub x: &'a [f64],
    /// The inputs and then the targets of the sample before.
    pub before: &'a [f64],
    pub linear_fit: &'a Weights,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    inputs: Vec<f64>,
    baselines: Vec<f64>,
    targets: Vec<f64>,
}

fn spec(role: &Role, shape: Shape) -> Spec {
    let max_centers = if let Kind::Kernel(Bumps { centers, .. }) = role.kind { Some(centers) } else { None };
    let shape = Shape { features: role.inputs(shape.features, shape.outputs), ..shape };
    let is_rough = matches!(role.kind, Kind::Kernel(Bumps { is_rough: true, .. }));
    let kernel =
        if is_rough { Kernel::Matern { sigma: 1.0, nu: 1.5 } } else { Kernel::Gaussian { sigma: 1.0 } };
    Spec { kernels: vec![kernel], shape, max_centers, upkeep: Upkeep::Manual }
}

impl Member {
    pub fn new(role: &Role, shape: Shape, metric: Vec<f64>) -> Result<Self> {
        Ok(Self { filter: role.algorithm().start(spec(role, shape))?, metric, is_resting: false })
    }

    /// Appends the filter's inputs, and the baselines to which its outputs are added.
    fn prepare(
        &self,
        role: &Role,
        View { x, before, linear_fit }: View,
        Scratch { inputs, baselines, .. }: &mut Scratch,
    ) {
        let (last_x, last_y) = before.split_at(x.len());
        let start = baselines.len();
        baselines.resize(start + last_y.len(), 0.0);
        match role.kind {
            Kind::Linear => inputs.extend(x.iter().chain(&[1.0])),
            Kind::Level => inputs.push(1.0),
            Kind::Autoregressive => inputs.extend(x.iter().chain(last_y).chain(&[1.0])),
            Kind::Differences => {
                inputs.extend(x.iter().zip(last_x).map(|(now, then)| now - then));
                baselines[start..].copy_from_slice(last_y);
            }
            Kind::Kernel(Bumps { on_residual, is_panoramic, .. }) => {
                inputs.extend(x.iter().zip(&self.metric).map(|(x, weight)| x * weight));
                if on_residual {
                    linear_fit.predict(x, &mut baselines[start..]);
                } else if is_panoramic {
                    baselines[start..].copy_from_slice(last_y);
                }
            }
        }
    }

    pub(super) fn predict<'a>(
        &self,
        role: &Role,
        views: impl Iterator<Item = View<'a>>,
        predictions: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<()> {
        scratch.inputs.clear();
        scratch.baselines.clear();
        views.for_each(|view| self.prepare(role, view, scratch));
        self.filter.function().predict(&scratch.inputs, predictions)?;
        predictions.iter_mut().zip(&scratch.baselines).for_each(|(value, baseline)| *value += baseline);
        Ok(())
    }

    /// Predicts, then learns.
    pub(super) fn step(
        &mut self,
        role: &Role,
        view: View,
        y: &[f64],
        prediction: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<()> {
        scratch.inputs.clear();
        scratch.baselines.clear();
        self.prepare(role, view, scratch);
        let Scratch { inputs, baselines, targets } = scratch;
        targets.clear();
        targets.extend(y.iter().zip(&*baselines).map(|(y, baseline)| y - baseline));
        let outcome = self.filter.learner_mut().step(&mut Sample { x: inputs, y: targets, prediction });
        prediction.iter_mut().zip(baselines).for_each(|(value, baseline)| *value += *baseline);
        outcome
    }
}
