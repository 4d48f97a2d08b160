//! A Hammerstein system, learned in real time: a static nonlinearity and then a linear filter, as a
//! loudspeaker and a room are.

mod cascade;
mod curve;
mod response;

use std::time::{Duration, Instant};

pub(crate) use cascade::{Cascade, Levels};
pub(crate) use curve::{BUMPS, Bumps, Curve};
use ndarray::{Array1, ArrayView2, AsArray, Axis, Ix1};
pub(crate) use response::Response;
use response::Transforms;

use super::narx::check_record;
use super::run::FOREVER;
use crate::data::{Shape, check_inputs, contiguous};
use crate::error::{Result, ensure, require, sound};
use crate::memory::filled;

const MAX_TAPS: usize = 65_536;
/// The least window, and the blocks in one.
const LEAST_WINDOW: usize = 64;
const BLOCKS: usize = 8;

/// A nonlinear echo canceller. It takes the plain signal `u`, and predicts its echo in `y` with no delay.
///
/// ```
/// let u: Vec<f64> = (0..20_000).map(|t| (1e-3 * (t * t) as f64).sin() * (0.01 * t as f64).cos()).collect();
/// let y: Vec<f64> = (0..u.len()).map(|t| (3.0 * u[t.saturating_sub(2)]).tanh()).collect();
/// let echo = rkaf::Hammerstein::new(8)?.run(&u, &y)?;
/// assert!((echo[19_999] - y[19_999]).abs() < 0.02);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hammerstein {
    taps: usize,
    transforms: Transforms,
    pub(crate) seen: u64,
    /// A window of samples, and then those of the present block. The first sample is taken to have held
    /// before.
    pub(crate) u: Vec<f64>,
    pub(crate) y: Vec<f64>,
    /// `None` until both signals have moved.
    pub(crate) cascade: Option<Box<Cascade>>,
}

impl Hammerstein {
    pub(crate) const SHAPE: Shape = Shape { features: 1, outputs: 1 };

    /// A canceller for an echo that lasts so many samples, from 1 to 65,536.
    pub fn new(taps: usize) -> Result<Self> {
        require((1..=MAX_TAPS).contains(&taps), "taps", "from 1 to 65536", taps)?;
        let transforms = Transforms::new(window_for(taps));
        Ok(Self { taps, transforms, seen: 0, u: Vec::new(), y: Vec::new(), cascade: None })
    }

    /// The length of the linear filter.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The number of samples learned.
    pub fn n_samples_seen(&self) -> u64 {
        self.seen
    }

    pub(crate) fn window(&self) -> usize {
        window_for(self.taps)
    }

    pub(crate) fn block(&self) -> usize {
        self.window() / BLOCKS
    }

    pub(crate) fn check_start(shape: Shape) -> Result<()> {
        ensure!(shape == Self::SHAPE, "u and y must each be one real signal");
        Ok(())
    }

    /// Predicts one sample of `y`, and learns from it.
    pub fn update(&mut self, u: f64, y: f64) -> Result<f64> {
        Ok(self.run(&[u], &[y])?[0])
    }

    /// [`update`](Self::update) for each sample.
    pub fn run<'a>(
        &mut self,
        u: impl AsArray<'a, f64, Ix1>,
        y: impl AsArray<'a, f64, Ix1>,
    ) -> Result<Array1<f64>> {
        let (u, y) = (u.into().insert_axis(Axis(1)), y.into().insert_axis(Axis(1)));
        check_record(u, y)?;
        let mut predictions = filled(0.0, u.len())?;
        self.learn_rows(u, y, &mut predictions, &mut 0, FOREVER)?;
        Ok(predictions.into())
    }

    /// Learns from checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn learn_rows(
        &mut self,
        u: ArrayView2<f64>,
        y: ArrayView2<f64>,
        predictions: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        let start = Instant::now();
        Self::check_start(Shape { features: u.ncols(), outputs: y.ncols() })?;
        let (window, block) = (self.window(), self.block());
        while *done < u.nrows() {
            let rows = *done..u.nrows().min(*done + block - self.seen as usize % block);
            let [u, y] = [u.view(), y.view()]
                .map(|table| contiguous(table.slice_axis_move(Axis(0), rows.clone().into())));
            self.take(&u, &y, &mut predictions[rows.clone()]);
            *done = rows.end;
            if self.u.len() == window + block {
                self.end_block();
                if start.elapsed() > patience {
                    break;
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, u: &[f64], y: &[f64], predictions: &mut [f64]) {
        match &mut self.cascade {
            Some(cascade) => cascade.predict(u, y, predictions),
            None => {
                predictions[0] = self.y.last().copied().unwrap_or(0.0);
                predictions[1..].copy_from_slice(&y[..y.len() - 1]);
            }
        }
        if self.seen == 0 {
            self.u = vec![u[0]; self.window()];
            self.y = vec![y[0]; self.window()];
        }
        self.u.extend_from_slice(u);
        self.y.extend_from_slice(y);
        self.seen += u.len() as u64;
    }

    fn end_block(&mut self) {
        let block = self.block();
        self.u.drain(..block);
        self.y.drain(..block);
        if !self.cascade.as_mut().is_some_and(|cascade| cascade.learn(&self.transforms)) {
            self.cascade = Cascade::new(self.taps, &self.u, &self.y).map(Box::new);
        }
        self.cascade.iter_mut().for_each(|cascade| cascade.begin(&self.u));
    }

    /// The echo of `u`, going on from the signal learned, with nothing learned from it.
    pub fn simulate<'a>(&self, u: impl AsArray<'a, f64, Ix1>) -> Result<Array1<f64>> {
        /// The samples that are shaped at once, beside the past that they need.
        const PIECE: usize = 4096;
        let u = u.into();
        check_inputs("u", u.insert_axis(Axis(1)))?;
        let mut outputs = filled(self.y.last().copied().unwrap_or(0.0), u.len())?;
        if let Some(cascade) = &self.cascade {
            let mut inputs = self.u.clone();
            for (u, outputs) in u.axis_chunks_iter(Axis(0), PIECE).zip(outputs.chunks_mut(PIECE)) {
                inputs.drain(..inputs.len() + 1 - self.taps);
                inputs.extend(u);
                cascade.simulate(&inputs, outputs);
            }
        }
        outputs.iter().try_for_each(|&value| sound(value))?;
        Ok(outputs.into())
    }

    /// The linear filter, from the present input back. With [`nonlinearity`](Self::nonlinearity) and
    /// [`intercept`](Self::intercept) it gives what [`simulate`](Self::simulate) does.
    pub fn coefficients(&self) -> Result<Vec<f64>> {
        let Some(cascade) = &self.cascade else { return Ok(vec![0.0; self.taps]) };
        let [input, output] = cascade.spreads.map(|spread| spread.deviation);
        let weights = cascade.response.weights.iter().rev().map(|weight| weight * output / input);
        weights.map(|weight| sound(weight).map(|()| weight)).collect()
    }

    /// The static nonlinearity at each of these inputs.
    pub fn nonlinearity(&self, u: &[f64]) -> Result<Vec<f64>> {
        check_inputs("u", ndarray::aview1(u).insert_axis(Axis(1)))?;
        let shaped = |cascade: &Cascade| u.chunks(4096).flat_map(|u| cascade.shaped(u)).collect();
        Ok(self.cascade.as_deref().map_or_else(|| u.to_vec(), shaped))
    }

    /// The output's level.
    pub fn intercept(&self) -> f64 {
        self.cascade.as_ref().map_or(self.y.last().copied().unwrap_or(0.0), |cascade| cascade.restore(0.0))
    }
}

/// Twice the taps, so that a block's correlation with the input does not wrap round.
fn window_for(taps: usize) -> usize {
    (2 * taps).next_power_of_two().max(LEAST_WINDOW)
}
