//! Whole kernels: Rust functions that one GPU thread runs from start to end, with no bodies for the
//! host to fill. docs/architecture.md says how to add one.

mod arguments;
pub mod collective;

use core::hash::{Hash, Hasher};

pub(crate) use self::arguments::arguments;
pub use self::arguments::{Argument, Arguments};
use crate::word::Word;

pub const WARP: u32 = 32;

/// What a whole kernel may ask of its thread. The real one is in `gpu.rs`, and the host's simulator is
/// another. On the GPU every call is resolved and inlined, or the build fails.
///
/// Every lane of a warp must reach a warp's barrier, shuffle, ballot or match. Of those, only the
/// barrier orders accesses to memory.
pub trait Simt {
    /// The kernel's argument with this number, of 4 or 8 bytes.
    fn argument(&self, number: usize, bytes: usize) -> u64;
    fn block_index(&self) -> u32;
    fn thread_index(&self) -> u32;

    /// Waits for every thread of the block.
    fn barrier(&mut self);
    fn warp_barrier(&mut self);
    /// The `word` of the lane whose number is the low five bits of `lane`.
    fn shuffle(&mut self, word: u32, lane: u32) -> u32;
    /// A bit for each lane whose `vote` is true.
    fn ballot(&mut self, vote: bool) -> u32;
    /// A bit for each lane whose `byte`, which is below 256, equals this one's.
    fn matching_lanes(&mut self, byte: u32) -> u32;

    /// Reads 1, 2, 4 or 8 aligned bytes of global memory.
    fn load_bytes(&mut self, address: u64, bytes: usize) -> u64;
    fn store_bytes(&mut self, address: u64, bytes: usize, word: u64);
    /// Reads 16 aligned bytes of global memory.
    fn load_vector(&mut self, address: u64) -> [u32; 4];
    fn store_vector(&mut self, address: u64, words: [u32; 4]);
    /// Raises a u32 in global memory to at least `value`.
    fn atomic_max(&mut self, address: u64, value: u32);
    /// Adds to a u32 in global memory, and gives its earlier value.
    fn atomic_add(&mut self, address: u64, term: u32) -> u32;

    /// The block's shared memory is an array of u32.
    fn load_shared(&mut self, index: u32) -> u32;
    fn store_shared(&mut self, index: u32, word: u32);
    fn atomic_add_shared(&mut self, index: u32, term: u32) -> u32;
}

impl dyn Simt + '_ {
    #[inline(always)]
    pub fn lane(&self) -> u32 {
        self.thread_index() % WARP
    }

    #[inline(always)]
    pub fn warp(&self) -> u32 {
        self.thread_index() / WARP
    }

    /// Reads an element of the array that starts at the address `array`.
    #[inline(always)]
    pub fn load<T: Word>(&mut self, array: u64, index: impl Into<u64>) -> T {
        T::from_word(self.load_bytes(address_in::<T>(array, index), size_of::<T>()))
    }

    #[inline(always)]
    pub fn store<T: Word>(&mut self, array: u64, index: impl Into<u64>, value: T) {
        self.store_bytes(address_in::<T>(array, index), size_of::<T>(), value.to_word());
    }
}

/// The address of an element of the array that starts at the address `array`.
#[inline(always)]
pub fn address_in<T>(array: u64, index: impl Into<u64>) -> u64 {
    array + index.into() * size_of::<T>() as u64
}

/// Calls `step` for each index below `N`, which is at most 16. On the GPU each call is written out,
/// since an array stays in registers only if all its indices are constants.
#[inline(always)]
pub fn unrolled<const N: usize>(mut step: impl FnMut(usize)) {
    const { assert!(N <= 16) };
    #[cfg(not(target_arch = "nvptx64"))]
    (0..N).for_each(&mut step);
    #[cfg(target_arch = "nvptx64")]
    {
        macro_rules! steps {
            ($($index:literal)*) => { $(if $index < N { step($index) })* };
        }
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
}

/// `for index in 0..N { .. }`, [`unrolled`]. The body cannot `break` or `continue`.
macro_rules! unroll {
    (for $index:ident in 0..$count:tt $body:block) => {
        $crate::simt::unrolled::<$count>(
            #[inline(always)]
            |$index| $body,
        )
    };
}

pub(crate) use unroll;

#[derive(Debug)]
pub struct WholeKernel {
    /// Also the name of its PTX snippet.
    pub name: &'static str,
    /// What the simulator runs for each thread.
    pub run: fn(&mut dyn Simt),
}

impl PartialEq for WholeKernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for WholeKernel {}

impl Hash for WholeKernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The [`WholeKernel`] for `function(thread, arguments)`, where `arguments` is a struct of
/// [`arguments!`]. On the GPU target this also exports it, as a loop whose one body comes first and
/// waits for the stream's earlier kernels.
macro_rules! whole_kernel {
    ($name:expr, $function:expr) => {{
        #[inline(always)]
        fn run(thread: &mut dyn $crate::simt::Simt) {
            let arguments = $crate::simt::Receive::receive(thread);
            $function(thread, arguments);
        }
        #[cfg(target_arch = "nvptx64")]
        #[inline(always)]
        fn wait_and_run(thread: &mut $crate::gpu::GpuThread) {
            $crate::thread::Thread::body(thread, 0, 0);
            run(thread);
        }
        $crate::thread::export_snippet!(concat!("whole_", $name), wait_and_run, "ptx-kernel");
        $crate::simt::WholeKernel { name: concat!("whole_", $name), run }
    }};
}

pub(crate) use whole_kernel;

pub(crate) use self::arguments::Receive;
