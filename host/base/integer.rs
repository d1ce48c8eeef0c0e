//! The integers that name axes, so that a caller need not cast.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

mod sealed {
    use std::ops::Bound;

    pub trait Integer: Copy {
        fn wide(self) -> i128;
    }

    pub trait AxisRange {
        fn bounds(&self) -> (Bound<i128>, Bound<i128>);
    }
}

/// An axis, an index, a step or a shift: a `usize`, `isize`, `i32` or `i64`. A negative axis or index
/// counts from the end.
pub trait Integer: sealed::Integer {}

/// A range of axes, such as `..`, `1..3` or `-2..`.
pub trait AxisRange: sealed::AxisRange {}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {}

        impl sealed::Integer for $type {
            fn wide(self) -> i128 {
                self as i128
            }
        }
    )*};
}

integers!(usize, isize, i32, i64);

macro_rules! ranges {
    ($([$($generic:ident)?] $end:ty: $range:ty;)*) => {$(
        impl<$($generic: Integer)?> AxisRange for $range {}

        impl<$($generic: Integer)?> sealed::AxisRange for $range {
            fn bounds(&self) -> (Bound<i128>, Bound<i128>) {
                let wide = |end: &$end| sealed::Integer::wide(*end);
                (self.start_bound().map(wide), self.end_bound().map(wide))
            }
        }
    )*};
}

ranges! {
    [] usize: RangeFull;
    [T] T: Range<T>;
    [T] T: RangeFrom<T>;
    [T] T: RangeTo<T>;
    [T] T: RangeInclusive<T>;
    [T] T: RangeToInclusive<T>;
    [T] T: (Bound<T>, Bound<T>);
}

/// The position among `len` that an axis or an index names, if there is one.
pub(crate) fn position(named: i128, len: usize) -> Option<usize> {
    let len = len as i128;
    (-len..len).contains(&named).then(|| named.rem_euclid(len) as usize)
}
