//! The gradient rule of every view: each element of the operand gets the sum over those that read it.
//! That is made of sums, views and joins, so it fuses, and can be derived again.

use std::cmp::Reverse;

use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::expr::join::end_to_end;
use crate::expr::term::Overlap;
use crate::expr::{Axes, Expr};

/// The gradient by an operand of `shape`, given that by its elements at the row-major `indices`.
pub(super) fn by_viewed<'a>(
    flow: &Expr<'a>,
    indices: &Layout,
    shape: &[usize],
) -> Result<Expr<'a>> {
    if indices.len() == 0 {
        return zeros(flow, shape);
    }
    let whole = Layout::row_major(shape)?;
    let takes_one_axis = |stride: &isize| {
        whole.indices_at(stride.unsigned_abs()).iter().filter(|&&step| step != 0).count() <= 1
    };
    // Where the view's axes do not each follow one of the operand's, the operand counts as a vector.
    let (mut indices, whole) = match indices.clone().split_through(&whole) {
        Some(split) if split.strides.iter().all(takes_one_axis) => (split, whole),
        _ => (indices.clone(), Layout::row_major(&[whole.len()])?),
    };
    let mut flow = flow.reshape(&indices.shape);
    let long = (0..indices.rank()).filter(|&axis| indices.shape[axis] > 1);
    let (repeated, mut moving): (Shape, Shape) = long.partition(|&axis| indices.strides[axis] == 0);
    if !repeated.is_empty() {
        flow = flow.sum(Axes::keep(&repeated[..]));
    }

    // From here on the axes run forward, the longest stride first.
    let mut order = Layout::row_major(flow.shape()?)?;
    for &axis in &moving {
        if indices.strides[axis] < 0 {
            order.flip(axis);
            indices.flip(axis);
        }
    }
    moving.sort_by_key(|&axis| Reverse(indices.strides[axis]));
    flow = flow.strided(order.with_axes(moving.iter().copied()));
    let starts = whole.indices_at(indices.offset as usize);
    for axis in (0..whole.rank()).rev() {
        let (unit, size) = (whole.strides[axis] as usize, whole.shape[axis]);
        // The operand's axis grows from one element, outward through the view's axes that follow it.
        let mut span = 1;
        flow = flow.unsqueeze(moving.len());
        while let Some(&own) =
            moving.last().filter(|&&own| (indices.strides[own] as usize) < unit * size)
        {
            let step = indices.strides[own] as usize / unit;
            moving.pop();
            flow = laid_out(&flow, moving.len(), step, span)?;
            span += (indices.shape[own] - 1) * step;
        }
        flow = placed(&flow, moving.len(), starts[axis], size)?;
    }
    Ok(flow.reshape(shape))
}

/// The gradient by a variable, given that by another view which shares elements with it.
pub(super) fn by_overlapped<'a>(flow: &Expr<'a>, overlap: &Overlap) -> Result<Expr<'a>> {
    Ok(by_viewed(flow, &overlap.of_view, &overlap.memory)?.strided(overlap.of_variable.clone()))
}

fn zeros<'a>(like: &Expr<'a>, shape: &[usize]) -> Result<Expr<'a>> {
    Ok(Expr::repeated(Scalar { dtype: like.dtype()?, word: 0 }, shape))
}

/// `axis` with `before` zeros in front, and cut or filled with zeros to `size`.
fn placed<'a>(flow: &Expr<'a>, axis: usize, before: usize, size: usize) -> Result<Expr<'a>> {
    let mut shape = Shape::from_slice(flow.shape()?);
    let kept = shape[axis].min(size - before);
    let inner = if kept < shape[axis] { flow.slice(axis, ..kept) } else { flow.clone() };
    if kept == size {
        return Ok(inner);
    }
    let mut border = |width: usize| {
        shape[axis] = width;
        zeros(flow, &shape)
    };
    Ok(end_to_end(axis, [border(before)?, inner, border(size - before - kept)?]))
}

/// Makes `axis` and the next one axis, on which index `(i, j)` is added to `i * step + j`. The next axis
/// holds only zeros from `span` on.
fn laid_out<'a>(flow: &Expr<'a>, axis: usize, step: usize, span: usize) -> Result<Expr<'a>> {
    let overlaps = span.div_ceil(step);
    let flow = placed(flow, axis + 1, 0, overlaps * step)?;
    if overlaps == 1 {
        return Ok(flow.flatten(axis..=axis + 1));
    }
    let mut shape = Shape::from_slice(flow.shape()?);
    shape[axis + 1] = step;
    shape.insert(axis + 1, overlaps);
    // Two axes now count whole steps, and each of their antidiagonals is summed. With zeros around the
    // longer axis, a view makes the antidiagonals into rows.
    let [short, long] = if shape[axis] < overlaps { [axis, axis + 1] } else { [axis + 1, axis] };
    let margin = shape[short] - 1;
    let padded = placed(&flow.reshape(&shape), long, margin, shape[long] + 2 * margin)?;
    let mut skewed = Layout::row_major(padded.shape()?)?;
    skewed.slice(long, margin..skewed.shape[long], 1);
    skewed.strides[short] -= skewed.strides[long];
    Ok(padded.strided(skewed).sum(short).flatten(axis..=axis + 1))
}
