//! A job that runs many times.

#[cfg(any(feature = "cuda", feature = "simulator"))]
use std::sync::OnceLock;

use super::{Backend, Device};
#[cfg(any(feature = "cuda", feature = "simulator"))]
use crate::backend::gpu::{Launcher, Recording};
use crate::base::error::Result;
use crate::job::{Action, Filling, Job};

/// It holds no device, so that a caller's context can go before it does.
pub(crate) struct KeptJob {
    pub job: Job,
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    recording: OnceLock<Option<Recording>>,
}

impl KeptJob {
    pub fn new(job: Job) -> Self {
        Self {
            job,
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            recording: OnceLock::new(),
        }
    }

    /// # Safety
    /// The filling must make the job [sound](Job) for the device, and keep each address's place
    /// within its sector.
    pub unsafe fn run(&self, device: &Device, filling: &Filling, action: Action) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let replayed = match &device.0 {
                Backend::Cpu => None,
                #[cfg(feature = "cuda")]
                Backend::Cuda(stream) => self.replay(stream, filling, action),
                #[cfg(feature = "simulator")]
                Backend::Simulator => self.replay(&crate::backend::gpu::Simulator, filling, action),
            };
            replayed.unwrap_or_else(|| device.execute(self.job.filled(filling), action))
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    unsafe fn replay(
        &self,
        launcher: &impl Launcher,
        filling: &Filling,
        action: Action,
    ) -> Option<Result<()>> {
        let recording = self.recording.get_or_init(|| Recording::new(launcher, self.job.clone()));
        // SAFETY: passed on from the caller.
        recording.as_ref().map(|recording| unsafe { recording.replay(launcher, filling, action) })
    }
}
