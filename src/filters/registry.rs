//! Turns the list of algorithms into the two enums through which models use them.
//!
//! `Auto` is only named here. It is made of several filters, so what runs it is among the models.

use super::{Filter, State};
use crate::data::{Batch, Sample};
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
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Algorithm {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)*
            /// See [`Auto`].
            Auto(Auto),
        }

        /// A filter with its resolved parameters and its state.
        #[derive(Clone, Debug)]
        pub(crate) enum Running {
            $($name(Box<($name, <$name as Filter>::State)>),)*
        }

        $(impl From<$name> for Algorithm {
            fn from(parameters: $name) -> Self {
                Self::$name(parameters)
            }
        })*

        impl From<Auto> for Algorithm {
            fn from(parameters: Auto) -> Self {
                Self::Auto(parameters)
            }
        }

        impl Algorithm {
            /// The algorithm of this name, with its default parameters.
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some($name::default().into()),)*
                    "Auto" => Some(Auto::default().into()),
                    _ => None,
                }
            }

            pub(crate) fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)*
                    Self::Auto(_) => "Auto",
                }
            }

            pub(crate) fn parameters(&mut self) -> Vec<(&'static str, Parameter<'_>)> {
                match self {
                    $(Self::$name(filter) => filter.parameters(),)*
                    Self::Auto(auto) => auto.parameters(),
                }
            }

            pub(crate) fn family(&self) -> Family {
                match self {
                    $(Self::$name(_) => $name::FAMILY,)*
                    Self::Auto(_) => Family::Ensemble,
                }
            }

            pub(crate) fn check(&self, max_centers: Option<usize>) -> Result<()> {
                match self {
                    $(Self::$name(filter) => filter.check(max_centers),)*
                    Self::Auto(_) => Ok(()),
                }
            }

            pub(crate) fn upkeep(&self, layout: Layout) -> Upkeep {
                match self {
                    $(Self::$name(filter) => filter.upkeep(layout),)*
                    Self::Auto(_) => Upkeep::Manual,
                }
            }

            /// The same algorithm with the default parameters that it has on `spec`.
            pub(crate) fn with_defaults(&self, spec: &Spec) -> Self {
                match self {
                    $(Self::$name(_) => $name::default().resolved(spec).into(),)*
                    Self::Auto(_) => self.clone(),
                }
            }

            /// A filter that has learned nothing.
            pub(crate) fn start(&self, spec: Spec) -> Result<Running> {
                Ok(match self {
                    $(Self::$name(filter) => Running::$name(Box::new((filter.resolved(&spec), State::new(spec)?))),)*
                    Self::Auto(_) => return Err($crate::error::Error::invalid(format_args!("Auto is not a single filter"))),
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

            #[inline]
            pub fn function(&self) -> Function<'_> {
                match self { $(Self::$name(running) => running.1.function(),)* }
            }

            pub fn algorithm(&self) -> Algorithm {
                match self { $(Self::$name(running) => Algorithm::$name(running.0.clone()),)* }
            }

            /// Takes on new parameters, if the state still means the same under them.
            pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
                match (self, algorithm) {
                    $((Self::$name(running), Algorithm::$name(filter)) if filter.continues(&running.0) => {
                        let spec = running.1.function().dictionary().map(|dictionary| dictionary.spec());
                        running.0 = spec.map_or_else(|| filter.clone(), |spec| filter.resolved(spec));
                        true
                    })*
                    _ => false,
                }
            }
        }
    };
}
pub(super) use register;
