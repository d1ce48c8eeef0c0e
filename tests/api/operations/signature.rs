//! Which dtypes each operation takes, written down apart from the library's table.

use stridewise::{DType, Op};
use stridewise_kernels::dtype::is_storage_only;

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    All,
    Numbers,
    /// Integers and bools are taken as f32.
    Floats,
    Integers,
    Bits,
}

pub fn takes(op: Op) -> Takes {
    use Op::*;
    match op {
        Add | Multiply | Maximum | Minimum | Clip | Select => Takes::All,
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => Takes::All,
        LogicalAnd | LogicalOr | LogicalXor | LogicalNot => Takes::All,
        Subtract | FloorDivide | Remainder | Fmod | Fma | Pow | Square | IsClose => Takes::Numbers,
        Negative | Positive | Abs | Sign | Trunc | Floor | Ceil | Round | Relu => Takes::Numbers,
        BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseInvert => Takes::Bits,
        BitwiseLeftShift | BitwiseRightShift | RotateLeft | RotateRight => Takes::Integers,
        _ => Takes::Floats,
    }
}

/// The dtype in which `op` takes operands of `dtype`, unless it refuses them.
pub fn taken_as(op: Op, dtype: DType) -> Option<DType> {
    match takes(op) {
        // `select` takes them too, but not as its condition.
        _ if is_storage_only(dtype) => None,
        Takes::Floats if !dtype.is_float() => Some(DType::F32),
        Takes::Numbers | Takes::Integers if dtype == DType::Bool => None,
        Takes::Integers | Takes::Bits if dtype.is_float() => None,
        _ => Some(dtype),
    }
}

pub fn gives_bool(op: Op) -> bool {
    use Op::*;
    matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual | IsClose)
        || matches!(op, LogicalAnd | LogicalOr | LogicalXor | LogicalNot)
        || matches!(op, IsNan | IsInf | IsFinite | Signbit)
}
