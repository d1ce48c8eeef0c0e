//! Arithmetic on floats.

use crate::primitives::Float;

#[inline(always)]
pub fn add<F: Float>(x: F, y: F) -> F {
    x + y
}

#[inline(always)]
pub fn subtract<F: Float>(x: F, y: F) -> F {
    x - y
}

#[inline(always)]
pub fn multiply<F: Float>(x: F, y: F) -> F {
    x * y
}

#[inline(always)]
pub fn divide<F: Float>(x: F, y: F) -> F {
    x / y
}
