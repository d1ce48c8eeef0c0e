//! The global memory that a launch may touch.

use std::ops::Range;

pub(super) fn check(ranges: &[Range<u64>], address: u64, bytes: usize) {
    assert!(address.is_multiple_of(bytes as u64), "{bytes} bytes at {address:#x} are misaligned");
    let is_inside =
        ranges.iter().any(|range| range.start <= address && address + bytes as u64 <= range.end);
    assert!(is_inside, "{bytes} bytes at {address:#x} are outside {ranges:x?}");
}
