//! The map from a system's lagged values to its next outputs: a linear part, and a kernel expansion.

use super::Lags;
use crate::data::Shape;
use crate::linalg::Vector;
use crate::models::radial;
use crate::simd::*;
use crate::stats::Spread;

/// The neighbouring samples whose envelopes each complex input is multiplied by: itself, and one on each
/// side.
const ENVELOPES: usize = 3;
/// The width of a Gaussian on the envelope, in spacings of their centres.
const ENVELOPE_WIDTH: f64 = 1.2;
/// Centres spread over about this many of their deviations.
const EXTENT: f64 = 4.0;

/// Its regressors `x` are the past states, latest first, and then the present and past inputs. Its features
/// are the kernel's, then `x`, then those of [`Basis::affine`]. It works in standardised units.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub shape: Shape,
    /// Of the states and the inputs.
    pub lags: Lags,
    /// For each output, 0 if its state is the output itself. If it integrates, its state is its change
    /// from one sample to the next, in units of this.
    pub rates: Vec<f64>,
    pub basis: Basis,
    /// Each output's coefficients, and then the rows of any metric.
    pub parameters: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Basis {
    /// Gaussians of unit width on the `rank` coordinates of `metric · x`.
    Radial { rank: usize, centers: Vec<Lanes> },
    /// Each complex input times so many Gaussians on the envelope near it, from 0 to `peak`. Turning the
    /// inputs' phase turns these alike.
    Envelope { bumps: usize, peak: f64 },
}

/// A map's features at one `x`.
#[derive(Default)]
pub(super) struct Features {
    pub values: Vector,
    /// For a radial basis `metric · x`, and for an envelope each input's Gaussians.
    point: Vec<f64>,
}

impl Basis {
    /// A constant. For complex values also their conjugates, which an imbalance of the two parts brings in.
    fn affine(&self, regressors: usize) -> usize {
        if let Self::Radial { .. } = self { 1 } else { 2 + regressors }
    }
}

impl Map {
    pub fn regressors(&self) -> usize {
        self.lags.regressors(self.shape)
    }

    /// The number of the kernel's features.
    pub fn kernels(&self) -> usize {
        match &self.basis {
            Basis::Radial { rank, centers } => LANES * centers.len().checked_div(*rank).unwrap_or(0),
            Basis::Envelope { bumps, .. } => self.lags.inputs * self.shape.features * ENVELOPES * bumps,
        }
    }

    /// The number of all its features.
    pub fn width(&self) -> usize {
        self.kernels() + self.regressors() + self.basis.affine(self.regressors())
    }

    pub fn rank(&self) -> usize {
        if let Basis::Radial { rank, .. } = self.basis { rank } else { 0 }
    }

    pub fn metric(&self) -> &[f64] {
        &self.parameters[self.parameters.len() - self.rank() * self.regressors()..]
    }

    /// Roughly the cubes, one kernel width across, that the centres spread over.
    pub fn cells(&self) -> f64 {
        let Basis::Radial { rank: rank @ 1.., centers } = &self.basis else { return 1.0 };
        let axes = numbers(centers).chunks_exact(LANES * centers.len() / rank);
        axes.map(|axis| 1.0 + EXTENT * Spread::plain(axis.iter().copied()).deviation).product()
    }

    pub fn integrates(&self) -> bool {
        self.rates.iter().any(|&rate| rate > 0.0)
    }

    /// The lags of the outputs and inputs that it reads.
    pub fn reach(&self) -> Lags {
        Lags { outputs: self.lags.outputs + usize::from(self.integrates()), ..self.lags }
    }

    /// Works out the features from the regressors among them.
    pub(super) fn expand(&self, Features { values, point }: &mut Features) {
        let (kernels, regressors) = (self.kernels(), self.regressors());
        point.clear();
        values[kernels + regressors] = 1.0;
        match self.basis {
            Basis::Radial { ref centers, rank } => {
                let x = &values[kernels..][..regressors];
                let metric = self.metric();
                dispatch!(|simd| {
                    for axis in 0..rank {
                        point.push(dot_with(simd, &metric[axis * regressors..], x));
                    }
                });
                radial::evaluate(centers, point, bytemuck::cast_slice_mut(&mut values[..kernels]));
            }
            Basis::Envelope { bumps, peak } => {
                let (products, rest) = values.split_at_mut(kernels);
                let (x, affine) = rest.split_at_mut(regressors);
                for (conjugate, [real, imaginary]) in
                    affine[2..].as_chunks_mut().0.iter_mut().zip(x.as_chunks().0)
                {
                    *conjugate = [*real, -imaginary];
                }
                let inputs = x[self.lags.outputs * self.shape.outputs..].as_chunks().0;
                expand_envelopes(
                    inputs,
                    self.shape.features / 2,
                    (bumps, peak),
                    point,
                    products.as_chunks_mut().0,
                );
            }
        }
    }

    /// Writes one output's slopes in the coordinates of `metric · x`.
    pub(super) fn kernel_slopes(&self, features: &Features, output: usize, slopes: &mut [f64]) {
        let Basis::Radial { centers, .. } = &self.basis else { return };
        let vectors = self.kernels() / LANES;
        let coefficients = self.parameters[output * self.width()..].as_chunks::<LANES>().0;
        dispatch!(|simd| {
            for (axis, (slope, &coordinate)) in slopes.iter_mut().zip(&features.point).enumerate() {
                let mut sum = f64x8::splat(simd, 0.0);
                let terms = centers[axis * vectors..][..vectors]
                    .iter()
                    .zip(features.values.lanes())
                    .zip(coefficients);
                for ((centers, gaussians), coefficients) in terms {
                    let weights = gaussians.load(simd) * f64x8::load_array_ref(simd, coefficients);
                    sum = weights.mul_add(centers.load(simd) - coordinate, sum);
                }
                *slope = sum.reduce_sum();
            }
        });
    }
}

/// The `inputs` are rows of so many `channels`. Beyond the peak an amplifier's gain is taken to stay as it
/// is.
fn expand_envelopes(
    inputs: &[[f64; 2]],
    channels: usize,
    (bumps, peak): (usize, f64),
    gaussians: &mut Vec<f64>,
    products: &mut [[f64; 2]],
) {
    if bumps == 0 {
        return;
    }
    for [real, imaginary] in inputs {
        let place = ((real * real + imaginary * imaginary).sqrt() / peak).min(1.0) * (bumps - 1) as f64;
        gaussians
            .extend((0..bumps).map(|bump| (-0.5 * ((place - bump as f64) / ENVELOPE_WIDTH).powi(2)).exp()));
    }
    for (index, (input, products)) in
        inputs.iter().zip(products.chunks_exact_mut(ENVELOPES * bumps)).enumerate()
    {
        let later = index.checked_sub(channels).unwrap_or(index);
        let earlier = if index + channels < inputs.len() { index + channels } else { index };
        for (neighbor, products) in [later, index, earlier].into_iter().zip(products.chunks_exact_mut(bumps))
        {
            for (product, gaussian) in products.iter_mut().zip(&gaussians[neighbor * bumps..]) {
                *product = input.map(|part| part * gaussian);
            }
        }
    }
}
