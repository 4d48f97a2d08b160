//! A model: the settings that its user gave, and what it has learned.

use rmpv::Value;

use super::field::Field;
use super::filter::{check_follows, read_filter, write_filter};
use super::plain::{Plain, merged, record};
use super::regimes::{read_regimes, write_regimes};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::filters::Algorithm;
use crate::models::{Config, Engine, Model};

impl Plain for Model {
    fn write(&self) -> Result<Value> {
        let learned = self.started.as_ref().map(|(shape, engine)| {
            let state = match engine {
                Engine::Plain(filter) => record! { filter: write_filter(filter) },
                Engine::Calibrated(regimes) => record! { calibration: write_regimes(regimes) },
                Engine::Auto(regimes) => record! { ensemble: write_regimes(regimes) },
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
        Engine::Auto(Box::new(read_regimes(learned.get("ensemble"), config, shape)?))
    } else if config.is_self_calibrating() {
        Engine::Calibrated(Box::new(read_regimes(learned.get("calibration"), config, shape)?))
    } else {
        let filter = read_filter(learned.get("filter"), shape)?;
        check_follows(&filter, config, shape)?;
        Engine::Plain(filter)
    };
    Ok((shape, engine))
}
