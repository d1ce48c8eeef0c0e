//! Every threshold by which a GPU's kernels are chosen. Any values give the same results. Those in
//! this folder were chosen by the benchmarks of `examples/bench`, on an H100 unless they name an H200.

pub(super) mod map;
pub(super) mod reduce;
pub(super) mod scan;
pub(super) mod scatter;
pub(super) mod sort;
pub(super) mod transpose;

/// Threads in a block, unless a row needs more or fewer.
pub(super) const THREADS: usize = 256;

/// The instructions that an H100 runs while it moves one byte.
pub(super) const COST_OF_A_BYTE: usize = 9;
/// The instructions that an H100 runs in the time of a launch, about 2.5 µs.
#[cfg(feature = "cuda")]
pub(super) const COST_OF_A_LAUNCH: usize = 1 << 26;

/// A launch joins a wider one's batch if that idles no more blocks than it has itself, and this many
/// more. An H100 ends an idle block in about a nanosecond, so forty such records cost one launch.
pub(super) const FREE_IDLE_BLOCKS: usize = 64;

/// The most steps, operands and scalars in one kernel, which bound its compile time and registers.
pub(super) const MAX_KERNEL_STEPS: usize = 512;
pub(super) const MAX_OPERANDS: usize = 32;
pub(super) const MAX_SCALARS: usize = 96;

/// The quotients that share one test for the rare path, where a thread holds several vectors. Their
/// dividends stay in registers until then: on an H100, 32 spill in a large block, and 8 are a little slower.
pub(super) const QUOTIENTS_TOGETHER: usize = 4;
