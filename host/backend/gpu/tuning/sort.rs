//! Thresholds of sorts and selection, on an H100.

/// The longest row that one block sorts. Beyond it, a bitonic network does more work than radix passes.
pub const MAX_BLOCK_LEN: usize = 4096;
/// The fewest threads in such a block. Shorter rows share one.
pub const MIN_BLOCK_THREADS: usize = 128;

/// The spans that all rows together are cut into: about twice the blocks that the card holds at once.
pub const SPANS: usize = 2048;
/// With up to this many spans in a row, each block sums their counts sooner than a launch would.
pub const MAX_UNSCANNED_SPANS: usize = 32;
/// The blocks of a radix pass that a multiprocessor holds, so that some load while others rank.
pub const RESIDENT_BLOCKS: usize = 3;

/// The spans of a radix select: one wave of blocks, since each also writes a table of 8 KiB.
pub const SELECT_SPANS: usize = 1024;
/// Room for candidates beyond those that are kept. With this much, one count often settles a row.
pub const SPARE_CANDIDATES: usize = 512;
/// A row is sorted whole unless it is this many times as long as its candidates.
pub const MIN_LEN_PER_CANDIDATE: usize = 2;
