//! The address, length and dtype of one of candle's storages.

use stridewise::DType;

/// A storage's address, length and dtype.
pub type Vector = (u64, usize, DType);

/// The [`Vector`] in one of candle's enums, and a guard. `$lend` gives the address and the guard.
macro_rules! vector {
    ($enum:ident, $storage:expr, |$values:ident| $lend:expr) => {
        vector!($enum, $storage, $values, $lend, U8 U32 I16 I32 I64 F8E4M3 BF16 F16 F32 F64)
    };
    ($enum:ident, $storage:expr, $values:ident, $lend:expr, $($dtype:ident)*) => {
        match $storage {
            $($enum::$dtype($values) => {
                let (len, (address, guard)) = ($values.len(), $lend);
                Ok(((address, len, stridewise::DType::$dtype), guard))
            })*
            _ => unreachable!("the dtype has been checked"),
        }
    };
}

pub(crate) use vector;
