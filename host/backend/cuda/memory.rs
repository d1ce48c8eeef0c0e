//! Device memory, allocated and freed in stream order, and pinned host memory.

use std::ptr::null_mut;
use std::sync::Arc;

use cust::memory::DeviceBuffer;

use super::context::Context;
use super::driver::{self, checked};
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
    Pooled { address: u64 },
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
            !stream.is_capturing()?,
            Device,
            "no tensor can be allocated while {stream} is captured into a graph; assign into one that exists"
        );
        let memory = match Self::allocate(bytes, stream) {
            // The pool may be holding enough, in pieces or behind unfinished work.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                stream.trim()?;
                Self::allocate(bytes, stream).map_err(|cause| {
                    error!(
                        OutOfMemory,
                        "out of memory on {stream}: {bytes} bytes were asked for; {cause}"
                    )
                })
            }
            other => other,
        };
        Ok(Self { memory: memory?, stream: stream.clone() })
    }

    fn allocate(bytes: usize, stream: &Stream) -> Result<Memory> {
        let mut address = 0;
        // SAFETY: the handles are alive, and a tensor is written before it is read.
        unsafe {
            match stream.context.pool {
                _ if bytes == 0 => Ok(Memory::Empty),
                Some(pool) => {
                    driver::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.raw)
                        .check("allocate")?;
                    Ok(Memory::Pooled { address })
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
            Memory::Pooled { address } => *address,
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
            Memory::Pooled { address } => {
                // SAFETY: the memory is ours, and is freed after all work on it.
                let _ = unsafe { driver::cuMemFreeAsync(address, self.stream.raw) };
            }
            Memory::Unpooled(_freed_after_the_wait) => _ = self.stream.synchronize(),
        }
    }
}

impl Stream {
    /// Gives the pool's unused memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        let _bound = self.context.bind()?;
        // SAFETY: the pool is alive.
        self.context.pool.map_or(Ok(()), |pool| unsafe {
            driver::cuMemPoolTrimTo(pool, 0).check("trim the pool")
        })
    }

    /// Fails unless `address` is memory of this stream's GPU.
    pub fn check_address(&self, address: u64) -> Result<()> {
        let (_bound, mut ordinal) = (self.context.bind()?, 0);
        // SAFETY: the attribute is an int, and the address is only looked up.
        unsafe {
            driver::cuPointerGetAttribute(&mut ordinal, driver::POINTER_DEVICE_ORDINAL, address)
                .check("find the buffer's GPU")?;
        }
        ensure!(
            ordinal as usize == self.context.ordinal,
            Device,
            "the buffer is on cuda:{ordinal}, not {self}"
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
        let (_bound, mut pointer) = (stream.context.bind()?, null_mut());
        driver::cuMemHostAlloc(&mut pointer, bytes.max(1), driver::HOST_ALLOC_PORTABLE)
            .check(&format!("pin {bytes} bytes of host memory"))?;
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
