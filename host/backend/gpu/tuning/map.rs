//! Thresholds of the map kernel, and of the vectors of a transpose, on an H100.

/// How long a thread of a copy lives while the memory is busy. By Little's law, that times its share of
/// the bandwidth is what it must load at once: 32 bytes on an H100, and 64 on an H200.
#[cfg(feature = "cuda")]
pub const SECONDS_OF_A_THREAD: f64 = 2.5e-6;
#[cfg(feature = "cuda")]
pub const BYTES_IN_FLIGHT: std::ops::RangeInclusive<usize> = 32..=64;
/// Bytes that a thread should write when it loads none, to spread the cost of starting it.
pub const BYTES_WRITTEN: usize = 64;
/// Arithmetic takes about as long as memory if it has this many instructions in all, and this many
/// for each byte loaded. Fewer threads are then waiting at any time, so each must ask for more.
pub const BUSY_WEIGHT: usize = 44;
pub const BUSY_WEIGHT_OF_A_BYTE: usize = 10;
pub const BUSY_BYTES_IN_FLIGHT: usize = 64;
/// A repeating run up to this long, such as a value for each colour, is not loaded in vectors.
pub const MAX_PERIOD: usize = 4;
/// An operand that is read this many times over may take two loads for a vector.
pub const MANY_REPEATS: usize = 32;
/// With fewer vectors in a misaligned run, the narrow stores at its ends cost more than they save.
pub const MIN_VECTORS_IN_RUN: usize = 7;
/// An operand whose vectors may straddle two runs costs a choice of address for every element. With more
/// such operands than this, as in a stencil, vectors of half the length are quicker if they avoid that.
/// Measured on an H200.
pub const MAX_STRADDLING: usize = 2;
/// In runs this long, the narrow stores at the ends cost less than those choices do.
pub const LONG_RUN: usize = 1024;
/// A warp's load of a strided operand covers more cache lines the longer each thread's vector is. With
/// more such operands than this, as in pooling, a thread takes one word of the output at a time.
pub const MAX_STRIDED: usize = 3;
/// The most vectors, and the most elements, that a thread holds in its registers.
pub const MAX_UNROLL: usize = 8;
pub const MAX_ELEMENTS_PER_THREAD: usize = 32;
/// Instructions of arithmetic in a kernel, above which compiling costs more than copies gain.
pub const MAX_WEIGHT: usize = 1600;
