//! Philox on several blocks at once. The compiler's own vectorisation spends most of its time
//! packing and unpacking the halves of products.

use core::arch::x86_64::*;

use super::philox::{MULTIPLIERS, ROUNDS, philox, round_key};
use crate::source::Block;

/// Four counters: each vector has one word of each, in the low halves of its 64-bit lanes. The high
/// halves mean nothing, and the multiplication ignores them.
type Quad = [__m256i; 4];

/// Quads in flight, to cover the multiplication's latency.
const QUADS: usize = 2;

/// Sets `out` to the blocks from number `first` on.
#[target_feature(enable = "avx2")]
pub(super) fn blocks(seed: u64, place: u64, first: u64, out: &mut [Block]) {
    let (groups, rest) = out.as_chunks_mut::<{ 4 * QUADS }>();
    let mut number = first;
    for group in groups {
        let mut quads: [Quad; QUADS] = [[_mm256_setzero_si256(); 4]; QUADS];
        for quad in &mut quads {
            *quad = counters(place, number);
            number += 4;
        }
        for round in 0..ROUNDS {
            for quad in &mut quads {
                *quad = mix(*quad, round_key(seed, round));
            }
        }
        for (four, quad) in group.as_chunks_mut().0.iter_mut().zip(quads) {
            *four = to_blocks(quad);
        }
    }
    for (block, number) in rest.iter_mut().zip(number..) {
        *block = philox(seed, place, number);
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn counters(place: u64, first: u64) -> Quad {
    // This order of lanes lets `to_blocks` stay within 128-bit halves.
    let numbers =
        _mm256_add_epi64(_mm256_set1_epi64x(first as i64), _mm256_setr_epi64x(0, 2, 1, 3));
    let places = _mm256_set1_epi64x(place as i64);
    [numbers, _mm256_srli_epi64::<32>(numbers), places, _mm256_srli_epi64::<32>(places)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn mix([a, b, c, d]: Quad, key: [u32; 2]) -> Quad {
    let splat = |word: u32| _mm256_set1_epi32(word as i32);
    let fold = |product, word, key| {
        _mm256_xor_si256(_mm256_srli_epi64::<32>(product), _mm256_xor_si256(word, splat(key)))
    };
    let from_a = _mm256_mul_epu32(a, splat(MULTIPLIERS[0]));
    let from_c = _mm256_mul_epu32(c, splat(MULTIPLIERS[1]));
    [fold(from_c, b, key[0]), from_c, fold(from_a, d, key[1]), from_a]
}

#[inline]
#[target_feature(enable = "avx2")]
fn to_blocks([a, b, c, d]: Quad) -> [Block; 4] {
    let join = |low, high| _mm256_blend_epi32::<0b1010_1010>(low, _mm256_slli_epi64::<32>(high));
    let (front, back) = (join(a, b), join(c, d));
    let pairs = [_mm256_unpacklo_epi64(front, back), _mm256_unpackhi_epi64(front, back)];
    // SAFETY: both types are 64 bytes of plain integers.
    unsafe { core::mem::transmute::<[__m256i; 2], [Block; 4]>(pairs) }
}
