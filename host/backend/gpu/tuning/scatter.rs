//! Thresholds of scatters and puts, on an H100.

/// With up to this many indices along its axis, each thread of a put compares its own with the later
/// ones. Beyond that, two more launches find the last writes sooner.
pub const MAX_COMPARED_INDICES: usize = 32;

/// The most blocks of a histogram or a compaction: about twice what the card holds at once.
pub const MAX_SPANS: usize = 2048;
/// The fewest indices that a block counts for each counter, which it must clear and add to the result.
pub const INDICES_PER_SLOT: usize = 4;
