//! The reductions and compositions, as values.

use stridewise::{Axes, Expr};

pub const EPSILON: f64 = 1e-5;

macro_rules! reductions {
    ($($variant:ident $method:ident($($argument:expr),*),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Reduction {
            $($variant,)*
        }

        impl Reduction {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn of<'a>(self, x: impl Into<Expr<'a>>, axes: impl Into<Axes>) -> Expr<'a> {
                match self {
                    $(Self::$variant => x.into().$method(axes $(, $argument)*),)*
                }
            }
        }
    };
}

reductions! {
    Sum sum(),
    Prod prod(),
    Mean mean(),
    Var var(),
    SampleVar var_corrected(1.0),
    Std std(),
    SampleStd std_corrected(1.0),
    Min min(),
    Max max(),
    Argmin argmin(),
    Argmax argmax(),
    Any any(),
    All all(),
    CountNonzero count_nonzero(),
    Logsumexp logsumexp(),
    Norm norm(),
    Softmax softmax(),
    LogSoftmax log_softmax(),
    LayerNorm layer_norm(1, 0, EPSILON),
    RmsNorm rms_norm(1, EPSILON),
}

impl Reduction {
    /// Those that have a scan.
    pub const RUNNING: [Self; 5] = [Self::Sum, Self::Prod, Self::Max, Self::Min, Self::Logsumexp];

    pub fn running<'a>(self, x: impl Into<Expr<'a>>, axis: isize) -> Expr<'a> {
        match self {
            Self::Sum => x.into().cumsum(axis),
            Self::Prod => x.into().cumprod(axis),
            Self::Max => x.into().cummax(axis),
            Self::Min => x.into().cummin(axis),
            Self::Logsumexp => x.into().logcumsumexp(axis),
            _ => panic!("{self:?} has no scan"),
        }
    }

    pub fn keeps_shape(self) -> bool {
        matches!(self, Self::Softmax | Self::LogSoftmax | Self::LayerNorm | Self::RmsNorm)
    }
}
