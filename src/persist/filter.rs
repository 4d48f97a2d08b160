//! One published filter: its resolved settings, and the state that its paper defines.

use rmpv::Value;

use super::dictionary::{read_dictionary, write_dictionary};
use super::field::{COUNT, FINITE, Field, NON_NEGATIVE, SAMPLE, SQUARE};
use super::plain::{merged, numbers, plain, record, working};
use super::rows::{Columns, read_rows, samples, write_rows};
use crate::data::{Ring, Shape};
use crate::dictionary::{Dictionary, Spec, Upkeep};
use crate::error::{Error, Result, ensure};
use crate::filters::*;
use crate::linalg::{InverseFactor, Symmetric};
use crate::models::Config;

/// Of the working state, which decides only how later steps round.
const REVISION: u64 = 1;

/// What is saved of a filter's [`State`].
trait SavedState: Sized {
    fn write(&self) -> Result<Value>;
    fn read(state: Field, spec: Spec, algorithm: &Algorithm) -> Result<Self>;
}

macro_rules! states {
    ($($module:ident::$name:ident,)*) => {
        fn write_state(filter: &Running) -> Result<Value> {
            match filter { $(Running::$name(running) => running.1.write(),)* }
        }

        fn read_state(state: Field, spec: Spec, algorithm: &Algorithm) -> Result<Running> {
            Ok(match algorithm {
                $(Algorithm::$name(filter) => {
                    Running::$name(Box::new((filter.resolved(&spec), SavedState::read(state, spec, algorithm)?)))
                })*
                Algorithm::Auto(_) => return Err(Error::invalid(format_args!("Auto is not a single filter"))),
            })
        }
    };
}
with_filters!(states);

/// What a filter runs with, whatever defaults a later release has.
fn resolved_settings(filter: &Running) -> Config {
    let mut settings = Config::new(filter.algorithm());
    if let Some(Spec { kernels, max_centers, upkeep, .. }) =
        filter.function().dictionary().map(Dictionary::spec)
    {
        settings.kernels.clone_from(kernels);
        settings.max_centers = *max_centers;
        if let Upkeep::Automatic { layout, .. } = *upkeep {
            settings.layout = layout;
        }
    }
    settings
}

pub(super) fn write_filter(filter: &Running) -> Result<Value> {
    merged(record! { settings: &resolved_settings(filter) }, write_state(filter))
}

pub(super) fn read_filter(record: Field, shape: Shape) -> Result<Running> {
    let settings: Config = record.get("settings").read()?;
    let spec = settings.spec(shape);
    let is_resolved = spec.kernels == settings.kernels && spec.max_centers == settings.max_centers;
    ensure!(is_resolved, "a filter's settings must name its kernels and its budget");
    read_state(record, spec, &settings.algorithm)
}

/// A filter must run with all that its user has `given`. What was left open may be anything, since
/// an earlier release may have had other defaults.
pub(super) fn check_follows(filter: &Running, given: &Config, shape: Shape) -> Result<()> {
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

/// The KLMS and the normalised families. Of these, only MKNLMS-BT does its own upkeep.
impl SavedState for Dictionary {
    fn write(&self) -> Result<Value> {
        record! { dictionary: write_dictionary(self, self.spec().upkeep == Upkeep::Manual) }
    }

    fn read(state: Field, spec: Spec, _: &Algorithm) -> Result<Self> {
        let has_norms = spec.upkeep == Upkeep::Manual;
        read_dictionary(state.get("dictionary"), spec, has_norms)
    }
}

plain!(Loudness { usual in SQUARE, recent in SQUARE, samples });

impl SavedState for LmsState {
    fn write(&self) -> Result<Value> {
        record! { weights: &self.weights.values, loudness: &self.loudness }
    }

    fn read(state: Field, Spec { shape, .. }: Spec, _: &Algorithm) -> Result<Self> {
        Ok(Self {
            weights: read_weights(state.get("weights"), shape)?,
            loudness: state.get("loudness").read()?,
        })
    }
}

fn read_weights(field: Field, Shape { features, outputs }: Shape) -> Result<Weights> {
    Ok(Weights { features, values: field.vector(features * outputs)? })
}

impl SavedState for RlsState {
    fn write(&self) -> Result<Value> {
        record! { weights: &self.weights.values, inverse_factor: numbers(self.inverse.rows()), sizes: &self.sizes }
    }

    fn read(state: Field, Spec { shape, .. }: Spec, _: &Algorithm) -> Result<Self> {
        Ok(Self {
            weights: read_weights(state.get("weights"), shape)?,
            inverse: read_factor(state, shape.features)?,
            sizes: state.get("sizes").within((0.0, SAMPLE.1)).vector(shape.features)?,
            scratch: Default::default(),
        })
    }
}

fn read_triangle(field: Field, order: usize) -> Result<Vec<f64>> {
    field.vector(order * (order + 1) / 2)
}

fn read_factor(state: Field, order: usize) -> Result<InverseFactor> {
    let factor = InverseFactor::from_rows(order, &read_triangle(state.get("inverse_factor"), order)?)?;
    ensure!((0..order).all(|k| factor.diagonal(k) > 0.0), "inverse_factor must have a positive diagonal");
    Ok(factor)
}

fn read_symmetric(field: Field, order: usize) -> Result<Symmetric> {
    Symmetric::from_rows(order, &read_triangle(field, order)?)
}

/// The affine projection filters sum over their rows in the order of the ring's places.
fn write_projection(dictionary: &Dictionary, rows: &Ring, columns: &[Columns]) -> Result<Value> {
    record! {
        dictionary: write_dictionary(dictionary, false),
        rows: write_rows(rows, columns),
        working: working(REVISION, record! { oldest: &rows.oldest() }),
    }
}

fn read_projection(
    state: Field,
    spec: Spec,
    columns: &[Columns],
    algorithm: &Algorithm,
) -> Result<(Dictionary, Ring)> {
    let (&Algorithm::Kap(Kap { memory, .. }) | &Algorithm::Qkapa(Qkapa { memory, .. })) = algorithm else {
        return Err(state.must_be("of an affine projection filter"));
    };
    let dictionary = read_dictionary(state.get("dictionary"), spec, false)?;
    let mut rows = read_rows(state.get("rows"), columns, memory)?;
    ensure!(rows.len() == 0 || !dictionary.is_empty(), "a filter that has rows must have a centre");
    let oldest = state.working(REVISION, |working| working.get("oldest").read::<usize>())?;
    if let Some(place) = oldest.filter(|&place| place < memory && rows.len() == memory) {
        rows.turn_to(place);
    }
    Ok((dictionary, rows))
}

impl SavedState for KapState {
    fn write(&self) -> Result<Value> {
        write_projection(&self.dictionary, &self.recent, &samples(self.dictionary.spec().shape))
    }

    fn read(state: Field, spec: Spec, algorithm: &Algorithm) -> Result<Self> {
        let columns = samples(spec.shape);
        let (dictionary, recent) = read_projection(state, spec, &columns, algorithm)?;
        Ok(Self { dictionary, recent, cache: Default::default() })
    }
}

fn qkapa_columns(shape: Shape) -> [Columns; 4] {
    let [inputs, targets] = samples(shape);
    [inputs, ("centers", shape.features, SAMPLE), targets, ("predictions", shape.outputs, FINITE)]
}

impl SavedState for QkapaState {
    fn write(&self) -> Result<Value> {
        write_projection(&self.dictionary, &self.recent, &qkapa_columns(self.dictionary.spec().shape))
    }

    fn read(state: Field, spec: Spec, algorithm: &Algorithm) -> Result<Self> {
        let columns = qkapa_columns(spec.shape);
        let (dictionary, recent) = read_projection(state, spec, &columns, algorithm)?;
        Ok(Self { dictionary, recent, cache: None })
    }
}

/// The diagonal follows from the factor, but the filter's own has the rounding of its recursion.
fn write_basis(basis: &Basis, rest: Result<Value>) -> Result<Value> {
    let shared = record! {
        dictionary: write_dictionary(&basis.dictionary, false),
        inverse_factor: numbers(basis.inverse.rows()),
        working: working(REVISION, record! { diagonal: numbers(basis.diagonal.iter().copied()) }),
    };
    merged(shared, rest)
}

fn read_basis(state: Field, spec: Spec) -> Result<Basis> {
    let dictionary = read_dictionary(state.get("dictionary"), spec, false)?;
    let len = dictionary.len();
    let mut basis = Basis::around(dictionary, read_factor(state, len)?);
    if let Some(diagonal) = state.working(REVISION, |working| working.get("diagonal").vector(len))? {
        basis.diagonal = diagonal.into();
    }
    Ok(basis)
}

impl SavedState for KrlsState {
    fn write(&self) -> Result<Value> {
        write_basis(&self.basis, record! { covariance: numbers(self.q.rows()) })
    }

    fn read(state: Field, spec: Spec, _: &Algorithm) -> Result<Self> {
        let basis = read_basis(state, spec)?;
        let q = read_symmetric(state.get("covariance"), basis.len())?;
        Ok(Self { basis, q, z: Default::default(), gain: Default::default() })
    }
}

impl SavedState for Posterior {
    fn write(&self) -> Result<Value> {
        let rest =
            record! { explained: numbers(self.explained.rows()), power: &self.power, samples: &self.samples };
        write_basis(&self.basis, rest)
    }

    fn read(state: Field, spec: Spec, _: &Algorithm) -> Result<Self> {
        let power = state.get("power").within(NON_NEGATIVE).vector(spec.shape.outputs)?;
        let samples = state.get("samples").within(COUNT).number()?;
        let basis = read_basis(state, spec)?;
        let explained = read_symmetric(state.get("explained"), basis.len())?;
        Ok(Self { basis, explained, power, samples, scratch: Default::default() })
    }
}

impl SavedState for Ridge {
    fn write(&self) -> Result<Value> {
        let column = |field: fn(&Entry) -> f64| numbers(self.entries.iter().map(field));
        let rest = record! {
            targets: &self.targets,
            ridges: column(|entry| entry.ridge),
            counts: column(|entry| entry.count),
            last_used: column(|entry| entry.last_used),
            samples: &self.now,
            solved_at: &self.refreshed,
        };
        write_basis(&self.basis, rest)
    }

    fn read(state: Field, spec: Spec, _: &Algorithm) -> Result<Self> {
        let outputs = spec.shape.outputs;
        let basis = read_basis(state, spec)?;
        let len = basis.len();
        let now = state.get("samples").within(COUNT).number()?;
        let ridges = state.get("ridges").within(NON_NEGATIVE).vector(len)?;
        let counts = state.get("counts").within((1.0, now)).vector(len)?;
        let times = state.get("last_used").within((0.0, now)).vector(len)?;
        Ok(Self {
            basis,
            entries: (0..len)
                .map(|j| Entry { ridge: ridges[j], count: counts[j], last_used: times[j] })
                .collect(),
            targets: state.get("targets").within(SAMPLE).vector(len * outputs)?,
            now,
            refreshed: state.get("solved_at").within((0.0, now)).number()?,
        })
    }
}
