//! Draws categories from logits. Its arithmetic is part of the stable mapping in docs/fills.md.

use stridewise_kernels::dtype::DType::F32;
use stridewise_kernels::fill::gumbel::GUMBEL;

use super::Expr;
use super::forward::forward;
use super::gather::checked;
use super::key::Key;
use super::request::Rows;
use super::task::{Over, Request, Task};
use crate::base::integer::Integer;
use crate::base::layout::{Layout, MAX_LEN};
use crate::job::reduce::op::Rule;

impl Expr<'_> {
    /// Draws an index along `axis` for each row of logits, with the probabilities of their
    /// [`softmax`](Self::softmax). The result is i64, and lacks that axis.
    ///
    /// A row's draw depends on its values, the key and its index among the rows, and is the same in
    /// every release. A logit of -inf is never drawn, and those of +inf share all draws. A row with a
    /// NaN or only -inf is an error, which comes as that of [`take`](Self::take) does.
    ///
    /// ```
    /// # use stridewise::{Generator, Tensor};
    /// let weights = Tensor::from_vec(vec![0.0f32, 5.0, 0.0, 1.0, 0.0, 0.0], [2, 3])?;
    /// let draws = weights.log().categorical(-1, Generator::new(7).next_key());
    /// assert_eq!(draws.eval()?.to_vec::<i64>()?, [1, 0]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "multinomial", alias = "sample")]
    pub fn categorical(&self, axis: impl Integer, key: Key) -> Self {
        // A program does not know the shape of the logits when it takes the key.
        let noise =
            Layout::row_major(&[MAX_LEN]).map(|layout| Self::source(&GUMBEL, key, 0, layout));
        Request::new("categorical", Task::Categorical, Over::Axes(axis.into()))
            .of([self.clone(), noise.unwrap_or_else(Self::failed)])
    }
}

forward!("Expr": categorical(axis: impl Integer, key: Key));

impl Rows<'_> {
    pub(super) fn categorical(&self) -> Expr<'static> {
        let (shape, axis, x) = (&self.args[0].shape, self.axis(), self.as_float());
        let order = (0..shape.len()).filter(|&other| other != axis).chain([axis]);
        let noise = Layout::dense(shape, order)
            .map_or_else(Expr::failed, |indices| Expr::of(&self.args[1]).strided(indices));
        // An offset that all logits share would round the noise away.
        let maximum = self.reduced_by(Rule::Maximum, x.clone());
        let logits = x.equal(&maximum).select(0, &x - &maximum).cast(F32);
        let index = self.index_of_greatest(logits + noise);
        checked(self.request.name, maximum.greater(f64::NEG_INFINITY), &index, self.len)
            .select(&index, 0)
    }
}
