//! The axes that a reduction runs over.

use std::ops::RangeFull;

use smallvec::SmallVec;

use crate::base::error::{Result, ensure};
use crate::base::integer::Integer;
use crate::base::method::{axis_of, listed};

/// The axes that a reduction runs over, and whether the result keeps them.
///
/// Reductions take whatever converts to this: one axis, an array, slice or vector of axes, or `..`
/// for all. Negative axes count from the end. The axes are dropped, unless given to
/// [`keep`](Self::keep).
///
/// ```
/// # use stridewise::{Axes, DType, Device, Tensor};
/// let x = Tensor::zeros([2, 3, 4], DType::F32, &Device::cpu())?;
/// assert_eq!(x.sum(-1).shape()?, [2, 3]);
/// assert_eq!(x.sum([0, 2]).shape()?, [3]);
/// assert_eq!(x.sum(Axes::keep(..)).shape()?, [1, 1, 1]);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axes {
    /// None for all.
    list: Option<SmallVec<[i128; 4]>>,
    pub(super) are_kept: bool,
}

impl Axes {
    /// The same axes, kept with size 1, so that the result broadcasts against the operand.
    pub fn keep(axes: impl Into<Self>) -> Self {
        Self { are_kept: true, ..axes.into() }
    }

    pub(super) fn one(axis: i128) -> Self {
        Self { list: Some(SmallVec::from_slice(&[axis])), are_kept: false }
    }

    /// The first that is named, as the caller gave it.
    pub(super) fn first(&self) -> i128 {
        self.list.iter().flatten().copied().next().unwrap_or(0)
    }

    /// A bit for each axis of `shape` that is named.
    pub(super) fn resolve(&self, name: &str, shape: &[usize]) -> Result<u64> {
        let Some(list) = &self.list else { return Ok((1 << shape.len()) - 1) };
        list.iter().try_fold(0, |named, &axis| {
            let bit = 1 << axis_of(name, axis, shape)?;
            ensure!(
                named & bit == 0,
                Shape,
                "{name}: axis {axis} of shape {shape:?} is named twice in {list:?}"
            );
            Ok(named | bit)
        })
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { list: None, are_kept: false }
    }
}

impl<T: Integer> From<&[T]> for Axes {
    fn from(axes: &[T]) -> Self {
        Self { list: Some(listed(axes)), are_kept: false }
    }
}

impl<T: Integer> From<T> for Axes {
    fn from(axis: T) -> Self {
        [axis].into()
    }
}

impl<T: Integer, const N: usize> From<[T; N]> for Axes {
    fn from(axes: [T; N]) -> Self {
        axes[..].into()
    }
}

impl<T: Integer> From<Vec<T>> for Axes {
    fn from(axes: Vec<T>) -> Self {
        axes[..].into()
    }
}
