//! The positions of a mask's true elements.

use stridewise_kernels::scatter::compact;

use super::tasks::{Table, tasks_for};
use crate::backend::cpu::threads;

/// `result` has an element for each byte of the mask that is not 0.
pub(super) fn positions(mask: &[u8], result: Table<'_, u32>) {
    divide(mask, 0, result, tasks_for(mask.len()));
}

/// `first` is the position of the mask's first element.
fn divide(mask: &[u8], first: usize, result: Table<'_, u32>, tasks: usize) {
    if tasks > 1 {
        let (early, late) = mask.split_at(mask.len() / tasks * (tasks / 2));
        let count = early.chunks(64).map(|bools| bits_of(bools).count_ones() as usize).sum();
        let (low, high) = result.split_at_mut(count);
        threads::join(
            || divide(early, first, low, tasks / 2),
            || divide(late, first + early.len(), high, tasks.div_ceil(2)),
        );
        return;
    }
    let mut slots = result.iter_mut();
    // Going by set bits costs one mispredicted branch for 64 elements, whatever their pattern.
    for (start, bools) in (first..).step_by(64).zip(mask.chunks(64)) {
        let mut bits = bits_of(bools);
        for slot in slots.by_ref().take(bits.count_ones() as usize) {
            slot.write(start as u32 + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
}

/// A bit for each of up to 64 bools.
fn bits_of(bools: &[u8]) -> u64 {
    let (words, rest) = bools.as_chunks::<8>();
    let last = rest.iter().rfold(0, |bits, &bool| bits << 1 | u64::from(bool != 0));
    words.iter().rfold(last, |bits, &word| {
        bits << 8 | u64::from(compact::bits_of(u64::from_le_bytes(word)))
    })
}
