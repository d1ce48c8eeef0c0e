//! How the shapes of X and Y meet, and which part of Z is written.

use std::ops::Range;

use smallvec::SmallVec;

use crate::base::error::{Result, ensure, error};
use crate::base::integer::Integer;
use crate::base::layout::Shape;
use crate::base::method::{distinct, listed};
use crate::tensor::view::{TensorView, View};

/// How a [`BroadcastOp`](super::BroadcastOp) lays X and Y on each other.
#[derive(Clone, Debug)]
#[must_use]
pub struct Form {
    /// The axes of the large operand that the small one spans. None for NumPy's rule.
    dimensions: Option<SmallVec<[i128; 4]>>,
    is_inverse: bool,
    sub_tensors: Option<Range<usize>>,
}

/// A box of elements: the axes that are cut, each with what is kept of it.
pub(super) type Block = Vec<(usize, Range<usize>)>;

impl Form {
    /// NumPy's rule: shapes align on the right, and either side may stretch.
    pub fn full_shape() -> Self {
        Self { dimensions: None, is_inverse: false, sub_tensors: None }
    }

    /// Along dimensions (TAD): Y meets each sub-tensor of X that spans these axes, and Z has X's
    /// shape.
    ///
    /// Y has the sizes of those axes in the order given, or is a vector of as many elements. Sizes
    /// of 1 are ignored. With no axes, each element of X is a sub-tensor. A negative axis counts from
    /// the end.
    pub fn along<A: Integer>(dimensions: impl AsRef<[A]>) -> Self {
        Self { dimensions: Some(listed(dimensions)), ..Self::full_shape() }
    }

    /// Like [`along`](Self::along), but Y is the large operand. X is still the operation's first.
    pub fn inverse<A: Integer>(dimensions: impl AsRef<[A]>) -> Self {
        Self { is_inverse: true, ..Self::along(dimensions) }
    }

    /// Writes only the sub-tensors numbered `start..stop`, and leaves the rest of Z untouched.
    ///
    /// They are numbered in row-major order of the axes that they do not span. The full-shape form
    /// has none.
    pub fn sub_tensors(self, range: Range<usize>) -> Self {
        Self { sub_tensors: Some(range), ..self }
    }

    /// Turns (X, Y) into (large, small), and back.
    pub(super) fn swap_if_inverse<T>(&self, first: T, second: T) -> (T, T) {
        if self.is_inverse { (second, first) } else { (first, second) }
    }

    /// The dimensions as axes of the `large` operand.
    fn axes(&self, name: &str, large: &[usize]) -> Result<Option<Shape>> {
        let Some(dimensions) = &self.dimensions else { return Ok(None) };
        distinct(dimensions, large.len(), dimensions.len()).map(Some).ok_or_else(|| {
            error!(Shape, "{name}: dimensions {dimensions:?} are not different axes of {large:?}")
        })
    }

    /// Lays out `small` so that NumPy's rule stretches it over `large` as this form says.
    pub(super) fn lay<'a>(&self, name: &str, small: View<'a>, large: &[usize]) -> Result<View<'a>> {
        let Some(dimensions) = self.axes(name, large)? else { return Ok(small) };
        let sizes = Shape::from_iter(dimensions.iter().map(|&axis| large[axis]));
        let squeezed =
            |shape: &[usize]| Shape::from_iter(shape.iter().copied().filter(|&n| n != 1));
        let own = squeezed(small.shape());
        ensure!(
            own == squeezed(&sizes) || own[..] == [sizes.iter().product::<usize>()],
            Shape,
            "{name}: dimensions {dimensions:?} of {large:?} need an operand of shape {sizes:?}, \
             not {:?}",
            small.shape()
        );
        small.reshape(sizes)?.along(large.len(), dimensions)
    }

    /// The chosen sub-tensors of `shape` as boxes, at most two for each axis that numbers them.
    pub(super) fn blocks(&self, name: &str, shape: &[usize]) -> Result<Vec<Block>> {
        let whole = vec![Block::new()];
        let Some(Range { mut start, end: stop }) = self.sub_tensors else { return Ok(whole) };
        let dimensions = self
            .axes(name, shape)?
            .ok_or_else(|| error!(Argument, "{name}: the full-shape form has no sub-tensors"))?;
        // Innermost first, each with the number of sub-tensors that one step along it passes.
        let (mut axes, mut count) = (Vec::new(), 1);
        for axis in (0..shape.len()).rev().filter(|axis| !dimensions.contains(axis)) {
            axes.push((axis, count));
            count *= shape[axis];
        }
        ensure!(
            start <= stop && stop <= count,
            Shape,
            "{name}: {start}..{stop} is not a range within the {count} sub-tensors of {shape:?} \
             along {dimensions:?}"
        );
        if stop - start == count {
            return Ok(whole);
        }
        let mut blocks = Vec::new();
        while let Some(widest) =
            axes.iter().rposition(|&(_, step)| start % step == 0 && step <= stop - start)
        {
            let index = |axis: usize, step: usize| start / step % shape[axis];
            let (axis, step) = axes[widest];
            let first = index(axis, step);
            let len = ((stop - start) / step).min(shape[axis] - first);
            let mut block = vec![(axis, first..first + len)];
            for &(axis, step) in &axes[widest + 1..] {
                block.push((axis, index(axis, step)..index(axis, step) + 1));
            }
            blocks.push(block);
            start += len * step;
        }
        Ok(blocks)
    }
}

pub(super) fn cut<Borrow>(view: TensorView<Borrow>, block: &Block) -> Result<TensorView<Borrow>> {
    block.iter().try_fold(view, |view, (axis, range)| view.slice(*axis, range.clone()))
}
