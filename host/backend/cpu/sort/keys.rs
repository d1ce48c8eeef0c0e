//! Keys that are as narrow as their values.

use stridewise_kernels::sort::order::{Bits, Order};
use stridewise_kernels::word::Word;

#[inline(always)]
pub(super) fn key_of<V: Bits>(order: Order, value: V) -> V {
    V::from_word(order.key(value.widen()).to_word())
}

#[inline(always)]
pub(super) fn value_of<V: Bits>(order: Order, key: V) -> V {
    V::from_word(order.value(key.widen()).to_word())
}
