//! A point in a stream's work.

use std::ptr::null_mut;
use std::sync::Arc;

use cust::sys::CUevent;

use super::context::Context;
use super::driver;
use super::stream::Stream;
use crate::base::error::Result;

pub(crate) struct Event {
    pub(super) raw: CUevent,
    context: Arc<Context>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Event {}

impl Event {
    pub fn record(stream: &Stream, is_timed: bool) -> Result<Self> {
        let _bound = stream.context.bind()?;
        let flags = if is_timed { 0 } else { driver::EVENT_DISABLE_TIMING };
        let raw = stream.context.with_room(|| {
            let mut raw = null_mut();
            driver::cuEventCreate(&mut raw, flags).check("create an event").map(|()| raw)
        })?;
        let event = Self { raw, context: stream.context.clone() };
        // SAFETY: both handles are alive.
        let record = || unsafe { driver::cuEventRecord(raw, stream.raw).check("record an event") };
        stream.context.with_room(record)?;
        Ok(event)
    }

    pub fn synchronize(&self) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: the event is alive.
        unsafe { driver::cuEventSynchronize(self.raw).check("wait for an event") }
    }

    /// Both events must be timed, and have happened.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let (_bound, mut milliseconds) = (self.context.bind()?, 0.0);
        // SAFETY: both events are alive.
        unsafe {
            driver::cuEventElapsedTime(&mut milliseconds, start.raw, self.raw)
                .check("time two events")?
        };
        Ok(milliseconds)
    }
}

impl Stream {
    /// Holds back this stream's later work until `event` has happened.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let _bound = self.context.bind()?;
        // SAFETY: both handles are alive.
        unsafe { driver::cuStreamWaitEvent(self.raw, event.raw, 0).check("order two streams") }
    }

    /// Holds back this stream's later work until `other`'s work so far is done.
    pub fn follow(&self, other: &Self) -> Result<()> {
        self.wait(&Event::record(other, false)?)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _bound = self.context.bind();
        // SAFETY: the event is ours, and the driver lets pending waits on it finish.
        let _ = unsafe { driver::cuEventDestroy_v2(self.raw) };
    }
}
