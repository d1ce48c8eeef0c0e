//! What a fill is applied to: a block of a logical tensor, and a dtype.

use std::ops::RangeInclusive;

use stridewise_kernels::dtype::{DType, facts, kind_of};

use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::fp8::ensure_computable;
use crate::base::layout::{Layout, Shape, Strides};

#[derive(Clone, Debug)]
pub(super) struct Shard {
    pub whole: Shape,
    pub offsets: Shape,
}

pub(super) struct Target<'a> {
    /// The fill's name, for errors.
    pub name: &'static str,
    pub dtype: DType,
    /// The block's shape.
    pub shape: &'a [usize],
    /// The logical tensor's row-major layout.
    pub whole: Layout,
    /// Empty if the block is the whole.
    offsets: &'a [usize],
}

impl<'a> Target<'a> {
    pub fn new(
        name: &'static str,
        shape: &'a [usize],
        dtype: DType,
        shard: Option<&'a Shard>,
    ) -> Result<Self> {
        let Some(Shard { whole, offsets }) = shard else {
            return Ok(Self { name, dtype, shape, whole: Layout::row_major(shape)?, offsets: &[] });
        };
        let is_inside = |axis: usize| {
            offsets[axis].checked_add(shape[axis]).is_some_and(|end| end <= whole[axis])
        };
        ensure!(
            [whole.len(), offsets.len()] == [shape.len(); 2] && (0..shape.len()).all(is_inside),
            Shape,
            "{name}: a shard of shape {shape:?} at {offsets:?} does not lie within shape {whole:?}"
        );
        Ok(Self { name, dtype, shape, whole: Layout::row_major(whole)?, offsets })
    }

    /// Each element's row-major index in the whole.
    pub fn flat_indices(&self) -> Layout {
        self.weighted(self.whole.strides.clone())
    }

    /// For each element, the sum of its indices in the whole, each times its axis's stride.
    pub fn weighted(&self, strides: Strides) -> Layout {
        let offset = self.offsets.iter().zip(&strides).map(|(&at, by)| at as isize * by).sum();
        Layout { shape: Shape::from_slice(self.shape), strides, offset }
    }

    pub fn ensure_rank(&self, least: usize) -> Result<()> {
        let (name, shape) = (self.name, &self.whole.shape);
        ensure!(shape.len() >= least, Shape, "{name} needs rank {least} or more, not {shape:?}");
        Ok(())
    }

    /// The type in which a float dtype's values are computed.
    pub fn float_type(&self) -> Result<DType> {
        let Self { name, dtype, .. } = *self;
        ensure!(dtype.is_float(), DType, "{name} needs a float dtype, not {dtype}");
        ensure_computable(name, dtype)?;
        Ok(facts(dtype).working)
    }

    /// Refuses an argument that `assign` would not convert to the dtype.
    pub fn ensure_kind(&self, value: Scalar) -> Result<()> {
        let Self { name, dtype, .. } = *self;
        ensure!(
            kind_of(value.dtype) <= kind_of(dtype),
            DType,
            "{name}: the {} {value} cannot be written into {dtype}",
            value.dtype
        );
        Ok(())
    }

    /// The widest run of integers that the dtype holds exactly.
    pub fn integers(&self) -> RangeInclusive<i128> {
        let end = 1 << facts(self.dtype).precision;
        let start = if self.dtype.is_signed() { -end } else { 0 };
        start..=if self.dtype.is_float() { end } else { end - 1 }
    }

    /// Refuses integers from `first` to `last` unless the dtype holds them all exactly.
    pub fn ensure_holds(&self, first: i128, last: i128) -> Result<()> {
        let (Self { name, dtype, .. }, held) = (self, self.integers());
        ensure!(
            held.contains(&first) && held.contains(&last),
            Argument,
            "{name}: the values from {first} to {last} do not fit in {dtype}, which holds {held:?}"
        );
        Ok(())
    }
}
