//! The fill that counts from 0 within each of a list of lengths.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::target::Target;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::layout::checked_len;
use crate::base::memory::reserve;
use crate::device::Device;
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::View;

/// Lengths that have been checked.
#[derive(Clone, Debug)]
pub(super) struct Segments {
    /// The starts in ascending order, padded to a power of two with one that no index reaches.
    table: Arc<Vec<u64>>,
    pub total: usize,
    longest: i128,
    device: Device,
}

impl Segments {
    pub fn read(lengths: &View<'_>) -> Result<Self> {
        let (shape, dtype) = (lengths.shape(), lengths.dtype());
        ensure!(shape.len() == 1, Shape, "lengths_range: the lengths must be 1-D, not {shape:?}");
        ensure!(dtype.is_integer(), DType, "lengths_range: lengths are integers, not {dtype}");
        let words = lengths.cast(DType::U64).eval()?.to_vec::<u64>()?;
        let padded = (words.len() + 1).next_power_of_two();
        let mut table = reserve(padded)?;
        table.push(0);
        let (mut total, mut longest) = (0, 0);
        for (number, word) in words.into_iter().enumerate() {
            let length = if dtype.is_signed() { word.cast_signed().into() } else { word.into() };
            ensure!(length >= 0, Argument, "lengths_range: length {number} is negative: {length}");
            (total, longest) = (total + length, i128::max(longest, length));
            table.push(total as u64);
        }
        table.resize(padded, u64::MAX);
        ensure!(
            u64::try_from(total).is_ok_and(|total| Scalar::new(total).fits(dtype)),
            Argument,
            "lengths_range: the sum of the lengths, {total}, overflows {dtype}"
        );
        let total = checked_len(&[usize::try_from(total).unwrap_or(usize::MAX)])?;
        Ok(Self { table: Arc::new(table), total, longest, device: lengths.device().clone() })
    }

    pub fn values(&self, target: &Target<'_>) -> Result<Expr<'static>> {
        let (total, whole) = (self.total, &target.whole);
        ensure!(
            whole.len() == total,
            Shape,
            "lengths_range: the lengths add up to {total}, but shape {:?} has {} elements",
            whole.shape,
            whole.len()
        );
        ensure!(target.dtype != DType::Bool, DType, "lengths_range has no meaning for bool");
        if target.dtype.is_integer() {
            target.ensure_holds(0, (self.longest - 1).max(0))?;
        }
        let starts = Expr::from(Tensor::from_slice(&self.table, [self.table.len()], &self.device)?);
        let index = Expr::offsets(target.flat_indices());
        // A binary search for the last start that is not above the index.
        let segment = (0..self.table.len().ilog2()).rev().fold(
            Expr::constant(Scalar::new(0u64)),
            |segment, bit| {
                let later = &segment + (1u64 << bit);
                starts.take(0, &later).less_equal(&index).select(later, segment)
            },
        );
        Ok(&index - starts.take(0, segment))
    }
}
