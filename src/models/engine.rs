//! What runs inside a model once it knows the shape of its samples.

pub(super) type Engine = crate::filters::Running;
