//! Joins. Each is made of slices of its operands, laid end to end along one axis at a time.

use std::sync::Arc;

use stridewise_kernels::dtype::{DType, is_storage_only, kind_of};

use super::Expr;
use super::forward::forward;
use super::node::Node;
use super::promotion::{default_for, promote};
use super::term::{Border, Deferred, Join, Term};
use crate::base::error::{Result, ensure, error};
use crate::base::fp8::ensure_computable;
use crate::base::integer::Integer;
use crate::base::layout::{Layout, Shape, checked_len};
use crate::base::method::{axis_of, new_axis_of};

/// Joins tensors, views or expressions end to end along `axis`.
///
/// Their other sizes must be equal, and their dtypes promote as in [`select`](Expr::select). Each part
/// is computed straight into its place, and evaluating the join gives a row-major tensor.
///
/// ```
/// # use stridewise::{Tensor, concat};
/// let x = Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?;
/// assert_eq!(concat(0, [&x, &x]).shape()?, [4, 2]);
/// let joined = concat(-1, [-&x, x.slice(1, 1..)?.into()]).eval()?;
/// assert_eq!(joined.to_vec::<i32>()?, [-1, -2, 2, -3, -4, 4]);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[doc(alias = "cat", alias = "concatenate")]
pub fn concat<'a>(
    axis: impl Integer,
    parts: impl IntoIterator<Item = impl Into<Expr<'a>>>,
) -> Expr<'a> {
    promoted(Join::Concat(axis.wide()), parts.into_iter().map(Into::into).collect())
}

/// Joins parts of one shape along a new axis, which becomes `axis`. Otherwise like [`concat()`].
pub fn stack<'a>(
    axis: impl Integer,
    parts: impl IntoIterator<Item = impl Into<Expr<'a>>>,
) -> Expr<'a> {
    promoted(Join::Stack(axis.wide()), parts.into_iter().map(Into::into).collect())
}

impl<'a> Expr<'a> {
    /// Adds a border of `value`, which is converted as [`assign`](crate::ViewMut::assign) does.
    /// `widths` has a pair for each axis, from the first: how many indices to add before it and after it.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![1, 2, 3], [3])?;
    /// assert_eq!(x.pad([(2, 1)], 0).eval()?.to_vec::<i32>()?, [0, 0, 1, 2, 3, 0]);
    /// assert_eq!(x.pad_edge([(2, 1)]).eval()?.to_vec::<i32>()?, [1, 1, 1, 2, 3, 3]);
    /// assert_eq!(x.pad_wrap([(2, 1)]).eval()?.to_vec::<i32>()?, [2, 3, 1, 2, 3, 1]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, value: impl Into<Self>) -> Self {
        let convert = |value: Self| {
            let (from, to) = (value.dtype()?, self.dtype()?);
            ensure!(
                kind_of(from) <= kind_of(to),
                DType,
                "pad: a border of {from} for {to} needs a cast"
            );
            Ok(value.converted("pad", to))
        };
        let value = convert(value.into()).unwrap_or_else(Self::failed);
        joined(Join::Pad(widths.as_ref().into(), Border::Constant), vec![self.settled(), value])
    }

    /// Like [`pad`](Self::pad), with the nearest element repeated in the border.
    pub fn pad_edge(&self, widths: impl AsRef<[(usize, usize)]>) -> Self {
        joined(Join::Pad(widths.as_ref().into(), Border::Edge), vec![self.settled()])
    }

    /// Like [`pad`](Self::pad), with each axis continued from its other end, as often as needed.
    pub fn pad_wrap(&self, widths: impl AsRef<[(usize, usize)]>) -> Self {
        joined(Join::Pad(widths.as_ref().into(), Border::Wrap), vec![self.settled()])
    }

    /// Moves index `i` of `axis` to `i + shift`, modulo its size.
    pub fn roll(&self, axis: impl Integer, shift: impl Integer) -> Self {
        joined(Join::Roll { axis: axis.wide(), shift: shift.wide() }, vec![self.settled()])
    }

    /// A cast that refuses a Rust integer which `dtype` does not hold. The error names `call`.
    pub(super) fn converted(&self, call: &'static str, dtype: DType) -> Self {
        match self.node() {
            Ok(node) if node.dtype == dtype && !node.is_weak && !node.is_unrounded => self.clone(),
            _ => Self::over([self.clone()], |args| Node::new(Term::CheckedCast(call), dtype, args)),
        }
    }
}

forward! {
    "Expr":
    pad(widths: impl AsRef<[(usize, usize)]>, value: impl Into<Expr<'a>>)
    pad_edge(widths: impl AsRef<[(usize, usize)]>)
    pad_wrap(widths: impl AsRef<[(usize, usize)]>)
    roll(axis: impl Integer, shift: impl Integer)
}

fn joined(join: Join, operands: Vec<Expr<'_>>) -> Expr<'_> {
    Expr::deferred(Arc::new(Deferred::Join(join)), operands)
}

/// The join of `parts` in the dtype that they promote to.
fn promoted(join: Join, parts: Vec<Expr<'_>>) -> Expr<'_> {
    let (call, nodes) = (join.name(), parts.iter().map(Expr::node).collect());
    match Result::and_then(nodes, |nodes| common_dtype(call, nodes)) {
        Ok(dtype) => joined(join, parts.iter().map(|part| part.converted(call, dtype)).collect()),
        Err(error) => Expr::failed(error),
    }
}

fn common_dtype(call: &str, mut nodes: Vec<&Arc<Node>>) -> Result<DType> {
    // A float settles what two integers could not, and a Rust scalar adapts to all the rest.
    nodes.sort_by_key(|node| (node.is_weak, !node.dtype.is_float()));
    let first = nodes.first().ok_or_else(|| error!(Argument, "{call} needs at least one part"))?;
    let start = if first.is_weak { default_for(first.dtype) } else { first.dtype };
    nodes[1..].iter().try_fold(start, |dtype, node| match node.dtype {
        own if node.is_weak && kind_of(own) > kind_of(dtype) => Ok(default_for(own)),
        own if node.is_weak || own == dtype => Ok(dtype),
        // An 8-bit float never promotes.
        own if is_storage_only(own) || is_storage_only(dtype) => {
            ensure_computable(call, own).and(ensure_computable(call, dtype)).map(|()| dtype)
        }
        own => promote(dtype, own).ok_or_else(|| {
            error!(DType, "{call}: no dtype holds both {dtype} and {own}; cast one")
        }),
    })
}

/// Parts of one dtype, whose shapes differ only on `axis`, laid end to end.
pub(super) fn end_to_end<'a>(axis: usize, parts: impl IntoIterator<Item = Expr<'a>>) -> Expr<'a> {
    Expr::over(parts, |parts| Node::new(Term::Concat(axis), parts[0].dtype, parts))
}

impl Join {
    /// For operands whose shapes are known.
    pub(super) fn formula<'a>(&self, operands: &[Expr<'a>]) -> Result<Expr<'a>> {
        let (call, x, shape) = (self.name(), &operands[0], operands[0].shape()?);
        let ensure_alike = |free: Option<usize>| {
            operands.iter().enumerate().try_for_each(|(number, part)| {
                let own = part.shape()?;
                let fits = |axis: usize| Some(axis) == free || own[axis] == shape[axis];
                ensure!(
                    own.len() == shape.len() && (0..own.len()).all(fits),
                    Shape,
                    "{call}: part {number} has shape {own:?}, which does not fit part 0's {shape:?}"
                );
                Ok(())
            })
        };
        Ok(match *self {
            Self::Concat(axis) => {
                let axis = axis_of(call, axis, shape)?;
                ensure_alike(Some(axis))?;
                end_to_end(axis, operands.iter().cloned())
            }
            Self::Stack(axis) => {
                let axis = new_axis_of(call, axis, shape)?;
                ensure_alike(None)?;
                if axis == shape.len() || operands.len() == 1 {
                    return Ok(end_to_end(axis, operands.iter().map(|part| part.unsqueeze(axis))));
                }
                // One view of the whole is quicker to build than one of each part.
                let mut stacked = Shape::from_slice(shape);
                stacked.insert(axis, operands.len());
                end_to_end(axis, operands.iter().cloned()).reshape(stacked)
            }
            Self::Roll { axis, shift } => {
                let axis = axis_of(call, axis, shape)?;
                let wrapped = shift.rem_euclid(shape[axis].max(1) as i128) as usize;
                let (front, back) = x.split_at(axis, shape[axis] - wrapped);
                end_to_end(axis, [back, front])
            }
            Self::Pad(ref widths, border) => padded(call, operands, widths, border)?,
        })
    }
}

/// From the last axis, so that the borders of the others are whole rows, corners included.
fn padded<'a>(
    call: &str,
    operands: &[Expr<'a>],
    widths: &[(usize, usize)],
    border: Border,
) -> Result<Expr<'a>> {
    let (mut x, mut shape) = (operands[0].clone(), Shape::from_slice(operands[0].shape()?));
    ensure!(
        widths.len() == shape.len(),
        Shape,
        "{call}: shape {shape:?} needs a pair of widths for each axis, not {widths:?}"
    );
    if shape.is_empty() && border == Border::Constant {
        // The border's value is still read, so that it has a gradient.
        return Ok(Expr::from(true).select(x, operands[1].broadcast(call, &[])));
    }
    if shape.is_empty() {
        // A step of its own, since a gradient may be taken by it.
        return Ok(x.reshape([]));
    }
    for (axis, &(before, after)) in widths.iter().enumerate().rev() {
        let size = shape[axis];
        // The first axis is always joined, so that the result is row-major.
        if (before, after) == (0, 0) && axis > 0 {
            continue;
        }
        ensure!(
            size != 0 || (before, after) == (0, 0) || border == Border::Constant,
            Shape,
            "{call}: axis {axis} of shape {shape:?} has no element to repeat"
        );
        let mut with_size = |size: usize| {
            shape[axis] = size;
            checked_len(&shape).map(|_| shape.clone())
        };
        let [first, last] = [with_size(before)?, with_size(after)?];
        with_size(size.saturating_add(before).saturating_add(after))?;
        let parts = match border {
            Border::Constant => {
                let value = operands[1].broadcast(call, &[]);
                vec![value.broadcast_to(first), x, value.broadcast_to(last)]
            }
            _ if (before, after) == (0, 0) => vec![x],
            Border::Edge => {
                let [start, end] = [0, size - 1].map(|index| x.slice(axis, index..=index));
                vec![start.broadcast_to(first), x, end.broadcast_to(last)]
            }
            Border::Wrap => {
                let mut periods = Layout::row_major(x.shape()?)?;
                periods.shape.insert(axis, before / size + 1 + after / size);
                periods.strides.insert(axis, 0);
                let whole = x.strided(periods).flatten(axis..=axis + 1);
                vec![x.slice(axis, size - before % size..), whole, x.slice(axis, ..after % size)]
            }
        };
        x = end_to_end(axis, parts);
    }
    Ok(x)
}
