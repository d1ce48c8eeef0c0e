//! Leaving a caller's graph capture intact.

use std::marker::PhantomData;

use cust::sys::CUstream;

use super::driver::{self, Status};
use crate::base::error::Result;

/// Fails for the default stream while a stream that synchronises with it is captured.
///
/// # Safety
/// The stream must be alive, and its context current.
pub(super) unsafe fn is_capturing(stream: CUstream) -> Result<bool> {
    let mut state = 0;
    // SAFETY: passed on from the caller.
    unsafe { driver::cuStreamIsCapturing(stream, &mut state).check("ask about capture")? };
    Ok(state != 0)
}

/// Like [`is_capturing`], but true where that fails because of another stream's capture.
///
/// # Safety
/// As for [`is_capturing`].
pub(super) unsafe fn touches_capture(stream: CUstream) -> Result<bool> {
    let mut state = 0;
    // SAFETY: passed on from the caller.
    match unsafe { driver::cuStreamIsCapturing(stream, &mut state) } {
        Status::CAPTURE_IMPLICIT => Ok(true),
        status => status.check("ask about capture").map(|()| state != 0),
    }
}

/// While this lives, the thread may wait for streams that are not captured, and load or free
/// things. Otherwise the driver answers such calls by ending captures on other streams.
pub(super) struct Relaxed {
    previous: u32,
    _same_thread: PhantomData<*const ()>,
}

impl Relaxed {
    pub fn enter() -> Result<Self> {
        let mut mode = driver::CAPTURE_MODE_RELAXED;
        driver::cuThreadExchangeStreamCaptureMode(&mut mode).check("relax the capture mode")?;
        Ok(Self { previous: mode, _same_thread: PhantomData })
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        let _ = driver::cuThreadExchangeStreamCaptureMode(&mut self.previous);
    }
}
