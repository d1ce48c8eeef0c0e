//! Arithmetic on integers, which wraps.

use num_traits::{WrappingAdd, WrappingMul, WrappingSub};

#[inline(always)]
pub fn add<I: WrappingAdd>(x: I, y: I) -> I {
    x.wrapping_add(&y)
}

#[inline(always)]
pub fn subtract<I: WrappingSub>(x: I, y: I) -> I {
    x.wrapping_sub(&y)
}

#[inline(always)]
pub fn multiply<I: WrappingMul>(x: I, y: I) -> I {
    x.wrapping_mul(&y)
}
