//! Puts, as jobs whose indices and values have the target's rank.

use smallvec::smallvec;

use super::indices::{ensure_at_most, flattened, resized, result_of, unsigned_for};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, Shape, broadcasts_to, checked_len};
use crate::base::method::axis_of;
use crate::expr::Expr;
use crate::expr::gather::resolved;
use crate::expr::request::Rows;
use crate::expr::task::{Gather, IndexedAxis, Scatter};
use crate::job::scatter::{IndexRange, Indexing, MAX_INDICES, Put};
use crate::job::unfused::Unfused;

impl Rows<'_> {
    /// The shape that a gather with the same indices would give.
    pub(super) fn shape_of_writes(&self, along: IndexedAxis) -> Result<Shape> {
        let (name, shape, own) = (self.request.name, &self.args[0].shape, &self.args[1].shape);
        let axis = axis_of(name, along.axis, shape)?;
        let writes = if along.names_elements {
            ensure!(
                own.len() == shape.len() && broadcasts_to(&resized(own, axis, 1), shape),
                Shape,
                "{name}: indices of shape {own:?} do not fit shape {shape:?} beside axis {axis}"
            );
            resized(shape, axis, own[axis])
        } else {
            Shape::from_vec([&shape[..axis], own, &shape[axis + 1..]].concat())
        };
        let is_empty = checked_len(&writes)? == 0;
        ensure!(
            shape[axis] > 0 || is_empty,
            Shape,
            "{name}: axis {axis} of shape {shape:?} is empty"
        );
        Ok(writes)
    }

    pub(super) fn shape_of_put(&self, along: IndexedAxis) -> Result<Shape> {
        let (name, values, writes) =
            (self.request.name, &self.args[2].shape, self.shape_of_writes(along)?);
        ensure!(
            broadcasts_to(values, &writes),
            Shape,
            "{name}: values of shape {values:?} do not broadcast to the {writes:?} that the indices name"
        );
        ensure_at_most(name, self.args[1].shape.iter().product(), MAX_INDICES, "indices")?;
        Ok(self.args[0].shape.clone())
    }

    /// The axis, and the indices with the target's rank.
    fn indices_along_axis(&self, along: IndexedAxis) -> Result<(usize, Expr<'static>)> {
        let (shape, indices) = (&self.args[0].shape, Expr::of(&self.args[1]));
        let axis = axis_of(self.request.name, along.axis, shape)?;
        if along.names_elements {
            return Ok((axis, indices));
        }
        let ones: Shape = smallvec![1; shape.len()];
        Ok((axis, indices.reshape(resized(&ones, axis, self.args[1].shape.iter().product()))))
    }

    pub(super) fn put(&self, along: IndexedAxis) -> Result<Expr<'static>> {
        let (name, shape, writes) =
            (self.request.name, &self.args[0].shape, self.shape_of_writes(along)?);
        if writes.contains(&0) {
            return Ok(self.x.clone());
        }
        let (axis, indices) = self.indices_along_axis(along)?;
        let size = shape[axis];
        let (range, indices) = match self.left_unchecked(&self.args[1], size, true) {
            Some(range) => (range, indices),
            None => {
                let index = self.reported(&indices, resolved(name, &indices, size)?, size, size);
                (IndexRange::TargetsOrSize, index.cast(unsigned_for(size)))
            }
        };
        // The values stay broadcast, but on the indices' axes, which become one.
        let mut own: Shape = smallvec![1; writes.len() - self.args[2].shape.len()];
        own.extend_from_slice(&self.args[2].shape);
        let count = writes.len() + 1 - shape.len();
        if own[axis..axis + count].iter().any(|&size| size != 1) {
            own[axis..axis + count].copy_from_slice(&writes[axis..axis + count]);
        }
        let values =
            Expr::of(&self.args[2]).broadcast(name, &own).reshape(flattened(&own, axis, count));
        let work = Unfused::Put(Put { axis, indexing: Indexing { size, range } });
        Ok(result_of(work, [self.x.clone(), indices, values], self.dtype, shape))
    }

    /// Each index writes its own position, and looks whether that has stayed.
    pub(super) fn is_last_write(&self, along: IndexedAxis) -> Result<Expr<'static>> {
        let (name, shape) = (self.request.name, &self.args[0].shape);
        let (axis, indices) = self.indices_along_axis(along)?;
        let (own, ones): (_, Shape) = (indices.shape()?, smallvec![1; shape.len()]);
        let (writes, dtype) = (resized(shape, axis, own[axis]), unsigned_for(own[axis]));
        if writes.contains(&0) {
            return Ok(Expr::repeated(Scalar::new(true), &writes));
        }
        let positions =
            Expr::offsets(Layout::row_major(&resized(&ones, axis, own[axis]))?).cast(dtype);
        let zeros = Expr::repeated(Scalar { dtype, word: 0 }, &resized(own, axis, shape[axis]));
        let put = Scatter::Put(IndexedAxis { names_elements: true, ..along });
        let last = put.of(name, [zeros, indices.clone(), positions.clone()]);
        let last = last.gather_by(name, Gather::TakeAlongAxis, along.axis, indices.clone());
        Ok(last.equal(positions).broadcast(name, &writes))
    }
}
