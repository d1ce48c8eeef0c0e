//! The 16-bit floats, and their conversions to and from `f32`.
//!
//! The software forms have no branches, so that the CPU vectorises them. The GPU converts f16 in
//! hardware, which gives the same bits.

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F16(pub u16);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16(pub u16);

#[cfg(target_arch = "nvptx64")]
impl F16 {
    #[inline(always)]
    pub fn widen(self) -> f32 {
        crate::gpu::f16_to_f32(self.0)
    }

    #[inline(always)]
    pub fn nearest(x: f32) -> Self {
        Self(crate::gpu::f32_to_f16(x))
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl F16 {
    /// The difference between the two exponent biases, in an f32's exponent field.
    const REBIAS: u32 = (127 - 15) << 23;
    const INFINITY: u32 = 0x7c00;
    const MIN_NORMAL: u32 = 0x0400;

    #[inline(always)]
    pub fn widen(self) -> f32 {
        let magnitude = u32::from(self.0 & 0x7fff);
        let bits = if magnitude < Self::MIN_NORMAL {
            // The last place of 0.5 weighs as much as that of a subnormal f16.
            (f32::from_bits(0.5f32.to_bits() + magnitude) - 0.5).to_bits()
        } else if magnitude < Self::INFINITY {
            (magnitude << 13) + Self::REBIAS
        } else {
            (magnitude << 13) + 2 * Self::REBIAS
        };
        f32::from_bits(bits | u32::from(self.0 & 0x8000) << 16)
    }

    #[inline(always)]
    pub fn nearest(x: f32) -> Self {
        let magnitude = x.abs().to_bits();
        let bits = if magnitude < (Self::MIN_NORMAL << 13) + Self::REBIAS {
            (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits())
        } else if x.is_nan() {
            0x7e00
        } else {
            shift_to_nearest(magnitude.wrapping_sub(Self::REBIAS), 13).min(Self::INFINITY)
        };
        Self((bits | x.to_bits() >> 16 & 0x8000) as u16)
    }
}

impl Bf16 {
    #[inline(always)]
    pub fn widen(self) -> f32 {
        f32::from_bits(crate::snippets::words::join_halves(0, self.0))
    }

    #[inline(always)]
    pub fn nearest(x: f32) -> Self {
        Self(if x.is_nan() { 0x7fff } else { shift_to_nearest(x.to_bits(), 16) as u16 })
    }
}

/// `bits >> places`, rounded to nearest with ties to even.
#[inline(always)]
pub(crate) fn shift_to_nearest(bits: u32, places: u32) -> u32 {
    bits.wrapping_add((1 << (places - 1)) - 1 + (bits >> places & 1)) >> places
}
