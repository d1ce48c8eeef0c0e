//! The layout methods as values. Views and expressions apply the same ones.

use std::ops::{Bound, Range, RangeBounds};

use smallvec::{SmallVec, smallvec};

use super::error::{Result, ensure, error};
use super::integer::{Integer, position};
use super::layout::{Layout, MAX_RANK, Shape, Strides, checked_len};

/// Axes and indices are as the caller gave them, and so may count from the end.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    Slice {
        axis: i128,
        range: (Bound<usize>, Bound<usize>),
        step: i128,
    },
    /// The part of an axis before an index, or that from the index on.
    SplitAt {
        axis: i128,
        index: usize,
        is_second: bool,
    },
    Index {
        axis: i128,
        index: i128,
    },
    Permute(Axes),
    Transpose(i128, i128),
    Flip(i128),
    Unsqueeze(i128),
    Squeeze(i128),
    Flatten(Bound<i128>, Bound<i128>),
    Reshape(Shape),
    Along {
        rank: usize,
        axes: Axes,
    },
    BroadcastTo(Shape),
    Windows {
        axis: i128,
        size: usize,
        step: usize,
    },
}

type Axes = SmallVec<[i128; 4]>;

pub(crate) fn listed<A: Integer>(axes: impl AsRef<[A]>) -> Axes {
    axes.as_ref().iter().map(|axis| axis.wide()).collect()
}

/// The position of `axis` in `shape`. The error names `call`.
pub(crate) fn axis_of(call: &str, axis: i128, shape: &[usize]) -> Result<usize> {
    position(axis, shape.len())
        .ok_or_else(|| error!(Shape, "{call}: shape {shape:?} has no axis {axis}"))
}

/// The position that a new `axis` would have in `shape`. The error names `call`.
pub(crate) fn new_axis_of(call: &str, axis: i128, shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() < MAX_RANK, Limit, "{call}: rank {MAX_RANK} is already at the limit");
    let own = position(axis, shape.len() + 1);
    own.ok_or_else(|| error!(Shape, "{call}: shape {shape:?} has no place for an axis {axis}"))
}

/// The ranges of [`chunks`](crate::TensorView::chunks) along an axis of `shape`.
pub(crate) fn chunk_ranges(
    axis: i128,
    size: usize,
    shape: &[usize],
) -> Result<impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + use<>> {
    let len = shape[axis_of("chunks", axis, shape)?];
    ensure!(size != 0, Argument, "chunks: the size is 0");
    Ok((0..len).step_by(size).map(move |start| start..start + size.min(len - start)))
}

/// The positions of `axes` among `rank`, if they are all different and there are `count`.
pub(crate) fn distinct(axes: &[i128], rank: usize, count: usize) -> Option<Shape> {
    let own: Shape = axes.iter().map(|&axis| position(axis, rank)).collect::<Option<_>>()?;
    let are_distinct = (0..own.len()).all(|at| !own[..at].contains(&own[at]));
    (are_distinct && own.len() == count).then_some(own)
}

/// The ends of a range, of which an open one is 0 or `len`. They are not checked.
fn ends((start, end): (Bound<i128>, Bound<i128>), len: usize) -> Range<i128> {
    let resolved = |end: i128| if end < 0 { end + len as i128 } else { end };
    let start = match start {
        Bound::Included(start) => resolved(start),
        Bound::Excluded(start) => resolved(start) + 1,
        Bound::Unbounded => 0,
    };
    match end {
        Bound::Included(end) => start..resolved(end) + 1,
        Bound::Excluded(end) => start..resolved(end),
        Bound::Unbounded => start..len as i128,
    }
}

/// The range, if it lies within `len`.
fn within(Range { start, end }: &Range<i128>, len: usize) -> Option<Range<usize>> {
    [0, *start, *end, len as i128].is_sorted().then_some(*start as usize..*end as usize)
}

impl Method {
    pub fn slice(axis: impl Integer, range: impl RangeBounds<usize>, step: impl Integer) -> Self {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        Self::Slice { axis: axis.wide(), range, step: step.wide() }
    }

    /// For each element of the result, its row-major index in an operand of `shape`.
    pub fn indices(&self, shape: &[usize]) -> Result<Layout> {
        let mut layout = Layout::row_major(shape)?;
        self.apply(&mut layout).map(|()| layout)
    }

    pub fn apply(&self, layout: &mut Layout) -> Result<()> {
        let (shape, rank) = (&layout.shape, layout.rank());
        match *self {
            Self::Slice { axis, range: (start, end), step } => {
                let own = axis_of("slice", axis, shape)?;
                ensure!(step != 0, Argument, "slice: the step is 0");
                let range = ends((start.map(|at| at as _), end.map(|at| at as _)), shape[own]);
                let range = within(&range, shape[own]).ok_or_else(|| {
                    error!(
                        Shape,
                        "slice: {range:?} is not a range within axis {axis} of shape {shape:?}"
                    )
                })?;
                layout.slice(own, range, step.min(isize::MAX as i128) as isize);
            }
            Self::SplitAt { axis, index, is_second } => {
                let own = axis_of("split_at", axis, shape)?;
                ensure!(
                    index <= shape[own],
                    Shape,
                    "split_at: {index} is past the end of axis {axis} of shape {shape:?}"
                );
                layout.slice(own, if is_second { index..shape[own] } else { 0..index }, 1);
            }
            Self::Index { axis, index } => {
                let own = axis_of("index", axis, shape)?;
                let index = position(index, shape[own]).ok_or_else(|| {
                    error!(Shape, "index: {index} is outside axis {axis} of shape {shape:?}")
                })?;
                layout.index(own, index);
            }
            Self::Permute(ref axes) => {
                let own = distinct(axes, rank, rank).ok_or_else(|| {
                    error!(
                        Shape,
                        "permute: {axes:?} does not name each axis of shape {shape:?} once"
                    )
                })?;
                *layout = layout.with_axes(own.into_iter());
            }
            Self::Transpose(a, b) => {
                let (a, b) = (axis_of("transpose", a, shape)?, axis_of("transpose", b, shape)?);
                layout.shape.swap(a, b);
                layout.strides.swap(a, b);
            }
            Self::Flip(axis) => layout.flip(axis_of("flip", axis, shape)?),
            Self::Unsqueeze(axis) => {
                let own = new_axis_of("unsqueeze", axis, shape)?;
                layout.shape.insert(own, 1);
                layout.strides.insert(own, 0);
            }
            Self::Squeeze(axis) => {
                let own = axis_of("squeeze", axis, shape)?;
                ensure!(
                    shape[own] == 1,
                    Shape,
                    "squeeze: axis {axis} of shape {shape:?} does not have size 1"
                );
                layout.index(own, 0);
            }
            Self::Flatten(start, end) => {
                let axes = ends((start, end), rank);
                let axes = within(&axes, rank).ok_or_else(|| {
                    error!(Shape, "flatten: {axes:?} is not a range of the axes of shape {shape:?}")
                })?;
                let (mut shape, first) = (shape.clone(), axes.start);
                let merged = shape.drain(axes).product();
                shape.insert(first, merged);
                layout.reshape("flatten", &shape)?;
            }
            Self::Reshape(ref shape) => layout.reshape("reshape", shape)?,
            Self::Along { rank: wanted, ref axes } => {
                ensure!(
                    wanted <= MAX_RANK,
                    Limit,
                    "along: rank {wanted} is above the limit of {MAX_RANK}"
                );
                let own = distinct(axes, wanted, rank).ok_or_else(|| {
                    error!(
                        Shape,
                        "along: shape {shape:?} needs {rank} different axes below {wanted}, not {axes:?}"
                    )
                })?;
                let (mut laid, mut strides): (Shape, Strides) =
                    (smallvec![1; wanted], smallvec![0; wanted]);
                for (old, new) in own.into_iter().enumerate() {
                    (laid[new], strides[new]) = (shape[old], layout.strides[old]);
                }
                (layout.shape, layout.strides) = (laid, strides);
            }
            Self::BroadcastTo(ref shape) => layout.broadcast_to(shape)?,
            Self::Windows { axis, size, step } => {
                let own = axis_of("windows", axis, shape)?;
                ensure!(size != 0 && step != 0, Argument, "windows: the size or the step is 0");
                ensure!(
                    size <= shape[own],
                    Shape,
                    "windows: {size} is more than axis {axis} of shape {shape:?} has"
                );
                let starts = 0..shape[own] - size + 1;
                layout.push(size, layout.strides[own]);
                layout.slice(own, starts, step.min(isize::MAX as usize) as isize);
                checked_len(&layout.shape)?;
            }
        }
        Ok(())
    }
}

/// Gives `$then` the layout methods that keep elements apart, and then those that may repeat them. Each
/// is its docs, its name, its generics and arguments, and the [`Method`] that it applies.
macro_rules! for_each_layout_method {
    ($then:ident) => {
        $then! {
            {
                /// Keeps `range` of `axis`.
                slice[](axis: impl Integer, range: impl RangeBounds<usize>) = Method::slice(axis, range, 1);
                /// Keeps every `step`-th index in `range` of `axis`. A negative step starts from the range's
                /// last index, so `slice_step(axis, .., -1)` reverses the axis.
                slice_step[](axis: impl Integer, range: impl RangeBounds<usize>, step: impl Integer) =
                    Method::slice(axis, range, step);
                /// Fixes `axis` at `index` and drops it.
                index[](axis: impl Integer, index: impl Integer) =
                    Method::Index { axis: axis.wide(), index: index.wide() };
                /// Reorders the axes: new axis `i` is old axis `axes[i]`.
                permute[A: Integer](axes: impl AsRef<[A]>) = Method::Permute(listed(axes));
                /// Swaps two axes.
                #[doc(alias = "swapaxes")]
                transpose[](a: impl Integer, b: impl Integer) = Method::Transpose(a.wide(), b.wide());
                /// Reverses `axis`.
                flip[](axis: impl Integer) = Method::Flip(axis.wide());
                /// Adds an axis of size 1, which becomes `axis`.
                #[doc(alias = "expand_dims")]
                unsqueeze[](axis: impl Integer) = Method::Unsqueeze(axis.wide());
                /// Drops `axis`, whose size must be 1.
                squeeze[](axis: impl Integer) = Method::Squeeze(axis.wide());
                /// Merges a range of axes into one, so `flatten(..)` gives a vector. Fails where
                /// [`reshape`](Self::reshape) would.
                flatten[](axes: impl AxisRange) = Method::Flatten(axes.bounds().0, axes.bounds().1);
                /// The same elements in row-major order under another shape, of which one size may be
                /// [`INFER`](crate::INFER). A view fails where that needs a copy, and an expression never does.
                reshape[](shape: impl AsRef<[usize]>) = Method::Reshape(shape.as_ref().into());
                /// Lays the axes on chosen ones of a larger operand: the result has `rank` axes, of which
                /// `axes[i]` is the old axis `i` and the others have size 1.
                along[A: Integer](rank: usize, axes: impl AsRef<[A]>) = Method::Along { rank, axes: listed(axes) };
            }
            {
                /// Repeats the elements to fill `shape`, by NumPy's rule. Operators do this by themselves.
                broadcast_to[](shape: impl AsRef<[usize]>) = Method::BroadcastTo(shape.as_ref().into());
                /// The runs of `size` indices along `axis` that start `step` apart, as far as they fit. That
                /// axis then counts the runs, and a new last axis goes along each.
                #[doc(alias = "unfold", alias = "sliding_window_view")]
                windows[](axis: impl Integer, size: usize, step: usize) =
                    Method::Windows { axis: axis.wide(), size, step };
            }
        }
    };
}

pub(crate) use for_each_layout_method;
