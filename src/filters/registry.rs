//! Turns the list of algorithms into the two enums through which models use and save them.

use super::{Filter, State};
use crate::batch::{Batch, Sample};
use crate::dictionary::Probes;
use crate::error::Result;

/// A filter together with its state, whatever the algorithm. See [`Filter`] for the methods.
pub(crate) trait Learner: Send + Sync {
    fn state(&self) -> &dyn State;
    fn step(&mut self, sample: &mut Sample) -> Result<()>;
    fn advance(&mut self, batch: &mut Batch) -> Result<usize>;
    fn is_parallel(&self) -> bool;
    fn deviations(&self, rows: &[f64], deviations: &mut [f64]) -> Option<()>;
    fn step_probed(&mut self, sample: &mut Sample, probes: &mut Probes) -> Result<bool>;
}

impl<F: Filter> Learner for (F, F::State) {
    fn state(&self) -> &dyn State {
        &self.1
    }

    fn step(&mut self, sample: &mut Sample) -> Result<()> {
        sample.specialised(
            #[inline(always)]
            |sample| self.0.step(&mut self.1, sample),
        )
    }

    fn advance(&mut self, batch: &mut Batch) -> Result<usize> {
        self.0.advance(&mut self.1, batch)
    }

    fn deviations(&self, rows: &[f64], deviations: &mut [f64]) -> Option<()> {
        self.0.deviations(&self.1, rows, deviations)
    }

    fn is_parallel(&self) -> bool {
        self.0.is_parallel(&self.1)
    }

    fn step_probed(&mut self, sample: &mut Sample, probes: &mut Probes) -> Result<bool> {
        self.0.step_probed(&mut self.1, sample, probes)
    }
}

macro_rules! register {
    ($($module:ident::$name:ident,)*) => {
        $(pub use $module::$name;)*

        /// Any of the algorithms, with its parameters.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Algorithm {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)*
        }

        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub(crate) enum Running {
            $($name(Box<($name, <$name as Filter>::State)>),)*
        }

        $(impl From<$name> for Algorithm {
            fn from(parameters: $name) -> Self {
                Self::$name(parameters)
            }
        })*

        impl Algorithm {
            pub(crate) fn family(&self) -> Family {
                match self { $(Self::$name(_) => $name::FAMILY,)* }
            }

            pub(crate) fn check(&self, max_centers: Option<usize>) -> Result<()> {
                match self { $(Self::$name(filter) => filter.check(max_centers),)* }
            }

            pub(crate) fn upkeep(&self, layout: Layout) -> Upkeep {
                match self { $(Self::$name(filter) => filter.upkeep(layout),)* }
            }

            pub(crate) fn start(&self, spec: crate::dictionary::Spec) -> Result<Running> {
                Ok(match self {
                    $(Self::$name(filter) => Running::$name(Box::new((filter.clone(), State::new(spec)?))),)*
                })
            }
        }

        impl Running {
            #[inline]
            pub fn learner(&self) -> &dyn Learner {
                match self { $(Self::$name(running) => &**running,)* }
            }

            #[inline]
            pub fn learner_mut(&mut self) -> &mut dyn Learner {
                match self { $(Self::$name(running) => &mut **running,)* }
            }

            pub fn algorithm(&self) -> Algorithm {
                match self { $(Self::$name(running) => Algorithm::$name(running.0.clone()),)* }
            }

            /// Whether a loaded filter is whole, and is what `algorithm` would have learned on `spec`.
            pub fn follows(&self, algorithm: &Algorithm, spec: &crate::dictionary::Spec) -> bool {
                let state = self.learner().state();
                self.algorithm() == *algorithm
                    && state.function().follows(spec)
                    && state.is_whole()
                    && match self { $(Self::$name(running) => running.0.fits(&running.1),)* }
            }

            /// Takes on new parameters, if the state still means the same under them.
            pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
                match (self, algorithm) {
                    $((Self::$name(running), Algorithm::$name(filter)) if filter.continues(&running.0) => {
                        running.0 = filter.clone();
                        true
                    })*
                    _ => false,
                }
            }
        }
    };
}
pub(super) use register;
