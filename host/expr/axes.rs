//! The axes that a reduction runs over.

use std::ops::RangeFull;

use smallvec::SmallVec;

use crate::base::error::{Result, ensure};

mod sealed {
    pub trait Axis: Copy + TryInto<i64> {}
}

impl sealed::Axis for i32 {}
impl sealed::Axis for i64 {}
impl sealed::Axis for isize {}
impl sealed::Axis for usize {}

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
    list: Option<SmallVec<[i64; 4]>>,
    pub(super) are_kept: bool,
}

impl Axes {
    /// The same axes, kept with size 1, so that the result broadcasts against the operand.
    pub fn keep(axes: impl Into<Self>) -> Self {
        Self { are_kept: true, ..axes.into() }
    }

    /// A bit for each axis of `shape` that is named.
    pub(super) fn resolve(&self, name: &str, shape: &[usize]) -> Result<u64> {
        let rank = shape.len() as i64;
        let Some(list) = &self.list else { return Ok((1 << rank) - 1) };
        list.iter().try_fold(0, |named, &axis| {
            ensure!(
                (-rank..rank).contains(&axis),
                Shape,
                "{name}: shape {shape:?} has no axis {axis}"
            );
            let bit = 1 << axis.rem_euclid(rank);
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

impl<T: sealed::Axis> From<&[T]> for Axes {
    fn from(axes: &[T]) -> Self {
        let list = axes.iter().map(|&axis| axis.try_into().unwrap_or(i64::MAX)).collect();
        Self { list: Some(list), are_kept: false }
    }
}

impl<T: sealed::Axis> From<T> for Axes {
    fn from(axis: T) -> Self {
        [axis].into()
    }
}

impl<T: sealed::Axis, const N: usize> From<[T; N]> for Axes {
    fn from(axes: [T; N]) -> Self {
        axes[..].into()
    }
}

impl<T: sealed::Axis> From<Vec<T>> for Axes {
    fn from(axes: Vec<T>) -> Self {
        axes[..].into()
    }
}
