//! Sorts and selection: the order of values, which both devices share, and the GPU's whole kernels.
//!
//! A *value* is an element's own bits, its *key* is an unsigned integer that ascends in the wanted
//! order, and its *position* is its index in the unsorted row.

pub mod bitonic;
pub mod order;
pub mod radix;
pub mod select;
pub mod tile;

/// A kernel for values of 1, 2, 4 and 8 bytes, in that order.
macro_rules! for_each_width {
    ($name:literal, $function:ident) => {
        [
            $crate::simt::whole_kernel!(concat!($name, "_u8"), $function::<u8>),
            $crate::simt::whole_kernel!(concat!($name, "_u16"), $function::<u16>),
            $crate::simt::whole_kernel!(concat!($name, "_u32"), $function::<u32>),
            $crate::simt::whole_kernel!(concat!($name, "_u64"), $function::<u64>),
        ]
    };
}

use for_each_width;
