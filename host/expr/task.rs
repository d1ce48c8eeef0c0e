//! What a request asks for. `request.rs` gives its dtype and shape, and `statistics.rs` its formula.

use super::axes::Axes;
use crate::base::element::Scalar;
use crate::base::layout::Shape;
use crate::job::scatter::Rule;

/// A request is a part of the plan cache's key, so it must hold all that its formula depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub(super) name: &'static str,
    pub(super) task: Task,
    pub(super) over: Over,
    pub(super) correction: Scalar,
}

/// What is made of the rows of the first operand. Only a few have a second.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Task {
    Sum,
    Prod,
    Mean,
    Var,
    Std,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    CountNonzero,
    LogSumExp,
    Norm,
    Softmax,
    LogSoftmax,
    /// The result of `layer_norm` or `rms_norm` before its weight, in the working type.
    Normalised(Normalisation),
    /// For each row, the factor in the gradient of that.
    Gain(Normalisation),
    /// Each row over its norm, in the working type.
    Direction,
    /// For each element, the sum of the rest of its row. Its own size costs that no digit.
    SumOfOthers,
    /// For each element, the product of the rest of its row, which must have no zero.
    ProductOfOthers,
    /// For each row, a finite number to take off a second operand of the same shape. Where one element
    /// has nearly all of the softmax, that number is close to the element's value in the second.
    SoftmaxPivot,
    /// The length of a row, in the operand's working type.
    Len,
    /// 1, for an operand of one element: where a gradient starts.
    Seed,
    /// Whether each element's position in its row is the second operand.
    IsLabel,
    CrossEntropy(Option<i64>),
    /// The second operand, once each of its labels is found to be this ignored one or within a row.
    Labels(Option<i64>),
    Gather(Gather),
    Scan(Scan),
    /// An index for each row. The second operand has the noise, by row and then by index.
    Categorical,
    Sort(Sort),
    /// Where each element of the second operand belongs in a sorted row.
    Search(Side),
    Scatter(Scatter),
    /// The second operand, which has the shape that a reduction would give, repeated along each row.
    Spread,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scan {
    Sum(Direction),
    Prod,
    Extreme(Extreme),
    LogSumExp,
    /// Where the running extreme was first met.
    Position(Extreme),
    /// A running sum whose terms are weighted by a second operand, of keys that never fall along a row.
    Weighted(Weights, Direction),
    /// See `cumprod.rs`.
    ProdDerivative(Direction),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn reversed(self) -> Self {
        if self == Self::Forward { Self::Backward } else { Self::Forward }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extreme {
    Min,
    Max,
}

/// How a term's weight follows from the distance `d` between its key and that of the result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Weights {
    /// 1 if `d` is 0, and else 0.
    Ties,
    /// `exp(-d)`.
    Exponential,
}

/// The axes of the first operand that make up its rows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Over {
    Axes(Axes),
    /// Those along which this shape was broadcast.
    Shape(Shape),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Values(Sorting),
    Indices(Sorting),
    Quantile(Scalar),
    /// Each element's weight in that quantile, in the working type.
    Shares(Scalar),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Sorting {
    pub is_descending: bool,
    /// How many of a row's first values are wanted. None for all.
    pub keep: Option<usize>,
}

/// Where [`searchsorted`](crate::Expr::searchsorted) puts a value among those that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

/// What a request makes of its indices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gather {
    Take,
    TakeAlongAxis,
    /// `take`, with the first slice for an index out of range.
    TakeUnchecked,
    /// Whether each element of `take`'s result has an index in range.
    IsInRange,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Normalisation {
    /// Whether the mean is taken off first.
    pub is_centred: bool,
    pub epsilon: Scalar,
}

/// A scatter names its axis itself, since that is the result's and not its first operand's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scatter {
    /// Of values and indices. Without a `size`, a third operand lends that of its axis. Unless
    /// `is_checked`, the values of an index out of range are dropped.
    Reduce {
        rule: Rule,
        along: IndexedAxis,
        size: Option<usize>,
        is_checked: bool,
    },
    /// Of a target, indices and values.
    Put(IndexedAxis),
    /// For each write of a put with this target and these indices, whether no later one undoes it.
    IsLastWrite(IndexedAxis),
    Bincount(usize),
    /// Of elements and edges.
    Histogram,
    /// Of a mask that has so many true elements.
    PositionsOfTrue(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct IndexedAxis {
    /// As the caller gave it.
    pub axis: i128,
    /// Whether indices name elements, as in `take_along_axis`, or else slices, as in `take`.
    pub names_elements: bool,
}
