//! The one place that decides the order of values: every NaN is greatest, and the zeros tie.

use num_traits::{PrimInt, WrappingSub};

use crate::dtype::{DType, facts};
use crate::word::Word;

/// An unsigned integer that holds a value or a key.
pub trait Bits: Word + PrimInt + WrappingSub + Default + Send + Sync {
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    /// The same, or u32 if that is wider. A GPU computes in no narrower integer.
    type Register: Bits;

    #[inline(always)]
    fn widen(self) -> Self::Register {
        Word::from_word(self.to_word())
    }
}

macro_rules! impl_bits {
    ($($type:ty: $register:ty),*) => {$(
        impl Bits for $type {
            type Register = $register;
        }
    )*};
}

impl_bits!(u8: u32, u16: u32, u32: u32, u64: u64);

/// How values map to keys. It is one word, so that a kernel can take it as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order(pub u32);

/// The fields of an [`Order`]. Its low byte has the bits of a key.
const IS_SIGNED: u32 = 1 << 8;
const IS_DESCENDING: u32 = 1 << 9;
/// Where a float's field starts: the low bits in which NaNs differ from the greatest number.
const NAN_BITS: u32 = 16;

impl Order {
    pub fn new(dtype: DType, is_descending: bool) -> Self {
        let nan_bits = match dtype {
            // It has no infinity, and one NaN of each sign.
            DType::F8E4M3 => 1,
            _ if dtype.is_float() => facts(dtype).precision - 1,
            _ => 0,
        };
        let flags =
            (u32::from(dtype.is_signed()) * IS_SIGNED) | (u32::from(is_descending) * IS_DESCENDING);
        Self((8 * dtype.size() as u32) | flags | nan_bits << NAN_BITS)
    }

    /// Unsigned integers, ascending by their low `bits` alone. There is at least one.
    pub fn of_low_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// Every key is below 2 to this power.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0 & 0xff
    }

    #[inline(always)]
    fn is_float(self) -> bool {
        self.0 >> NAN_BITS != 0
    }

    #[inline(always)]
    fn greatest_key<R: Bits>(self) -> R {
        R::max_value() >> (R::BITS - self.bits()) as usize
    }

    /// The sign bit, or 0.
    #[inline(always)]
    fn sign<R: Bits>(self) -> R {
        R::from_word(u64::from(self.0 & IS_SIGNED != 0)) << (self.bits() - 1) as usize
    }

    /// What a key is xored with to reverse the order, or 0.
    #[inline(always)]
    fn reversal<R: Bits>(self) -> R {
        if self.0 & IS_DESCENDING != 0 { self.greatest_key() } else { R::zero() }
    }

    /// The bits of a float's infinity, or of its greatest number if it has none.
    #[inline(always)]
    fn infinity<R: Bits>(self) -> R {
        self.sign::<R>() - (R::one() << (self.0 >> NAN_BITS) as usize)
    }

    #[inline(always)]
    pub fn key<R: Bits>(self, value: R) -> R {
        let sign = self.sign::<R>();
        let ascending = if self.is_float() {
            let magnitude = value & (sign - R::one());
            let number = if value >= sign { sign - magnitude } else { sign | magnitude };
            if magnitude > self.infinity() { self.greatest_key() } else { number }
        } else {
            (value ^ sign) & self.greatest_key()
        };
        ascending ^ self.reversal()
    }

    /// A value that has this key.
    #[inline(always)]
    pub fn value<R: Bits>(self, key: R) -> R {
        let (ascending, sign) = (key ^ self.reversal(), self.sign::<R>());
        let negative = sign.wrapping_sub(&ascending) | sign;
        if self.is_float() && ascending < sign { negative } else { ascending ^ sign }
    }

    /// Whether several values of type `V` have this key.
    #[inline(always)]
    pub fn is_ambiguous<V: Bits>(self, key: V::Register) -> bool {
        let ascending = key ^ self.reversal();
        let is_zero_or_nan = (ascending == self.sign()) | (ascending == self.greatest_key());
        (self.bits() < V::BITS) | (self.is_float() & is_zero_or_nan)
    }

    /// A value that no other comes after.
    #[inline(always)]
    pub fn last<R: Bits>(self) -> R {
        if self.is_float() && self.0 & IS_DESCENDING != 0 {
            self.sign::<R>() | self.infinity()
        } else {
            self.value(self.greatest_key())
        }
    }
}
