//! Scans.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::Node;
use super::request::Rows;
use super::task::Scan;
use crate::base::error::Result;
use crate::base::layout::Shape;

impl Scan {
    pub(super) fn dtype(self, _name: &str, _args: &[Arc<Node>]) -> Result<DType> {
        todo!()
    }
}

impl Rows<'_> {
    pub(super) fn shape_of_scan(&self, _scan: Scan) -> Result<Shape> {
        todo!()
    }

    pub(super) fn formula_of_scan(&self, _scan: Scan) -> Expr<'static> {
        todo!()
    }
}
