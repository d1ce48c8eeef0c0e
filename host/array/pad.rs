//! Padding: the operand is written once, and each border is then made from what lies inside it.

use super::join::{put, room_for};
use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::Shape;
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, ViewMut};

enum Border {
    Constant(Expr<'static>),
    Edge,
    Wrap,
}

impl Expr<'_> {
    /// Runs the expression into a new row-major tensor with a border of `value`, converted as
    /// [`assign`](ViewMut::assign) does. `widths` has a pair for each axis, from the first: how many
    /// indices to add before it and after it.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![1, 2, 3], [3])?;
    /// assert_eq!(x.pad([(2, 1)], 0)?.to_vec::<i32>()?, [0, 0, 1, 2, 3, 0]);
    /// assert_eq!(x.pad_edge([(2, 1)])?.to_vec::<i32>()?, [1, 1, 1, 2, 3, 3]);
    /// assert_eq!(x.pad_wrap([(2, 1)])?.to_vec::<i32>()?, [2, 3, 1, 2, 3, 1]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, value: impl Element) -> Result<Tensor> {
        padded("pad", self, widths.as_ref(), Border::Constant(value.into()))
    }

    /// Like [`pad`](Self::pad), with the nearest element repeated in the border.
    pub fn pad_edge(&self, widths: impl AsRef<[(usize, usize)]>) -> Result<Tensor> {
        padded("pad_edge", self, widths.as_ref(), Border::Edge)
    }

    /// Like [`pad`](Self::pad), with each axis continued from its other end, as often as needed.
    pub fn pad_wrap(&self, widths: impl AsRef<[(usize, usize)]>) -> Result<Tensor> {
        padded("pad_wrap", self, widths.as_ref(), Border::Wrap)
    }
}

macro_rules! forwarded_methods {
    () => {
        /// See [`Expr::pad`].
        pub fn pad(
            &self,
            widths: impl AsRef<[(usize, usize)]>,
            value: impl Element,
        ) -> Result<Tensor> {
            Expr::from(self).pad(widths, value)
        }

        /// See [`Expr::pad_edge`].
        pub fn pad_edge(&self, widths: impl AsRef<[(usize, usize)]>) -> Result<Tensor> {
            Expr::from(self).pad_edge(widths)
        }

        /// See [`Expr::pad_wrap`].
        pub fn pad_wrap(&self, widths: impl AsRef<[(usize, usize)]>) -> Result<Tensor> {
            Expr::from(self).pad_wrap(widths)
        }
    };
}

impl Tensor {
    forwarded_methods!();
}

impl<Borrow> TensorView<Borrow> {
    forwarded_methods!();
}

fn padded(call: &str, x: &Expr<'_>, widths: &[(usize, usize)], border: Border) -> Result<Tensor> {
    let inner = x.shape()?;
    ensure!(
        widths.len() == inner.len(),
        Shape,
        "{call}: shape {inner:?} needs a pair of widths for each axis, not {widths:?}"
    );
    let mut outer = Shape::new();
    for (axis, (&size, &(before, after))) in inner.iter().zip(widths).enumerate() {
        ensure!(
            size != 0 || (before, after) == (0, 0) || matches!(border, Border::Constant(_)),
            Shape,
            "{call}: axis {axis} of shape {inner:?} has no element to repeat"
        );
        outer.push(size.saturating_add(before).saturating_add(after));
    }
    let mut result = room_for(call, std::slice::from_ref(x), &outer)?;
    put(call, without_borders(&mut result, widths)?, x)?;
    // From the last axis, so that the borders of the others are whole rows, corners included.
    for (axis, &(before, after)) in widths.iter().enumerate().rev() {
        let mut band = without_borders(&mut result, &widths[..axis])?;
        let front = band.view_mut().slice(axis, ..before + inner[axis])?;
        border.write_start(call, front, axis, before)?;
        border.write_start(call, band.slice(axis, before..)?.flip(axis)?, axis, after)?;
    }
    Ok(result)
}

/// Trims as many axes as there are pairs of widths.
fn without_borders<'a>(tensor: &'a mut Tensor, widths: &[(usize, usize)]) -> Result<ViewMut<'a>> {
    widths.iter().enumerate().try_fold(tensor.view_mut(), |view, (axis, &(before, after))| {
        let end = view.shape()[axis] - after;
        view.slice(axis, before..end)
    })
}

impl Border {
    /// Writes the first `width` indices of `axis`, given all the later ones.
    fn write_start(
        &self,
        call: &str,
        mut view: ViewMut<'_>,
        axis: usize,
        mut width: usize,
    ) -> Result<()> {
        while width > 0 {
            let (border, known) = view.view_mut().split_at(axis, width)?;
            let (known, len) = (known.view(), known.shape()[axis]);
            let (count, value) = match self {
                Self::Constant(value) => (width, value.clone()),
                Self::Edge => (width, known.slice(axis, ..1)?.into()),
                // What is known is whole periods, which double until the last round.
                Self::Wrap => {
                    (width.min(len), known.slice(axis, len.saturating_sub(width)..)?.into())
                }
            };
            width -= count;
            put(call, border.slice(axis, width..)?, value)?;
        }
        Ok(())
    }
}
