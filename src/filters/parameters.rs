//! The form that every algorithm's parameters share.

/// One parameter, for reading and writing it by name.
#[derive(PartialEq)]
pub(crate) enum Parameter<'a> {
    Real(&'a mut f64),
    Count(&'a mut usize),
    OptionalReal(&'a mut Option<f64>),
    OptionalCount(&'a mut Option<usize>),
}

macro_rules! kinds {
    ($($kind:ident($type:ty)),*) => {$(
        impl<'a> From<&'a mut $type> for Parameter<'a> {
            fn from(field: &'a mut $type) -> Self {
                Self::$kind(field)
            }
        }
    )*};
}
kinds!(Real(f64), Count(usize), OptionalReal(Option<f64>), OptionalCount(Option<usize>));

/// Declares an algorithm's public struct, with each field's default beside it.
macro_rules! parameters {
    (
        $(#[$doc:meta])*
        $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty = $default:expr,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(
                $(#[$field_doc])*
                #[doc = concat!("Default: `", stringify!($default), "`.")]
                pub $field: $type,
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $name {
            pub(crate) fn parameters(&mut self) -> Vec<(&'static str, $crate::filters::Parameter<'_>)> {
                vec![$((stringify!($field), (&mut self.$field).into())),*]
            }
        }
    };
}
pub(super) use parameters;
