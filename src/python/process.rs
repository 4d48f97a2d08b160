//! `AutoFilter`'s local process on its own, for checking against its twin in the reference.

use pyo3::prelude::*;

use crate::error::ensure;
use crate::models::auto::{NEIGHBORS, Parameters, Process};
use crate::simd::Block;

type Groups = [Vec<f32>; 4];
/// The means, the variances and the gradient.
type Outcome = (Vec<f64>, Vec<f64>, Groups);

/// The process at the last of some rows, and the gradient of the sum of its means times `weights`.
/// The `inputs` of all rows and the `targets` of the others come column by column.
#[pyfunction]
pub(super) fn local_process(
    inputs: Vec<Vec<f32>>,
    targets: Vec<Vec<f32>>,
    groups: Groups,
    weights: Vec<f64>,
) -> PyResult<Outcome> {
    Ok(evaluate(&inputs, &targets, groups, &weights)?)
}

fn evaluate(
    inputs: &[Vec<f32>],
    targets: &[Vec<f32>],
    groups: Groups,
    weights: &[f64],
) -> crate::Result<Outcome> {
    let block = |column: &Vec<f32>| {
        let mut block = Block::default();
        block.iter_mut().zip(column).for_each(|(lane, value)| *lane = *value);
        block
    };
    let mut process = Process::default();
    process.len = targets.first().map_or(0, Vec::len);
    process.inputs = inputs.iter().map(block).collect();
    process.targets = targets.iter().map(block).collect();
    let mut parameters = Parameters::zeros(inputs.len(), targets.len());
    let mut gradient = parameters.clone();
    let fits = parameters.groups().map(|group| group.len()) == groups.each_ref().map(Vec::len)
        && weights.len() == targets.len();
    ensure!(fits && !inputs.is_empty() && process.len <= NEIGHBORS, "the sizes do not fit");
    parameters.groups().into_iter().zip(groups).for_each(|(group, values)| group.copy_from_slice(&values));

    let mut means = vec![0.0; targets.len()];
    let mut variances = means.clone();
    process.predict(&parameters, &mut means, &mut variances);
    process.differentiate(&parameters, weights, &mut gradient);
    Ok((means, variances, gradient.groups().map(|group| group.to_vec())))
}
