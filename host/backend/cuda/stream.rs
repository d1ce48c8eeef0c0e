//! A stream in a context: what a GPU `Device` is.

use std::collections::BTreeMap;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

use cust::stream::StreamFlags;
use cust::sys::{CUcontext, CUstream};

use super::capture::{Relaxed, is_capturing};
use super::context::Context;
use super::driver::{self, checked};
use super::lock::lock;
use crate::backend::gpu::DeviceProperties;
use crate::base::error::{Result, ensure, error};
use crate::base::memory::pointer_to;
use crate::job::bad_index::BadIndex;

pub(crate) struct Stream {
    pub(super) raw: CUstream,
    /// None for a caller's stream.
    owned: Option<cust::stream::Stream>,
    is_default: bool,
    /// The stream's key in the context's pending work.
    key: usize,
    /// The address of the mapped [`BadIndex`] that its kernels write, once one checks indices.
    error_record: OnceLock<u64>,
    pub context: Arc<Context>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Stream {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Stream {}

/// By ordinal. They last for the process, because a context takes long to create.
static DEFAULT_STREAMS: Mutex<BTreeMap<usize, Arc<Stream>>> = Mutex::new(BTreeMap::new());

impl Stream {
    pub fn default_for(ordinal: usize) -> Result<Arc<Self>> {
        let mut streams = lock(&DEFAULT_STREAMS);
        if let Some(stream) = streams.get(&ordinal) {
            return Ok(stream.clone());
        }
        let stream = Self::new(Arc::new(Context::primary(ordinal)?), true)?;
        Ok(streams.entry(ordinal).or_insert(stream).clone())
    }

    /// Another stream in the same context.
    pub fn sibling(&self) -> Result<Arc<Self>> {
        Self::new(self.context.clone(), false)
    }

    fn new(context: Arc<Context>, is_default: bool) -> Result<Arc<Self>> {
        let _bound = context.bind()?;
        let owned = context.with_room(|| {
            checked(cust::stream::Stream::new(StreamFlags::DEFAULT, None), "create a stream")
        })?;
        let raw = owned.as_inner();
        // SAFETY: `drop` removes the stream before it destroys it.
        let key = context.with_room(|| unsafe { context.pending.add(raw) })?;
        Ok(Arc::new(Self {
            raw,
            owned: Some(owned),
            is_default,
            key,
            error_record: OnceLock::new(),
            context,
        }))
    }

    /// # Safety
    /// Both handles must stay alive for as long as the result.
    pub unsafe fn foreign(context: CUcontext, raw: CUstream) -> Result<Arc<Self>> {
        ensure!(!context.is_null(), Device, "from_raw: the context is null");
        let known =
            lock(&DEFAULT_STREAMS).values().find(|ours| ours.context.raw == context).cloned();
        let context = match known {
            Some(ours) => ours.context.clone(),
            // SAFETY: the caller vouches for the context.
            None => Arc::new(unsafe { Context::new(context, None)? }),
        };
        let (_bound, mut owner) = (context.bind()?, null_mut());
        // SAFETY: the caller vouches for the stream.
        unsafe { driver::cuStreamGetCtx(raw, &mut owner).check("find the stream's context")? };
        ensure!(owner == context.raw, Device, "from_raw: the stream belongs to another context");
        // SAFETY: the stream outlives the result, whose `drop` removes it.
        let key = context.with_room(|| unsafe { context.pending.add(raw) })?;
        Ok(Arc::new(Self {
            raw,
            owned: None,
            is_default: false,
            key,
            error_record: OnceLock::new(),
            context,
        }))
    }

    pub fn handles(&self) -> (CUcontext, CUstream) {
        (self.context.raw, self.raw)
    }

    pub fn synchronize(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the stream is alive.
        unsafe { driver::cuStreamSynchronize(self.raw).check("finish the GPU's work") }
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let _bound = self.context.bind()?;
        // SAFETY: the stream is alive, and its context current.
        unsafe { is_capturing(self.raw) }
    }

    pub fn refuse_capture(&self, what: &str) -> Result<()> {
        ensure!(
            !self.is_capturing()?,
            Device,
            "{what} is not possible while {self} is captured into a graph"
        );
        Ok(())
    }

    /// Queues a copy within this context, or between it and the host.
    ///
    /// # Safety
    /// Both ranges must stay valid, and otherwise unused, until the copy has run.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: passed on from the caller.
        self.context.with_room(|| unsafe {
            driver::cuMemcpyAsync(to, from, bytes, self.raw).check("copy memory")
        })
    }

    /// Copies from another stream's memory, after its earlier work and before its later work.
    ///
    /// # Safety
    /// The ranges must be live memory of the two streams.
    pub unsafe fn copy_from(&self, source: &Self, from: u64, to: u64, bytes: usize) -> Result<()> {
        self.follow(source)?;
        let (ours, theirs) = (self.context.raw, source.context.raw);
        if ours == theirs {
            // SAFETY: both streams are ordered around the copy.
            unsafe { self.copy(from, to, bytes)? };
        } else {
            // A plain copy cannot reach another GPU's pool without peer access.
            let _bound = self.context.bind()?;
            // SAFETY: as above, and each range goes with its context.
            self.context.with_room(|| unsafe {
                driver::cuMemcpyPeerAsync(to, ours, from, theirs, bytes, self.raw)
                    .check("copy memory between contexts")
            })?;
        }
        source.follow(self)
    }

    pub fn properties(&self) -> DeviceProperties {
        self.context.gpu.properties
    }

    /// Needs the context to be current.
    pub(super) fn error_record(&self) -> Result<u64> {
        if let Some(&address) = self.error_record.get() {
            return Ok(address);
        }
        let address = self.context.with_room(|| self.context.error_records.take())?;
        Ok(*self.error_record.get_or_init(|| address))
    }

    /// Fails if a kernel has reported a bad index, and forgets it. That takes a wait, since the
    /// kernel's other threads may be about to report theirs. Without a report this reads one word.
    pub fn take_error(&self) -> Result<()> {
        let Some(&address) = self.error_record.get() else { return Ok(()) };
        let record = pointer_to(address).cast::<BadIndex>();
        // SAFETY: the record is mapped memory that lasts as long as the context.
        if unsafe { (&raw const (*record).site).read_volatile() } == 0 || self.is_capturing()? {
            return Ok(());
        }
        static TURN: Mutex<()> = Mutex::new(());
        let (_turn, _relaxed) = (lock(&TURN), Relaxed::enter()?);
        self.synchronize()?;
        // SAFETY: as above. Another thread may have taken the report meanwhile.
        let found = unsafe { record.read_volatile() };
        if found.site == 0 {
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { record.write_volatile(BadIndex::default()) };
        Err(error!(Argument, "{}, in an earlier call on {self}", found.error()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _bound = self.context.bind();
        self.context.spare.free(self.raw);
        self.context.pending.remove(self.key);
        self.owned = None;
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.handles() == other.handles()
    }
}

impl Eq for Stream {}

impl fmt::Display for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cuda:{}", self.context.ordinal)?;
        if self.is_default { Ok(()) } else { write!(formatter, " (stream {:p})", self.raw) }
    }
}
