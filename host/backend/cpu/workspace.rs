//! The buffers of a piece of work. Each thread keeps a few for its next piece, because the allocator
//! would give them back to the system, and faulting them in again slows every call.

use std::cell::RefCell;

use crate::base::error::Result;
use crate::base::memory::HostBuffer;

const MAX_KEPT: usize = 64;
const MAX_KEPT_BYTES: usize = 4 << 20;

thread_local! {
    /// With their sizes, the latest last.
    static KEPT: RefCell<Vec<(usize, HostBuffer)>> = const { RefCell::new(Vec::new()) };
}

/// Bytes of any content that start at a cache line.
pub(super) struct Workspace(Option<(usize, HostBuffer)>);

impl Workspace {
    pub fn new(bytes: usize) -> Result<Self> {
        let reuse = |kept: &RefCell<Vec<(usize, _)>>| {
            let place = kept.borrow().iter().rposition(|buffer| buffer.0 == bytes)?;
            Some(kept.borrow_mut().remove(place))
        };
        let kept = KEPT.try_with(reuse).ok().flatten();
        Ok(Self(Some(kept.map_or_else(|| HostBuffer::new(bytes).map(|new| (bytes, new)), Ok)?)))
    }

    pub fn address(&self) -> u64 {
        self.0.as_ref().map_or(0, |buffer| buffer.1.address())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // A thread that is ending keeps nothing.
        _ = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            kept.extend(self.0.take());
            while kept.len() > MAX_KEPT
                || kept.iter().map(|buffer| buffer.0).sum::<usize>() > MAX_KEPT_BYTES
            {
                kept.remove(0);
            }
        });
    }
}
