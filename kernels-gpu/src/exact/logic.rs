//! Operations on truth values.

#[inline(always)]
pub fn and(x: bool, y: bool) -> bool {
    x & y
}

#[inline(always)]
pub fn or(x: bool, y: bool) -> bool {
    x | y
}
