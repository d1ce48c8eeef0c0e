//! Comparisons and choices that read the same for every type.

#[inline(always)]
pub fn equal<T: PartialEq>(x: T, y: T) -> bool {
    x == y
}

#[inline(always)]
pub fn not_equal<T: PartialEq>(x: T, y: T) -> bool {
    x != y
}

#[inline(always)]
pub fn less<T: PartialOrd>(x: T, y: T) -> bool {
    x < y
}

#[inline(always)]
pub fn less_equal<T: PartialOrd>(x: T, y: T) -> bool {
    x <= y
}

#[inline(always)]
pub fn greater<T: PartialOrd>(x: T, y: T) -> bool {
    x > y
}

#[inline(always)]
pub fn greater_equal<T: PartialOrd>(x: T, y: T) -> bool {
    x >= y
}

#[inline(always)]
pub fn select<T>(condition: bool, x: T, y: T) -> T {
    if condition { x } else { y }
}

/// Unlike `Ord::clamp`, this takes bounds that cross.
#[inline(always)]
pub fn clip<T: Ord>(x: T, min: T, max: T) -> T {
    x.max(min).min(max)
}

/// NaN stays, and -0 becomes +0, as in `maximum`.
#[inline(always)]
pub fn relu<T: PartialOrd + Default>(x: T) -> T {
    if x <= T::default() { T::default() } else { x }
}
