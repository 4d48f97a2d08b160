//! A filter's settings. The Python package hands them to the core in the same form.

use rmpv::Value;

use super::field::{Field, NON_NEGATIVE};
use super::plain::{Plain, named, record};
use crate::data::Shape;
use crate::dictionary::Layout;
use crate::error::Result;
use crate::filters::{Algorithm, Parameter};
use crate::kernel::Kernel;
use crate::models::Config;

impl Plain for Config {
    fn write(&self) -> Result<Value> {
        record! {
            algorithm: self.algorithm.name(),
            parameters: write_parameters(self.algorithm.clone()),
            kernels: &self.kernels,
            max_centers: &self.max_centers,
            layout: &self.layout,
            complex_inputs: &self.complex_inputs,
        }
    }

    fn read(settings: Field) -> Result<Self> {
        let name = settings.get("algorithm");
        let mut algorithm = Algorithm::named(name.text()?).ok_or_else(|| name.must_be("one of rkaf's"))?;
        read_parameters(&mut algorithm, settings.get("parameters"))?;
        let config = Self {
            algorithm,
            kernels: settings.get("kernels").read()?,
            max_centers: settings.get("max_centers").within(NON_NEGATIVE).read()?,
            layout: settings.get("layout").read()?,
            complex_inputs: settings.get("complex_inputs").read()?,
        };
        config.check().map(|()| config)
    }
}

fn write_parameters(mut algorithm: Algorithm) -> Result<Value> {
    let write = |parameter| match parameter {
        Parameter::Real(value) => value.write(),
        Parameter::Count(value) => value.write(),
        Parameter::OptionalReal(value) => value.write(),
        Parameter::OptionalCount(value) => value.write(),
    };
    named(algorithm.parameters().into_iter().map(|(name, parameter)| (name, write(parameter))).collect())
}

/// The algorithm has its own checks, whose messages say more than a range would.
fn read_parameters(algorithm: &mut Algorithm, record: Field) -> Result<()> {
    let parameters = algorithm.parameters();
    if let Some(stray) =
        record.fields().find(|field| parameters.iter().all(|(name, _)| *name != field.name()))
    {
        return Err(stray.must_be("a parameter of the algorithm"));
    }
    for (name, parameter) in parameters {
        let field = record.get(name).within(NON_NEGATIVE);
        match parameter {
            Parameter::Real(value) => *value = field.unchecked_number()?,
            Parameter::Count(value) => *value = field.read()?,
            Parameter::OptionalReal(value) => {
                *value = field.present().map(Field::unchecked_number).transpose()?
            }
            Parameter::OptionalCount(value) => *value = field.read()?,
        }
    }
    Ok(())
}

impl Plain for Kernel {
    fn write(&self) -> Result<Value> {
        match self {
            Self::Gaussian { sigma } => record! { kind: "Gaussian", sigma: sigma },
            Self::GaussianPerFeature { sigma } => record! { kind: "GaussianPerFeature", sigma: sigma },
            Self::Laplacian { sigma } => record! { kind: "Laplacian", sigma: sigma },
            Self::Matern { sigma, nu } => record! { kind: "Matern", sigma: sigma, nu: nu },
            Self::Polynomial { degree, offset } => {
                record! { kind: "Polynomial", degree: degree, offset: offset }
            }
            Self::Linear => record! { kind: "Linear" },
        }
    }

    fn read(record: Field) -> Result<Self> {
        let number = |name| record.get(name).unchecked_number();
        let kernel = match record.get("kind").text()? {
            "Gaussian" => Self::Gaussian { sigma: number("sigma")? },
            "GaussianPerFeature" => {
                Self::GaussianPerFeature { sigma: record.get("sigma").unchecked_numbers()? }
            }
            "Laplacian" => Self::Laplacian { sigma: number("sigma")? },
            "Matern" => Self::Matern { sigma: number("sigma")?, nu: number("nu")? },
            "Polynomial" => {
                Self::Polynomial { degree: record.get("degree").read()?, offset: number("offset")? }
            }
            "Linear" => Self::Linear,
            _ => return Err(record.must_be("of a kind that rkaf has")),
        };
        kernel.check().map(|()| kernel)
    }
}

impl Plain for Layout {
    fn write(&self) -> Result<Value> {
        Ok(Value::from(match self {
            Self::Auto => "auto",
            Self::Flat => "flat",
            Self::Tree => "tree",
        }))
    }

    fn read(field: Field) -> Result<Self> {
        match field.text()? {
            "auto" => Ok(Self::Auto),
            "flat" => Ok(Self::Flat),
            "tree" => Ok(Self::Tree),
            _ => Err(field.must_be("auto, flat or tree")),
        }
    }
}

super::plain::plain!(Shape { features, outputs });
