//! Thresholds of sorts and selection, on an H100.

/// The longest row that one block sorts. Beyond it, a bitonic network does more work than radix passes.
pub const MAX_BLOCK_LEN: usize = 4096;
/// The fewest threads in such a block. Shorter rows share one.
pub const MIN_BLOCK_THREADS: usize = 128;

/// The spans that all rows together are cut into: about the blocks that the card holds at once.
pub const SPANS: usize = 1024;
/// With up to this many spans in a row, each block sums their counts sooner than a launch would.
pub const MAX_UNSCANNED_SPANS: usize = 32;
/// The blocks of a radix pass that a multiprocessor holds. Neighbouring tiles write parts of the same
/// sectors. With more blocks they do so further apart in time, and a long row takes a tenth longer.
pub const RESIDENT_BLOCKS: usize = 2;

/// The same for a radix select, which only reads.
pub const RESIDENT_SELECT_BLOCKS: usize = 5;
/// Up to this length, sorting a row takes about as long as a select's tables of counts do.
pub const MAX_UNSELECTED_LEN: usize = 2048;
/// Room for candidates beyond those that are kept: one for so many values, up to a most. With that, one
/// count often settles a row.
pub const LEN_PER_SPARE_CANDIDATE: usize = 64;
pub const MAX_SPARE_CANDIDATES: usize = 512;
/// A row is sorted whole unless it is this many times as long as its candidates.
pub const MIN_LEN_PER_CANDIDATE: usize = 2;
