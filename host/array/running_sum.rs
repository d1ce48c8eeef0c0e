//! A sum of tensors that arrive one at a time, in the order of `sum`.

use stridewise_kernels::dtype::DType;

use crate::base::error::{Result, ensure, error};
use crate::expr::Expr;
use crate::tensor::Tensor;

/// Adds up tensors as they come, such as the gradients of micro-batches. The total has the bits of
/// `stack(0, terms).sum(0)`, but only a *part* for each set bit of their number is kept: the sum of
/// `2^k` terms that start at a multiple of `2^k`.
///
/// f16 and bf16 are added in f32 and stay so; cast the total for the bits of their `sum`.
///
/// Processes can each add a run of consecutive terms, of any length, and exchange their parts:
///
/// ```
/// # use stridewise::{RunningSum, Tensor};
/// let terms = Tensor::from_vec(vec![1e8f32, 1.0, -1e8, 1.0, 1.0], [5])?;
/// let mut whole = RunningSum::new();
/// for run in [0..3, 3..5] {
///     let mut own = RunningSum::starting_at(run.start);
///     run.into_iter().try_for_each(|number| own.add(terms.index(0, number)?))?;
///     own.parts().try_for_each(|(count, part)| whole.add_part(count, part))?;
/// }
/// assert_eq!(whole.total().eval()?.item::<f32>()?, terms.sum(0).eval()?.item::<f32>()?);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct RunningSum {
    start: usize,
    /// The number of the next term.
    end: usize,
    /// Each with how many terms it has.
    parts: Vec<(usize, Tensor)>,
}

impl RunningSum {
    /// A sum with no terms yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A share of a longer sum, whose first term has the number `start` in that one.
    pub fn starting_at(start: usize) -> Self {
        Self { start, end: start, parts: Vec::new() }
    }

    /// Runs `term` and adds it, in one call. After an error the sum is as it was.
    pub fn add<'a>(&mut self, term: impl Into<Expr<'a>>) -> Result<()> {
        self.add_part(1, term)
    }

    /// Adds the sum of the next `count` terms, as [`parts`](Self::parts) gives it.
    pub fn add_part<'a>(&mut self, count: usize, part: impl Into<Expr<'a>>) -> Result<()> {
        let fits = count.is_power_of_two() && self.end.is_multiple_of(count);
        let end = self.end.checked_add(count).filter(|_| fits).ok_or_else(|| {
            error!(
                Argument,
                "running sum: no part of {count} terms starts at term {}; add the parts in order",
                self.end
            )
        })?;
        let part = self.widened(part.into())?;
        // Two parts of one size merge if together they end at a multiple of their joint size.
        let (mut first, mut joint) = (self.parts.len(), count);
        while first > 0 && self.parts[first - 1].0 == joint && end.is_multiple_of(2 * joint) {
            (first, joint) = (first - 1, 2 * joint);
        }
        match &mut self.parts[first..] {
            [] => {
                let new = match self.parts.first() {
                    Some((_, known)) => part.eval_on(known.device())?,
                    None => part.eval_row_major()?,
                };
                self.parts.push((count, new));
            }
            [(count, left), later @ ..] => {
                left.update(|left| left + added_before(later, part))?;
                *count = joint;
                self.parts.truncate(first + 1);
            }
        }
        self.end = end;
        Ok(())
    }

    /// The parts in order, each with how many terms it has. They are row-major.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = (usize, &Tensor)> {
        self.parts.iter().map(|(count, part)| (*count, part))
    }

    /// The sum of the terms so far. It is an error if there are none, or if they do not start at 0.
    pub fn total(&self) -> Expr<'_> {
        match (self.start, &self.parts[..]) {
            (0, [earlier @ .., (_, last)]) => added_before(earlier, last.into()),
            (0, []) => Expr::failed(error!(Argument, "running sum: there is no term yet")),
            (start, _) => Expr::failed(error!(
                Argument,
                "running sum: a share from term {start} on has no total; add its parts to the whole"
            )),
        }
    }

    /// `term` in the dtype in which `sum` adds, if it is like the terms before it.
    fn widened<'a>(&self, term: Expr<'a>) -> Result<Expr<'a>> {
        let own = term.dtype()?;
        let dtype = match Expr::from(0).cast(own).sum(..).dtype()? {
            DType::F16 | DType::BF16 => DType::F32,
            dtype => dtype,
        };
        if let Some((_, known)) = self.parts.first() {
            let (shape, size, kind) = (term.shape()?, known.shape(), known.dtype());
            ensure!(shape == size, Shape, "running sum: shape {shape:?} differs from {size:?}");
            ensure!(
                dtype == kind,
                DType,
                "running sum: a term of {own} does not suit a sum in {kind}"
            );
        }
        Ok(term.cast(dtype))
    }
}

/// The tree adds the smallest parts first.
fn added_before<'a>(parts: &'a [(usize, Tensor)], last: Expr<'a>) -> Expr<'a> {
    parts.iter().rfold(last, |sum, (_, part)| part + sum)
}
