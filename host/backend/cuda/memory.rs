//! Device memory, allocated and freed in stream order, and pinned host memory.

use std::ptr::null_mut;
use std::sync::Arc;

use cust::memory::DeviceBuffer;
use cust::sys::CUcontext;

use super::capture::is_capturing;
use super::context::Context;
use super::driver::{self, checked};
use super::pending::PER_THREAD;
use super::spare::Block;
use super::stream::Stream;
use crate::base::error::{ErrorKind, Result, ensure, error};
use crate::base::memory::{address_of, pointer_to};

pub(crate) struct Buffer {
    memory: Memory,
    /// All work on the memory is on this stream, or comes before this stream's next work.
    stream: Arc<Stream>,
}

enum Memory {
    Empty,
    /// `may_be_kept` unless it is a graph's.
    Pooled {
        address: u64,
        bytes: usize,
        may_be_kept: bool,
    },
    Unpooled(DeviceBuffer<u8>),
}

// SAFETY: a `DeviceBuffer` is only an address, which any thread may use with the context bound.
unsafe impl Send for Memory {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Memory {}

impl Buffer {
    pub fn new(bytes: usize, stream: &Arc<Stream>) -> Result<Self> {
        let _bound = stream.context.bind()?;
        ensure!(
            // SAFETY: the stream is alive, and its context current.
            !unsafe { is_capturing(stream.raw)? },
            Device,
            "no tensor can be allocated while {stream} is captured into a graph; assign into one that exists"
        );
        Self::in_current_context(bytes, stream, true)
    }

    /// Memory that is dropped within the call that asks for it. A capture records a pool's
    /// allocation and free, so the graph gets memory of its own.
    pub fn scratch(bytes: usize, stream: &Arc<Stream>) -> Result<Self> {
        let _bound = stream.context.bind()?;
        if !stream.properties().has_free_scratch {
            stream.refuse_capture("a temporary without memory pools and a driver for CUDA 11.4")?;
        }
        // SAFETY: the stream is alive, and its context current.
        Self::in_current_context(bytes, stream, !unsafe { is_capturing(stream.raw)? })
    }

    fn in_current_context(bytes: usize, stream: &Arc<Stream>, may_be_kept: bool) -> Result<Self> {
        match stream.context.with_room(|| Self::allocate(bytes, stream, may_be_kept)) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => Err(error!(
                OutOfMemory,
                "out of memory on {stream}: {bytes} bytes were asked for; {cause}"
            )),
            memory => Ok(Self { memory: memory?, stream: stream.clone() }),
        }
    }

    fn allocate(bytes: usize, stream: &Stream, may_be_kept: bool) -> Result<Memory> {
        if let Some(address) =
            may_be_kept.then(|| stream.context.spare.take(stream.raw, bytes)).flatten()
        {
            return Ok(Memory::Pooled { address, bytes, may_be_kept });
        }
        let mut address = 0;
        // SAFETY: the handles are alive, and a tensor is written before it is read.
        unsafe {
            match stream.context.pool {
                _ if bytes == 0 => Ok(Memory::Empty),
                Some(pool) => {
                    driver::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.raw)
                        .check("allocate")?;
                    Ok(Memory::Pooled { address, bytes, may_be_kept })
                }
                None => {
                    checked(DeviceBuffer::uninitialized(bytes), "allocate").map(Memory::Unpooled)
                }
            }
        }
    }

    pub fn address(&self) -> u64 {
        match &self.memory {
            Memory::Empty => 0,
            Memory::Pooled { address, .. } => *address,
            Memory::Unpooled(buffer) => buffer.as_device_ptr().as_raw(),
        }
    }

    /// Hands the memory to `stream`, if that can reach it.
    pub fn move_to(&mut self, stream: &Arc<Stream>) -> Result<bool> {
        let is_reachable = Arc::ptr_eq(&stream.context, &self.stream.context);
        if is_reachable {
            stream.follow(&self.stream)?;
            self.stream = stream.clone();
        }
        Ok(is_reachable)
    }
}

// A failure here means that the context is broken, which the next call reports.
impl Drop for Buffer {
    fn drop(&mut self) {
        let _bound = self.stream.context.bind();
        match std::mem::replace(&mut self.memory, Memory::Empty) {
            Memory::Empty => {}
            Memory::Pooled { address, bytes, may_be_kept } => {
                let block = Block { stream: self.stream.raw, bytes, address };
                // SAFETY: the stream is alive, and frees its blocks when it is dropped.
                unsafe {
                    if may_be_kept && block.stream.addr() != PER_THREAD {
                        self.stream.context.spare.keep(block)
                    } else {
                        block.free()
                    }
                }
            }
            Memory::Unpooled(_freed_after_the_wait) => _ = self.stream.synchronize(),
        }
    }
}

impl Stream {
    /// Fails unless `address` is memory that this stream's kernels can reach.
    pub fn check_address(&self, address: u64) -> Result<()> {
        let (_bound, mut ordinal) = (self.context.bind()?, 0);
        let mut owner: CUcontext = null_mut();
        // SAFETY: the attributes are an int and a context, and the address is only looked up.
        unsafe {
            driver::cuPointerGetAttribute(&mut ordinal, driver::POINTER_DEVICE_ORDINAL, address)
                .check("find the buffer's GPU")?;
            // This form gives null for a pool's memory, which serves all contexts of its GPU.
            driver::cuPointerGetAttributes(
                1,
                &driver::POINTER_CONTEXT,
                &(&raw mut owner).cast(),
                address,
            )
            .check("find the buffer's context")?;
        }
        ensure!(
            ordinal as usize == self.context.ordinal,
            Device,
            "the buffer is on cuda:{ordinal}, not {self}"
        );
        ensure!(
            owner.is_null() || owner == self.context.raw,
            Device,
            "the buffer belongs to another context than {self}"
        );
        Ok(())
    }
}

/// Page-locked host memory, which every GPU can copy without the host waiting.
pub(crate) struct Pinned {
    pub address: u64,
    context: Arc<Context>,
}

impl Pinned {
    pub fn new(bytes: usize, stream: &Stream) -> Result<Self> {
        let _bound = stream.context.bind()?;
        // Mapping it takes device memory.
        let pointer = stream.context.with_room(|| {
            let mut pointer = null_mut();
            driver::cuMemHostAlloc(&mut pointer, bytes.max(1), driver::HOST_ALLOC_PORTABLE)
                .check(&format!("pin {bytes} bytes of host memory"))
                .map(|()| pointer)
        })?;
        Ok(Self { address: address_of(pointer), context: stream.context.clone() })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _bound = self.context.bind();
        // SAFETY: the memory is ours, and its owner has waited for the copies.
        let _ = unsafe { driver::cuMemFreeHost(pointer_to(self.address).cast()) };
    }
}
