//! A compass search over the settings that the user has left open.

use crate::filters::{Algorithm, Parameter};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Setting {
    /// Of the kernel, in deviations of the inputs.
    Width,
    Regularization,
    AldThreshold,
    /// Searched as `1 - λ`.
    Forgetting,
}

impl Setting {
    /// The width, and the parameters that are `None`.
    pub fn open_in(algorithm: &Algorithm) -> Vec<Self> {
        let is_open = |setting: &Self| {
            matches!(setting.within(&mut algorithm.clone()), Some(Parameter::OptionalReal(None)))
        };
        let parameters =
            [Self::Regularization, Self::AldThreshold, Self::Forgetting].into_iter().filter(is_open);
        [Self::Width].into_iter().chain(parameters).collect()
    }

    fn within(self, algorithm: &mut Algorithm) -> Option<Parameter<'_>> {
        let wanted = match self {
            Self::Width => return None,
            Self::Regularization => "regularization",
            Self::AldThreshold => "ald_threshold",
            Self::Forgetting => "forgetting",
        };
        algorithm.parameters().into_iter().find_map(|(name, parameter)| (name == wanted).then_some(parameter))
    }

    fn value(self, algorithm: &mut Algorithm) -> Option<&mut f64> {
        match self.within(algorithm)? {
            Parameter::Real(value) => Some(value),
            Parameter::OptionalReal(value) => Some(value.get_or_insert_default()),
            _ => None,
        }
    }

    pub fn copy(self, mut source: Algorithm, target: &mut Algorithm) {
        if let Some((source, target)) = self.value(&mut source).zip(self.value(target)) {
            *target = *source;
        }
    }

    /// The factor of one step, and the range within which the filters are numerically sound.
    fn grid(self) -> (f64, f64, f64) {
        match self {
            Self::Width => (1.5, 1e-3, 1e3),
            Self::Regularization => (8.0, 1e-8, 1e3),
            Self::AldThreshold => (8.0, 1e-8, 0.7),
            Self::Forgetting => (8.0, 1e-10, 0.03),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Search {
    /// Each setting has two directions: down, and then up, which smooths.
    pub direction: u64,
    /// The steps in a row that have succeeded, and that have failed.
    pub successes: u64,
    pub failures: u64,
    /// After failing in every direction, the search rests until the history has this many rows.
    pub resumes: u64,
}

impl Search {
    pub fn is_smoothing(&self) -> bool {
        !self.direction.is_multiple_of(2)
    }

    /// Moves one setting.
    pub fn propose(&self, open: &[Setting], width: &mut f64, algorithm: &mut Algorithm) {
        let setting = open[(self.direction / 2) as usize % open.len()];
        let (factor, least, most) = setting.grid();
        // A direction that keeps succeeding is followed in double steps.
        let steps = if self.successes > 0 { 2 } else { 1 };
        let factor = factor.powi(if self.is_smoothing() { steps } else { -steps });
        let moved = |value: f64| (value * factor).clamp(least, most);
        match (setting, setting.value(algorithm)) {
            (Setting::Forgetting, Some(forgetting)) => *forgetting = 1.0 - moved(1.0 - *forgetting),
            (_, Some(value)) => *value = moved(*value),
            (_, None) => *width = moved(*width),
        }
    }

    pub fn record(&mut self, open: &[Setting], rows: u64, has_succeeded: bool) {
        if has_succeeded {
            self.successes += 1;
            self.failures = 0;
            return;
        }
        // After a success, the other direction leads back.
        self.direction = if std::mem::take(&mut self.successes) > 0 {
            (self.direction | 1) + 1
        } else {
            self.direction + 1
        };
        self.failures += 1;
        if self.failures >= 2 * open.len() as u64 {
            self.failures = 0;
            self.resumes = 2 * rows;
        }
    }
}
