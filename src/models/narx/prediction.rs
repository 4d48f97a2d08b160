//! What an identified plant is asked: a simulation, its band, and its slopes.

use ndarray::{Array2, Array3, ArrayView2, AsArray, Axis, Ix2};

use super::Narx;
use super::plant::Plant;
use super::record::Record;
use crate::data::{check_inputs, check_row, check_width_kept, contiguous, zeros};
use crate::error::{Error, Result, ensure, within};
use crate::threads::Watch;

/// The step of a central difference, in deviations of a regressor. The maps are smooth on a far larger
/// scale, and their rounding lies on a far smaller one.
const STEP: f64 = 1e-4;

/// A simulation and its band, each with a row for each time and a column for each output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulated {
    /// The simulation.
    pub mean: Array2<f64>,
    /// The band's lower edge.
    pub lower: Array2<f64>,
    /// Its upper edge.
    pub upper: Array2<f64>,
}

/// The slopes of the next outputs, indexed by output, lag and column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slopes {
    /// In the past outputs, from the last back.
    pub outputs: Array3<f64>,
    /// In the inputs, from the present one back.
    pub inputs: Array3<f64>,
}

impl Narx {
    fn identified(&self) -> Result<(&Plant, &Record)> {
        let unknown =
            || Error::invalid(format_args!("the plant is not known yet; call fit, or run more samples"));
        self.plant.as_ref().zip(self.records.last()).ok_or_else(unknown)
    }

    /// A free run, as long as `u`. It begins with the measured outputs `y0`, or else goes on from what was
    /// learned.
    pub fn simulate<'a>(
        &self,
        u: impl AsArray<'a, f64, Ix2>,
        y0: Option<ArrayView2<f64>>,
    ) -> Result<Array2<f64>> {
        Ok(self.free_run(u.into(), y0, None, &Watch::default())?.mean)
    }

    /// [`simulate`](Self::simulate), with a band that holds each measured output with the chance `level`.
    pub fn simulate_band<'a>(
        &self,
        u: impl AsArray<'a, f64, Ix2>,
        y0: Option<ArrayView2<f64>>,
        level: f64,
    ) -> Result<Simulated> {
        self.free_run(u.into(), y0, Some(level), &Watch::default())
    }

    /// Without a `level` the band has no rows.
    pub(crate) fn free_run(
        &self,
        u: ArrayView2<f64>,
        y0: Option<ArrayView2<f64>>,
        level: Option<f64>,
        watch: &Watch,
    ) -> Result<Simulated> {
        let (plant, learned) = self.identified()?;
        let shape = learned.shape;
        check_inputs("u", u)?;
        check_width_kept("u", u.ncols(), shape.features)?;
        level
            .map_or(Ok(()), |level| within("level", level, level > 0.0 && level < 1.0, "between 0 and 1"))?;
        let mut mean = zeros(u.nrows(), shape.outputs)?;
        let mut widths = zeros(level.map_or(0, |_| u.nrows()), shape.outputs)?;
        let given = y0.map_or(0, |y0| y0.nrows());
        let past = match y0 {
            Some(y0) => {
                check_inputs("y0", y0)?;
                check_width_kept("y0", y0.ncols(), shape.outputs)?;
                ensure!(
                    (1..=u.nrows()).contains(&given),
                    "y0 must have from 1 sample to the {} of u, got {given}",
                    u.nrows()
                );
                mean.slice_axis_mut(Axis(0), (..given).into()).assign(&y0);
                Record::of(u.slice_axis(Axis(0), (..given).into()), y0).tail(plant.span())
            }
            None => learned.tail(plant.span()),
        };

        let rates = plant.bands.iter().zip(&plant.members[0].map.rates);
        let bands: Vec<_> = rates.filter_map(|(band, &rate)| Some(band.widths(level?, rate > 0.0))).collect();
        let spreads = &plant.scales.spreads[shape.features..];
        let mut ensemble = plant.ensemble();
        ensemble.seek(&past.scaled(&plant.scales), past.len());
        let mut input = Vec::new();
        for (horizon, time) in (1..).zip(given..u.nrows()).take_while(|_| !watch.is_stopped()) {
            input.clear();
            plant.scales.push_inputs(&contiguous(u.slice_axis(Axis(0), (time..=time).into())), &mut input);
            for (output, (&[value, disagreement], spread)) in
                ensemble.step(&input).iter().zip(spreads).enumerate()
            {
                mean[[time, output]] = spread.level + spread.deviation * value;
                if let Some(band) = bands.get(output) {
                    widths[[time, output]] = spread.deviation * band(horizon, disagreement);
                }
            }
        }
        let center = mean.slice_axis(Axis(0), (..widths.nrows()).into());
        Ok(Simulated { lower: &center - &widths, upper: &center + &widths, mean })
    }

    /// The slopes of the next step of a simulation, from what was learned last, at the next input `u`.
    /// Without one the last input holds.
    pub fn linearize(&self, u: Option<&[f64]>) -> Result<Slopes> {
        let (plant, learned) = self.identified()?;
        let (shape, lags) = (learned.shape, self.lags().unwrap_or_default());
        let mut next = learned.tail(1);
        if let Some(u) = u {
            check_row("u", u)?;
            check_width_kept("u", u.len(), shape.features)?;
            next.u = u.to_vec();
        }
        let now = lags.span();
        let mut record = learned.tail(now);
        record.append(&next);
        let mut record = record.scaled(&plant.scales);

        let mut ensemble = plant.ensemble();
        let mut slopes = |column: usize, time: usize| -> Vec<f64> {
            let output = column.checked_sub(shape.features);
            let rate = output.map(|output| plant.members[0].map.rates[output]).filter(|&rate| rate > 0.0);
            let step = STEP * rate.unwrap_or(1.0);
            let [above, below] = [step, -step].map(|change| {
                let kept = *record.at_mut(time, column);
                *record.at_mut(time, column) += change;
                ensemble.seek(&record, now);
                let results = ensemble.step(record.input(now)).to_vec();
                *record.at_mut(time, column) = kept;
                results
            });
            let differences = above.iter().zip(below).zip(&plant.scales.spreads[shape.features..]);
            let gain = plant.scales.gains[column];
            differences
                .map(|((above, below), spread)| {
                    (above[0] - below[0]) / (2.0 * step) * spread.deviation * gain
                })
                .collect()
        };
        let mut table = |lags: usize, columns: usize, (first_column, last_time): (usize, usize)| {
            let all: Vec<_> = (0..lags * columns)
                .map(|index| slopes(first_column + index % columns, last_time - index / columns))
                .collect();
            Array3::from_shape_fn((shape.outputs, lags, columns), |(output, lag, column)| {
                all[lag * columns + column][output]
            })
        };
        let outputs = table(lags.outputs, shape.outputs, (shape.features, now - 1));
        let inputs = table(lags.inputs, shape.features, (0, now));
        if outputs.iter().chain(&inputs).all(|slope| slope.is_finite()) {
            Ok(Slopes { outputs, inputs })
        } else {
            Err(Error::DIVERGED)
        }
    }
}
