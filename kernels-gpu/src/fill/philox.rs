//! Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".

use crate::source::Block;
use crate::word::{join_double, split_double};

pub(super) const ROUNDS: u32 = 10;
pub(super) const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// The low and high words of `a * b`.
#[inline(always)]
fn product(a: u32, b: u32) -> [u32; 2] {
    #[cfg(target_arch = "nvptx64")]
    return crate::gpu::wide_product(a, b);
    #[cfg(not(target_arch = "nvptx64"))]
    split_double(u64::from(a) * u64::from(b))
}

/// A block's two 64-bit elements.
#[inline(always)]
pub(super) fn to_doubles([a, b, c, d]: Block) -> [u64; 2] {
    [join_double(a, b), join_double(c, d)]
}

#[inline(always)]
pub(super) fn from_doubles([first, second]: [u64; 2]) -> Block {
    let ([a, b], [c, d]) = (split_double(first), split_double(second));
    [a, b, c, d]
}

#[inline(always)]
pub(super) fn round_key(seed: u64, round: u32) -> [u32; 2] {
    let [low, high] = split_double(seed);
    [
        low.wrapping_add(KEY_STEPS[0].wrapping_mul(round)),
        high.wrapping_add(KEY_STEPS[1].wrapping_mul(round)),
    ]
}

/// The output for the key `seed` and the counter whose low half is `number` and high half `place`.
#[inline(always)]
pub fn philox(seed: u64, place: u64, number: u64) -> Block {
    let [mut a, mut b, mut c, mut d] = from_doubles([number, place]);
    for round in 0..ROUNDS {
        let key = round_key(seed, round);
        let [low_a, high_a] = product(a, MULTIPLIERS[0]);
        let [low_c, high_c] = product(c, MULTIPLIERS[1]);
        [a, b, c, d] = [high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a];
    }
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::philox;

    /// The known answers published with Random123 (D. E. Shaw Research, BSD 3-clause licence).
    #[test]
    fn matches_the_published_vectors() {
        assert_eq!(philox(0, 0, 0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox(!0, !0, !0), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(
            philox(0x299f31d0_a4093822, 0x03707344_13198a2e, 0x85a308d3_243f6a88),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }
}
