//! Loads and stores, in units of 32-bit words. None touches a byte outside its elements.

use super::words::{join_bytes, join_halves};
use crate::thread::Thread;

#[inline(always)]
pub fn load<const BYTES: usize, const WORDS: usize>(
    thread: &mut impl Thread,
    address: u64,
) -> [u32; WORDS] {
    let words = thread.load(address, BYTES);
    core::array::from_fn(|word| words[word])
}

/// Reads `WORDS` words of `BYTES`-wide elements from an address that is aligned only for those.
///
/// All but one of the words' worth lies in whole aligned words. The bytes before and after those
/// sit at complementary offsets in their own words, so they are gathered into one word that serves
/// as both the first and the last. A funnel shift then lines everything up.
#[inline(always)]
pub fn load_unaligned<const BYTES: usize, const WORDS: usize>(
    thread: &mut impl Thread,
    address: u64,
) -> [u32; WORDS] {
    let (start, skipped) = (address & !3, address as u32 & (4 - BYTES as u32));
    let mut end = |byte: u32| {
        let wrap = if byte < skipped { 4 * WORDS as u32 } else { 0 };
        thread.load(start + u64::from(byte + wrap), BYTES)[0]
    };
    let ends = match BYTES {
        1 => join_bytes(end(0), end(1), end(2), end(3)),
        _ => join_halves(end(0) as u16, end(2) as u16),
    };
    let aligned: [u32; WORDS] = core::array::from_fn(|word| match word {
        0 => ends,
        _ => thread.load(start + 4 * word as u64, 4)[0],
    });
    let picks = 0x3210 + 0x1111 * skipped;
    core::array::from_fn(|word| {
        super::words::pick_bytes(aligned[word], aligned[(word + 1) % WORDS], picks)
    })
}

/// Writes the first `BYTES` bytes of four words, if `wanted` is not 0.
#[inline(always)]
pub fn store<const BYTES: usize>(
    thread: &mut impl Thread,
    wanted: u32,
    address: u64,
    a: u32,
    b: u32,
    c: u32,
    d: u32,
) {
    if wanted != 0 {
        thread.store(address, BYTES, [a, b, c, d]);
    }
}

/// Of the `BYTES` bytes for `address`, writes those that lie in the aligned vector `past` bytes before
/// it. Unless that is 0, the rest belongs to a neighbour, and these go in narrower aligned stores.
#[inline(always)]
pub fn store_within<const BYTES: usize>(
    thread: &mut impl Thread,
    past: i32,
    address: u64,
    a: u32,
    b: u32,
    c: u32,
    d: u32,
) {
    if past == 0 {
        return thread.store(address, BYTES, [a, b, c, d]);
    }
    let count = (BYTES as u32).saturating_sub(past.unsigned_abs());
    // The first bytes go forward from `address`, or the last ones backward from the vector's end.
    let mut first = [a, b, c, d].iter().rfold(0, |bits, &word| bits << 32 | u128::from(word));
    let mut last = first << (8 * (16 - BYTES));
    for bytes in [1, 2, 4, 8] {
        if bytes < BYTES && count & bytes as u32 != 0 {
            let done = u64::from(count & (bytes as u32 - 1));
            let (offset, bits) = match past > 0 {
                true => (done, first as u64),
                false => ((BYTES - bytes) as u64 - done, (last >> (8 * (16 - bytes))) as u64),
            };
            thread.store(address + offset, bytes, [bits as u32, (bits >> 32) as u32, 0, 0]);
            (first, last) = (first >> (8 * bytes), last << (8 * bytes));
        }
    }
}

#[inline(always)]
pub fn prefetch(thread: &mut impl Thread, address: u64) {
    thread.prefetch(address);
}

/// For the vector at `index` of a run from `start` to `end`: if it is at an end that shares its sector
/// with other memory, fetches that. A partly written sector must be read anyway, and later is slower.
#[inline(always)]
pub fn prefetch_ends(thread: &mut impl Thread, start: u64, end: u64, index: u32, last_index: u32) {
    const SECTOR_BYTES: u64 = 32;
    let (border, byte) = if index == 0 { (start, start) } else { (end, end - 1) };
    if ((index == 0) | (index == last_index)) & !border.is_multiple_of(SECTOR_BYTES) {
        thread.prefetch(byte);
    }
}

#[inline(always)]
pub fn load_shared<const BYTES: usize>(thread: &mut impl Thread, offset: u32, more: u32) -> u32 {
    thread.load_shared(offset + more, BYTES)
}

#[inline(always)]
pub fn load_shared_if(thread: &mut impl Thread, wanted: u32, offset: u32, more: u32) -> u32 {
    if wanted != 0 { thread.load_shared(offset + more, 4) } else { 0 }
}

#[inline(always)]
pub fn store_shared<const BYTES: usize>(
    thread: &mut impl Thread,
    offset: u32,
    more: u32,
    word: u32,
) {
    thread.store_shared(offset + more, BYTES, word);
}

#[inline(always)]
pub fn store_shared_if(thread: &mut impl Thread, wanted: u32, offset: u32, more: u32, word: u32) {
    if wanted != 0 {
        thread.store_shared(offset + more, 4, word);
    }
}
