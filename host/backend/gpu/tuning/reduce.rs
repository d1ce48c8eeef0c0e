//! Thresholds of the reduction kernel, on an H100.

/// The bytes that a thread should load at once, and the most that its registers can take.
pub const BYTES_IN_FLIGHT: usize = 128;
pub const MAX_BYTES_HELD: usize = 256;
/// The elements that a thread holds when it must keep them for a later stage, and the most that it
/// holds along a row.
pub const HELD: usize = 32;
pub const MAX_HELD: usize = 64;
/// Instructions of arithmetic in a kernel that are worth compiling: as a rule, if it is read-only, and
/// if that saves a pass.
pub const MAX_WEIGHT: usize = 3200;
pub const MAX_READ_ONLY_WEIGHT: usize = 6400;
pub const MAX_WEIGHT_FOR_ONE_PASS: usize = 12_800;
/// A thread's divisions and roots each have a branch, and so cannot overlap. A job whose operands are all
/// in the cache waits only for those, so it gives each thread no more elements than this.
/// Measured on an H200.
pub const MAX_DIVISIONS: usize = 16;
/// Threads on a multiprocessor that suffice for a read-only kernel with plain vector loads. Aiming for
/// more, the compiler saves registers by putting off loads.
pub const READ_ONLY_THREADS: usize = 512;
/// In a thread that is short of registers, the instructions within which elements may overlap.
pub const WEIGHT_BETWEEN_FENCES: usize = 512;
/// The most threads in a block, unless rows are few or must be held whole.
pub const LARGE_BLOCK: usize = 512;
/// Up to this many blocks all run at once, so that one launch matters more than their size.
pub const FEW_BLOCKS: usize = 128;
/// With this many blocks the GPU stays full even if each group takes up to `MAX_REPEATS` rows.
pub const MANY_BLOCKS: usize = 1024;
pub const MAX_REPEATS: usize = 8;
/// A thread's vectors are halved, if it has `MIN_HALVED_DEPTH`, where that leaves less than this much
/// of the elements, idle ones included.
pub const HALVED_PERCENT: usize = 90;
pub const MIN_HALVED_DEPTH: usize = 4;
/// Chunks are shortened while the idle end of a row's last one exceeds one in so many of its elements.
/// They keep this many threads, along rows and along columns, so that they are still worth a pass.
pub const MAX_IDLE_RATIO: usize = 16;
pub const MIN_ROW_CHUNK_THREADS: usize = 64;
pub const MIN_COLUMN_CHUNK_THREADS: usize = 4;
/// With vectors this long, checks against a row's end are not worth a second, unchecked body.
pub const CHEAPLY_CHECKED_VECTOR: usize = 4;
/// A prefetched row that is further ahead than the cache's size over this would not stay there.
pub const PREFETCH_CACHE_RATIO: usize = 8;

// "reduce rows"
/// A row shorter than this, and than a vector, goes to one thread: a warp still loads whole sectors.
pub const TINY_ROW: usize = 8;
/// A short row is spread over up to this many lanes, so that a load covers much of a cache line.
pub const MAX_SPREAD_LANES: usize = 8;
/// Each lane of a ragged row loads the last vector too, so it should have this many of its own.
pub const MIN_RAGGED_DEPTH: usize = 3;
/// A ragged row that fills more threads than this is better cut, since chunks load in vectors.
pub const MAX_RAGGED_THREADS: usize = 1024;
/// The vectors in a thread that pay for the work of shifting at a warp's ends.
pub const MIN_SHIFTED_DEPTH: usize = 4;
/// The reductions in one stage that leave a thread the registers for `MAX_HELD` elements.
pub const MAX_LIGHT_REDUCTIONS: usize = 3;
/// A state of this many values is worth vectors of this many elements, which need fewer exchanges.
/// Longer ones spread a load over too many cache lines.
pub const WIDE_STATE: usize = 4;
pub const WIDE_STATE_VECTOR: usize = 16;

// "reduce columns"
/// The elements that a thread holds. Many rows longer than this get twice that, to write fewer states.
pub const COLUMN_HELD: usize = 128;
/// The terms of all its reductions that a thread holds at once. More would spill. Measured on an H200.
pub const MAX_COLUMN_TERMS: usize = 256;
/// Each element of a vector has a state of its own to exchange. So vectors are no longer than this,
/// and a thread has several to pay for it.
pub const MAX_COLUMN_VECTOR: usize = 8;
pub const MIN_COLUMN_DEPTH: usize = 4;
/// The registers that the states and inputs of a vector's rows may take, lest others spill.
pub const MAX_COLUMN_WORDS: usize = 64;
/// The cache lines that a block reads side by side. A misaligned run touches one more, so it is
/// longer.
pub const ALIGNED_LINES: usize = 2;
pub const MISALIGNED_LINES: usize = 4;
/// Misaligned vectors this long cost the cache the most, so the fullest threads load no idle ones.
pub const COSTLY_MISALIGNED_VECTOR: usize = 4;
/// In a group of fewer threads than this, the idle elements of the last one matter.
pub const SMALL_GROUP: usize = 8;
/// A job with fewer threads than this is over sooner if it is spread over more.
pub const SMALL_JOB_THREADS: usize = 1 << 17;

// "reduce interleaved"
/// The fewest channels, and the fewest threads for a whole row, whose loads cover whole sectors.
pub const MIN_CHANNELS: usize = 8;
pub const MIN_INTERLEAVED_THREADS: usize = 64;
/// With more channels than this, a block takes two warps' worth of them side by side.
pub const MANY_CHANNELS: usize = 96;
/// A channel must be this long for a thread to hold more than `HELD` of its elements.
pub const LONG_CHANNEL: usize = 512;
/// A thread's chunk writes a state, so it is at least this long. It is halved, though not below
/// `MIN_HALVED_CHUNK`, if less than `MIN_BUSY_PERCENT` of the threads' loads would be of use.
pub const MIN_CHUNK: usize = 4;
pub const MIN_HALVED_CHUNK: usize = 16;
pub const MIN_BUSY_PERCENT: usize = 75;
