//! The native class behind both system models.

use ndarray::Axis;
use numpy::prelude::*;
use numpy::{PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::columns::{Columns, SchemaFields, expect_columns};
use super::model::{Series, Table, fill};
use super::shared::{Shared, new_bytes, pass, watched};
use crate::models::narx::{Settings, check_record};
use crate::persist::encode_member;
use crate::persist::labels::Schema;
use crate::threads::Watch;
use crate::{Error, Hammerstein, Labelled, Labels, Lags, Member, Narx, Result};

/// A simulation of more steps than this runs without the GIL, and answers to Ctrl-C.
const LONG: usize = 4096;

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct System(pub Shared<Labelled<Member>>);

type Pair<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);

#[pymethods]
impl System {
    #[staticmethod]
    fn narx(lags: Option<(usize, usize)>, max_centers: Option<usize>) -> PyResult<Self> {
        let lags = lags.map(|(outputs, inputs)| Lags { outputs, inputs });
        Self::around(Narx::with(Settings { lags, max_centers, is_complex: false })?.into(), Labels::default())
    }

    #[staticmethod]
    fn hammerstein(taps: usize) -> PyResult<Self> {
        Self::around(Hammerstein::new(taps)?.into(), Labels::default())
    }

    /// A canceller's taps.
    fn taps(&self, py: Python) -> Option<usize> {
        canceller(&self.0.lock(py).model).ok().map(Hammerstein::taps)
    }

    /// A plant's lags: those given, and those in use.
    fn lags(&self, py: Python) -> PyResult<[Option<(usize, usize)>; 2]> {
        let system = self.0.lock(py);
        let plant = plant(&system.model)?;
        Ok([plant.settings.lags, plant.lags()].map(|lags| lags.map(|lags| (lags.outputs, lags.inputs))))
    }

    fn max_centers(&self, py: Python) -> PyResult<Option<usize>> {
        Ok(plant(&self.0.lock(py).model)?.settings.max_centers)
    }

    /// The names of the outputs, as JSON.
    fn labels(&self, py: Python) -> String {
        self.0.lock(py).labels.series.clone()
    }

    fn set_labels(&self, py: Python, labels: String) {
        self.0.lock(py).labels.series = labels;
    }

    fn columns(&self, py: Python) -> Option<Columns> {
        let Labelled { model, labels } = &*self.0.lock(py);
        Some(labels.columns.columns(model.shape()?))
    }

    /// A plant like this one, identified from the records. `progress` hears of millionths.
    fn fitted(
        &self,
        py: Python,
        records: Vec<Pair>,
        schema: SchemaFields,
        progress: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let labels = Labels { columns: schema.into(), ..Labels::default() };
        let mut blank = Narx::with(plant(&self.0.lock(py).model)?.settings)?.into();
        expect_columns(&mut blank, &labels.columns);
        let records: Vec<_> = records.iter().map(|(u, y)| (u.as_array(), y.as_array())).collect();
        let fitted = watched(py, progress, |watch| plant(&blank)?.fitted(&records, watch))??;
        Self::around(fitted.into(), labels)
    }

    fn run<'py>(
        &self,
        u: PyReadonlyArray2<'py, f64>,
        y: PyReadonlyArray2<'py, f64>,
        schema: SchemaFields,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let (py, u, y) = (u.py(), u.as_array(), y.as_array());
        let schema = Schema::from(schema);
        pass(py, u.len(), || check_record(u, y))?;
        fill(py, y.dim(), |predictions| {
            self.0.in_slices(py, u.nrows(), progress, |Labelled { model, labels }, done, patience| {
                let was_new = model.shape().is_none();
                expect_columns(model, &schema);
                let outcome = model.learn_rows(u, y, predictions, done, patience);
                expect_columns(model, &Schema::default());
                if was_new && model.shape().is_some() {
                    labels.columns = schema.clone();
                }
                outcome
            })
        })
    }

    /// A step of one plain input and output; `None` if `run` must take it.
    fn update(&self, py: Python, u: f64, y: f64) -> PyResult<Option<f64>> {
        let Labelled { model, labels } = &mut *self.0.lock(py);
        let (mut prediction, mut done) = ([0.0], 0);
        if model.shape().is_some() && !labels.columns.vector_targets && !labels.columns.complex_inputs {
            let [u, y] =
                [&u, &y].map(|value| ndarray::aview1(std::slice::from_ref(value)).insert_axis(Axis(1)));
            check_record(u, y)?;
            model.learn_rows(u, y, &mut prediction, &mut done, crate::models::BRIEF)?;
        }
        Ok((done > 0).then_some(prediction[0]))
    }

    /// A plant's free run, and the edges of its band if there is a `level`.
    fn free_run<'py>(
        &self,
        u: PyReadonlyArray2<'py, f64>,
        y0: Option<PyReadonlyArray2<'py, f64>>,
        level: Option<f64>,
    ) -> PyResult<[Table<'py>; 3]> {
        let (py, u, y0) = (u.py(), u.as_array(), y0.as_ref().map(|y0| y0.as_array()));
        let simulated = if u.nrows() > LONG {
            let copy = self.0.lock(py).model.clone();
            watched(py, None, |watch| plant(&copy)?.free_run(u, y0, level, watch))??
        } else {
            plant(&self.0.lock(py).model)?.free_run(u, y0, level, &Watch::default())?
        };
        Ok([simulated.mean, simulated.lower, simulated.upper].map(|table| table.into_pyarray(py)))
    }

    fn linearize<'py>(
        &self,
        py: Python<'py>,
        u: Option<Vec<f64>>,
    ) -> PyResult<[Bound<'py, PyArray3<f64>>; 2]> {
        let slopes = plant(&self.0.lock(py).model)?.linearize(u.as_deref())?;
        Ok([slopes.outputs, slopes.inputs].map(|slopes| slopes.into_pyarray(py)))
    }

    fn echo<'py>(&self, u: PyReadonlyArray1<'py, f64>) -> PyResult<Series<'py>> {
        let (py, u) = (u.py(), u.as_array());
        let simulate = |system: &mut Labelled<Member>| canceller(&system.model)?.simulate(u);
        let echo =
            if u.len() > LONG { self.0.detached(py, simulate) } else { simulate(&mut self.0.lock(py)) }?;
        Ok(echo.into_pyarray(py))
    }

    /// A canceller's filter and intercept, and its nonlinearity at `u`.
    fn parts<'py>(&self, u: PyReadonlyArray1<'py, f64>) -> PyResult<(Series<'py>, f64, Series<'py>)> {
        let (py, u) = (u.py(), u.as_array().to_vec());
        let (taps, intercept, shaped) = {
            let system = self.0.lock(py);
            let canceller = canceller(&system.model)?;
            (canceller.coefficients()?, canceller.intercept(), canceller.nonlinearity(&u)?)
        };
        Ok((taps.into_pyarray(py), intercept, shaped.into_pyarray(py)))
    }

    fn n_samples_seen(&self, py: Python) -> PyResult<u64> {
        let model = &self.0.lock(py).model;
        Ok(plant(model)
            .map(Narx::n_samples_seen)
            .or_else(|_| canceller(model).map(Hammerstein::n_samples_seen))?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = encode_member(&self.0.lock(py))?;
        new_bytes(py, &bytes)
    }
}

impl System {
    pub fn around(mut model: Member, mut labels: Labels) -> PyResult<Self> {
        labels.columns.check(model.shape())?;
        if model.shape().is_none() {
            labels = Labels::default();
            expect_columns(&mut model, &labels.columns);
        }
        Ok(Self(Shared::new(Labelled { model, labels })))
    }
}

fn plant(model: &Member) -> Result<&Narx> {
    if let Member::Narx(plant) = model {
        Ok(plant)
    } else {
        Err(Error::invalid(format_args!("it is not a NARX")))
    }
}

fn canceller(model: &Member) -> Result<&Hammerstein> {
    let Member::Hammerstein(canceller) = model else {
        return Err(Error::invalid(format_args!("it is not a Hammerstein")));
    };
    Ok(canceller)
}
