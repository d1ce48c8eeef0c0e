//! Cross-entropy, and the check of its labels.

use stridewise_kernels::dtype::DType::U64;

use super::Expr;
use super::gather::checked;
use super::node::Node;
use super::promotion::working;
use super::request::Rows;
use super::statistics::spoilt_by_infinity;
use super::task::{Over, Request, Task};
use super::term::Term;

impl Expr<'_> {
    /// For each row of logits along the last axis, `-log_softmax(row)[label]`. The integer `labels`
    /// broadcast to the other axes. The `ignored` label gives 0. Any other that is negative or past
    /// the row's end is an error, which comes as that of [`take`](Self::take) does.
    pub fn cross_entropy(&self, labels: impl Into<Self>, ignored: Option<i64>) -> Self {
        let request = |task| Request::new("cross_entropy", task, Over::Axes((-1).into()));
        // The check is a step of its own, so that a gradient without the loss makes it too.
        let labels = request(Task::Labels(ignored)).of([self.clone(), labels.into()]);
        request(Task::CrossEntropy(ignored)).of([self.clone(), labels])
    }
}

impl Rows<'_> {
    pub(super) fn checked_labels(&self, ignored: Option<i64>) -> Expr<'static> {
        let labels = Expr::of(&self.args[1]);
        let mut is_valid = labels.cast(U64).less(self.len as u64);
        is_valid = ignored
            .into_iter()
            .fold(is_valid, |is_valid, ignored| is_valid | labels.equal(ignored));
        // Either way the label is itself, but only by way of the check.
        checked(self.request.name, is_valid, &labels, self.len).select(&labels, &labels)
    }

    pub(super) fn is_label(&self) -> Expr<'static> {
        let dtype = self.dtype_of_positions();
        self.positions().cast(dtype).equal(self.second().cast(dtype))
    }

    pub(super) fn cross_entropy(&self, ignored: Option<i64>) -> Expr<'static> {
        let (labels, x) = (self.second(), self.as_float());
        let ([maximum, excess], index) = (self.exponentials(), labels.cast(U64));
        let is_in_range = index.less(self.len as u64);
        // A sum picks the value from an expression in the pass that computes it anyway.
        let picked = if is_in_memory(&self.args[0]) && self.len > 0 {
            self.gather(is_in_range.select(index, 0), 1, &self.shape_of_result())
                .cast(working(self.dtype))
        } else {
            self.sum_of(self.is_label().select(x, 0))
        };
        let loss = &maximum - picked + spoilt_by_infinity(excess, &maximum).log1p();
        let loss = is_in_range.select(loss, f64::NAN);
        self.rounded(ignored.map_or(loss.clone(), |ignored| labels.equal(ignored).select(0, loss)))
    }
}

/// Whether the node is a tensor, or only views and casts of one.
fn is_in_memory(mut node: &Node) -> bool {
    while matches!(node.term, Term::Cast | Term::View(_)) {
        node = &node.args[0];
    }
    node.term == Term::Tensor
}
