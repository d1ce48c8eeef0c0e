//! Small blocks of memory that a stream has freed, kept for its next allocations. Going through the
//! driver's pool takes most of a launch's time.

use std::collections::VecDeque;
use std::sync::Mutex;

use cust::sys::CUstream;

use super::capture::touches_capture;
use super::driver;
use super::lock::lock;

const MAX_BLOCKS: usize = 32;
/// The work on a larger block hides the driver's time.
const MAX_BYTES: usize = 1 << 20;

/// The spare blocks of one context, the oldest first. Every method needs the context to be current.
#[derive(Default)]
pub(super) struct SpareBlocks(Mutex<VecDeque<Block>>);

/// Pool memory, all work on which comes before the stream's next.
pub(super) struct Block {
    pub stream: CUstream,
    pub bytes: usize,
    pub address: u64,
}

impl Block {
    /// # Safety
    /// The stream must be alive.
    pub unsafe fn free(&self) {
        // SAFETY: the memory is ours. A failure means a broken context, which the next call reports.
        let _ = unsafe { driver::cuMemFreeAsync(self.address, self.stream) };
    }

    /// A capture would record the freeing of memory that its graph does not own.
    ///
    /// # Safety
    /// As for [`free`](Self::free).
    unsafe fn free_unless_captured(&self) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            let is_captured = touches_capture(self.stream).unwrap_or(false);
            if !is_captured {
                self.free();
            }
            !is_captured
        }
    }
}

impl SpareBlocks {
    pub fn take(&self, stream: CUstream, bytes: usize) -> Option<u64> {
        let mut blocks = lock(&self.0);
        let index =
            blocks.iter().rposition(|block| (block.stream, block.bytes) == (stream, bytes))?;
        blocks.remove(index).map(|block| block.address)
    }

    /// # Safety
    /// The block's stream must stay alive until its blocks are [freed](Self::free).
    pub unsafe fn keep(&self, block: Block) {
        let mut blocks = lock(&self.0);
        // SAFETY: the streams of all kept blocks are alive.
        unsafe {
            if block.bytes > MAX_BYTES {
                return block.free();
            }
            blocks.push_back(block);
            if blocks.len() > MAX_BLOCKS && blocks[0].free_unless_captured() {
                blocks.pop_front();
            }
        }
    }

    /// Frees the blocks of every stream that is not being captured.
    pub fn free_all(&self) {
        // SAFETY: the streams of all kept blocks are alive.
        lock(&self.0).retain(|block| !unsafe { block.free_unless_captured() });
    }

    /// Frees and forgets the blocks of a stream that is about to go.
    pub fn free(&self, stream: CUstream) {
        let mut blocks = lock(&self.0);
        // SAFETY: the stream is alive until this returns.
        let free = |block: &Block| _ = unsafe { block.free_unless_captured() };
        blocks.iter().filter(|block| block.stream == stream).for_each(free);
        blocks.retain(|block| block.stream != stream);
    }
}
