//! Each reduction as a formula over folds. Results keep the reduced axes, with size 1.
//!
//! A formula may depend on the dtype and on the length of a row, and on nothing else. That is what
//! keeps a row's bits the same in every layout and batch.

use stridewise_kernels::dtype::DType::{self, Bool, F16, F32, F64, I32, I64, U32, U64};
use stridewise_kernels::dtype::facts;

use super::Expr;
use super::reduction::Rows;
use crate::base::element::Scalar;
use crate::base::error::error;
use crate::job::fold::Rule;

pub(super) type Formula = for<'a> fn(&Rows<'a>) -> Expr<'a>;

/// Up to this length a row is likely to be held on the chip, where going over it again is free.
const HELD_ROW: usize = 1 << 15;

/// The float type that holds `dtype`, as far as one does.
pub(super) fn working(dtype: DType) -> DType {
    if facts(dtype).precision <= facts(F32).precision { F32 } else { F64 }
}

/// The dtype of a result that is not whole.
pub(super) fn real(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { F32 }
}

/// The narrowest type with the same values that a fold takes.
fn foldable(dtype: DType) -> DType {
    if dtype.is_integer() && dtype.size() < 4 { I32 } else { facts(dtype).working }
}

/// The dtype of a sum or product.
fn total(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => dtype,
        _ if dtype.is_signed() || dtype == Bool => I64,
        _ => U64,
    }
}

impl<'a> Rows<'a> {
    fn as_float(&self) -> Expr<'a> {
        self.x.cast(working(self.dtype))
    }

    fn rounded(&self, value: Expr<'a>) -> Expr<'a> {
        value.cast(real(self.dtype))
    }

    fn folded(&self, rule: Rule, x: Expr<'a>) -> Expr<'a> {
        let [value] = self.fold(rule, x, None);
        value
    }

    fn sum_of(&self, x: Expr<'a>) -> Expr<'a> {
        match x.dtype() {
            // The identity would be -0.
            Ok(dtype) if self.len == 0 => self.constant(Scalar { dtype, word: 0 }),
            _ => self.folded(Rule::Sum, x),
        }
    }

    /// The sum of `x`, which has `dtype`.
    fn total_of(&self, x: &Expr<'a>, dtype: DType) -> Expr<'a> {
        let is_small = !dtype.is_float() && (self.len as u128) << facts(dtype).precision <= 1 << 31;
        let inside = if is_small { I32 } else { foldable(total(dtype)) };
        self.sum_of(x.cast(inside)).cast(total(dtype))
    }

    fn unless_empty(&self, value: Expr<'a>) -> Expr<'a> {
        match self.x.shape() {
            Ok(shape) if self.len == 0 => Expr::failed(error!(
                Shape,
                "{}: an empty axis of shape {shape:?} has no such element", self.name
            )),
            _ => value,
        }
    }

    fn extreme(&self, rule: Rule) -> Expr<'a> {
        self.unless_empty(self.folded(rule, self.x.cast(foldable(self.dtype))).cast(self.dtype))
    }

    fn index_of_greatest(&self, x: Expr<'a>) -> Expr<'a> {
        let index = if u32::try_from(self.len).is_ok() { U32 } else { U64 };
        let [_, place] = self.fold(Rule::Best(index), x, Some(self.places().cast(index)));
        // The places of a row of one element have neither the operand's shape nor its device.
        self.unless_empty(if self.len == 1 {
            self.constant(Scalar::new(0i64))
        } else {
            place.cast(I64)
        })
    }

    fn variance(&self) -> Expr<'a> {
        if !self.correction.is_finite() {
            return Expr::failed(error!(
                Argument,
                "{}: the correction must be finite, not {}", self.name, self.correction
            ));
        }
        let [mean, squares] = self.fold(Rule::Moments, self.as_float(), None);
        // An infinite element spoils the mean, but not always the squares.
        spoilt_by_infinity(squares, &mean) / (self.len as f64 - self.correction).max(0.0)
    }

    /// The maximum, and the sum of `exp(x - maximum)` less 1.
    fn exponentials(&self) -> [Expr<'a>; 2] {
        self.fold(Rule::Exponentials, self.as_float(), None)
    }
}

pub(super) fn sum<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.total_of(&rows.x, rows.dtype)
}

pub(super) fn prod<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let dtype = total(rows.dtype);
    rows.folded(Rule::Product, rows.x.cast(foldable(dtype))).cast(dtype)
}

pub(super) fn mean<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let (sum, len) = (rows.sum_of(rows.as_float()), rows.len as f64);
    // The product is quicker, and for a power of two no different.
    rows.rounded(if rows.len.is_power_of_two() { sum * len.recip() } else { sum / len })
}

pub(super) fn var<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.rounded(rows.variance())
}

pub(super) fn std<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.rounded(rows.variance().sqrt())
}

pub(super) fn min<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.extreme(Rule::Minimum)
}

pub(super) fn max<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.extreme(Rule::Maximum)
}

pub(super) fn argmin<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let x = rows.x.cast(foldable(rows.dtype));
    rows.index_of_greatest(if rows.dtype.is_float() { -x } else { !x })
}

pub(super) fn argmax<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.index_of_greatest(rows.x.cast(foldable(rows.dtype)))
}

pub(super) fn any<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.folded(Rule::Maximum, rows.x.cast(Bool))
}

pub(super) fn all<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.folded(Rule::Minimum, rows.x.cast(Bool))
}

pub(super) fn count_nonzero<'a>(rows: &Rows<'a>) -> Expr<'a> {
    rows.total_of(&rows.x.cast(Bool), Bool)
}

pub(super) fn logsumexp<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let [maximum, excess] = rows.exponentials();
    rows.rounded(maximum + excess.log1p())
}

/// Blue's method: one pass sums the squares at three scales, of which one is always in range.
pub(super) fn norm<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let x = rows.as_float();
    let plain = rows.sum_of(x.square());
    if rows.dtype == F16 || !rows.dtype.is_float() {
        return rows.rounded(plain.sqrt());
    }
    let [scale, tiny] =
        if rows.dtype == F64 { [768, -560] } else { [96, -70] }.map(|power| 2f64.powi(power));
    let at = |scale: f64| rows.sum_of((&x * scale).square()).sqrt() * scale.recip();
    let unless_huge = plain.less(tiny).select(at(scale), plain.sqrt());
    rows.rounded(plain.isinf().select(at(scale.recip()), unless_huge))
}

pub(super) fn softmax<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let x = rows.as_float();
    if rows.len <= HELD_ROW {
        let powers = (&x - rows.folded(Rule::Maximum, x.clone())).exp();
        return rows.rounded(&powers * rows.sum_of(powers.clone()).reciprocal());
    }
    // A second exponential of each element saves a pass over memory.
    let [maximum, excess] = rows.exponentials();
    rows.rounded((x - &maximum).exp() * (spoilt_by_infinity(excess, &maximum) + 1).reciprocal())
}

pub(super) fn log_softmax<'a>(rows: &Rows<'a>) -> Expr<'a> {
    let [maximum, excess] = rows.exponentials();
    rows.rounded(rows.as_float() - &maximum - spoilt_by_infinity(excess, &maximum).log1p())
}

/// NaN where `guard` is infinite, as the direct formula would give.
fn spoilt_by_infinity<'a>(value: Expr<'a>, guard: &Expr<'a>) -> Expr<'a> {
    value + guard.abs() * 0
}
