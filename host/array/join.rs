//! Joining parts: a new tensor, and one write into each of its slices.

use std::sync::Arc;

use stridewise_kernels::dtype::{DType, is_storage_only, kind_of};

use super::weave::Weave;
use crate::base::error::{Result, ensure, error};
use crate::base::fp8::ensure_computable;
use crate::base::layout::{Layout, Shape};
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::promotion::{default_for, promote};
use crate::run::invocation::{SlotValues, write};
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, ViewMut};

/// Joins tensors, views or expressions end to end along `axis`, into a new row-major tensor.
///
/// Their other sizes must be equal, and their dtypes promote as in arithmetic. An expression is
/// computed straight into its place.
///
/// ```
/// # use stridewise::{Tensor, concat};
/// let x = Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?;
/// assert_eq!(concat(0, [&x, &x])?.shape(), [4, 2]);
/// assert_eq!(concat(1, [-&x, x.slice(1, 1..)?.into()])?.to_vec::<i32>()?, [-1, -2, 2, -3, -4, 4]);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[doc(alias = "cat", alias = "concatenate")]
pub fn concat<'a>(
    axis: usize,
    parts: impl IntoIterator<Item = impl Into<Expr<'a>>>,
) -> Result<Tensor> {
    let parts = Vec::from_iter(parts.into_iter().map(Into::into));
    let first = first_shape("concat", &parts)?;
    ensure!(axis < first.len(), Shape, "concat: shape {first:?} has no axis {axis}");
    let mut shape = Shape::from_slice(first);
    shape[axis] = 0;
    for (place, part) in parts.iter().enumerate() {
        let own = part.shape()?;
        ensure!(
            own.len() == first.len() && (0..own.len()).all(|at| at == axis || own[at] == first[at]),
            Shape,
            "concat: part {place} has shape {own:?} and part 0 {first:?}; only axis {axis} may differ"
        );
        shape[axis] = shape[axis].saturating_add(own[axis]);
    }
    let mut joined = room_for("concat", &parts, &shape)?;
    if let Some(weave) = Weave::of(&parts, &joined, axis) {
        return weave.write("concat", &mut joined).map(|()| joined);
    }
    parts.iter().try_fold(joined.view_mut(), |rest, part| {
        let (place, rest) = rest.split_at(axis, part.shape()?[axis])?;
        put("concat", place, part).map(|()| rest)
    })?;
    Ok(joined)
}

/// Joins parts of one shape along a new axis, which becomes `axis`. Otherwise like [`concat()`].
pub fn stack<'a>(
    axis: usize,
    parts: impl IntoIterator<Item = impl Into<Expr<'a>>>,
) -> Result<Tensor> {
    let parts = Vec::from_iter(parts.into_iter().map(Into::into));
    let first = first_shape("stack", &parts)?;
    ensure!(axis <= first.len(), Shape, "stack: shape {first:?} has no place for an axis {axis}");
    for (place, part) in parts.iter().enumerate() {
        let own = part.shape()?;
        ensure!(own == first, Shape, "stack: part {place} has shape {own:?}, but part 0 {first:?}");
    }
    let mut shape = Shape::from_slice(first);
    shape.insert(axis, parts.len());
    let mut joined = room_for("stack", &parts, &shape)?;
    if let Some(weave) = Weave::of(&parts, &joined, axis) {
        return weave.write("stack", &mut joined).map(|()| joined);
    }
    for (place, part) in parts.iter().enumerate() {
        put("stack", joined.view_mut().index(axis, place)?, part)?;
    }
    Ok(joined)
}

impl Tensor {
    /// See [`TensorView::roll`].
    pub fn roll(&self, axis: usize, shift: isize) -> Result<Self> {
        self.view().roll(axis, shift)
    }
}

impl<Borrow> TensorView<Borrow> {
    /// A row-major copy in which index `i` of `axis` has moved to `i + shift`, modulo its size.
    pub fn roll(&self, axis: usize, shift: isize) -> Result<Tensor> {
        let size = self.region.layout.size("roll", axis)?;
        let wrapped = shift.rem_euclid(size.max(1) as isize) as usize;
        let (front, back) = self.view().split_at(axis, size - wrapped)?;
        concat(axis, [back, front])
    }
}

fn first_shape<'a>(call: &str, parts: &'a [Expr<'_>]) -> Result<&'a [usize]> {
    parts.first().ok_or_else(|| error!(Argument, "{call} needs at least one part"))?.shape()
}

/// A row-major tensor on the parts' device, in their common dtype. The caller must write all of it.
pub(super) fn room_for(call: &str, parts: &[Expr<'_>], shape: &[usize]) -> Result<Tensor> {
    let nodes = parts.iter().map(Expr::node).collect::<Result<Vec<_>>>()?;
    let device = nodes.iter().find_map(|node| node.device.as_ref()).ok_or_else(|| {
        error!(Device, "{call}: no operand reads a tensor, so there is no device; use eval_on")
    })?;
    Tensor::uninitialised(Layout::row_major(shape)?, common_dtype(call, nodes)?, device)
}

fn common_dtype(call: &str, mut nodes: Vec<&Arc<Node>>) -> Result<DType> {
    // A float settles what two integers could not, and a Rust scalar adapts to all the rest.
    nodes.sort_by_key(|node| (node.is_weak, !node.dtype.is_float()));
    nodes[1..].iter().try_fold(nodes[0].dtype, |dtype, node| match node.dtype {
        own if own == dtype => Ok(dtype),
        own if node.is_weak && kind_of(own) > kind_of(dtype) => Ok(default_for(own)),
        _ if node.is_weak => Ok(dtype),
        // An 8-bit float never promotes, as in `select`.
        own if let Some(&narrow) = [dtype, own].iter().find(|&&one| is_storage_only(one)) => {
            ensure_computable(call, narrow).map(|()| dtype)
        }
        own => promote(dtype, own).ok_or_else(|| {
            error!(DType, "{call}: no dtype holds both {dtype} and {own}; cast one")
        }),
    })
}

/// An `assign` whose errors name `call`.
pub(super) fn put<'a>(call: &str, target: ViewMut<'_>, value: impl Into<Expr<'a>>) -> Result<()> {
    let slots = SlotValues { outputs: &[&target.region], ..SlotValues::default() };
    // SAFETY: the target is a mutable view, so the expression does not read it.
    unsafe { write(call, &[value.into()], slots) }
}
