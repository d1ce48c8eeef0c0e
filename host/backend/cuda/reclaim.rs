//! Giving back what a context holds but does not use: the pool's free memory, and evicted kernels.

use super::capture::Relaxed;
use super::context::Context;
use super::driver;
use super::lock::lock;
use crate::base::error::{ErrorKind, Result};

impl Context {
    pub fn release_unused_memory(&self) -> Result<()> {
        let (_bound, relaxed) = (self.bind()?, Relaxed::enter()?);
        self.spare.free_all();
        // Even if the wait fails, what is free already can go.
        let waited = self.wait_and_unload(&relaxed);
        // SAFETY: the pool is alive.
        self.pool.map_or(Ok(()), |pool| unsafe {
            driver::cuMemPoolTrimTo(pool, 0).check("trim the pool")
        })?;
        waited
    }

    /// Waits for our work, and unloads the kernels that were evicted before. During a capture they
    /// stay, since its stream may still be running one. Needs the context to be current.
    pub(super) fn wait_and_unload(&self, relaxed: &Relaxed) -> Result<()> {
        let evicted = std::mem::take(&mut *lock(&self.kernels.evicted));
        let is_complete = match self.pending.wait(relaxed) {
            Ok(true) if !evicted.is_empty() => self.pending.wait_for_other_threads(relaxed),
            other => other,
        };
        if !matches!(is_complete, Ok(true)) {
            lock(&self.kernels.evicted).extend(evicted);
        }
        is_complete.map(drop)
    }

    /// Makes a driver call that takes device memory. If there is none, the pool may be holding it,
    /// so the call is made once more after a release.
    #[inline]
    pub(super) fn with_room<T>(&self, call: impl Fn() -> Result<T>) -> Result<T> {
        match call() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.release_and_repeat(&call),
            result => result,
        }
    }

    #[cold]
    fn release_and_repeat<T>(&self, call: &dyn Fn() -> Result<T>) -> Result<T> {
        // If the context is broken, the call says so.
        let _ = self.release_unused_memory();
        // A pool keeps all that it gathered for an allocation that it then refused.
        call().inspect_err(|_| _ = self.release_unused_memory())
    }
}
