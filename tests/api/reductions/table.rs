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
    pub fn keeps_shape(self) -> bool {
        matches!(self, Self::Softmax | Self::LogSoftmax | Self::LayerNorm | Self::RmsNorm)
    }
}
