//! Reductions, and what is composed of them, as methods. The formulas are in `statistics`.

use super::forward::forward;
use super::promotion::real;
use super::task::{Normalisation, Over, Request, Task};
use super::{Axes, Expr};
use crate::base::element::Scalar;
use crate::base::layout::Shape;

/// Each row is `name(further arguments) task conversion_of_the_axes;`.
macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident($($correction:ident)?) $task:ident $axes:path;)*) => {
        /// Reductions. [`Axes`] says how to name the axes. Results have the same bits on every
        /// device, for every layout, and however many other rows there are.
        impl<'a> Expr<'a> {
            $(
                $(#[$doc])*
                pub fn $name(&self, axes: impl Into<Axes> $(, $correction: f64)?) -> Self {
                    let (name, over) = (stringify!($name), Over::Axes($axes(axes)));
                    let correction = Scalar::new([$($correction,)? 0.0][0]);
                    Request { name, task: Task::$task, over, correction }.of([self.clone()])
                }
            )*
        }

        forward!("Expr": $($name(axes: impl Into<Axes> $(, $correction: f64)?))*);
    };
}

reductions! {
    /// The sum, which is 0 for no elements. Bools and signed integers give i64, and unsigned ones
    /// u64. Floats are added pairwise, the half types in f32.
    sum() Sum Into::into;
    /// The product, which is 1 for no elements, with the dtypes and the order of [`sum`](Self::sum).
    prod() Prod Into::into;
    /// The mean. Bools and integers give f32.
    mean() Mean Into::into;
    /// The mean of the squared deviations from the mean. Bools and integers give f32.
    var() Var Into::into;
    /// [`var`](Self::var) with `n - correction` as the divisor. 1 gives the unbiased estimate.
    var_corrected(correction) Var Into::into;
    /// The square root of [`var`](Self::var).
    std() Std Into::into;
    /// The square root of [`var_corrected`](Self::var_corrected).
    std_corrected(correction) Std Into::into;
    /// The least element. NaN wins, and an empty axis is an error.
    min() Min Into::into;
    /// The greatest element. NaN wins, and an empty axis is an error.
    max() Max Into::into;
    /// The index of the first least element or the first NaN, as an i64. Over several axes it
    /// counts in their row-major order. An empty axis is an error.
    argmin() ArgMin Into::into;
    /// As [`argmin`](Self::argmin), for the greatest element.
    argmax() ArgMax Into::into;
    /// Whether some element is not zero.
    any() Any Into::into;
    /// Whether no element is zero.
    all() All Into::into;
    /// The number of elements that are not zero, as an i64.
    count_nonzero() CountNonzero Into::into;
    /// `log(sum(exp(x)))`, without overflow or underflow on the way. It is -inf for no elements.
    logsumexp() LogSumExp Into::into;
    /// `sqrt(sum(x * x))`, without overflow or underflow on the way.
    norm() Norm Into::into;
    /// `exp(x) / sum(exp(x))`, in the shape of `x`. A row of only -inf gives NaN.
    softmax() Softmax Axes::keep;
    /// `x - logsumexp(x)`, in the shape of `x`, accurate even where it is tiny.
    log_softmax() LogSoftmax Axes::keep;
}

impl<'a> Expr<'a> {
    /// Undoes a broadcast: sums over the axes along which `shape` stretches to this one's.
    pub fn sum_to(&self, shape: impl AsRef<[usize]>) -> Self {
        let over = Over::Shape(Shape::from_slice(shape.as_ref()));
        Request::new("sum_to", Task::Sum, over).of([self.clone()])
    }

    /// `(x - mean(x)) / sqrt(var(x) + epsilon) * weight + bias`, rounded once to the dtype of `x`.
    /// Give 1 and 0 for no weight and no bias. A constant row gives the bias, whatever `epsilon` is.
    pub fn layer_norm(
        &self,
        axes: impl Into<Axes>,
        weight: impl Into<Self>,
        bias: impl Into<Self>,
        epsilon: f64,
    ) -> Self {
        let normalised = self.normalised("layer_norm", axes, Normalisation::new(true, epsilon));
        self.round_like(normalised * weight + bias)
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight`, rounded once to the dtype of `x`. A row of zeros
    /// stays so, whatever `epsilon` is.
    pub fn rms_norm(&self, axes: impl Into<Axes>, weight: impl Into<Self>, epsilon: f64) -> Self {
        let normalised = self.normalised("rms_norm", axes, Normalisation::new(false, epsilon));
        self.round_like(normalised * weight)
    }

    fn normalised(&self, call: &'static str, axes: impl Into<Axes>, how: Normalisation) -> Self {
        Request::new(call, Task::Normalised(how), Over::Axes(Axes::keep(axes))).of([self.clone()])
    }

    /// Rounds `value` to the dtype of this expression's statistics.
    fn round_like(&self, value: Self) -> Self {
        self.dtype().map_or_else(Self::failed, |dtype| value.cast(real(dtype)))
    }
}

forward! {
    "Expr":
    sum_to(shape: impl AsRef<[usize]>)
    cross_entropy(labels: impl Into<Expr<'a>>, ignored: Option<i64>)
    layer_norm(axes: impl Into<Axes>, weight: impl Into<Expr<'a>>, bias: impl Into<Expr<'a>>, epsilon: f64)
    rms_norm(axes: impl Into<Axes>, weight: impl Into<Expr<'a>>, epsilon: f64)
}
