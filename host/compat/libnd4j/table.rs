//! libnd4j's broadcast operations as formulas over the native ones.

use self::Family::{Bool, Broadcast, Int};
use super::operands::{Operands, dtype, magnitude};
use crate::base::error::error;
use crate::expr::Expr;
use crate::expr::ops::*;

/// One of libnd4j's three lists of broadcast operations. Each has its own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// `BROADCAST_OPS`: arithmetic.
    Broadcast,
    /// `BROADCAST_BOOL_OPS`: comparisons and logic.
    Bool,
    /// `BROADCAST_INT_OPS`: shifts and bitwise operations, for integer X and Y.
    Int,
}

type Formula = for<'a> fn(&Operands<'a>) -> Expr<'a>;

pub(super) struct Definition {
    pub family: Family,
    pub number: u32,
    pub name: &'static str,
    pub formula: Formula,
}

const fn op(family: Family, number: u32, name: &'static str, formula: Formula) -> Definition {
    Definition { family, number, name, formula }
}

/// The least bound of `Epsilon`.
const EPSILON: f64 = 1e-5;

pub(super) static TABLE: &[Definition] = &[
    op(Broadcast, 0, "Add", |o| o.arithmetic(add)),
    op(Broadcast, 1, "Subtract", |o| o.arithmetic(subtract)),
    op(Broadcast, 2, "Multiply", |o| o.arithmetic(multiply)),
    op(Broadcast, 3, "Divide", |o| o.division(&o.y, quotient)),
    op(Broadcast, 4, "ReverseDivide", |o| o.division(&o.x, |x, y| quotient(y, x))),
    op(Broadcast, 5, "ReverseSubtract", |o| o.arithmetic(|x, y| y - x)),
    op(Broadcast, 6, "CopyPws", |o| o.y.clone()),
    op(Broadcast, 7, "Pow", |o| o.power(pow)),
    op(Broadcast, 13, "MinPairwise", |o| o.choose(o.compare(less))),
    op(Broadcast, 14, "MaxPairwise", |o| o.choose(o.compare(greater))),
    op(Broadcast, 15, "AMinPairwise", |o| o.choose(o.compare_magnitudes(less))),
    op(Broadcast, 16, "AMaxPairwise", |o| o.choose(o.compare_magnitudes(greater))),
    op(Broadcast, 17, "SquaredSubtract", |o| o.arithmetic(|x, y| square(x - y))),
    op(Broadcast, 18, "FloorMod", |o| o.division(&o.y, remainder)),
    op(Broadcast, 19, "FloorDiv", |o| o.division(&o.y, floor_divide)),
    op(Broadcast, 20, "ReverseMod", |o| o.arithmetic(|x, y| fmod(y, x))),
    op(Broadcast, 21, "SafeDivide", |o| o.arithmetic(safe_quotient)),
    op(Broadcast, 22, "Mod", |o| o.arithmetic(modulo)),
    op(Broadcast, 23, "TruncateDiv", |o| o.arithmetic(|x, y| trunc(quotient(x, y)))),
    op(Broadcast, 26, "Atan2", |o| o.real(|x, y| atan2(y, x))),
    op(Broadcast, 27, "LogicalOr", |o| o.truncated(bitwise_or)),
    op(Broadcast, 28, "LogicalXor", |o| o.truncated(bitwise_xor)),
    op(Broadcast, 29, "LogicalNot", |o| logical_not(o.truncated(logical_and))),
    op(Broadcast, 30, "LogicalAnd", |o| o.truncated(bitwise_and)),
    op(Broadcast, 31, "DivideNoNan", |o| o.arithmetic(safe_quotient)),
    op(Broadcast, 32, "IGamma", |o| o.real(igamma)),
    op(Broadcast, 33, "IGammac", |o| o.real(igammac)),
    op(Broadcast, 34, "PowDerivative", |o| o.power(|x, y| zero_with(&y, &y * pow(x, &y - 1)))),
    op(Broadcast, 35, "Xdivy", |o| o.arithmetic(|x, y| zero_with(&x, quotient(x.clone(), y)))),
    op(Broadcast, 36, "Xlogy", |o| o.real(|x, y| zero_with(&x, xlogy(&x, y)))),
    op(Broadcast, 37, "Xlog1py", |o| o.real(|x, y| zero_with(&x, xlog1py(&x, y)))),
    op(Bool, 0, "EqualTo", |o| o.compare(equal)),
    op(Bool, 1, "GreaterThan", |o| o.compare(greater)),
    op(Bool, 2, "LessThan", |o| o.compare(less)),
    op(Bool, 3, "Epsilon", |o| {
        less_equal(o.distance(), o.parameters[0].map_or(EPSILON, |bound| bound.max(EPSILON)))
    }),
    op(Bool, 4, "GreaterThanOrEqual", |o| o.compare(greater_equal)),
    op(Bool, 5, "MatchCondition", match_condition),
    op(Bool, 6, "NotEqualTo", |o| o.compare(not_equal)),
    op(Bool, 7, "And", |o| o.logic(logical_and)),
    op(Bool, 8, "Or", |o| o.logic(logical_or)),
    op(Bool, 9, "Xor", |o| o.logic(logical_xor)),
    op(Bool, 10, "Not", |o| o.compare(not_equal)),
    op(Bool, 11, "LessThanOrEqual", |o| o.compare(less_equal)),
    op(Int, 0, "ShiftLeft", |o| o.shift(bitwise_left_shift)),
    op(Int, 1, "ShiftRight", |o| o.shift(bitwise_right_shift)),
    op(Int, 2, "CyclicShiftLeft", |o| o.rotation(rotate_left)),
    op(Int, 3, "CyclicShiftRight", |o| o.rotation(rotate_right)),
    op(Int, 4, "IntAnd", |o| o.bitwise(bitwise_and)),
    op(Int, 5, "IntOr", |o| o.bitwise(bitwise_or)),
    op(Int, 6, "IntXor", |o| o.bitwise(bitwise_xor)),
];

fn match_condition<'a>(o: &Operands<'a>) -> Expr<'a> {
    let [_, Some(eps), Some(mode)] = o.parameters else {
        return Expr::failed(error!(
            Argument,
            "MatchCondition needs three parameters: one that is unused, eps and the mode"
        ));
    };
    match mode {
        0.0 => less_equal(o.distance(), eps),
        1.0 => greater(o.distance(), eps),
        2.0 => o.compare(less),
        3.0 => o.compare(greater),
        4.0 => o.compare(less_equal),
        5.0 => o.compare(greater_equal),
        6.0 => less(magnitude(&o.x), &o.y),
        7.0 => greater(magnitude(&o.x), &o.y),
        8.0 => isinf(&o.x),
        9.0 => isnan(&o.x),
        10.0 => o.compare(equal),
        11.0 => o.compare(not_equal),
        12.0 => greater_equal(magnitude(&o.x), &o.y),
        13.0 => less_equal(magnitude(&o.x), &o.y),
        14.0 => isfinite(&o.x),
        15.0 => logical_not(isfinite(&o.x)),
        _ => Expr::failed(error!(Argument, "MatchCondition has modes 0 to 15, not {mode}")),
    }
}

/// C's `x / y`: integers are truncated, and give 0 for a zero divisor.
fn quotient<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    match dtype(&x) {
        float if float.is_float() => divide(x, y),
        signed if signed.is_signed() => floor_divide(&x - fmod(&x, &y), y),
        _ => floor_divide(x, y),
    }
}

fn safe_quotient<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    zero_with(&y, quotient(x, y.clone()))
}

/// Floats take the sign of `y`, and integers that of `x`.
fn modulo<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    if dtype(&x).is_float() { remainder(x, y) } else { fmod(x, y) }
}

/// 0 where `guard` is 0, and `value` elsewhere.
fn zero_with<'a>(guard: &Expr<'a>, value: Expr<'a>) -> Expr<'a> {
    select(guard, value, 0)
}
