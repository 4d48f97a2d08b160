//! Centres and their coefficients: the function `f(u) = Σ_j Σ_m h_jm k_m(c_j, u)` that a kernel
//! filter learns.
//!
//! A filter's step is a [`scan`](Dictionary::scan) or an [`evaluate`](Dictionary::evaluate), then
//! its edits, and then [`tidy`](Dictionary::tidy), which alone may move centres.
//!
//! A tree skips the centres whose kernel value is below [`NEGLIGIBLE`]. That changes a prediction
//! by less than `2^-53 Σ|h_jm|`, which is the bound on rounding the terms of a sum of that size.

mod ahead;
mod batches;
mod bucket;
mod budget;
mod distances;
mod expansion;
mod flat;
mod gradient;
mod layout;
mod probes;
mod quantizer;
mod restore;
mod scan;
mod shrink;
mod spec;
mod store;
#[cfg(test)]
mod tests;
mod tile;
mod totals;
mod tree;
mod upkeep;

pub(crate) use budget::{LAST_USED, SIGNIFICANCE};
pub(crate) use expansion::Dictionary;
pub(crate) use layout::LayoutMonitor;
pub(crate) use probes::{Probes, TILE};
pub use quantizer::Quantizer;
pub(crate) use scan::Scan;
pub use spec::Layout;
pub(crate) use spec::{NEGLIGIBLE, Spec, Upkeep};
pub(crate) use store::{Nearest, Slot};
pub(crate) use upkeep::Eviction;
