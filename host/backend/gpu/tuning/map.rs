//! Thresholds of the map kernel, and of the vectors of a transpose, on an H100.

/// Bytes that a thread should be waiting for at once, to cover the memory's latency.
pub const BYTES_IN_FLIGHT: usize = 32;
/// Bytes that a thread should write when it loads none, to spread the cost of starting it.
pub const BYTES_WRITTEN: usize = 64;
/// Arithmetic takes about as long as memory if it has this many instructions in all, and this many
/// for each byte loaded. Fewer threads are then waiting at any time, so each must ask for more.
pub const BUSY_WEIGHT: usize = 44;
pub const BUSY_WEIGHT_OF_A_BYTE: usize = 10;
/// A repeating run up to this long, such as a value for each colour, is not loaded in vectors.
pub const MAX_PERIOD: usize = 4;
/// With fewer vectors in a misaligned run, the narrow stores at its ends cost more than they save.
pub const MIN_VECTORS_IN_RUN: usize = 7;
/// An operand whose vectors may straddle two runs costs a choice of address for every element. With more
/// such operands than this, as in a stencil, vectors of half the length are quicker if they avoid that.
/// Measured on an H200.
pub const MAX_STRADDLING: usize = 2;
/// The most vectors, and the most elements, that a thread holds in its registers.
pub const MAX_UNROLL: usize = 8;
pub const MAX_ELEMENTS_PER_THREAD: usize = 32;
/// Instructions of arithmetic in a kernel, above which compiling costs more than copies gain.
pub const MAX_WEIGHT: usize = 1600;
