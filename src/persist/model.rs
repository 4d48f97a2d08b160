//! A model: the settings that its user gave, and what it has learned.

use rmpv::Value;

use super::calibration::{read_calibrated, write_calibrated};
use super::field::Field;
use super::filter::{read_filter, resolved_settings, write_filter};
use super::mixture::{read_mixture, write_mixture};
use super::plain::{Plain, merged, record};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::filters::{Algorithm, Parameter, Running};
use crate::models::{Config, Engine, Model};

impl Plain for Model {
    fn write(&self) -> Result<Value> {
        let learned = self.started.as_ref().map(|(shape, engine)| {
            let state = match engine {
                Engine::Plain(filter) => record! { filter: write_filter(filter) },
                Engine::Calibrated(calibrated) => {
                    record! { calibration: write_calibrated(calibrated, *shape) }
                }
                Engine::Mixture(mixture) => record! { mixture: write_mixture(mixture) },
            };
            merged(shape.write(), state)
        });
        record! { settings: &self.config, samples: &self.seen, learned: learned }
    }

    fn read(record: Field) -> Result<Self> {
        let config: Config = record.get("settings").read()?;
        let started =
            record.get("learned").present().map(|learned| read_engine(learned, &config)).transpose()?;
        let seen = record.get("samples").read()?;
        ensure!(started.is_some() == (seen > 0), "a model must have learned exactly if it has seen a sample");
        Ok(Self { config, seen, started })
    }
}

fn read_engine(learned: Field, config: &Config) -> Result<(Shape, Engine)> {
    let shape: Shape = learned.read()?;
    shape.check()?;
    let engine = if let Algorithm::Auto(_) = config.algorithm {
        Engine::Mixture(Box::new(read_mixture(learned.get("mixture"), shape)?))
    } else if config.is_self_calibrating() {
        let calibrated = read_calibrated(learned.get("calibration"), shape)?;
        check_follows(&calibrated.stage.filter, config, shape)?;
        Engine::Calibrated(Box::new(calibrated))
    } else {
        let filter = read_filter(learned.get("filter"), shape)?;
        check_follows(&filter, config, shape)?;
        Engine::Plain(filter)
    };
    Ok((shape, engine))
}

/// A filter must run with all that its user has `given`. What was left open may be anything, since
/// an earlier release may have had other defaults.
fn check_follows(filter: &Running, given: &Config, shape: Shape) -> Result<()> {
    let mut resolved = resolved_settings(filter);
    let mut algorithm = given.algorithm.clone();
    let follows =
        algorithm.name() == resolved.algorithm.name()
            && (given.kernels.is_empty() || given.spec(shape).kernels == resolved.kernels)
            && (given.max_centers.is_none() || given.max_centers == resolved.max_centers)
            && algorithm.parameters().into_iter().zip(resolved.algorithm.parameters()).all(
                |(given, resolved)| given == resolved || matches!(given.1, Parameter::OptionalReal(None)),
            );
    ensure!(follows, "the filter does not follow the model's settings");
    Ok(())
}
