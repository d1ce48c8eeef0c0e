//! Integers below a count, without bias, by Lemire's multiplication with rejection. The sources'
//! parameter is the count.

use core::convert::identity;

use super::philox::{from_doubles, philox, to_doubles};
use super::random::random_source;
use crate::source::{Block, Settings, Source};

/// Block numbers are below 2^56, which leaves the bits from here on to count attempts.
const ATTEMPT_SHIFT: u32 = 56;
/// Each attempt fails less than half the time, so no element will ever need the last.
const ATTEMPTS: u64 = 1 << (u64::BITS - ATTEMPT_SHIFT);

pub static BELOW_32: Source =
    random_source!("random_below_32", U32, |bits, settings, number| below_32(
        bits, settings, number
    ));
pub static BELOW_64: Source =
    random_source!("random_below_64", U64, |bits, settings, number| below_64(
        bits, settings, number
    ));

// The words are separate variables, because the GPU would keep an array in local memory.
macro_rules! below {
    ($name:ident, $type:ty, $wide:ty, $unpack:path, $pack:path, $($word:ident $fresh:ident),*) => {
        #[inline(always)]
        fn $name(bits: Block, [seed, place, count]: Settings, number: u64) -> Block {
            let count = count as $type;
            let [$(mut $word),*] = $unpack(bits);
            // The excess is below the count, so this test spares most blocks the division.
            if $(($word.wrapping_mul(count) < count))|* {
                let excess = count.wrapping_neg().checked_rem(count).unwrap_or(0);
                let is_rejected = |word: $type| word.wrapping_mul(count) < excess;
                let mut attempt = 1;
                while attempt < ATTEMPTS && $(is_rejected($word))|* {
                    let [$($fresh),*] = $unpack(philox(seed, place, number | attempt << ATTEMPT_SHIFT));
                    $($word = if is_rejected($word) { $fresh } else { $word };)*
                    attempt += 1;
                }
            }
            $pack([$(((<$wide>::from($word) * <$wide>::from(count)) >> <$type>::BITS) as $type),*])
        }
    };
}

below!(below_32, u32, u64, identity, identity, a new_a, b new_b, c new_c, d new_d);
below!(below_64, u64, u128, to_doubles, from_doubles, a new_a, b new_b);
