//! An element's place within its segment, for segments that lie end to end.

use crate::function::{Function, function};

static PLACE: Function =
    function!("fill_segment_place", (index: u64, table: u64, count: u64) -> u64, place);

/// The function of `(index, table, count)` that subtracts from `index` the last start not above it.
///
/// # Safety
/// Whenever the function runs, `table` must be the address of `count` ascending u64 starts, at
/// least one, in live memory of the device that runs it.
pub unsafe fn segment_place() -> &'static Function {
    &PLACE
}

#[inline(always)]
fn place(index: u64, table: u64, count: u64) -> u64 {
    let table = core::ptr::with_exposed_provenance::<u64>(table as usize);
    // SAFETY: `first + left` never passes `count`, and `segment_place`'s caller vouches for the table.
    let start = |segment: u64| unsafe { table.add(segment as usize).read() };
    let (mut first, mut left) = (0, count);
    while left > 1 {
        let middle = first + left / 2;
        first = if start(middle) <= index { middle } else { first };
        left -= left / 2;
    }
    index.wrapping_sub(start(first))
}
