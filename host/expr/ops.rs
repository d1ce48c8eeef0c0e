//! Every operation as a function. Each is also a method of [`Expr`], tensors and views.
//!
//! Operands are tensors, views, Rust scalars or expressions. They broadcast by NumPy's rule.

use std::fmt;
use std::str::FromStr;

use stridewise_kernels::bitcast::{from_bits, to_bits};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::registry::{OPERATIONS, Operation};

use crate::base::error::{Error, Result, ensure, error};
use crate::expr::Expr;
use crate::expr::forward::forward;

macro_rules! public_forms {
    ($($(#[$doc:meta])* $variant:ident $name:ident($first:ident: $first_type:ident
        $(, $arg:ident: $type:ident)*) -> $out:ident $body:tt)*) => {
        /// An operation as a value, for choosing one at run time. It parses from its name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            $($(#[$doc])* $variant,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        $(
            $(#[$doc])*
            pub fn $name<'a>($first: impl Into<Expr<'a>> $(, $arg: impl Into<Expr<'a>>)*) -> Expr<'a> {
                Op::$variant.apply([$first.into() $(, $arg.into())*])
            }
        )*

        /// The operations of [`ops`](crate::ops), with `self` as the first operand.
        impl<'a> Expr<'a> {
            $(
                #[doc = concat!("See [`ops::", stringify!($name), "`](", stringify!($name), "()).")]
                pub fn $name(&self $(, $arg: impl Into<Self>)*) -> Self {
                    $name(self $(, $arg)*)
                }
            )*
        }

        forward!("self": $($name($($arg: impl Into<Expr<'a>>),*))*);
    };
}

stridewise_kernels::for_each_operation!(public_forms);

/// Converts to `dtype`. See [`Expr::cast`].
#[doc(alias = "astype")]
pub fn cast<'a>(x: impl Into<Expr<'a>>, dtype: DType) -> Expr<'a> {
    x.into().cast(dtype)
}

/// The same bits as another dtype of the same size, which must not be bool.
///
/// The sign and payload of a NaN that an operation made differ between devices, and this shows them.
#[doc(alias = "reinterpret", alias = "to_bits", alias = "from_bits")]
pub fn bitcast<'a>(x: impl Into<Expr<'a>>, dtype: DType) -> Expr<'a> {
    let x = x.into();
    let reinterpret = |from: DType| {
        ensure!(from.size() == dtype.size(), DType, "bitcast: {from} and {dtype} differ in size");
        ensure!(dtype != DType::Bool, DType, "bitcast: not every byte is a bool; use cast");
        // The first cast rounds a Rust scalar to the dtype that it stands for.
        let steps = to_bits(from).into_iter().chain(from_bits(dtype));
        Ok(steps.fold(x.cast(from), |x, step| Expr::function(step, [x])).cast(dtype))
    };
    x.dtype().and_then(reinterpret).unwrap_or_else(Expr::failed)
}

impl Expr<'_> {
    /// See [`ops::bitcast`](bitcast).
    pub fn bitcast(&self, dtype: DType) -> Self {
        bitcast(self, dtype)
    }
}

forward!("Expr": cast(dtype: DType) bitcast(dtype: DType) detach());

impl Op {
    fn operation(self) -> &'static Operation {
        &OPERATIONS[self as usize]
    }

    /// The name of the operation's function, such as `"floor_divide"`.
    pub fn name(self) -> &'static str {
        self.operation().name
    }

    /// The number of operands.
    pub fn arity(self) -> usize {
        self.operation().promoted.len()
    }

    /// Applies the operation. A wrong number of operands is an error when the result runs.
    pub fn apply<'a>(self, operands: impl IntoIterator<Item = impl Into<Expr<'a>>>) -> Expr<'a> {
        Expr::operation(self.operation(), operands.into_iter().map(Into::into))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Op {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().copied().find(|op| op.name() == name);
        found.ok_or_else(|| error!(Argument, "there is no operation called {name:?}"))
    }
}
