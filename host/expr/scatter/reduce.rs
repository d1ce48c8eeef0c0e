//! Scatters that reduce, as jobs over values of shape `[outer, n, inner]`.

use std::ops::Range;

use smallvec::smallvec;
use stridewise_kernels::dtype::DType::{I32, I64, U32, U64};

use super::indices::{ensure_at_most, flattened, resized, result_of};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::integer::position;
use crate::base::layout::{Layout, Shape, broadcasts_to, checked_len};
use crate::base::method::axis_of;
use crate::expr::Expr;
use crate::expr::gather::{checked, resolved};
use crate::expr::promotion::{real, total, working};
use crate::expr::request::Rows;
use crate::expr::task::IndexedAxis;
use crate::job::scatter::{IndexRange, Indexing, MAX_INDICES, MAX_TARGETS, Rule, Scatter};
use crate::job::unfused::Unfused;

/// The shapes of a scatter, with one axis for all of the indices' own where those name slices. A count
/// takes its values to have the shape of the indices.
pub(super) struct Shapes {
    axis: usize,
    values: Shape,
    indices: Shape,
    pub result: Shape,
}

impl Shapes {
    /// The axes between the outer and the inner ones, along neither of which the indices change.
    fn middle(&self) -> Range<usize> {
        let changes = |&axis: &usize| axis == self.axis || self.indices[axis] != 1;
        let axes = || (0..self.indices.len()).filter(changes);
        axes().min().unwrap_or(self.axis)..axes().max().unwrap_or(self.axis) + 1
    }

    /// `shape` as its outer, middle and inner sizes.
    fn in_three(&self, shape: &[usize]) -> [usize; 3] {
        let Range { start, end } = self.middle();
        [0..start, start..end, end..shape.len()].map(|axes| shape[axes].iter().product())
    }
}

impl Rows<'_> {
    /// Without a `size`, that of the third operand's axis is taken.
    pub(super) fn scatter_shapes(
        &self,
        rule: Rule,
        along: IndexedAxis,
        size: Option<usize>,
    ) -> Result<Shapes> {
        let (name, shape, own) = (self.request.name, &self.args[0].shape, &self.args[1].shape);
        let misfit = || {
            let axis = along.axis;
            error!(
                Shape,
                "{name}: indices of shape {own:?} do not fit values of shape {shape:?} at axis {axis}"
            )
        };
        let (axis, mut values, indices) = if along.names_elements {
            let axis = axis_of(name, along.axis, shape)?;
            let fits =
                own.len() == shape.len() && own[axis] == shape[axis] && broadcasts_to(own, shape);
            (fits.then_some(axis).ok_or_else(misfit)?, shape.clone(), own.clone())
        } else {
            let axis = position(along.axis, (shape.len() + 1).saturating_sub(own.len()));
            let axis = axis.filter(|&axis| shape[axis..].starts_with(own)).ok_or_else(misfit)?;
            let values = flattened(shape, axis, own.len());
            let ones: Shape = smallvec![1; values.len()];
            (axis, values.clone(), resized(&ones, axis, values[axis]))
        };
        if rule == Rule::Count {
            values.clone_from(&indices);
        }
        let size = size.unwrap_or_else(|| self.args[2].shape[axis]);
        let shapes = Shapes { axis, result: resized(&values, axis, size), values, indices };
        checked_len(&shapes.result)?;
        if !shapes.values.contains(&0) {
            ensure!(
                size > 0,
                Shape,
                "{name}: there are values of shape {shape:?}, but the size is 0"
            );
            if shapes.values[axis] > 1 {
                let [outer, indices, inner] = shapes.in_three(&shapes.values);
                ensure_at_most(name, indices, MAX_INDICES, "indices")?;
                ensure_at_most(name, shapes.in_three(&shapes.result)[1], MAX_TARGETS, "targets")?;
                ensure_at_most(name, outer * inner, MAX_TARGETS, "values for one index")?;
            }
        }
        Ok(shapes)
    }

    pub(super) fn scattered(
        &self,
        rule: Rule,
        shapes: &Shapes,
        is_checked: bool,
    ) -> Result<Expr<'static>> {
        let (x, dtype) = (&self.x, self.dtype);
        let reduce =
            |values: Expr<'static>| self.reduced_into_targets(rule, values, shapes, is_checked);
        Ok(match rule {
            Rule::Count => reduce(Expr::repeated(Scalar::new(1i64), &shapes.values))?,
            _ if dtype.is_float() => reduce(x.clone())?,
            Rule::Sum => reduce(x.cast(I64))?.cast(total(dtype)),
            Rule::Mean => reduce(x.cast(working(dtype)))?.cast(real(dtype)),
            _ if matches!(dtype, I32 | I64) => reduce(x.clone())?,
            // Flipping the highest bit gives a u64 the same order as an i64.
            _ if dtype == U64 => (reduce(x.cast(I64) ^ i64::MIN)? ^ i64::MIN).cast(U64),
            _ => {
                let wide = if dtype == U32 { I64 } else { I32 };
                let [least, greatest] =
                    [Rule::Max, Rule::Min].map(|rule| Expr::constant(rule.of_nothing(dtype)));
                reduce(x.cast(wide))?.clip(least.cast(wide), greatest.cast(wide)).cast(dtype)
            }
        })
    }

    /// The `values` must have a dtype that the rule's kernels take.
    fn reduced_into_targets(
        &self,
        rule: Rule,
        values: Expr<'static>,
        shapes: &Shapes,
        is_checked: bool,
    ) -> Result<Expr<'static>> {
        let (name, dtype, axis) = (self.request.name, values.dtype()?, shapes.axis);
        let (nothing, size) = (rule.of_nothing(dtype), shapes.result[axis]);
        if shapes.values.contains(&0) {
            return Ok(Expr::repeated(nothing, &shapes.result));
        }
        let indices = Expr::of(&self.args[1]).reshape(&shapes.indices);
        let [index, mut is_inside] = resolved(name, &indices, size)?;
        if is_checked {
            is_inside = checked(name, is_inside, &indices, size);
        }
        // With one value to a row nothing is merged, and an element-wise step fuses.
        if shapes.values[axis] == 1 {
            let ones: Shape = smallvec![1; shapes.result.len()];
            let targets = Expr::offsets(Layout::row_major(&resized(&ones, axis, size))?);
            let is_named = is_inside & targets.equal(index);
            return Ok(is_named.select(values.reshape(&shapes.values), Expr::constant(nothing)));
        }
        let ([outer, len, inner], targets) =
            (shapes.in_three(&shapes.values), shapes.in_three(&shapes.result)[1]);
        let is_as_given = is_checked && len == shapes.values[axis];
        let unchecked = is_as_given.then(|| self.left_unchecked(&self.args[1], size, true));
        let (range, indices) = match unchecked.flatten() {
            Some(range) => (range, indices.reshape([len])),
            None => {
                // Each index comes to name a target among all those of the middle axes.
                let (middle, mut rows) =
                    (shapes.middle(), Layout::row_major(&shapes.result[shapes.middle()])?);
                rows.shape[axis - middle.start] = 1;
                let stride = std::mem::take(&mut rows.strides[axis - middle.start]) as u64;
                let [index, is_inside] =
                    [index, is_inside].map(|own| own.reshape(&shapes.indices[middle.clone()]));
                // After an error any target will do, and a sort may then take one bit less.
                let (range, instead) = if is_checked {
                    (IndexRange::Targets, 0)
                } else {
                    (IndexRange::TargetsOrSize, targets)
                };
                let target = is_inside
                    .select(index * stride + Expr::offsets(rows), instead as u64)
                    .cast(U32);
                (range, target.broadcast(name, &shapes.values[middle]).reshape([len]))
            }
        };
        let work = Unfused::Scatter(Scatter { rule, indexing: Indexing { size: targets, range } });
        let values = (rule != Rule::Count).then(|| values.reshape([outer, len, inner]));
        Ok(result_of(work, [indices].into_iter().chain(values), dtype, &[outer, targets, inner]))
    }
}
