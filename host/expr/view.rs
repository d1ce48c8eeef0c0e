//! The layout methods of expressions.

use std::ops::RangeBounds;
use std::sync::Arc;

use super::Expr;
use super::node::Node;
use super::term::{Deferred, Term};
use crate::base::error::{Result, ensure, error};
use crate::base::integer::{AxisRange, Integer};
use crate::base::layout::{Layout, broadcasts_to};
use crate::base::method::{Method, chunk_ranges, for_each_layout_method, listed};

macro_rules! methods {
    ($({$($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),*) = $method:expr;)*})*) => {
        /// The layout methods of [views](crate::TensorView). Here they fuse with the steps around them,
        /// pass gradients on, and report a mistake when the expression runs.
        impl Expr<'_> {
            $($(
                $(#[$doc])*
                pub fn $name<$($generics)*>(&self, $($arg: $type),*) -> Self {
                    self.viewed($method)
                }
            )*)*
        }
    };
}

for_each_layout_method!(methods);

impl<'a> Expr<'a> {
    /// The parts of `axis` before `index` and from it on.
    pub fn split_at(&self, axis: impl Integer, index: usize) -> (Self, Self) {
        let part = |is_second| self.viewed(Method::SplitAt { axis: axis.wide(), index, is_second });
        (part(false), part(true))
    }

    /// The consecutive parts of `axis` that have `size` indices each. The last may have fewer.
    ///
    /// After a mistake there is one part, which reports it. A program's slots have no shape from which
    /// to count the parts, so use [`split_at`](Self::split_at) or [`slice`](Self::slice) on those.
    #[doc(alias = "split")]
    pub fn chunks(&self, axis: impl Integer, size: usize) -> std::vec::IntoIter<Self> {
        let parts = |node: &Arc<Node>| {
            ensure!(
                !node.is_open,
                Shape,
                "chunks: a program's slot has no shape yet; use split_at or slice"
            );
            let ranges = chunk_ranges(axis.wide(), size, &node.shape)?;
            Ok(ranges.map(|range| self.slice(axis, range)).collect())
        };
        let parts: Result<Vec<_>> = self.node().and_then(parts);
        parts.unwrap_or_else(|error| vec![Self::failed(error)]).into_iter()
    }

    fn viewed(&self, method: Method) -> Self {
        let operand = self.settled();
        match operand.node() {
            Ok(node) if node.is_open => {
                Self::deferred(Arc::new(Deferred::View(method)), vec![operand])
            }
            _ => operand.by_method(&method),
        }
    }

    /// For an expression whose shape is known.
    pub(super) fn by_method(&self, method: &Method) -> Self {
        let indices = self.shape().and_then(|shape| method.indices(shape));
        indices.map_or_else(Self::failed, |indices| self.strided(indices))
    }

    /// The elements at the row-major `indices`, which must all be the expression's own.
    pub(super) fn strided(&self, indices: Layout) -> Self {
        Self::over([self.clone()], |args| {
            Node::new(Term::View(indices.into()), args[0].dtype, args)
        })
    }

    /// Like [`broadcast_to`](Self::broadcast_to), for a known shape. The error names `call`.
    pub(crate) fn broadcast(&self, call: &str, shape: &[usize]) -> Self {
        match self.shape() {
            Ok(own) if own == shape => self.clone(),
            Ok(own) if !broadcasts_to(own, shape) => {
                Self::failed(error!(Shape, "{call}: shape {own:?} does not broadcast to {shape:?}"))
            }
            _ => self.broadcast_to(shape),
        }
    }
}
