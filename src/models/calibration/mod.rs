//! Self-calibration: what a filter does when it is given no kernel.
//!
//! The filter itself runs as published, with kernels of unit width, on scaled data. The scales stay
//! fixed, so that what it learns stays valid, until there is cause to choose them again: more rows
//! at the start, or a lasting change. Then a new filter learns from the latest rows and takes over.
//! The most experienced earlier one is shelved, and comes back if the stream returns to its scales.

mod watch;

use watch::Cause;
pub(crate) use watch::{Column, Summary, Watch};

use crate::data::{Batch, Ring, Shape, stopped};
use crate::dictionary::Spec;
use crate::error::Result;
use crate::filters::{Algorithm, Running};
use crate::memory::check_allocation;
use crate::stats::{Scales, Spread};

/// The rows that scales are estimated from, and that a new filter learns from.
pub(crate) const WINDOW: usize = 256;

/// A filter with the scales that it works in.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub scales: Scales,
    pub filter: Running,
    pub experience: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Calibrated {
    spec: Spec,
    pub stage: Stage,
    pub shelf: Option<Stage>,
    pub window: Ring,
    pub watch: Watch,
    scratch: Scratch,
}

#[derive(Clone, Debug, Default)]
struct Scratch {
    x: Vec<f64>,
    y: Vec<f64>,
    watch: Option<Watch>,
}

impl Calibrated {
    pub fn new(algorithm: &Algorithm, spec: Spec) -> Result<Self> {
        let columns = spec.shape.features + spec.shape.outputs;
        let scales = Scales::standardising(vec![Spread::default(); columns]);
        let stage = Stage { scales, filter: algorithm.start(spec.clone())?, experience: 0 };
        Ok(Self::around(stage, spec, Ring::new(columns), Watch::new(columns)))
    }

    pub fn around(stage: Stage, spec: Spec, window: Ring, watch: Watch) -> Self {
        Self { spec, stage, shelf: None, window, watch, scratch: Scratch::default() }
    }

    pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
        std::iter::once(&mut self.stage).chain(&mut self.shelf).all(|stage| stage.filter.retune(algorithm))
    }

    /// Learns from some leading rows through `learn`, which is the filter's `advance` or one of its
    /// single steps. Returns how many, and whether the filter was then replaced.
    pub fn advance(
        &mut self,
        batch: &mut Batch,
        mut learn: impl FnMut(&mut Running, &mut Batch) -> Result<usize>,
    ) -> Result<(usize, bool)> {
        let (Stage { scales, filter, experience }, shape) = (&mut self.stage, batch.shape);
        let offered = match batch.len() {
            1 => 1,
            rows => {
                rows.min(((1 << 24) / (filter.learner().state().cost() + 16 * shape.features)).clamp(1, 1024))
            }
        };
        self.window.reserve(WINDOW)?;
        let Scratch { x, y, watch: before } = &mut self.scratch;
        let before = before.get_or_insert_with(|| self.watch.clone());
        before.copy_from(&self.watch);

        // Scale and watch the rows up to the first cause for new scales.
        let mut prepare = |watch: &mut Watch, x: &mut Vec<f64>, y: &mut Vec<f64>, limit: usize| {
            x.clear();
            y.clear();
            (0..limit).find_map(|row| {
                let sample = batch.sample(row);
                scales.push_inputs(sample.x, x);
                watch.push_targets(scales, sample.y, y);
                watch.observe(scales, sample.x, sample.y)
            })
        };
        let cause = prepare(&mut self.watch, x, y, offered);
        let rows = y.len() / shape.outputs;
        let mut scaled = Batch { shape, x, y, predictions: &mut batch.predictions[..y.len()] };
        let (mut done, mut failure) = (0, None);
        while done < rows && failure.is_none() {
            match learn(filter, &mut scaled.rows(done..rows)) {
                Ok(count) => done += count,
                Err(error) => failure = Some(error),
            }
        }
        scales.restore(shape.features, &mut batch.predictions[..done * shape.outputs]);
        *experience = experience.wrapping_add(done as u64);
        if failure.is_some() {
            self.watch.copy_from(before);
        }
        for row in 0..done {
            let sample = batch.sample(row);
            self.window.push(WINDOW, &[sample.x, sample.y]);
            if failure.is_some() {
                self.watch.push_targets(scales, sample.y, y);
                self.watch.observe(scales, sample.x, sample.y);
            }
        }
        if let Some(error) = failure {
            return stopped(done, error).map(|done| (done, false));
        }
        // A new filter that fails is dropped. If the fault lasts, the present one will meet it too.
        Ok((done, cause.is_some_and(|cause| self.recalibrate(cause).is_ok())))
    }

    #[cold]
    fn recalibrate(&mut self, cause: Cause) -> Result<()> {
        self.watch.restart();
        check_allocation(32 * self.window.len() * self.stage.scales.gains.len())?;
        let spreads: Vec<_> =
            (0..self.stage.scales.spreads.len()).map(|column| self.measure(column)).collect();
        let suits = |shelved: &mut Stage| {
            let is_alike = |(now, then): (&Spread, &Spread)| {
                (now.level - then.level).abs() <= 0.3 * then.tolerance()
                    && (now.deviation == 0.0 || (0.43..2.1).contains(&(now.deviation / then.deviation)))
            };
            shelved.experience > WINDOW as u64 && spreads.iter().zip(&shelved.scales.spreads).all(is_alike)
        };
        let stage = match self.shelf.take_if(suits) {
            Some(shelved) => {
                self.watch.settle();
                shelved
            }
            None => self.new_stage(spreads)?,
        };
        let earlier = std::mem::replace(&mut self.stage, stage);
        if cause == Cause::Change
            && earlier.experience > self.shelf.as_ref().map_or(WINDOW as u64, |shelved| shelved.experience)
        {
            self.shelf = Some(earlier);
        }
        Ok(())
    }

    fn measure(&self, column: usize) -> Spread {
        let rows = self.window.rows().rev().take(self.watch.usable_rows(column));
        let (now, before) = (
            Spread::of(&mut rows.map(|row| row[column]).collect::<Vec<_>>()),
            self.stage.scales.spreads[column],
        );
        // A column that is resting keeps the scale that it had.
        if now.deviation == 0.0 { Spread { deviation: before.deviation, ..now } } else { now }
    }

    /// A filter that has learned from the rows of the window that are ordinary on these spreads.
    fn new_stage(&self, spreads: Vec<Spread>) -> Result<Stage> {
        let (shape @ Shape { features, .. }, algorithm) = (self.spec.shape, self.stage.filter.algorithm());
        let scales = Scales::new(spreads, features, algorithm.family().breadth(), &self.window);
        let (mut x, mut y) = (Vec::new(), Vec::new());
        for row in self.window.rows().filter(|row| scales.is_ordinary(row, 2.0)) {
            scales.push_inputs(&row[..features], &mut x);
            y.extend(scales.targets(&row[features..]));
        }
        let (mut filter, mut predictions, mut done) = (algorithm.start(self.spec.clone())?, y.clone(), 0);
        let mut batch = Batch { shape, x: &x, y: &y, predictions: &mut predictions };
        while done < batch.len() {
            done += filter.learner_mut().advance(&mut batch.rows(done..batch.len()))?;
        }
        Ok(Stage { scales, filter, experience: 0 })
    }
}
