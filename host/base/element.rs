//! The Rust types that tensors hold, and single values of them.

use std::fmt;

use half::{bf16, f16};
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;

use super::fp8::{f8e4m3, f8e5m2};

mod sealed {
    pub trait Sealed {}

    pub trait Number: Copy {
        type Stored: super::Element;

        fn stored(self) -> Self::Stored;
    }
}

/// A Rust type that is one of the [`DType`]s.
pub trait Element:
    sealed::Sealed + Copy + Default + PartialOrd + fmt::Debug + fmt::Display + Send + Sync + 'static
{
    /// The dtype of a tensor of this type.
    const DTYPE: DType;
}

/// A Rust scalar: an [`Element`], or a `usize`, which counts as a `u64`.
pub trait Number: sealed::Number {}

impl<T: sealed::Number> Number for T {}

impl<T: Element> sealed::Number for T {
    type Stored = T;

    fn stored(self) -> T {
        self
    }
}

impl sealed::Number for usize {
    type Stored = u64;

    fn stored(self) -> u64 {
        self as u64
    }
}

macro_rules! impl_element {
    ([] $($(#[$doc:meta])* $variant:ident $type:ident $facts:tt)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$variant;
        }

        impl sealed::Sealed for $type {}
    )*};
}

stridewise_kernels::for_each_dtype!(impl_element);

/// Evaluates `$body` with `$type` naming the Rust type of a run-time dtype.
macro_rules! with_element {
    ([$dtype:expr, $type:ident => $body:expr]
        $($(#[$doc:meta])* $variant:ident $rust:ident $facts:tt)*) => {{
        use half::{bf16, f16};
        use $crate::base::fp8::{f8e4m3, f8e5m2};
        match $dtype {
            $(stridewise_kernels::dtype::DType::$variant => { type $type = $rust; $body })*
            _ => unreachable!("the table has every dtype"),
        }
    }};
    ($dtype:expr, $type:ident => $body:expr) => {
        stridewise_kernels::for_each_dtype!(with_element, $dtype, $type => $body)
    };
}

pub(crate) use with_element;

/// One value whose type is known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    pub dtype: DType,
    pub word: u64,
}

impl Scalar {
    pub fn new<T: Number>(value: T) -> Self {
        let mut word = 0u64;
        // SAFETY: an element has at most 8 bytes and no padding. They become the word's low end.
        unsafe { (&raw mut word).cast::<T::Stored>().write(value.stored()) };
        Self { dtype: T::Stored::DTYPE, word }
    }

    /// Converts as [`Expr::cast`](crate::Expr::cast) does.
    pub fn cast(self, dtype: DType) -> Self {
        if dtype == self.dtype {
            return self;
        }
        Self { dtype, word: cast(self.dtype, dtype).call(&[self.word]) }
    }

    /// The value as a bool, i64 or f64, or as a u64 if nothing else holds it.
    pub fn widened(self) -> Self {
        match self.integer() {
            Some(value) if value <= i64::MAX.into() => self.cast(DType::I64),
            None if self.dtype.is_float() => self.cast(DType::F64),
            _ => self,
        }
    }

    /// The value, if the dtype is an integer one.
    pub fn integer(self) -> Option<i128> {
        self.dtype.is_integer().then(|| match self.dtype {
            DType::U64 => self.word.into(),
            _ => self.cast(DType::I64).word.cast_signed().into(),
        })
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.cast(DType::F64).word)
    }

    /// False if this is an integer outside the range of the integer type `dtype`.
    pub fn fits(self, dtype: DType) -> bool {
        !self.dtype.is_integer()
            || !dtype.is_integer()
            || self.cast(dtype).integer() == self.integer()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.integer() {
            Some(value) => value.fmt(formatter),
            None => fmt::Debug::fmt(&self.to_f64(), formatter),
        }
    }
}
