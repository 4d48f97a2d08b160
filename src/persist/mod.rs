//! Saved models: a versioned, checksummed format that holds data and never code.
//!
//! `docs/format.md` describes it, and only this module knows it: the working structs may change
//! freely. Every number is checked as it is read.
//!
//! Any record may have a part named `working`, which lets the release that wrote it carry on bit
//! for bit. A release that cannot use that part rebuilds it from the rest.

mod calibration;
mod container;
mod dictionary;
mod ensemble;
pub(crate) mod field;
pub(crate) mod file;
mod filter;
mod fleet;
mod forecaster;
mod hammerstein;
pub(crate) mod labels;
mod model;
mod narx;
pub(crate) mod plain;
mod regimes;
mod rows;
mod settings;
mod v1;

use std::borrow::Cow;
use std::path::Path;

use container::{Reader, Writer};
pub use labels::{Labelled, Labels};
use plain::{Plain, record};

use crate::dictionary::Quantizer;
use crate::error::{Error, Result, ensure};
use crate::models::{Fleet, Forecaster, Hammerstein, Model, Narx};

/// Saving and loading. A loaded model carries on bit for bit, on the same instruction set.
///
/// ```
/// use rkaf::{Config, Model, Persist, filters::Qklms};
///
/// let mut model = Config::new(Qklms::default()).build()?;
/// model.update(&[1.0], 2.0)?;
/// let mut copy = Model::from_bytes(&model.to_bytes()?)?;
/// assert_eq!(copy.update(&[3.0], 1.0)?, model.update(&[3.0], 1.0)?);
/// # Ok::<(), rkaf::Error>(())
/// ```
pub trait Persist: Sized {
    /// The model in the saved format, or [`Error::Diverged`] if its state has overflowed.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Reads the saved format. Anything else gives [`Error::Corrupt`] or [`Error::Newer`], and a
    /// model of another kind [`Error::Invalid`].
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Writes a file atomically: whatever happens, it is either the old file or the whole new one.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        file::write_atomically(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&file::read(path.as_ref())?)
    }
}

/// What a file can hold.
trait Kind: Plain {
    const NAME: &str;

    fn write_to(&self, writer: &mut Writer) -> Result<()> {
        writer.push(self.write())
    }

    fn read_from(reader: &mut Reader) -> Result<Self> {
        reader.next("the model", Self::read)
    }
}

impl Kind for Model {
    const NAME: &str = "filter";
}

impl Kind for Quantizer {
    const NAME: &str = "quantizer";
}

impl Kind for Forecaster {
    const NAME: &str = "forecaster";
}

impl Kind for Narx {
    const NAME: &str = "narx";
}

impl Kind for Hammerstein {
    const NAME: &str = "hammerstein";
}

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// Any kind of saved model.
        pub(crate) enum Saved {
            $($kind($kind),)*
        }

        impl Saved {
            fn read_from(kind: &str, reader: &mut Reader) -> Result<Self> {
                match kind {
                    $($kind::NAME => $kind::read_from(reader).map(Self::$kind),)*
                    _ => Err(Error::invalid(format_args!("its kind is unknown"))),
                }
            }
        }

        $(impl Persist for Labelled<$kind> {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                encode(&self.model, &self.labels)
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                match decode(bytes)? {
                    Labelled { model: Saved::$kind(model), labels } => Ok(Self { model, labels }),
                    _ => Err(Error::invalid(format_args!("the saved model is not a {}", $kind::NAME))),
                }
            }
        }

        impl Persist for $kind {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                encode(self, &Labels::default())
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                Ok(Labelled::<Self>::from_bytes(bytes)?.model)
            }
        })*
    };
}
kinds!(Model, Quantizer, Forecaster, Narx, Hammerstein, Fleet);

#[cfg(feature = "python")]
pub(crate) fn encode_member(Labelled { model, labels }: &Labelled<crate::models::Member>) -> Result<Vec<u8>> {
    use crate::models::Member;
    match model {
        Member::Filter(model) => encode(&**model, labels),
        Member::Forecaster(model) => encode(&**model, labels),
        Member::Narx(model) => encode(&**model, labels),
        Member::Hammerstein(model) => encode(&**model, labels),
    }
}

fn encode<T: Kind>(model: &T, labels: &Labels) -> Result<Vec<u8>> {
    container::seal(|writer| {
        writer.push(record! { kind: T::NAME, labels: labels })?;
        model.write_to(writer)
    })
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Labelled<Saved>> {
    let (version, payload) = container::open(bytes)?;
    read_payload(version, payload).map_err(|error| match error {
        Error::Memory => error,
        cause => Error::Corrupt(format!("the saved model is corrupt: {cause}")),
    })
}

fn read_payload(version: u32, payload: &[u8]) -> Result<Labelled<Saved>> {
    let payload = match version {
        1 => Cow::Owned(v1::migrate(payload)?),
        _ => Cow::Borrowed(payload),
    };
    let mut reader = Reader::new(&payload)?;
    let (kind, labels): (String, _) =
        reader.next("the head", |head| Ok((head.get("kind").read()?, head.get("labels").read()?)))?;
    let model = Saved::read_from(&kind, &mut reader)?;
    ensure!(reader.is_at_end(), "something follows the model");
    Ok(Labelled { model, labels })
}
