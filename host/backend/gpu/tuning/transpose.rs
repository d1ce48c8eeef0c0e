//! Thresholds of the transpose kernel, on an H100.

/// Shared memory for one block's tile, and for one of a matrix whose sides both reach `LONG_SIDE`.
pub const TILE_BYTES: usize = 16 << 10;
pub const LONG_TILE_BYTES: usize = 32 << 10;
pub const LONG_SIDE: usize = 1024;
/// The most elements in a tile, and in one with a side that moves its elements one by one.
pub const MAX_TILE_LEN: usize = 16 << 10;
pub const NARROW_TILE_LEN: usize = 8 << 10;
/// Runs that are written one element at a time are misaligned, and each end writes part of a sector,
/// which is slow. So the tile is as wide as leaves a warp this many bytes to read along y.
pub const NARROW_HEIGHT_BYTES: usize = 64;
/// The most that a tile is wide: in bytes of output, in elements, and in vectors if it is realigned.
pub const TILE_WIDTH_BYTES: usize = 256;
pub const MAX_TILE_WIDTH: usize = 128;
pub const MAX_REALIGNED_VECTORS: usize = 16;
/// Realigned tiles overlap, so they pay only if a run takes this many, and fills this much of them.
pub const MIN_REALIGNED_TILES: usize = 3;
pub const MIN_REALIGNED_PERCENT: usize = 80;
/// The work that a narrower tile has to save to be worth its shorter runs.
pub const NARROWER_SAVING_PERCENT: usize = 10;
/// The most bytes of one element's operands that pass through shared memory.
pub const MAX_TILED_BYTES: usize = 16;
/// A vector of this many elements is wide: a thread needs only a few of them in flight.
pub const WIDE_VECTOR: usize = 4;
/// The loads of each operand that a thread has in flight, if they are wide and if they are not.
pub const WIDE_LOADS: usize = 4;
pub const NARROW_LOADS: usize = 16;
/// The most narrow vectors that a thread has in one run.
pub const MAX_REPEATS: usize = 8;
/// A matrix no wider than this needs no tiles, since a warp's loads cover whole sectors anyway.
pub const MAX_UNTILED_WIDTH: usize = 8;
/// A matrix no wider than this needs no tiles that would move small elements one by one.
pub const MAX_UNTILED_NARROW_WIDTH: usize = 17;
/// A matrix this low needs no tiles if it rereads at most `CACHED_BYTES`, which the L2 cache holds.
pub const MAX_UNTILED_HEIGHT: usize = 4;
pub const CACHED_BYTES: usize = 4 << 20;
/// Blocks that go along x write the output in order, which is quicker. With this many times more tiles
/// along x than along y they go along y, which keeps tiles that share cache lines close in time.
pub const MAX_X_FIRST_RATIO: usize = 4;
