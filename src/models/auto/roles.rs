//! The members of the mixture. Each role keeps its record while the filter that plays it is rebuilt.

use crate::filters::{Algorithm, Krlst, Rls};

pub(crate) struct Role {
    pub name: &'static str,
    pub kind: Kind,
    pub forgetting: f64,
    pub regularization: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Linear in the inputs, with a bias.
    Linear,
    /// The same, with the last target as one more input.
    Autoregressive,
    /// The change in the target, linear in the change in the inputs.
    Differences,
    /// A constant.
    Level,
    Kernel(Bumps),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Bumps {
    /// As a fraction of the median distance between inputs.
    pub width: f64,
    pub centers: usize,
    /// Whether it learns only what a fixed linear fit leaves.
    pub on_residual: bool,
    /// Whether each feature's width follows its relevance.
    pub is_selective: bool,
    /// Whether the kernel is a Matérn, which suits steps and kinks, and not a Gaussian.
    pub is_rough: bool,
    /// Whether it is made for excursions: it learns the change from the last target, and `width` is
    /// a fraction of the inputs' whole extent.
    pub is_panoramic: bool,
}

const fn role(name: &'static str, kind: Kind, forgetting: f64, regularization: f64) -> Role {
    Role { name, kind, forgetting, regularization }
}

const fn plain(width: f64, centers: usize) -> Bumps {
    Bumps { width, centers, on_residual: false, is_selective: false, is_rough: false, is_panoramic: false }
}

const fn selective(width: f64, centers: usize) -> Bumps {
    Bumps { is_selective: true, ..plain(width, centers) }
}

/// They learn from everything since the last lasting change. The first gives the fixed linear fit.
pub(crate) const VETERANS: &[Role] = &[
    role("linear", Kind::Linear, 0.9999, 1e-2),
    role("linear, tracking", Kind::Linear, 0.98, 1.0),
    role("autoregressive", Kind::Autoregressive, 0.998, 0.3),
    role("differences", Kind::Differences, 0.997, 1.0),
    role("level", Kind::Level, 0.998, 1.0),
    role("kernel, precise", Kind::Kernel(Bumps { on_residual: true, ..plain(1.0, 200) }), 1.0, 1e-4),
    role("kernel, detailed", Kind::Kernel(selective(0.5, 150)), 1.0, 3e-3),
    role("kernel, smooth", Kind::Kernel(Bumps { on_residual: true, ..selective(1.0, 70) }), 0.9999, 0.1),
    role("kernel, rough", Kind::Kernel(Bumps { is_rough: true, ..selective(0.4, 90) }), 0.9999, 0.03),
    role("kernel, tracking", Kind::Kernel(plain(1.0, 60)), 0.998, 3e-3),
];

/// They know only the latest rows, and show when the veterans are out of date.
pub(crate) const SCOUTS: &[Role] = &[
    role("linear, recent", Kind::Linear, 0.99, 1.0),
    role("kernel, recent", Kind::Kernel(plain(0.7, 30)), 0.99, 0.02),
];

/// They outlive the changes, and so remember rare excursions that the veterans have not seen.
pub(crate) const ELDERS: &[Role] = &[role(
    "kernel, panoramic",
    Kind::Kernel(Bumps { is_rough: true, is_panoramic: true, ..plain(0.5, 40) }),
    0.9999,
    0.02,
)];

/// The filter that measures the relevance of the features.
pub(super) const PILOT: Role = role("pilot", Kind::Kernel(plain(0.7, 70)), 1.0, 0.05);

impl Role {
    pub fn algorithm(&self) -> Algorithm {
        let Self { forgetting, regularization, .. } = *self;
        match self.kind {
            Kind::Kernel(_) => Krlst { forgetting, regularization }.into(),
            _ => Rls { forgetting, regularization }.into(),
        }
    }

    /// How many inputs its filter has.
    pub fn inputs(&self, features: usize, outputs: usize) -> usize {
        match self.kind {
            Kind::Linear => features + 1,
            Kind::Autoregressive => features + outputs + 1,
            Kind::Differences | Kind::Kernel(_) => features,
            Kind::Level => 1,
        }
    }
}
