//! What plans depend on of a GPU, and the limits that all GPUs share.

pub(super) const WARP: usize = 32;
/// The most threads in a block.
pub(super) const MAX_THREADS: usize = 1024;
/// The shared memory that a block may have without asking the driver for more.
pub(super) const MAX_SHARED_BYTES: usize = 48 << 10;
/// A kernel's parameters may take 4 KiB, and each takes 8 bytes.
pub(crate) const MAX_PARAMS: usize = 512;
/// From CUDA 12.1 on, they may take 32,764 bytes.
#[cfg(feature = "cuda")]
pub(crate) const MAX_PARAMS_SINCE_12_1: usize = 4095;
/// The widest memory access.
pub(super) const VECTOR_BYTES: usize = 16;
pub(super) const CACHE_LINE_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DeviceProperties {
    /// The size of the cache that all multiprocessors share.
    pub cache_bytes: usize,
    /// Whether scratch memory can be had without a wait, even during a graph capture.
    pub has_free_scratch: bool,
    /// The most elements of a row, and the most blocks, that one launch of a reduction takes.
    pub window: usize,
    /// The instructions that the GPU runs in the time of a launch.
    pub cost_of_a_launch: usize,
    /// See [`Costs`](crate::job::cost::Costs).
    pub slab_bytes: usize,
    /// What each thread of a map should be loading at once, to keep the memory busy.
    pub bytes_in_flight: usize,
}

impl DeviceProperties {
    /// `bandwidth` is the bytes that the memory moves in a second for each thread that the GPU holds.
    #[cfg(feature = "cuda")]
    pub fn new(cache_bytes: usize, has_free_scratch: bool, bandwidth: f64) -> Self {
        use super::tuning::map::{BYTES_IN_FLIGHT, SECONDS_OF_A_THREAD};
        let bytes = ((bandwidth * SECONDS_OF_A_THREAD) as usize).next_power_of_two();
        // Half the indices are left for the distance from the start of the row's outermost axis.
        let window = 1 << 29;
        let cost_of_a_launch = super::tuning::COST_OF_A_LAUNCH;
        Self {
            cache_bytes,
            has_free_scratch,
            window,
            cost_of_a_launch,
            slab_bytes: crate::job::cost::SLAB_BYTES,
            bytes_in_flight: bytes.clamp(*BYTES_IN_FLIGHT.start(), *BYTES_IN_FLIGHT.end()),
        }
    }
}
