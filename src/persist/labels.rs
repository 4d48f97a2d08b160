//! What a file says of a model's columns and dates. The core has no use for it; the Python package has.

use std::collections::BTreeMap;

use rmpv::Value;

use super::field::Field;
use super::plain::{Plain, list, merged, plain, record};
use crate::error::Result;
use crate::models::Key;

/// A model with the labels of its file.
///
/// A model loaded on its own leaves them behind. Load this instead to train a model that Python
/// saved, and hand it back with its column names and dates.
///
/// ```
/// use rkaf::{Config, Labelled, Model, Persist, filters::Nlms};
///
/// # let bytes = Config::new(Nlms::default()).build()?.to_bytes()?;
/// let mut saved = Labelled::<Model>::from_bytes(&bytes)?;
/// saved.model.update(&[1.0], 2.0)?;
/// let bytes = saved.to_bytes()?;
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Labelled<T> {
    /// The model.
    pub model: T,
    /// Its labels.
    pub labels: Labels,
}

/// The column names and dates that the Python package saves beside a model. The default has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub(crate) columns: Schema,
    /// A forecaster's index and exogenous inputs, and the table that a model has learned from, as JSON.
    pub(crate) series: String,
    /// Those of a forecaster's filter, or of a fleet's template.
    pub(crate) template: Option<Box<Labels>>,
    /// Those of a fleet's forecasters that differ from the template's.
    pub(crate) members: BTreeMap<Key, Labels>,
    /// The time of the last row that each of a fleet's other models has learned from a table, and a checksum
    /// of each row of that time.
    pub(crate) times: BTreeMap<Key, (i64, Vec<u32>)>,
}

/// What the columns of a model's samples stand for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Schema {
    /// The names of the features, if they came with names.
    pub names: Option<Vec<String>>,
    /// Whether the features, and the outputs, are real and imaginary parts in turn.
    pub complex_inputs: bool,
    pub complex_targets: bool,
    /// Whether a sample's target is a vector, even if of one element.
    pub vector_targets: bool,
}

plain!(Schema { names, complex_inputs, complex_targets, vector_targets });

impl Plain for Labels {
    fn write(&self) -> Result<Value> {
        if *self == Self::default() {
            return Ok(Value::Nil);
        }
        let rest = record! {
            series: &self.series,
            template: self.template.as_deref().map(Self::write),
            members: list(self.members.iter().map(|(key, labels)| record! { key: key, labels: labels })),
            times: list(self.times.iter().map(|(key, (time, rows))| record! { key: key, time: &Key::Number(*time), checksums: rows })),
        };
        merged(self.columns.write(), rest)
    }

    fn read(field: Field) -> Result<Self> {
        let Some(record) = field.present() else { return Ok(Self::default()) };
        let members = record.get("members").items()?;
        let members = members.map(|member| Ok((member.get("key").read()?, member.get("labels").read()?)));
        let time = |entry: Field| match entry.get("time").read()? {
            Key::Number(time) => Ok((entry.get("key").read()?, (time, entry.get("checksums").read()?))),
            Key::Text(_) => Err(entry.get("time").must_be("a whole number")),
        };
        let times = record.get("times");
        Ok(Self {
            times: times.value().map_or(Ok(BTreeMap::new()), |_| times.items()?.map(time).collect())?,
            columns: record.read()?,
            series: record.get("series").read()?,
            template: Self::read(record.get("template"))?.boxed(),
            members: members.collect::<Result<_>>()?,
        })
    }
}

impl Labels {
    #[cfg(feature = "python")]
    pub(crate) fn of_template(&self) -> Self {
        self.template.as_deref().cloned().unwrap_or_default()
    }

    /// As the `template` of other labels.
    pub(crate) fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}
