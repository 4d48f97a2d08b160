//! What the columns of a model's samples stand for, between the Python package and the labels.

use crate::persist::labels::Schema;
use crate::{Error, Member, Model, Result, Shape};

/// The fields of a [`Schema`]; and those after the numbers of features and of outputs.
pub(super) type SchemaFields = (Option<Vec<String>>, bool, bool, bool);
pub(super) type Columns = (usize, usize, Option<Vec<String>>, bool, bool, bool);

impl From<SchemaFields> for Schema {
    fn from((names, complex_inputs, complex_targets, vector_targets): SchemaFields) -> Self {
        Self { names, complex_inputs, complex_targets, vector_targets }
    }
}

impl Schema {
    pub(super) fn columns(&self, Shape { features, outputs }: Shape) -> Columns {
        let Self { names, complex_inputs, complex_targets, vector_targets } = self.clone();
        // A Rust program may have saved several outputs without labels.
        let is_vector = vector_targets || outputs > 1 + usize::from(complex_targets);
        (features, outputs, names, complex_inputs, complex_targets, is_vector)
    }

    /// Whether the two stand for the same columns, as far as both say.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        (self.complex_inputs, self.complex_targets) == (other.complex_inputs, other.complex_targets)
            && self.names.as_ref().zip(other.names.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Checks labels that came from a file. A model that has no `shape` yet has no use for them.
    pub(super) fn check(&self, shape: Option<Shape>) -> Result<()> {
        let [input_parts, target_parts] =
            [self.complex_inputs, self.complex_targets].map(|is_complex| 1 + usize::from(is_complex));
        let fits = shape.is_none_or(|Shape { features, outputs }| {
            features % input_parts == 0
                && outputs % target_parts == 0
                && self.names.as_ref().is_none_or(|names| names.len() * input_parts == features)
        });
        let corrupt =
            || Error::Corrupt("the saved model is corrupt: its labels do not fit its columns".into());
        fits.then_some(()).ok_or_else(corrupt)
    }
}

/// Tells a model that has learned nothing what its inputs will be. Python leaves that to the data.
pub(super) fn expect_inputs(model: &mut Model, are_complex: bool) {
    if model.shape().is_none() {
        model.config.complex_inputs = are_complex;
    }
}

/// The same for any model of a fleet.
pub(super) fn expect_columns(member: &mut Member, schema: &Schema) {
    match member {
        Member::Filter(filter) => expect_inputs(filter, schema.complex_inputs),
        Member::Narx(plant) if plant.shape().is_none() => {
            plant.settings.is_complex = schema.complex_inputs && schema.complex_targets
        }
        _ => {}
    }
}
