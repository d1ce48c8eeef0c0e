//! The 8-bit floats, and their conversions to and from `f32`.
//!
//! They have no branches, since GPUs run them too wherever their hardware has no such conversion.

use core::hint::select_unpredictable;

use crate::half::shift_to_nearest;
use crate::math::real::two_to;

/// A sign, an exponent, and `FRACTION` bits of fraction.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Fp8<const FRACTION: u32>(pub u8);

/// Its greatest exponent holds numbers too, and so it has no infinity and one NaN of each sign.
pub type E4m3 = Fp8<3>;
/// The upper byte of an f16.
pub type E5m2 = Fp8<2>;

impl<const FRACTION: u32> Fp8<FRACTION> {
    const BIAS: i32 = (1 << (6 - FRACTION)) - 1;
    const HAS_INFINITY: bool = FRACTION == 2;
    const LARGEST: u32 = if Self::HAS_INFINITY { 0x7b } else { 0x7e };
    const NAN: u32 = 0x7f;
    /// The bits of an f32's fraction that this type lacks.
    const DROPPED: u32 = 23 - FRACTION;
    /// The difference between the two exponent biases, in an f32's exponent field.
    const REBIAS: u32 = (127 - Self::BIAS as u32) << 23;

    /// The f32 whose last place weighs as much as that of a subnormal.
    #[inline(always)]
    fn anchor() -> f32 {
        two_to(Self::DROPPED as i32 + 1 - Self::BIAS)
    }

    #[inline(always)]
    pub fn widen(self) -> f32 {
        let magnitude = u32::from(self.0) & 0x7f;
        let subnormal = f32::from_bits(Self::anchor().to_bits() + magnitude) - Self::anchor();
        let shifted = magnitude << Self::DROPPED;
        let special = shifted | f32::INFINITY.to_bits();
        let bits = select_unpredictable(magnitude > Self::LARGEST, special, shifted + Self::REBIAS);
        let bits = select_unpredictable(magnitude < 1 << FRACTION, subnormal.to_bits(), bits);
        f32::from_bits(bits | (u32::from(self.0) & 0x80) << 24)
    }

    /// Saturates. A NaN loses its sign, which differs between the devices.
    #[inline(always)]
    pub fn nearest(x: f32) -> Self {
        let magnitude = x.abs();
        let subnormal =
            (magnitude + Self::anchor()).to_bits().wrapping_sub(Self::anchor().to_bits());
        let normal =
            shift_to_nearest(magnitude.to_bits().wrapping_sub(Self::REBIAS), Self::DROPPED);
        let limit = Self::LARGEST + u32::from(Self::HAS_INFINITY & (magnitude == f32::INFINITY));
        let bits =
            select_unpredictable(magnitude < two_to(1 - Self::BIAS), subnormal, normal.min(limit));
        Self(if x.is_nan() { Self::NAN } else { bits | x.to_bits() >> 24 & 0x80 } as u8)
    }
}
