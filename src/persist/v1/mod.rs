//! The migration from format 1 to format 2.
//!
//! It turns data into data, and knows nothing of today's models, so it never has to change. The
//! result is read and checked as any other file is. Its working state has revision 1.

mod tuned;

use rmpv::{Value, ValueRef};

use self::tuned::{calibration, ensemble};
use super::container::{Reader, Writer};
use super::field::{COUNT, Field};
use super::plain::{Plain, list, merged, named, numbers, record, working};
use crate::error::{Result, ensure};
use crate::memory::check_allocation;

/// The forecaster's scored horizons.
const HORIZONS: [usize; 16] = [1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80, 120, 180, 256];

/// The usual waits in which a centre's significance faded by a factor of e.
const EVICTION_HORIZON: f64 = 32.0;

pub(super) fn migrate(payload: &[u8]) -> Result<Vec<u8>> {
    // A float of 9 bytes is decoded into 32, in a list with room to spare.
    check_allocation(6 * payload.len())?;
    let mut writer = Writer::default();
    Reader::new(payload)?.next("the model", |root| {
        let saved = variant(root)?;
        let (kind, labels, model) = match saved.name() {
            "Model" => ("filter", labels(saved), model(saved)),
            "Forecaster" => ("forecaster", labels(saved), forecaster(saved)),
            "Quantizer" => ("quantizer", Ok(Value::Nil), quantizer(saved)),
            "Fleet" => return fleet(saved, &mut writer),
            _ => return Err(root.must_be("of a known kind")),
        };
        writer.push(record! { kind: kind, labels: labels })?;
        writer.push(model)
    })?;
    Ok(writer.0)
}

/// A choice among several was a record of one field, named after it.
fn variant(field: Field) -> Result<Field> {
    field.fields().next().ok_or_else(|| field.must_be("a record"))
}

fn pair(field: Field) -> Result<(Field, Field)> {
    let mut items = field.items()?;
    items.next().zip(items.next()).ok_or_else(|| field.must_be("a pair"))
}

/// The floats of a list, or of a list of lists.
fn floats(field: Field) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    for item in field.items()? {
        match item.items() {
            Ok(_) => values.extend(floats(item)?),
            Err(_) => values.push(item.unchecked_number()?),
        }
    }
    Ok(values)
}

/// A part that has kept its form, except that lists of floats are packed.
fn copy(field: Field) -> Result<Value> {
    match field.value() {
        None => Err(field.must_be("there")),
        Some(ValueRef::Map(_)) => named(field.fields().map(|field| (field.name(), copy(field))).collect()),
        Some(ValueRef::Array(items)) if matches!(items[..], [ValueRef::F64(_), ..]) => floats(field)?.write(),
        Some(ValueRef::Array(_)) => list(field.items()?.map(copy)),
        Some(value) => Ok(value.to_owned()),
    }
}

fn copy_fields(record: Field, names: &[&'static str]) -> Result<Value> {
    named(names.iter().map(|&name| (name, copy(record.get(name)))).collect())
}

/// One float of each record of a list.
fn column(records: Field, name: &str) -> Result<Value> {
    records.items()?.map(|record| record.get(name).unchecked_number()).collect::<Result<Vec<_>>>()?.write()
}

/// The rows of a ring of this width, oldest first.
fn unwound(ring: Field, width: usize) -> Result<Vec<f64>> {
    let mut values = floats(ring.get("values"))?;
    let start = ring.get("oldest").read::<usize>()?.saturating_mul(width);
    let is_whole = width > 0 && values.len().is_multiple_of(width) && start <= values.len();
    ensure!(is_whole && ring.get("width").read::<usize>()? == width, "a ring of rows is malformed");
    values.rotate_left(start);
    Ok(values)
}

/// The rows of a ring, as a table for each group of columns.
fn rows(ring: Field, groups: &[(&'static str, usize)]) -> Result<Value> {
    tables(&unwound(ring, groups.iter().map(|(_, width)| width).sum())?, groups)
}

fn tables(values: &[f64], groups: &[(&'static str, usize)]) -> Result<Value> {
    let total = groups.iter().map(|(_, width)| width).sum();
    let mut end = 0;
    let tables = groups.iter().map(|&(name, width)| {
        end += width;
        (name, numbers(values.chunks_exact(total).flat_map(|row| &row[end - width..end]).copied()))
    });
    named(tables.collect())
}

fn widths(shape: Field) -> Result<(usize, usize)> {
    Ok((shape.get("features").read()?, shape.get("outputs").read()?))
}

fn samples(ring: Field, shape: Field) -> Result<Value> {
    let (features, outputs) = widths(shape)?;
    rows(ring, &[("inputs", features), ("targets", outputs)])
}

fn kernels(kernels: Field) -> Result<Value> {
    list(kernels.items()?.map(|kernel| match kernel.text() {
        Ok(kind) => record! { kind: kind },
        Err(_) => merged(record! { kind: variant(kernel)?.name() }, copy(variant(kernel)?)),
    }))
}

/// The labels of a model, a forecaster or a fleet, without those of a fleet's members.
fn labels(saved: Field) -> Result<Value> {
    labels_with(saved, Ok(Value::Array(Vec::new())))
}

fn labels_with(saved: Field, members: Result<Value>) -> Result<Value> {
    let template = saved.get("template");
    let (columns, series, template) = match (saved.get("schema").value(), template.value()) {
        (Some(_), None) => (copy(saved.get("schema")), "", None),
        (Some(_), Some(_)) => (copy(saved.get("schema")), "", Some(variant(template)?)),
        (None, _) => {
            let nothing = record! {
                names: &None::<bool>, complex_inputs: &false, complex_targets: &false, vector_targets: &false,
            };
            (nothing, saved.get("labels").text()?, Some(template))
        }
    };
    merged(columns, record! { series: series, template: template.map(labels), members: members })
}

fn fleet(saved: Field, writer: &mut Writer) -> Result<()> {
    let is_complex = saved.get("schema").get("complex_inputs").flag()?;
    let member = |member: Field| match variant(member)? {
        saved if saved.name() == "Filter" => record! { kind: "filter", model: model_of(saved, is_complex) },
        saved => record! { kind: "forecaster", model: forecaster(saved) },
    };
    let members = saved.get("members").items()?.map(pair).collect::<Result<Vec<_>>>()?;
    let usual = labels(variant(saved.get("template"))?)?;
    let mut labelled = Vec::new();
    for &(key, member) in &members {
        let member = variant(member)?;
        if member.name() == "Forecaster" && labels(member)? != usual {
            labelled.push(record! { key: copy(key), labels: labels(member) });
        }
    }
    writer.push(record! { kind: "fleet", labels: labels_with(saved, list(labelled.into_iter())) })?;
    writer.push(record! {
        template: member(saved.get("template")), shape: copy(saved.get("shape")), size: &members.len(),
    })?;
    members
        .into_iter()
        .try_for_each(|(key, saved)| writer.push(record! { key: copy(key), member: member(saved) }))
}

fn model(saved: Field) -> Result<Value> {
    model_of(saved, saved.get("schema").get("complex_inputs").flag()?)
}

fn model_of(saved: Field, complex_inputs: bool) -> Result<Value> {
    let config = saved.get("config");
    let algorithm = variant(config.get("algorithm"))?;
    let settings = record! {
        algorithm: algorithm.name(),
        parameters: copy(algorithm),
        kernels: kernels(config.get("kernels")),
        max_centers: copy(config.get("max_centers")),
        layout: copy(config.get("layout")),
        complex_inputs: &complex_inputs,
    };
    let learned = saved.get("started").present().map(|started| {
        let (shape, engine) = pair(started)?;
        let engine = variant(engine)?;
        let state = match (engine.name(), algorithm.name()) {
            ("Calibrated", _) => record! { calibration: calibration(engine, shape) },
            (_, "Auto") => record! { ensemble: ensemble(pair(variant(engine)?)?.1, shape) },
            _ => record! { filter: filter(engine) },
        };
        merged(copy(shape), state)
    });
    record! { settings: settings, samples: copy(saved.get("seen")), learned: learned }
}

fn filter(running: Field) -> Result<Value> {
    let running = variant(running)?;
    let name = running.name();
    let (parameters, state) = pair(running)?;
    let dictionary = match name {
        "Lms" | "Nlms" | "Rls" => None,
        "Kap" | "Qkapa" => Some(state.get("dictionary")),
        "Krls" | "Krlst" | "Qkrls" | "SwKrls" | "FbKrls" => Some(state.get("basis").get("dictionary")),
        _ => Some(state),
    };
    let spec = dictionary.map(|dictionary| dictionary.get("spec"));
    let layout = spec.and_then(|spec| spec.get("upkeep").get("Automatic").get("layout").text().ok());
    let settings = record! {
        algorithm: name,
        parameters: spec.map_or_else(|| copy(parameters), |spec| resolved(name, parameters, spec)),
        kernels: spec.map_or(Ok(Value::Array(Vec::new())), |spec| kernels(spec.get("kernels"))),
        max_centers: spec.map(|spec| copy(spec.get("max_centers"))),
        layout: layout.unwrap_or("auto"),
        complex_inputs: &false,
    };
    let expansion = record! { dictionary: dictionary.map(self::dictionary) };
    merged(merged(record! { settings: settings }, expansion), rest_of_state(name, state))
}

/// A distance that was left open was a share of the first kernel's least width.
fn resolved(name: &str, parameters: Field, spec: Field) -> Result<Value> {
    let kernel = spec.get("kernels").items()?.next().and_then(|kernel| variant(kernel).ok());
    let sigma = kernel.map(|kernel| kernel.get("sigma"));
    let width = sigma
        .and_then(|sigma| sigma.number().ok().or_else(|| floats(sigma).ok()?.into_iter().reduce(f64::min)));
    let resolve = |field: Field| match (field.name(), field.present()) {
        ("quantization", None) => (width.unwrap_or(1.0) * if name == "Qkrls" { 0.2 } else { 0.5 }).write(),
        ("distance_threshold", None) => (width.unwrap_or(1.0) * 0.1).write(),
        _ => copy(field),
    };
    named(parameters.fields().map(|field| (field.name(), resolve(field))).collect())
}

fn rest_of_state(name: &str, state: Field) -> Result<Value> {
    let packed = |field: Field| floats(field)?.write();
    let basis = |rest| {
        let basis = state.get("basis");
        let diagonal = record! { diagonal: packed(basis.get("diagonal")) };
        merged(record! { inverse_factor: packed(basis.get("inverse")), working: working(1, diagonal) }, rest)
    };
    match name {
        "Lms" | "Nlms" => {
            record! { weights: packed(state.get("values")), loudness: record! { usual: &[0.0; 2], recent: &[0.0; 2], samples: &0u64 } }
        }
        "Rls" => record! {
            weights: packed(state.get("weights").get("values")),
            inverse_factor: packed(state.get("inverse")),
            sizes: packed(state.get("sizes")),
        },
        "Kap" | "Qkapa" => {
            let (ring, shape) = (state.get("recent"), state.get("dictionary").get("spec").get("shape"));
            let (features, outputs) = widths(shape)?;
            let groups =
                [("inputs", features), ("centers", features), ("targets", outputs), ("predictions", outputs)];
            record! {
                rows: if name == "Kap" { samples(ring, shape) } else { rows(ring, &groups) },
                working: working(1, copy_fields(ring, &["oldest"])),
            }
        }
        "Krls" => basis(record! { covariance: symmetric(state.get("q")) }),
        "Krlst" => basis(merged(
            record! { explained: symmetric(state.get("explained")) },
            copy_fields(state, &["power", "samples"]),
        )),
        "Qkrls" | "SwKrls" | "FbKrls" => basis(record! {
            targets: packed(state.get("targets")),
            ridges: column(state.get("entries"), "ridge"),
            counts: column(state.get("entries"), "count"),
            last_used: column(state.get("entries"), "last_used"),
            samples: copy(state.get("now")),
            solved_at: copy(state.get("refreshed")),
        }),
        _ => record! {},
    }
}

/// The matrix was `scale * triangle + weight * pending pendingᵀ`.
fn symmetric(matrix: Field) -> Result<Value> {
    let (scale, weight) = (matrix.get("scale").number()?, matrix.get("weight").number()?);
    let pending = floats(matrix.get("pending"))?;
    let triangle = floats(matrix.get("triangle"))?;
    ensure!(triangle.len() == pending.len() * (pending.len() + 1) / 2, "a matrix is malformed");
    let places = (0..pending.len()).flat_map(|row| (0..=row).map(move |column| (row, column)));
    numbers(
        places.zip(triangle).map(|((i, j), value)| pending[j].mul_add(pending[i] * weight, value * scale)),
    )
}

/// A leaf held, for each centre: its coordinates, its number in the order of arrival, its
/// coefficients, and then two notes if there was a budget, or one if the filter did the upkeep.
fn dictionary(saved: Field) -> Result<Value> {
    let spec = saved.get("spec");
    let (features, outputs) = widths(spec.get("shape"))?;
    let budget = saved.get("budget").present();
    let is_manual = spec.get("upkeep").text().is_ok();
    let coefficients = features + 1;
    let notes = spec.get("kernels").items()?.len().saturating_mul(outputs).saturating_add(coefficients);
    let width = notes.saturating_add(if budget.is_some() { 2 } else { usize::from(is_manual) });

    let leaves = saved.get("leaves").items()?.map(floats).collect::<Result<Vec<_>>>()?;
    ensure!(leaves.iter().all(|leaf| leaf.len().is_multiple_of(width)), "a leaf is malformed");
    let centers = leaves
        .iter()
        .enumerate()
        .flat_map(|(leaf, values)| values.chunks_exact(width).map(move |center| (leaf, center)));
    let mut centers: Vec<_> = centers.collect();
    centers.sort_by(|a, b| a.1[features].total_cmp(&b.1[features]));
    let table = |start: usize, end: usize| {
        numbers(centers.iter().flat_map(|(_, center)| &center[start..end]).copied())
    };

    let tree = (saved.get("levels").items()?.len() > 0).then(|| {
        record! { leaves: list(centers.iter().map(|(leaf, _)| leaf.write())), levels: copy(saved.get("levels")) }
    });
    let eviction = budget.map(|budget| {
        let notes = record! {
            significance: table(notes, notes + 1),
            last_used: table(notes + 1, notes + 2),
            samples: copy(budget.get("now")),
            horizon: &EVICTION_HORIZON,
        };
        merged(notes, copy_fields(budget, &["usual_wait", "weight"]))
    });
    record! {
        centers: table(0, features),
        coefficients: table(coefficients, notes),
        norms: is_manual.then(|| table(notes, notes + 1)),
        eviction: eviction,
        working: working(1, record! { monitor: copy(saved.get("referee")), tree: tree }),
    }
}

fn quantizer(saved: Field) -> Result<Value> {
    let learned = saved.get("dictionary").present().map(|centers| {
        merged(copy_fields(centers.get("spec").get("shape"), &["features"]), dictionary(centers))
    });
    record! { size: copy(saved.get("size")), learned: learned }
}

fn forecaster(saved: Field) -> Result<Value> {
    // A state without the last inputs is one whose very first step failed.
    let learned = saved.get("state").present().zip(saved.get("exog").present());
    record! {
        filter: model(saved.get("template")),
        lags: copy(saved.get("lags")),
        samples: copy(saved.get("seen")),
        anomalies: copy(saved.get("anomalies")),
        learned: learned.map(|(state, exog)| forecaster_state(state, floats(exog)?)),
    }
}

fn forecaster_state(state: Field, exog: Vec<f64>) -> Result<Value> {
    let (present, scorecard) = (state.get("present"), state.get("scorecard"));
    let is_made_up: Vec<bool> = present.get("window").get("is_made_up").read()?;
    let lagged = record! {
        values: numbers(floats(present.get("window").get("inputs"))?.into_iter().take(is_made_up.len())),
        observed: numbers(is_made_up.iter().map(|&is_made_up| f64::from(!is_made_up))),
    };
    let errors = scorecard.get("lines").items()?.zip(HORIZONS).map(|(line, horizon)| {
        merged(record! { horizon: &horizon }, rows(line.get("errors"), &[("sizes", 1)]))
    });
    let groups = [("values", 1), ("observed", 1), ("exog", exog.len())];
    record! {
        filter: model(state.get("filter")),
        lagged: lagged,
        last_exog: &exog,
        steps: copy(present.get("time")),
        gap: &(present.get("horizon").within((1.0, COUNT.1)).count()? - 1),
        range: copy(state.get("range")),
        rows: state.get("history").present().map(|history| rows(history, &groups)),
        error_scale: copy(scorecard.get("scale")),
        errors: list(errors),
    }
}
