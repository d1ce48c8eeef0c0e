//! Sorts.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::Node;
use super::request::Rows;
use super::task::Sort;
use crate::base::error::Result;
use crate::base::layout::Shape;

impl Sort {
    pub(super) fn dtype(self, _name: &str, _args: &[Arc<Node>]) -> Result<DType> {
        todo!()
    }
}

impl Rows<'_> {
    pub(super) fn shape_of_sort(&self, _sort: Sort) -> Result<Shape> {
        todo!()
    }

    pub(super) fn formula_of_sort(&self, _sort: Sort) -> Expr<'static> {
        todo!()
    }
}
