//! The fills that are not random: constant, range and diagonal.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::fill::range::{NEAREST, ODD};

use super::target::Target;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::fp8::ensure_computable;
use crate::expr::Expr;
use crate::expr::ops::select;

/// Past this, an index is not exact in f64.
const MAX_FLOAT_RANGE: usize = 1 << f64::MANTISSA_DIGITS;

fn converted(target: &Target<'_>, value: Scalar) -> Result<Scalar> {
    let Target { name, dtype, .. } = *target;
    target.ensure_kind(value)?;
    ensure!(value.fits(dtype), Argument, "{name}: the value {value} does not fit in {dtype}");
    Ok(value.cast(dtype))
}

pub(super) fn constant(target: &Target<'_>, value: Scalar) -> Result<Expr<'static>> {
    Ok(Expr::repeated(converted(target, value)?, target.shape))
}

pub(super) fn diagonal(target: &Target<'_>, value: Scalar, wraps: bool) -> Result<Expr<'static>> {
    target.ensure_rank(2)?;
    let whole = &target.whole.shape;
    ensure!(
        whole.len() == 2 || whole.iter().all(|&size| size == whole[0]),
        Shape,
        "diagonal: above rank 2 all sizes must be equal, not {whole:?}"
    );
    let distance = if wraps && whole[0] > whole[1] {
        Expr::offsets(target.flat_indices()).remainder(whole[1] as u64 + 1)
    } else {
        // The later indices are the digits of a number. It equals the number whose digits are all
        // the first index only on the diagonal.
        let mut strides = target.whole.strides.clone();
        strides[0] = -strides[1..].iter().sum::<isize>();
        Expr::offsets(target.weighted(strides))
    };
    let [value, zero] = [converted(target, value)?, Scalar::new(false).cast(target.dtype)];
    Ok(select(distance.equal(0), Expr::constant(value), Expr::constant(zero)))
}

pub(super) fn range(target: &Target<'_>, start: Scalar, step: Scalar) -> Result<Expr<'static>> {
    let dtype = target.dtype;
    ensure!(dtype != DType::Bool, DType, "range has no meaning for bool");
    ensure_computable(target.name, dtype)?;
    target.ensure_kind(start)?;
    target.ensure_kind(step)?;
    let (index, len) = (Expr::offsets(target.flat_indices()), target.whole.len());

    // Integer arithmetic is exact, and spares the GPU any f64.
    if let (Some(first), Some(step)) = (whole_number(start), whole_number(step)) {
        let last = first + step * len.saturating_sub(1) as i128;
        if dtype.is_integer() {
            target.ensure_holds(first, last)?;
        }
        let wrapped = &index * step as u64 + first as u64;
        if [first, last].iter().all(|&end| i64::try_from(end).is_ok()) {
            return Ok(wrapped.cast(DType::I64));
        } else if [first, last].iter().all(|&end| u64::try_from(end).is_ok()) {
            return Ok(wrapped);
        }
    }
    ensure!(
        start.to_f64().is_finite() && step.to_f64().is_finite(),
        Argument,
        "range: the start and step must be finite, not {start} and {step}"
    );
    ensure!(len <= MAX_FLOAT_RANGE, Limit, "range: {len} floats are above the limit of 2^53");
    let function = if dtype == DType::F64 { &NEAREST } else { &ODD };
    Ok(Expr::function(function, [index, Expr::constant(step), Expr::constant(start)]))
}

/// The value, if it is an integer of at most 64 bits, whatever its type.
fn whole_number(value: Scalar) -> Option<i128> {
    let float = value.to_f64();
    let is_whole = float.fract() == 0.0 && float.abs() <= u64::MAX as f64;
    value.integer().or(is_whole.then_some(float as i128))
}
