//! The algorithms: one short file each, behind the `Filter` trait.
//!
//! An algorithm is a struct of its parameters. What it learns is kept apart, in its `State`.

mod basis;
mod family;
mod local;
mod loudness;
mod parameters;
mod registry;
mod ridge;
mod state;

mod fb_krls;
mod kap;
mod klms;
mod knlms;
mod krls;
mod krlst;
mod lms;
mod mknlms_bt;
mod mknlms_cs;
mod nc_klms;
mod nlms;
mod qkapa;
mod qklms;
mod qklms_gu;
mod qkmcc;
mod qkrls;
mod rls;
mod sc_klms;
mod sw_krls;

pub(crate) use basis::Basis;
pub(crate) use family::Family;
pub(crate) use kap::KapState;
pub(crate) use krls::KrlsState;
pub(crate) use krlst::Posterior;
pub(crate) use lms::LmsState;
pub(crate) use loudness::Loudness;
pub(crate) use parameters::Parameter;
use parameters::parameters;
pub(crate) use qkapa::QkapaState;
pub(crate) use registry::Learner;
pub(crate) use ridge::{Entry, Ridge};
pub(crate) use rls::RlsState;
pub(crate) use state::{Function, State, Weights};

use crate::data::{Batch, Sample, stopped};
use crate::dictionary::{Layout, NEGLIGIBLE, Probes, Spec, Upkeep};
use crate::error::Result;

/// Hands the list of the filters to another macro.
macro_rules! with_filters {
    ($receiver:path) => {
        $receiver! {
            klms::Klms,
            qklms::Qklms,
            qklms_gu::QklmsGu,
            nc_klms::NcKlms,
            sc_klms::ScKlms,
            knlms::Knlms,
            mknlms_cs::MknlmsCs,
            mknlms_bt::MknlmsBt,
            lms::Lms,
            nlms::Nlms,
            rls::Rls,
            kap::Kap,
            qkapa::Qkapa,
            qkmcc::Qkmcc,
            krls::Krls,
            qkrls::Qkrls,
            sw_krls::SwKrls,
            fb_krls::FbKrls,
            krlst::Krlst,
        }
    };
}
pub(crate) use with_filters;

with_filters!(registry::register);

parameters! {
    /// A filter that needs no tuning: nearest-neighbour Gaussian processes that learn their own
    /// metric, a kernel filter and a linear one, blended by their recent errors. It takes up to 1000
    /// features, and stores the last [`max_centers`](crate::Config::max_centers) rows.
    ///
    /// ```
    /// let mut model = rkaf::Config::new(rkaf::filters::Auto {}).build()?;
    /// for step in 0..500 {
    ///     let x = 300.0 + (step as f64).sin();
    ///     model.update(&[x], (x - 300.0).powi(2))?;
    /// }
    /// assert!((model.predict_one(&[300.5])? - 0.25).abs() < 1e-3);
    /// # Ok::<(), rkaf::Error>(())
    /// ```
    Auto {}
}

pub(crate) trait Filter: Clone + PartialEq + Send + Sync {
    type State: State;
    const FAMILY: Family;

    /// Checks the parameters, given the budget if the user set one.
    fn check(&self, max_centers: Option<usize>) -> Result<()>;

    /// Predicts, then learns. On failure the state must be as it was.
    fn step(&self, state: &mut Self::State, sample: &mut Sample) -> Result<()>;

    fn upkeep(&self, layout: Layout) -> Upkeep {
        match Self::FAMILY {
            Family::LeastSquares { .. } => Upkeep::Manual,
            _ => Upkeep::Automatic { layout, floor: NEGLIGIBLE },
        }
    }

    /// These parameters, with each that was left open given the value that it has on `spec`.
    fn resolved(&self, _spec: &Spec) -> Self {
        self.clone()
    }

    /// Writes the standard deviation of the next target at each row, if the filter knows it.
    fn deviations(&self, _state: &Self::State, _rows: &[f64], _deviations: &mut [f64]) -> Option<()> {
        None
    }

    /// Whether a state learned with the `earlier` parameters still means the same under these.
    fn continues(&self, _earlier: &Self) -> bool {
        true
    }

    /// Learns from as many leading rows as make a short piece of work, and returns how many.
    fn advance(&self, state: &mut Self::State, batch: &mut Batch) -> Result<usize> {
        let rows = rows_in_a_piece(state.cost()).min(batch.len());
        let mut done = 0;
        let learned = loop {
            let mut rest = batch.rows(done..batch.len());
            let prepared = state.look_ahead(rest.x);
            let limit = if prepared > 0 { prepared } else { rows - done };
            match rest.step_through(
                limit,
                #[inline(always)]
                |sample| self.step(state, sample),
            ) {
                Ok(count) if count == limit && done + count < rows => done += count,
                Ok(count) => break Ok(done + count),
                Err(error) => break stopped(done, error),
            }
        };
        state.look_ahead(&[]);
        learned
    }

    /// Whether [`advance`](Self::advance) would gain from threads now.
    fn is_parallel(&self, state: &Self::State) -> bool {
        state.looks_ahead_in_parallel()
    }

    /// A [`step`](Self::step) that tries to keep `probes` up to date, and tells whether it did.
    fn step_probed(&self, state: &mut Self::State, sample: &mut Sample, _: &mut Probes) -> Result<bool> {
        self.step(state, sample).map(|()| false)
    }
}

/// How many rows of this cost take a fraction of a millisecond.
pub(crate) fn rows_in_a_piece(cost: usize) -> usize {
    (200_000 / cost).clamp(1, 1024)
}
