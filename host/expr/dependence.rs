//! Asks what an expression is built from.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Expr;

impl Expr<'_> {
    /// Whether this expression is `step`, or was built from `step` or a clone of it. One that holds
    /// a mistake depends on nothing.
    ///
    /// Each conversion of a tensor to an `Expr` is a step of its own, so convert once and clone.
    ///
    /// ```
    /// # use stridewise::{Expr, Tensor};
    /// let tensor = Tensor::from_vec(vec![1.0f32, 2.0], [2])?;
    /// let x = Expr::from(&tensor);
    /// let (square, sine) = (x.square(), x.sin());
    /// let total = square.sum(..);
    /// assert!(total.depends_on(&x) && total.depends_on(&square) && !total.depends_on(&sine));
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn depends_on(&self, step: &Expr<'_>) -> bool {
        let (Ok(root), Ok(step)) = (self.node(), step.node()) else { return false };
        let (mut waiting, mut seen) = (vec![root], FxHashSet::default());
        while let Some(node) = waiting.pop() {
            if Arc::ptr_eq(node, step) {
                return true;
            }
            waiting.extend(node.args.iter().filter(|arg| seen.insert(Arc::as_ptr(arg))));
        }
        false
    }
}
