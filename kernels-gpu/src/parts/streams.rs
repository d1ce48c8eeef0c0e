//! Where a thread that follows a line is, in that line and in its row's tree.

use super::index::split;
use crate::thread::Thread;

/// The block's group of lines, and the start and length of its window. Each line has `windows`.
#[inline(always)]
pub(super) fn window(
    thread: &mut impl Thread,
    windows: u32,
    multiplier: u32,
    shift: u32,
    line_len: u32,
) -> [u32; 3] {
    let [group, number] = split(thread.block_index(), windows, multiplier, shift);
    let [len, longer] = split(line_len, windows, multiplier, shift);
    [group, number * len + number.min(longer), len + u32::from(number < longer)]
}

/// Of the subtrees of `2^level` elements, take those from the one that holds `start`: whether that is
/// the right one of a pair, how many end by `end`, and whether number `place` follows that of `first`.
#[inline(always)]
pub(super) fn subtrees(first: u32, start: u32, end: u32, level: u32, place: u32) -> [u32; 3] {
    let [first, start, end] = [first, start, end].map(|index| index >> level);
    [start & 1, end - start, u32::from(start + place == first + 1)]
}

/// The chunks that hold a window's `first` element and the one at its `end`. Then whether another lies
/// between those, and whether the row ends inside the second.
#[inline(always)]
pub(super) fn borders(first: u32, end: u32, row_len: u32, chunk_shift: u32) -> [u32; 4] {
    let [opening, closing] = [first, end].map(|index| index >> chunk_shift);
    let is_cut_short = (end == row_len) & (closing << chunk_shift != end);
    [opening, closing, u32::from(closing == opening + 2), is_cut_short.into()]
}
