//! Comparisons of two operands that promotion would not keep exact.

use std::sync::Arc;

use stridewise_kernels::dtype::{DType, facts, is_storage_only};
use stridewise_kernels::registry::Operation;

use super::Expr;
use super::node::{Args, Node, Slot};
use super::promotion::{is_misfit, promote};

/// The exact form of `operation`, if it is a comparison that needs one.
pub(super) fn without_common_dtype<'a>(
    operation: &'static Operation,
    args: &Args,
) -> Option<Expr<'a>> {
    match (&args[..], operation.promoted, operation.keeps_type) {
        ([a, b], [true, true], false) if a.dtype.is_float() != b.dtype.is_float() => {
            across_kinds(operation, a, b)
        }
        ([a, b, tolerances @ ..], [true, true, ..], false) => {
            across_signs(operation, a, b, tolerances)
        }
        _ => None,
    }
}

/// A comparison of a float with an integer tensor that the float's type would round.
fn across_kinds<'a>(
    operation: &'static Operation,
    a: &Arc<Node>,
    b: &Arc<Node>,
) -> Option<Expr<'a>> {
    let (integer, float) = if a.dtype.is_float() { (b, a) } else { (a, b) };
    let apply = |integer: Expr<'a>, float: Expr<'a>| {
        let pair = if a.dtype.is_float() { [float, integer] } else { [integer, float] };
        Expr::operation(operation, pair)
    };
    let bits = |dtype| facts(dtype).precision as i32;
    let (own, wide) = (integer.dtype, facts(float.dtype).working);
    let promoted = if float.is_weak { DType::F32 } else { wide };
    if integer.is_weak || is_storage_only(float.dtype) || bits(own) <= bits(promoted) {
        return None;
    }
    let (integer, float) = (Expr::of(integer), Expr::of(float).cast(wide));
    if bits(own) <= bits(wide) {
        return Some(apply(integer.cast(wide), float));
    }
    // Rounding keeps the order, but may make a tie. The float is then whole, and below this limit the
    // integer's type holds it.
    let limit = 2f64.powi(bits(own)) - 2f64.powi(bits(own) - bits(wide));
    let rounded = integer.cast(wide).minimum(limit);
    Some(rounded.equal(&float).select(apply(integer, float.cast(own)), apply(rounded, float)))
}

/// A comparison of a u64 with a signed integer, which no dtype holds both of.
fn across_signs<'a>(
    operation: &'static Operation,
    a: &Arc<Node>,
    b: &Arc<Node>,
    tolerances: &[Arc<Node>],
) -> Option<Expr<'a>> {
    let adapts = |scalar: &Node, other: &Node| scalar.is_weak && !is_misfit(scalar, other.dtype);
    let is_weak_pair = a.is_weak && b.is_weak;
    let adapts = if is_weak_pair { adapts(b, a) } else { adapts(a, b) || adapts(b, a) };
    if promote(a.dtype, b.dtype).is_some() || adapts {
        return None;
    }
    let signed = if a.dtype == DType::U64 { b } else { a };
    let is_negative = Expr::of(signed).less(0);
    if !tolerances.is_empty() {
        // `isclose` takes a literal as u64 or f64 by its sign, which a slot has only when it runs.
        let taken_as = |dtype| {
            let pair = [a, b].map(|node| Expr::of(node).cast(dtype));
            Expr::operation(operation, pair.into_iter().chain(tolerances.iter().map(Expr::of)))
        };
        return matches!(signed.slot(), Some((_, Slot::Integer(_))))
            .then(|| is_negative.select(taken_as(DType::F64), taken_as(DType::U64)));
    }
    // If the signed one is negative, the pair stands in the order of 1 and 0.
    let unsigned = |node: &Arc<Node>| {
        is_negative.select(node.dtype == DType::U64, Expr::of(node).cast(DType::U64))
    };
    Some(Expr::operation(operation, [unsigned(a), unsigned(b)]))
}
