//! What a snippet may ask of the GPU thread that runs it. The real thread is in `gpu.rs`; the host's
//! simulator is another, which lets the loops' own code be tested without a GPU.

use crate::word::Word;

pub trait Thread {
    /// The snippet's next input, a value of `bytes` bytes.
    fn input(&mut self, bytes: usize) -> u64;
    /// Sets the snippet's next output.
    fn output(&mut self, bytes: usize, word: u64);

    fn block_index(&self) -> u32;
    fn thread_index(&self) -> u32;
    /// Waits for every thread of the block.
    fn barrier(&mut self);
    /// Does nothing, but the compiler schedules no instruction across it.
    fn fence(&mut self) {}
    /// Ends the thread. A whole warp must do so together, and after the block's last barrier.
    fn exit(&mut self);
    /// The `word` of the lane whose number is this one's xor `lane_mask`, which is below 32. Every
    /// lane of the warp must make the call, with `word` as the snippet's first input.
    fn shuffle(&mut self, word: u32, lane_mask: u32) -> u32;
    /// Runs the loop body with this number, which the host supplies. It returns `argument`, which the
    /// compiler can then no longer follow. That keeps it from unrolling a loop around the body.
    fn body(&mut self, number: usize, argument: u32) -> u32;

    /// Reads 1, 2, 4, 8 or 16 aligned bytes of global memory.
    fn load(&mut self, address: u64, bytes: usize) -> [u32; 4];
    fn store(&mut self, address: u64, bytes: usize, words: [u32; 4]);
    /// Starts to bring the sector that holds this byte into the cache.
    fn prefetch(&mut self, address: u64);
    /// Reads 1, 2 or 4 aligned bytes of the block's shared memory.
    fn load_shared(&mut self, offset: u32, bytes: usize) -> u32;
    fn store_shared(&mut self, offset: u32, bytes: usize, word: u32);
}

#[inline(always)]
pub fn receive<T: Word>(thread: &mut impl Thread) -> T {
    T::from_word(thread.input(size_of::<T>()))
}

#[inline(always)]
pub fn send(thread: &mut impl Thread, results: impl Results) {
    results.send(thread);
}

/// What a snippet returns: nothing, an element, or an array of them.
pub trait Results {
    fn send(self, thread: &mut impl Thread);
}

impl Results for () {
    #[inline(always)]
    fn send(self, _: &mut impl Thread) {}
}

impl<T: Word> Results for T {
    #[inline(always)]
    fn send(self, thread: &mut impl Thread) {
        thread.output(size_of::<T>(), self.to_word());
    }
}

impl<T: Word, const N: usize> Results for [T; N] {
    #[inline(always)]
    fn send(self, thread: &mut impl Thread) {
        for result in self {
            result.send(thread);
        }
    }
}

/// On the GPU target, exports `body(&mut thread)` as the snippet `name`.
macro_rules! export_snippet {
    ($name:expr, $body:expr) => {
        $crate::thread::export_snippet!($name, $body, "C");
    };
    ($name:expr, $body:expr, $abi:tt) => {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[unsafe(export_name = concat!("snippet_", $name))]
            unsafe extern $abi fn exported() {
                // SAFETY: a snippet runs only inside a kernel whose addresses the host has checked.
                $body(&mut unsafe { $crate::gpu::GpuThread::new() });
            }
        };
    };
}

pub(crate) use export_snippet;
