//! What operations give on integers and bools, in arithmetic too wide to overflow.

use stridewise::{DType, Op};

use super::value::{Value, width};

/// The result, still to be cast to its dtype. `isclose` has its tolerances after its operands.
pub fn exact(op: Op, args: &[Value], dtype: DType) -> i128 {
    use Op::*;
    let [x, y, z] = [0, 1, 2].map(|place| args.get(place).map_or(0, |arg| arg.int()));
    let width = width(dtype);
    let floor_divide = || (x * y.signum()).div_euclid(y.abs());
    let rotate = |by: i128| (0..width).map(|i| (x >> i & 1) << (i + by).rem_euclid(width)).sum();
    match op {
        Add => x + y,
        Subtract => x - y,
        Multiply => x.wrapping_mul(y),
        Fma => x.wrapping_mul(y).wrapping_add(z),
        Square => x.wrapping_mul(x),
        FloorDivide | Remainder | Fmod if y == 0 => 0,
        FloorDivide => floor_divide(),
        Remainder => x - floor_divide() * y,
        Fmod => x % y,
        Pow if y < 0 && x.abs() != 1 => 0,
        Pow => {
            let (high, low) = ((y.abs() >> 32) as u32, y.unsigned_abs() as u32);
            let step = x.wrapping_pow(1 << 16).wrapping_pow(1 << 16);
            step.wrapping_pow(high).wrapping_mul(x.wrapping_pow(low))
        }
        Negative => -x,
        Positive | Trunc | Floor | Ceil | Round => x,
        Abs => x.abs(),
        Relu => x.max(0),
        Sign => x.signum(),
        Equal => (x == y).into(),
        NotEqual => (x != y).into(),
        Less => (x < y).into(),
        LessEqual => (x <= y).into(),
        Greater => (x > y).into(),
        GreaterEqual => (x >= y).into(),
        IsClose => {
            ((x - y).abs() as f64 <= args[3].float() + args[2].float() * y.abs() as f64).into()
        }
        Maximum => x.max(y),
        Minimum => x.min(y),
        Clip if y > z => z,
        Clip => x.clamp(y, z),
        Select => [z, y][usize::from(x != 0)],
        LogicalAnd => (x != 0 && y != 0).into(),
        LogicalOr => (x != 0 || y != 0).into(),
        LogicalXor => ((x != 0) != (y != 0)).into(),
        LogicalNot => (x == 0).into(),
        BitwiseAnd => x & y,
        BitwiseOr => x | y,
        BitwiseXor => x ^ y,
        BitwiseInvert if dtype == DType::Bool => 1 - x,
        BitwiseInvert => -1 - x,
        BitwiseLeftShift => x << if y < 0 { width } else { y.min(width) },
        BitwiseRightShift => x >> if y < 0 { width } else { y.min(width) },
        RotateLeft => rotate(y),
        RotateRight => rotate(-y),
        _ => panic!("{op} has no reference for {dtype}"),
    }
}
