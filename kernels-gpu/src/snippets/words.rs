//! Packing elements into 32-bit words and taking them out. A one-byte element travels in the low
//! byte of a word whose other bytes mean nothing.

#[cfg(target_arch = "nvptx64")]
pub use crate::gpu::{high_half, join_halves, low_half, opaque_zero, pick_bytes};
use crate::word::{Word, join_double};
#[cfg(not(target_arch = "nvptx64"))]
pub use portable::{high_half, join_halves, low_half, opaque_zero, pick_bytes};

/// What the GPU has single instructions for.
#[cfg(not(target_arch = "nvptx64"))]
mod portable {
    pub fn opaque_zero() -> u64 {
        0
    }

    pub fn low_half(word: u32) -> u16 {
        word as u16
    }

    pub fn high_half(word: u32) -> u16 {
        (word >> 16) as u16
    }

    #[inline(always)]
    pub fn join_halves(low: u16, high: u16) -> u32 {
        u32::from(low) | u32::from(high) << 16
    }

    pub fn pick_bytes(low: u32, high: u32, picks: u32) -> u32 {
        let bytes = super::join_double(low, high).to_le_bytes();
        u32::from_le_bytes([0, 4, 8, 12].map(|digit| bytes[(picks >> digit & 7) as usize]))
    }
}

#[inline(always)]
pub fn split_bytes(word: u32) -> [u32; 4] {
    [word, word >> 8, word >> 16, word >> 24]
}

#[inline(always)]
pub fn join_bytes(a: u32, b: u32, c: u32, d: u32) -> u32 {
    pick_bytes(pick_bytes(a, b, 0x40), pick_bytes(c, d, 0x40), 0x5410)
}

#[inline(always)]
pub fn split_halves(word: u32) -> [u16; 2] {
    [low_half(word), high_half(word)]
}

/// The bytes before `address` in its 16-byte block.
#[inline(always)]
pub fn misalignment(address: u64) -> u32 {
    address as u32 & 15
}

/// The vector that starts `skipped` bytes, modulo 8, before the last four of these words.
#[inline(always)]
pub fn funnel_shift(skipped: u32, a: u32, b: u32, c: u32, d: u32, e: u32, f: u32) -> [u32; 4] {
    let words = if skipped & 4 != 0 { [a, b, c, d, e] } else { [b, c, d, e, f] };
    let picks = 0x7654 - 0x1111 * (skipped & 3);
    core::array::from_fn(|at| pick_bytes(words[at], words[at + 1], picks))
}

/// From the 16-byte block that holds `address`, a word whose low end is the element there.
#[inline(always)]
pub fn pick_word(a: u32, b: u32, c: u32, d: u32, address: u64) -> u32 {
    let (low, high) = if address & 8 == 0 { (a, b) } else { (c, d) };
    (join_double(low, high) >> (8 * (address as u32 & 7))) as u32
}

/// `value` itself, of which the compiler then knows nothing.
#[inline(always)]
pub fn opaque<W: Word>(value: W) -> W {
    W::from_word(value.to_word() ^ opaque_zero())
}
