//! Points in a device's work, for ordering streams and for timing.

use std::fmt;
#[cfg(feature = "cuda")]
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

#[cfg(feature = "cuda")]
use crate::backend::cuda;
use crate::base::error::Result;
use crate::device::Device;

/// The moment when the work that a device had queued is done. Made by [`Device::record`].
pub struct Event(Mark);

enum Mark {
    Host(Instant),
    #[cfg(feature = "cuda")]
    /// With the stream whose errors a wait for the event reports.
    Cuda(cuda::Event, Weak<cuda::Stream>),
}

impl Device {
    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.stream() {
            return Ok(Event(Mark::Cuda(
                cuda::Event::record(stream, true)?,
                Arc::downgrade(stream),
            )));
        }
        Ok(Event(Mark::Host(Instant::now())))
    }

    /// Holds back this device's later work until `event` has happened. Only the CPU blocks for it.
    pub fn wait(&self, event: &Event) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let (Some(stream), Mark::Cuda(event, _)) = (self.stream(), &event.0) {
            return stream.wait(event);
        }
        event.synchronize()
    }
}

impl Event {
    /// Blocks until the event has happened. Fails if its device's work met an index out of range.
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        #[cfg(feature = "cuda")]
        if let Mark::Cuda(_, stream) = &self.0 {
            return stream.upgrade().map_or(Ok(()), |stream| stream.take_error());
        }
        Ok(())
    }

    /// Only blocks, and leaves any error of the work to a later call.
    pub(crate) fn wait(&self) -> Result<()> {
        match &self.0 {
            Mark::Host(_) => Ok(()),
            #[cfg(feature = "cuda")]
            Mark::Cuda(event, _) => event.synchronize(),
        }
    }

    /// Waits for both events, which must be of one GPU or both of the CPU, and gives the time from
    /// `start` to this one. That is zero if `start` came later.
    pub fn duration_since(&self, start: &Self) -> Result<Duration> {
        start.synchronize()?;
        self.synchronize()?;
        match (&start.0, &self.0) {
            (Mark::Host(start), Mark::Host(end)) => Ok(end.duration_since(*start)),
            #[cfg(feature = "cuda")]
            (Mark::Cuda(start, _), Mark::Cuda(end, _)) => {
                Ok(Duration::try_from_secs_f32(end.milliseconds_since(start)? / 1e3)
                    .unwrap_or_default())
            }
            #[cfg(feature = "cuda")]
            _ => Err(crate::base::error::error!(
                Device,
                "duration_since: one event is the CPU's and one a GPU's"
            )),
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Event")
    }
}
