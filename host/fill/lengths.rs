//! The fill that counts from 0 within each of a list of lengths.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::fill::lengths::segment_place;

use super::canvas::Canvas;
use super::{Fill, Rule};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::layout::checked_len;
use crate::base::memory::reserve;
use crate::device::Device;
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::View;

/// `0..length` for each of `lengths`, joined in a new tensor of their dtype and on their device.
///
/// The lengths are a 1-D tensor of integers, none negative, whose dtype also holds their sum. They
/// are read on the host to size the result, so this waits for the device.
/// [`Fill::lengths_range`] writes the same values into memory that exists, in any dtype.
///
/// ```
/// # use stridewise::{Tensor, lengths_range};
/// let lengths = Tensor::from_vec(vec![4, 3, 1], [3])?;
/// assert_eq!(lengths_range(&lengths)?.to_vec::<i32>()?, [0, 1, 2, 3, 0, 1, 2, 0]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn lengths_range<'a>(lengths: impl Into<View<'a>>) -> Result<Tensor> {
    let lengths = lengths.into();
    let segments = Segments::read(&lengths)?;
    let shape = [segments.total];
    let fill = Fill::new("lengths_range", Rule::Lengths(Ok(segments)));
    Tensor::from_fill(fill, shape, lengths.dtype(), lengths.device())
}

/// Lengths that have been checked.
#[derive(Clone, Debug)]
pub(super) struct Segments {
    /// The number of starts, which is at least 1, and then the starts in ascending order.
    table: Arc<Vec<u64>>,
    total: usize,
    longest: i128,
    device: Device,
}

impl Segments {
    pub fn read(lengths: &View<'_>) -> Result<Self> {
        let (shape, dtype) = (lengths.shape(), lengths.dtype());
        ensure!(shape.len() == 1, Shape, "lengths_range: the lengths must be 1-D, not {shape:?}");
        ensure!(dtype.is_integer(), DType, "lengths_range: lengths are integers, not {dtype}");
        let words = lengths.cast(DType::U64).eval()?.to_vec::<u64>()?;
        let mut table = reserve(words.len() + 2)?;
        table.extend([words.len() as u64 + 1, 0]);
        let (mut total, mut longest) = (0, 0);
        for (place, word) in words.into_iter().enumerate() {
            let length = if dtype.is_signed() { word.cast_signed().into() } else { word.into() };
            ensure!(length >= 0, Argument, "lengths_range: length {place} is negative: {length}");
            (total, longest) = (total + length, i128::max(longest, length));
            table.push(total as u64);
        }
        ensure!(
            u64::try_from(total).is_ok_and(|total| Scalar::new(total).fits(dtype)),
            Argument,
            "lengths_range: the sum of the lengths, {total}, overflows {dtype}"
        );
        let total = checked_len(&[usize::try_from(total).unwrap_or(usize::MAX)])?;
        Ok(Self { table: Arc::new(table), total, longest, device: lengths.device().clone() })
    }

    pub fn places(&self, canvas: &Canvas<'_>) -> Result<Expr<'static>> {
        let (total, whole) = (self.total, &canvas.whole);
        ensure!(
            whole.len() == total,
            Shape,
            "lengths_range: the lengths add up to {total}, but shape {:?} has {} elements",
            whole.shape,
            whole.len()
        );
        ensure!(canvas.dtype != DType::Bool, DType, "lengths_range has no meaning for bool");
        if canvas.dtype.is_integer() {
            canvas.ensure_holds(0, (self.longest - 1).max(0))?;
        }
        let mut count = Tensor::from_slice(&self.table, [self.table.len()], &self.device)?;
        let starts = count.region.address() + size_of::<u64>() as u64;
        count.region.layout.index(0, 0)?;
        // SAFETY: the operand `count` owns the table, so the table lives as long as the expression,
        // and the expression runs on no other device.
        let function = unsafe { segment_place() };
        Ok(Expr::function(function, [Expr::index(canvas.places()), starts.into(), count.into()]))
    }
}
