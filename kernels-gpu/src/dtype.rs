//! The element types.

use core::fmt;

/// Hands the table of dtypes to the macro `$callback`, after any other arguments in brackets.
///
/// A row is `Variant rust_name (bytes, kind, is_signed, precision, working type)`: see [`Facts`].
/// The dtypes that are only for storage come last.
#[macro_export]
macro_rules! for_each_dtype {
    ($callback:ident $(, $($argument:tt)*)?) => {
        $callback! {
            [$($($argument)*)?]
            /// `bool`, one byte.
            Bool bool (1, Bool, false, 1, Bool)
            /// `i8`.
            I8 i8 (1, Integer, true, 7, I8)
            /// `i16`.
            I16 i16 (2, Integer, true, 15, I16)
            /// `i32`.
            I32 i32 (4, Integer, true, 31, I32)
            /// `i64`.
            I64 i64 (8, Integer, true, 63, I64)
            /// `u8`.
            U8 u8 (1, Integer, false, 8, U8)
            /// `u16`.
            U16 u16 (2, Integer, false, 16, U16)
            /// `u32`.
            U32 u32 (4, Integer, false, 32, U32)
            /// `u64`.
            U64 u64 (8, Integer, false, 64, U64)
            /// IEEE half precision: 5 exponent bits and 11 of precision.
            F16 f16 (2, Float, true, 11, F32)
            /// Brain float: 8 exponent bits and 8 of precision.
            BF16 bf16 (2, Float, true, 8, F32)
            /// `f32`.
            F32 f32 (4, Float, true, 24, F32)
            /// `f64`.
            F64 f64 (8, Float, true, 53, F64)
            /// An 8-bit float, e4m3fn, with 4 bits of precision and no infinity. It is only for
            /// storage: cast it to compute.
            F8E4M3 f8e4m3 (1, Float, true, 4, F32)
            /// An 8-bit float, e5m2, with 3 bits of precision. It is only for storage: cast it to
            /// compute.
            F8E5M2 f8e5m2 (1, Float, true, 3, F32)
        }
    };
}

/// A value converts by itself to its own kind or a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Integer,
    Float,
}

/// A row of the table. It is kept off [`DType`], whose methods are public for good.
pub struct Facts {
    name: &'static str,
    size: usize,
    kind: Kind,
    is_signed: bool,
    /// The bits of magnitude that a value holds exactly.
    pub precision: u32,
    /// The dtype in which arithmetic on this one is done.
    pub working: DType,
}

macro_rules! declare {
    ([] $($(#[$doc:meta])* $variant:ident $name:ident
        ($size:literal, $kind:ident, $is_signed:literal, $precision:literal, $working:ident))*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// Every dtype. See also [`ARITHMETIC`](Self::ARITHMETIC).
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        const FACTS: &[Facts] = &[$(Facts {
            name: stringify!($name),
            size: $size,
            kind: Kind::$kind,
            is_signed: $is_signed,
            precision: $precision,
            working: DType::$working,
        }),*];
    };
}

for_each_dtype!(declare);

pub const fn facts(dtype: DType) -> &'static Facts {
    &FACTS[dtype as usize]
}

pub const fn kind_of(dtype: DType) -> Kind {
    facts(dtype).kind
}

/// Whether this is f16 or bf16, which are computed in f32.
pub const fn is_half(dtype: DType) -> bool {
    dtype.is_float() && dtype.size() == 2
}

/// Whether this is an 8-bit float, which arithmetic refuses.
pub const fn is_storage_only(dtype: DType) -> bool {
    dtype.is_float() && dtype.size() == 1
}

pub const DTYPE_COUNT: usize = DType::ALL.len();

impl DType {
    /// Every dtype that arithmetic takes, and so not [`F8E4M3`](Self::F8E4M3) or
    /// [`F8E5M2`](Self::F8E5M2).
    pub const ARITHMETIC: &[Self] = Self::ALL.split_at(Self::F8E4M3 as usize).0;

    /// The Rust spelling, such as `"bf16"`.
    pub const fn name(self) -> &'static str {
        facts(self).name
    }

    /// The dtype whose [`name`](Self::name) this is.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// Bytes in one element.
    pub const fn size(self) -> usize {
        facts(self).size
    }

    /// Whether this is f16, bf16, f32, f64 or an 8-bit float.
    pub const fn is_float(self) -> bool {
        matches!(kind_of(self), Kind::Float)
    }

    /// Whether this is a signed or unsigned integer. Bool is not one.
    pub const fn is_integer(self) -> bool {
        matches!(kind_of(self), Kind::Integer)
    }

    /// Whether this holds negative values: a float or a signed integer.
    pub const fn is_signed(self) -> bool {
        facts(self).is_signed
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
