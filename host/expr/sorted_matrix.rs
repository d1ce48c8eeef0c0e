//! The job behind every sort and quantile.

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::Node;
use super::request::Rows;
use super::task::Sorting;
use super::term::Term;
use crate::base::element::Scalar;
use crate::base::layout::Shape;
use crate::job::sort::Sort;
use crate::job::unfused::Unfused;

impl Rows<'_> {
    /// The sorted values and their positions, each as a matrix with a row for each of these.
    pub(super) fn sorted_matrix(&self, how: Sorting) -> [Expr<'static>; 2] {
        let mut order = Shape::from_iter(0..self.args[0].shape.len());
        order.sort_by_key(|axis| self.reduced >> axis & 1);
        let (rows, keep) = (self.shape_of_result().iter().product(), how.keep.unwrap_or(self.len));
        let work = Unfused::Sort(Sort { is_descending: how.is_descending, keep });
        let matrix = self.x.permute(order).reshape([rows, self.len]);
        [(0, self.dtype), (1, DType::I64)].map(|(result, dtype)| {
            if rows * keep == 0 {
                return Expr::repeated(Scalar { dtype, word: 0 }, &[rows, keep]);
            }
            Expr::over([matrix.clone()], |args| {
                Ok(Node::over(
                    Term::Unfused(work, result),
                    dtype,
                    [rows, keep][..].into(),
                    None,
                    args,
                ))
            })
        })
    }
}
