//! Finding an index that a gather would not read.

use crate::base::error::{Result, error};
use crate::base::integer::Integer;
use crate::base::method::axis_of;
use crate::expr::{Expr, gather};
use crate::run::eval::eval_all;
use crate::tensor::Tensor;
use crate::tensor::view::TensorView;

impl<Borrow> TensorView<Borrow> {
    /// Fails unless [`take`](Self::take) along `axis` would find every one of `indices`, and names
    /// the first that it would not. Waits for the device.
    pub fn check_indices<'a>(
        &self,
        axis: impl Integer,
        indices: impl Into<Expr<'a>>,
    ) -> Result<()> {
        let (name, axis, shape) = ("check_indices", axis.wide(), self.shape());
        let size = shape[axis_of(name, axis, shape)?];
        let indices = indices.into().eval_on(self.device())?;
        let [_, is_inside] = gather::resolved(name, &Expr::from(&indices), size)?;
        if indices.is_empty() {
            return Ok(());
        }
        let [are_all, first] = eval_all([is_inside.all(..), is_inside.argmin(..)])?;
        if are_all.to_vec::<bool>()?[0] {
            return Ok(());
        }
        let first = first.to_vec::<i64>()?[0] as usize;
        let (index, position) = (
            indices.reshape([indices.len()])?.index(0, first)?,
            indices.region.layout.indices_at(first),
        );
        Err(error!(
            Argument,
            "{name}: the index {index} at {position:?} is outside axis {axis} of shape {shape:?}"
        ))
    }
}

impl Tensor {
    /// See [`TensorView::check_indices`].
    pub fn check_indices<'a>(
        &self,
        axis: impl Integer,
        indices: impl Into<Expr<'a>>,
    ) -> Result<()> {
        self.view().check_indices(axis, indices)
    }
}
