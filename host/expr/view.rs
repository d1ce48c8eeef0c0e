//! Layout methods on expressions.

use std::sync::Arc;

use super::Expr;
use super::node::Term;
use crate::base::error::error;
use crate::base::layout::{Shape, broadcasts_to};
use crate::base::method::Method;

impl Expr<'_> {
    pub(crate) fn viewed(&self, method: Method) -> Self {
        Self::of_term(Term::View(Arc::new(method)), self.settled())
    }

    /// The same values under `shape`, which has as many elements.
    pub(crate) fn relabelled(&self, shape: Shape) -> Self {
        self.viewed(Method::Reshape(shape))
    }

    /// The same values, repeated to fill `shape`.
    pub(crate) fn broadcast(&self, name: &str, shape: &[usize]) -> Self {
        match self.shape() {
            Ok(own) if own == shape => self.clone(),
            Ok(own) if !broadcasts_to(own, shape) => {
                Self::failed(error!(Shape, "{name}: shape {own:?} does not broadcast to {shape:?}"))
            }
            _ => self.viewed(Method::BroadcastTo(shape.into())),
        }
    }

    fn of_term(term: Term, operand: Self) -> Self {
        Self::over([operand], |args| super::signature::node_over(term, args[0].dtype, args))
    }
}
