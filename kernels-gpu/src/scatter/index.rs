//! Which target an index names.

use crate::simt::Simt;
use crate::word::split_double;

/// The target of an `index` that has been extended to 64 bits. It is `size` or more if there is none.
/// A negative index has `wrap` added, which is `size` where those count from the end, and else 0.
#[inline(always)]
pub fn target_of(index: u64, wrap: u64) -> u64 {
    if index.cast_signed() < 0 { index.wrapping_add(wrap) } else { index }
}

/// An array's format is the bytes of an index, with these flags.
pub const IS_SIGNED: u32 = 16;
pub const COUNTS_FROM_END: u32 = 32;

/// An array of indices, as a kernel reads it.
#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub array: u64,
    pub format: u32,
    /// The number of targets.
    pub size: u64,
    /// Where an index out of range is reported, unless that is null, and the rest of the report.
    pub record: u64,
    pub site: u64,
}

impl Indices {
    /// The index as it is given, extended to 64 bits.
    #[inline(always)]
    pub fn load(self, thread: &mut dyn Simt, position: u32) -> u64 {
        let bytes = self.format % IS_SIGNED;
        let address = self.array + u64::from(position) * u64::from(bytes);
        let word = load_element(thread, address, bytes);
        let spare_bits = (64 - 8 * bytes) % 64;
        let extended = ((word << spare_bits).cast_signed() >> spare_bits).cast_unsigned();
        if self.format & IS_SIGNED != 0 { extended } else { word }
    }

    #[inline(always)]
    pub fn target(self, index: u64) -> u64 {
        target_of(index, if self.format & COUNTS_FROM_END != 0 { self.size } else { 0 })
    }

    /// The target, if there is one. Otherwise the index is reported.
    #[inline(always)]
    pub fn checked(self, thread: &mut dyn Simt, index: u64) -> Option<u64> {
        let target = self.target(index);
        if target >= self.size && self.record != 0 {
            let ([a, b], [c, d]) = (split_double(index), split_double(self.site));
            thread.store_vector(self.record, [a, b, c, d]);
        }
        (target < self.size).then_some(target)
    }
}

/// Reads 1, 2, 4 or 8 bytes, where that number is fixed only when the driver compiles the kernel.
#[inline(always)]
pub(super) fn load_element(thread: &mut dyn Simt, address: u64, bytes: u32) -> u64 {
    match bytes {
        1 => thread.load_bytes(address, 1),
        2 => thread.load_bytes(address, 2),
        4 => thread.load_bytes(address, 4),
        _ => thread.load_bytes(address, 8),
    }
}

#[inline(always)]
pub(super) fn store_element(thread: &mut dyn Simt, address: u64, bytes: u32, word: u64) {
    match bytes {
        1 => thread.store_bytes(address, 1, word),
        2 => thread.store_bytes(address, 2, word),
        4 => thread.store_bytes(address, 4, word),
        _ => thread.store_bytes(address, 8, word),
    }
}
