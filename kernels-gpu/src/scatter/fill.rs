//! Gives every target the result for no values, before any is reduced.

use super::index::store_element;
use super::threads::number_of;
use crate::simt::{Simt, WholeKernel, arguments, whole_kernel};
use crate::word::split_double;

pub static FILL: WholeKernel = whole_kernel!("scatter_fill", fill);

arguments! {
    /// A thread takes one of the aligned vectors of 16 bytes that the array touches.
    pub struct Fill {
        array: Address,
        bytes: Address,
        /// The value, repeated to fill 8 bytes.
        pattern: Address,
        /// The bytes of an element.
        width: Number,
    }
}

#[inline(always)]
fn fill(thread: &mut dyn Simt, Fill { array, bytes, pattern, width }: Fill) {
    let (start, [low, high]) = (array / 16 * 16 + 16 * number_of(thread), split_double(pattern));
    let (mut address, end) = (start.max(array), (start + 16).min(array + bytes));
    if address + 16 == end {
        return thread.store_vector(address, [low, high, low, high]);
    }
    while address < end {
        store_element(thread, address, width, pattern);
        address += u64::from(width);
    }
}
