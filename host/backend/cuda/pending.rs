//! Waiting for the work of all our streams in a context. A wait for the context itself would end
//! any graph capture in it, and include the application's work.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cust::sys::{CUevent, CUstream};

use super::capture::{Relaxed, touches_capture};
use super::driver::{self, Status};
use super::lock::lock;
use crate::base::error::Result;

/// `CU_STREAM_PER_THREAD`, which names another stream on each thread.
pub(super) const PER_THREAD: usize = 2;

/// Every method needs the context to be current.
#[derive(Default)]
pub(super) struct PendingWork {
    /// Each stream with its marker. A dropped stream leaves its marker until that has happened.
    streams: Mutex<Vec<(Option<CUstream>, Arc<Marker>)>>,
    /// Keeps one waiter from moving a marker that another is about to wait for.
    turn: Mutex<()>,
    /// Whether the per-thread stream was ever in `streams`. Its marker follows only one thread's work.
    has_per_thread: AtomicBool,
}

/// An event for the end of a stream's work. It is made with the stream, since a wait may be
/// needed just when no memory is left for one.
struct Marker(CUevent);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Marker {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Marker {}

impl Marker {
    /// Marks the end of the stream's work. False if that cannot be waited for, during a capture.
    ///
    /// # Safety
    /// The stream must be alive.
    unsafe fn record(&self, stream: CUstream) -> Result<bool> {
        // SAFETY: both handles are alive.
        unsafe {
            if touches_capture(stream)? {
                return Ok(false);
            }
            driver::cuEventRecord(self.0, stream).check("record an event")?;
            // Another thread may just have begun a capture, which only the wait would end.
            Ok(!touches_capture(stream)?)
        }
    }

    fn is_pending(&self) -> bool {
        // SAFETY: the event is alive.
        unsafe { driver::cuEventQuery(self.0) == Status::NOT_READY }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        let _ = unsafe { driver::cuEventDestroy_v2(self.0) };
    }
}

impl PendingWork {
    /// Gives the key for [`remove`](Self::remove).
    ///
    /// # Safety
    /// The stream must stay alive until it is removed.
    pub unsafe fn add(&self, stream: CUstream) -> Result<usize> {
        self.has_per_thread.fetch_or(stream.addr() == PER_THREAD, Ordering::Relaxed);
        let mut event = null_mut();
        driver::cuEventCreate(&mut event, driver::EVENT_DISABLE_TIMING).check("create an event")?;
        lock(&self.streams).push((Some(stream), Arc::new(Marker(event))));
        Ok(event.addr())
    }

    pub fn remove(&self, key: usize) {
        let _relaxed = Relaxed::enter();
        lock(&self.streams).retain_mut(|(stream, marker)| {
            match stream.take_if(|_| marker.0.addr() == key) {
                // SAFETY: the stream is alive until this returns.
                Some(stream) => unsafe { marker.record(stream) }.unwrap_or(false),
                None => stream.is_some() || marker.is_pending(),
            }
        });
    }

    /// Waits for the work so far. False if a stream was left out because it is being captured.
    pub fn wait(&self, _: &Relaxed) -> Result<bool> {
        let _turn = lock(&self.turn);
        let (mut markers, mut is_complete) = (Vec::new(), true);
        for (stream, marker) in lock(&self.streams).iter() {
            // SAFETY: a stream cannot be removed while the lock is held.
            if stream.map_or(Ok(true), |stream| unsafe { marker.record(stream) })? {
                markers.push(marker.clone());
            } else {
                is_complete = false;
            }
        }
        for marker in markers {
            // SAFETY: the event is alive.
            unsafe { driver::cuEventSynchronize(marker.0).check("finish the GPU's work")? };
        }
        Ok(is_complete)
    }

    /// Waits for what [`wait`](Self::wait) leaves out: the per-thread streams of other threads. No
    /// thread can name those, but the default stream follows them all. False during a capture.
    pub fn wait_for_other_threads(&self, _: &Relaxed) -> Result<bool> {
        if !self.has_per_thread.load(Ordering::Relaxed) {
            return Ok(true);
        }
        // SAFETY: the default stream is always alive.
        unsafe {
            if touches_capture(null_mut())? {
                return Ok(false);
            }
            driver::cuStreamSynchronize(null_mut()).check("finish the GPU's work").map(|()| true)
        }
    }

    pub fn clear(&self) {
        lock(&self.streams).clear();
    }
}
