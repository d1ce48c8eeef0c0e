//! Which elements a thread takes.

use crate::simt::{Simt, unroll};

/// In every block of a scatter.
pub const THREADS: u32 = 256;
/// The indices that a thread of `for_each_item` takes.
pub const ITEMS: usize = 8;

/// The thread's number among all of the launch.
#[inline(always)]
pub(super) fn number_of(thread: &dyn Simt) -> u64 {
    u64::from(thread.block_index()) * u64::from(THREADS) + u64::from(thread.thread_index())
}

/// The quotient and the remainder, for a `divisor` that is not 0.
#[inline(always)]
pub(super) fn divide<T: num_traits::PrimInt>(number: T, divisor: T) -> (T, T) {
    let quotient = number / divisor.max(T::one());
    (quotient, number - quotient * divisor)
}

/// Loads all of a thread's items in a tile of an array of `len`, and then visits each with its position.
///
/// ```text
/// position in the tile   0  1  ..  255 | 256  257  ..  511 | ..
/// thread                 0  1  ..  255 |   0    1  ..  255 | ..
/// ```
#[inline(always)]
pub(super) fn for_each_item(
    thread: &mut dyn Simt,
    tile: u32,
    len: u32,
    load: impl Fn(&mut dyn Simt, u32) -> u64,
    visit: impl Fn(&mut dyn Simt, u32, u64),
) {
    let first = tile * THREADS * ITEMS as u32 + thread.thread_index();
    let mut items = [0; ITEMS];
    unroll!(for item in 0..ITEMS {
        items[item] = load(thread, (first + item as u32 * THREADS).min(len - 1));
    });
    unroll!(for item in 0..ITEMS {
        let position = first + item as u32 * THREADS;
        if position < len {
            visit(thread, position, items[item]);
        }
    });
}

/// Calls `visit` for the thread's share of `0..len`.
#[inline(always)]
pub(super) fn share_out(thread: &mut dyn Simt, len: u32, visit: impl Fn(&mut dyn Simt, u32)) {
    let mut own = thread.thread_index();
    while own < len {
        visit(thread, own);
        own += THREADS;
    }
}
