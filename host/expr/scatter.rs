//! Scatters.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::Node;
use super::request::Rows;
use super::task::Scatter;
use crate::base::error::Result;
use crate::base::layout::Shape;

impl Scatter {
    pub(super) fn dtype(self, _name: &str, _args: &[Arc<Node>]) -> Result<DType> {
        todo!()
    }
}

impl Rows<'_> {
    pub(super) fn shape_of_scatter(&self, _scatter: Scatter) -> Result<Shape> {
        todo!()
    }

    pub(super) fn formula_of_scatter(&self, _scatter: Scatter) -> Expr<'static> {
        todo!()
    }
}
