//! Points in a device's work, for ordering streams and for timing.

use std::fmt;
use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::device::Device;

/// The moment when the work that a device had queued is done. Made by [`Device::record`].
pub struct Event(Mark);

enum Mark {
    Host(Instant),
    #[cfg(feature = "cuda")]
    Cuda(crate::backend::cuda::Event),
}

impl Device {
    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.stream() {
            return Ok(Event(Mark::Cuda(crate::backend::cuda::Event::record(stream, true)?)));
        }
        Ok(Event(Mark::Host(Instant::now())))
    }

    /// Holds back this device's later work until `event` has happened. Only the CPU blocks for it.
    pub fn wait(&self, event: &Event) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let (Some(stream), Mark::Cuda(event)) = (self.stream(), &event.0) {
            return stream.wait(event);
        }
        event.synchronize()
    }
}

impl Event {
    /// Blocks until the event has happened.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Mark::Host(_) => Ok(()),
            #[cfg(feature = "cuda")]
            Mark::Cuda(event) => event.synchronize(),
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
            (Mark::Cuda(start), Mark::Cuda(end)) => {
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
