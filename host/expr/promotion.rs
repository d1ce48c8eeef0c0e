//! Which dtype an operation computes in.

use stridewise_kernels::dtype::{DType, facts, is_storage_only, kind_of};
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;

use super::node::{Args, Node, Slot};
use crate::base::error::{Result, error};
use crate::base::fp8::ensure_computable;

/// PyTorch's rule for two tensors. None for u64 with a signed integer.
pub(crate) fn promote(a: DType, b: DType) -> Option<DType> {
    let order = |dtype| (kind_of(dtype), DType::size(dtype), DType::is_signed(dtype));
    let (low, high) = if order(a) <= order(b) { (a, b) } else { (b, a) };
    if low == high || kind_of(low) < kind_of(high) {
        Some(high)
    } else if high.is_float() {
        Some(facts(high).working)
    } else {
        let wanted = |dtype| if DType::is_signed(dtype) { dtype.size() } else { 2 * dtype.size() };
        let signed = [DType::I8, DType::I16, DType::I32, DType::I64];
        match low.is_signed() || high.is_signed() {
            true => signed.into_iter().find(|dtype| dtype.size() == wanted(low).max(wanted(high))),
            false => Some(high),
        }
    }
}

/// The dtype that a Rust scalar takes when no tensor of its kind decides.
pub(crate) fn default_for(weak: DType) -> DType {
    if weak.is_float() { DType::F32 } else { weak }
}

/// The float type that holds `dtype`, as far as one does.
pub(super) fn working(dtype: DType) -> DType {
    if facts(dtype).precision <= facts(DType::F32).precision { DType::F32 } else { DType::F64 }
}

/// The dtype of a result that is not whole.
pub(super) fn real(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::F32 }
}

/// The dtype of a sum or product.
pub(super) fn total(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => dtype,
        _ if dtype.is_signed() || dtype == DType::Bool => DType::I64,
        _ => DType::U64,
    }
}

/// The narrowest type with the same values that a reducer takes.
pub(super) fn reducible(dtype: DType) -> DType {
    if dtype.is_integer() && dtype.size() < 4 { DType::I32 } else { facts(dtype).working }
}

/// The narrowest type in which a reducer can add `len` elements.
pub(super) fn summable(dtype: DType, len: usize) -> DType {
    let is_small = !dtype.is_float() && (len as u128) << facts(dtype).precision <= 1 << 31;
    if is_small { DType::I32 } else { reducible(total(dtype)) }
}

/// The arguments that take part in promotion.
pub(super) fn promoted<'a>(
    operation: &Operation,
    args: &'a Args,
) -> impl Iterator<Item = &'a Node> {
    args.iter().zip(operation.promoted).filter(|pair| *pair.1).map(|pair| &**pair.0)
}

/// An 8-bit float never promotes. It may only be moved, among tensors of its own dtype.
fn ensure_only_moved(operation: &Operation, args: &Args) -> Result<()> {
    let positions = args.iter().zip(operation.promoted);
    for (arg, &is_promoted) in positions.filter(|(arg, _)| is_storage_only(arg.dtype)) {
        let is_alike = |other: &Node| other.is_weak || other.dtype == arg.dtype;
        let is_taken = is_promoted && operation.function(arg.dtype).is_some();
        if !is_taken || !promoted(operation, args).all(is_alike) {
            ensure_computable(operation.name, arg.dtype)?;
        }
    }
    Ok(())
}

/// The dtype `T` in which `operation` takes `args`, and its function for that dtype.
pub(super) fn resolve(operation: &Operation, args: &Args) -> Result<(DType, &'static Function)> {
    // The usual case: arithmetic on floats of one dtype, and Rust scalars.
    if let [first, rest @ ..] = &args[..]
        && let dtype @ (DType::F16 | DType::BF16 | DType::F32 | DType::F64) = first.dtype
        && (operation.keeps_type && operation.promoted[0] && !first.is_weak)
        && rest.iter().all(|arg| arg.is_weak || arg.dtype == dtype)
        && let Some(function) = operation.function(dtype)
    {
        return Ok((dtype, function));
    }
    ensure_only_moved(operation, args)?;
    let name = operation.name;
    let promoted = || promoted(operation, args);
    let join = |a: DType, b: DType| {
        promote(a, b)
            .ok_or_else(|| error!(DType, "{name}: no dtype holds both {a} and {b}; cast one"))
    };
    let mut dtype = DType::Bool;
    // A float among the operands settles what two integers could not.
    for floats in [true, false] {
        for arg in promoted().filter(|arg| !arg.is_weak && arg.dtype.is_float() == floats) {
            dtype = join(dtype, arg.dtype)?;
        }
    }
    let all_weak = args.iter().all(|arg| arg.is_weak);
    let float = if all_weak { DType::F64 } else { DType::F32 };
    for arg in promoted().filter(|arg| arg.is_weak) {
        if kind_of(arg.dtype) > kind_of(dtype) {
            dtype = if arg.dtype.is_float() { float } else { arg.dtype };
        }
    }
    // A comparison has an answer even for a scalar outside the tensor's range.
    if !operation.keeps_type && promoted().any(|arg| is_misfit(arg, dtype)) {
        dtype = match promoted().try_fold(dtype, |dtype, arg| join(dtype, arg.dtype)) {
            // For `isclose`: rounding to f64 keeps such a scalar apart from every element but `i64::MAX`.
            Err(_) if dtype != DType::I64 => DType::F64,
            joined => joined?,
        };
    }
    let takes_integers =
        || DType::ARITHMETIC.iter().any(|&d| d.is_integer() && operation.function(d).is_some());
    match (operation.function(dtype), operation.function(float)) {
        (Some(function), _) => Ok((dtype, function)),
        (None, Some(function)) if !takes_integers() => Ok((float, function)),
        _ => Err(error!(DType, "{name} has no meaning for {dtype}")),
    }
}

pub(super) fn is_misfit(node: &Node, dtype: DType) -> bool {
    match node.slot() {
        // A later run may bring any i64.
        Some((_, Slot::Integer(_))) => dtype.is_integer() && dtype != DType::I64,
        _ => node.is_weak && node.scalar().is_some_and(|scalar| !scalar.fits(dtype)),
    }
}
