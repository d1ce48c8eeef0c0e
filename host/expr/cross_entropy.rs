//! Cross-entropy, and the check of its labels.

use stridewise_kernels::dtype::DType::U64;

use super::Expr;
use super::request::{Over, Request, Rows, Task};
use super::statistics::{spoilt_by_infinity, working};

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
    pub(super) fn checked_labels(&self, _ignored: Option<i64>) -> Expr<'static> {
        Expr::of(&self.args[1])
    }

    pub(super) fn cross_entropy(&self, ignored: Option<i64>) -> Expr<'static> {
        let (labels, x) = (self.second(), self.as_float());
        let [maximum, excess] = self.exponentials();
        // A sum picks the value from an expression in the pass that computes it anyway.
        let picked = if self.is_table() && self.len > 0 {
            self.gather(labels.clone(), 1, self.shape_of_result()).cast(working(self.dtype))
        } else {
            self.sum_of(self.places().equal(labels.cast(U64)).select(x, 0))
        };
        let loss = &maximum - picked + spoilt_by_infinity(excess, &maximum).log1p();
        let loss = labels.cast(U64).less(self.len as u64).select(loss, f64::NAN);
        self.rounded(ignored.map_or(loss.clone(), |ignored| labels.equal(ignored).select(0, loss)))
    }
}
