//! The random fills. Their arithmetic is part of the stable mapping in docs/fills.md.

use std::ops::Bound;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::fill::gaussian::{NORMAL_F32, NORMAL_F64, SCALE_F32, SCALE_F64};
use stridewise_kernels::fill::integer::{BELOW_32, BELOW_64};
use stridewise_kernels::fill::random::{BITS_16, BITS_32, BITS_64};
use stridewise_kernels::fill::uniform::{
    CONFINE_F32, CONFINE_F64, FLIP, SPREAD_F32, SPREAD_F64, SPREAD_HALF,
};
use stridewise_kernels::function::Function;

use super::Key;
use super::target::Target;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::expr::Expr;

/// `function(values, a, b)`, with `a` and `b` rounded to the type that it takes.
fn apply(function: &'static Function, values: Expr<'static>, [a, b]: [f64; 2]) -> Expr<'static> {
    Expr::function(function, [values, a.into(), b.into()])
}

fn nearest(value: f64, dtype: DType) -> f64 {
    Scalar::new(value).cast(dtype).to_f64()
}

/// The value of the float type `dtype` that follows `value`, which must be one of its own.
fn next_up(value: f64, dtype: DType) -> f64 {
    let magnitude = Scalar::new(value.abs()).cast(dtype).word;
    let with_word = |word| Scalar { dtype, word }.to_f64();
    if value < 0.0 { -with_word(magnitude - 1) } else { with_word(magnitude + 1) }
}

/// The least and greatest values of `dtype` that a uniform fill may draw. They pass a test against
/// the bounds whether or not the tester rounds those to `dtype` first.
fn extremes(low: f64, high: f64, dtype: DType) -> [f64; 2] {
    let rounded = nearest(low, dtype);
    let least = if rounded < low && low < high { next_up(rounded, dtype) } else { rounded };
    let greatest = -next_up(-nearest(high, dtype), dtype);
    [least, greatest.max(least)]
}

pub(super) fn uniform(target: &Target<'_>, low: f64, high: f64, key: Key) -> Result<Expr<'static>> {
    let Target { name, dtype, .. } = *target;
    let (bits, spread, confine) = match target.float_type()? {
        DType::F64 => (&BITS_64, &SPREAD_F64, &CONFINE_F64),
        _ if dtype == DType::F32 => (&BITS_32, &SPREAD_F32, &CONFINE_F32),
        _ => (&BITS_16, &SPREAD_HALF, &CONFINE_F32),
    };
    ensure!(
        nearest(low, dtype).is_finite() && nearest(high, dtype).is_finite(),
        Argument,
        "{name}: the bounds must be finite in {dtype}, not {low:?} and {high:?}"
    );
    ensure!(low <= high, Argument, "{name}: low {low:?} is above high {high:?}");
    let [least, greatest] = extremes(low, high, dtype);
    ensure!(
        least < high || low == high,
        Argument,
        "{name}: no {dtype} is at least {low:?} and below {high:?}"
    );
    let bits = Expr::source(bits, key, 0, target.flat_indices());
    Ok(apply(confine, apply(spread, bits, [high / 2.0 - low / 2.0, low]), [least, greatest]))
}

pub(super) fn uniform_int(
    target: &Target<'_>,
    low: Bound<i128>,
    high: Bound<i128>,
    key: Key,
) -> Result<Expr<'static>> {
    let included = |bound, inward, limit: &i128| match bound {
        Bound::Included(end) => end,
        Bound::Excluded(end) => i128::saturating_add(end, inward),
        Bound::Unbounded => *limit,
    };
    let held = target.integers();
    let (first, last) = (included(low, 1, held.start()), included(high, -1, held.end()));
    ensure!(first <= last, Argument, "uniform_int: the range {first}..={last} is empty");
    target.ensure_holds(first, last)?;
    let count = (last - first + 1).cast_unsigned();
    let source = match count {
        ..0x1_0000_0000 => &BELOW_32,
        0x1_0000_0000 => &BITS_32,
        0x1_0000_0000_0000_0000 => &BITS_64,
        _ => &BELOW_64,
    };
    let offsets = Expr::source(source, key, count as u64, target.flat_indices());
    // The sum wraps, so any type that holds the values serves. The narrowest is quickest.
    let sum_type = match (target.dtype.size(), target.dtype.is_signed()) {
        (8, true) => DType::I64,
        (8, false) => DType::U64,
        (_, true) => DType::I32,
        (_, false) => DType::U32,
    };
    Ok(offsets.cast(sum_type) + Expr::constant(Scalar::new(first as u64).cast(sum_type)))
}

pub(super) fn gaussian(
    target: &Target<'_>,
    mean: f64,
    std: f64,
    key: Key,
) -> Result<Expr<'static>> {
    let Target { name, dtype, .. } = *target;
    let (normal, scale) = match target.float_type()? {
        DType::F64 => (&NORMAL_F64, &SCALE_F64),
        _ => (&NORMAL_F32, &SCALE_F32),
    };
    ensure!(
        nearest(mean, dtype).is_finite(),
        Argument,
        "{name}: the mean must be finite in {dtype}, not {mean:?}"
    );
    ensure!(
        std >= 0.0 && nearest(std, dtype).is_finite(),
        Argument,
        "{name}: std must be at least 0 and finite in {dtype}, not {std:?}"
    );
    Ok(apply(scale, Expr::source(normal, key, 0, target.flat_indices()), [std, mean]))
}

pub(super) fn bernoulli(target: &Target<'_>, probability: f64, key: Key) -> Result<Expr<'static>> {
    ensure!(
        (0.0..=1.0).contains(&probability),
        Argument,
        "bernoulli: the probability must be from 0 to 1, not {probability:?}"
    );
    let threshold = (probability * (1u64 << 32) as f64).round_ties_even() as u64;
    let bits = Expr::source(&BITS_32, key, 0, target.flat_indices());
    Ok(Expr::function(&FLIP, [bits, threshold.into()]))
}
