//! Thresholds of the scan kernel, on an H100.

/// The words of states that a thread holds: 128 bytes in flight, and registers for four blocks.
pub const HELD_WORDS: usize = 32;
/// Instructions of arithmetic in a kernel that are worth compiling.
pub const MAX_WEIGHT: usize = 3200;
/// About how many merges a kernel has for each element.
pub const MERGES: usize = 10;
/// With this many blocks the GPU stays full even if each group takes up to `MAX_REPEATS` rows.
pub const MANY_BLOCKS: usize = 1024;
pub const MAX_REPEATS: usize = 8;

/// Blocks take a row's chunks in turn if there is one block for this many bytes of the cache. That is
/// about two for each multiprocessor, whose loads keep memory busier than a second pass would.
pub const CACHE_BYTES_FOR_A_BLOCK: usize = 192 << 10;
/// This many chunks in turn take no longer than the launches that would make their carries.
pub const FEW_CHUNKS: usize = 4;

// "scan columns"
/// Each row of a vector has totals of its own to hand on, so wider vectors cost more than they save.
pub const MAX_VECTOR_ROWS: usize = 4;
/// The rows that a block reads side by side, as far as they make from `NARROW_BYTES` to a cache line.
pub const SIDE_BY_SIDE_ROWS: usize = 32;
/// With fewer bytes than this side by side, lanes take elements in turn, so that a load fills sectors.
pub const NARROW_BYTES: usize = 64;
