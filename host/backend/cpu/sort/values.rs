//! Sorts values whose positions are not wanted. Their keys are sorted where the result goes.

use std::mem::MaybeUninit;

use rayon::slice::ParallelSliceMut;
use stridewise_kernels::sort::order::{Bits, Order};

use super::keys::{key_of, value_of};
use crate::backend::cpu::simd::widely;

/// Short rows are taken about this many elements at a time, which stay in a core's cache.
const BATCH_LEN: usize = 4096;

/// Sorts each row of `len`. With `is_shared`, the pool's threads help with each.
pub(super) fn sort<V: Bits>(
    input: &[V],
    results: &mut [MaybeUninit<V>],
    len: usize,
    order: Order,
    is_shared: bool,
) {
    let batch_len = BATCH_LEN.next_multiple_of(len);
    for (input, results) in input.chunks(batch_len).zip(results.chunks_mut(batch_len)) {
        let mut has_lost_bits = false;
        widely(
            #[inline(always)]
            || has_lost_bits = write_keys(input, results, order),
        );
        // SAFETY: each has just been written.
        let keys = unsafe { results.assume_init_mut() };
        // Equal keys cannot be told apart, so either sort will do. The stable one is quicker on bytes.
        for row in keys.chunks_mut(len) {
            match (is_shared, V::BITS) {
                (true, _) => row.par_sort_unstable(),
                (false, 8) => row.sort(),
                (false, _) => row.sort_unstable(),
            }
        }
        if has_lost_bits {
            let rows = input.chunks(len).zip(keys.chunks_mut(len));
            rows.for_each(|(row, keys)| find_values(row, keys, order));
        } else {
            widely(
                #[inline(always)]
                move || keys.iter_mut().for_each(|key| *key = value_of(order, *key)),
            );
        }
    }
}

/// Tells whether some value does not follow from its key, as -0 and most NaNs do not.
#[inline(always)]
fn write_keys<V: Bits>(input: &[V], keys: &mut [MaybeUninit<V>], order: Order) -> bool {
    let mut lost = V::zero();
    for (key, &value) in keys.iter_mut().zip(input) {
        lost = lost | (value ^ value_of(order, *key.write(key_of(order, value))));
    }
    !lost.is_zero()
}

/// Turns a row's sorted keys into its values. Zeros and NaNs are found again in the row's order.
fn find_values<V: Bits>(row: &[V], keys: &mut [V], order: Order) {
    let mut search = None;
    for place in keys {
        let key = *place;
        *place = if order.is_ambiguous::<V>(key.widen()) {
            search.take_if(|(sought, _)| *sought != key);
            let (_, rest) = search.get_or_insert((key, row.iter()));
            *rest.find(|&&value| key_of(order, value) == key).expect("the key came from the row")
        } else {
            value_of(order, key)
        };
    }
}
