//! Reading and writing operands that are too large for the caches. Only x86-64 does anything special.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;
use std::ops::Range;

const CACHE_LINE_BYTES: usize = 64;

/// Asks for memory that will be read soon. Any address will do. It goes to the second-level cache,
/// since the first is full with the strips.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch(range: Range<*const u8>) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..range.end.addr().wrapping_sub(range.start.addr())).step_by(CACHE_LINE_BYTES) {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { arch::_mm_prefetch::<{ arch::_MM_HINT_T1 }>(range.start.wrapping_add(at).cast()) };
    }
}

/// The bytes from what a loop reads to what it asks for meanwhile, if it does.
pub(crate) type Ahead = Option<isize>;

/// Goes with a read of `len` elements from `start`.
#[inline(always)]
pub(crate) fn read_ahead<T>(start: *const T, len: usize, ahead: Ahead) {
    if let Some(start) = ahead.map(|bytes| start.wrapping_byte_offset(bytes)) {
        prefetch(start.cast()..start.wrapping_add(len).cast());
    }
}

/// A copy that does not first read the target's cache lines, which saves that much memory traffic.
pub(crate) struct NonTemporalCopy {
    from: *const u8,
    to: *mut u8,
    pub width: usize,
    len: usize,
    /// In bytes.
    done: usize,
}

impl NonTemporalCopy {
    pub fn new(from: *const u8, to: *mut u8, width: usize, len: usize) -> Self {
        // A last, partial cache line is an ordinary write, and a miss would hold up all later ones.
        let end = to.wrapping_add(len * width).cast_const();
        prefetch(end.wrapping_sub(1)..end);
        Self { from, to, width, len, done: 0 }
    }

    /// Copies what is left of the first `len` elements. A last, partial cache line waits.
    ///
    /// # Safety
    /// As for `copy_nonoverlapping`. The thread must call [`fence`] before the target is used again.
    pub unsafe fn advance(&mut self, len: usize) {
        let (from, to) = (self.from.wrapping_add(self.done), self.to.wrapping_add(self.done));
        let bytes = len * self.width - self.done;
        let head = to.align_offset(CACHE_LINE_BYTES).min(bytes);
        let end = bytes - (bytes - head) % CACHE_LINE_BYTES;
        // SAFETY: the head and the whole cache lines lie within `len`, and those lines are aligned.
        unsafe {
            if head > 0 {
                from.copy_to_nonoverlapping(to, head);
            }
            for at in (head..end).step_by(CACHE_LINE_BYTES) {
                copy_line(from.add(at), to.add(at));
            }
        }
        self.done += end;
    }

    /// # Safety
    /// As for [`advance`](Self::advance).
    pub unsafe fn finish(mut self) {
        // SAFETY: source and target hold `len` elements, of which `done` bytes are copied.
        unsafe {
            self.advance(self.len);
            let Self { from, to, width, len, done } = self;
            from.add(done).copy_to_nonoverlapping(to.add(done), len * width - done);
        }
    }
}

/// # Safety
/// As for [`NonTemporalCopy::advance`], and `to` must start a cache line.
unsafe fn copy_line(from: *const u8, to: *mut u8) {
    // SAFETY: both sides hold a cache line, and `to` is aligned for the stores.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for at in (0..CACHE_LINE_BYTES).step_by(size_of::<arch::__m128i>()) {
            arch::_mm_stream_si128(to.add(at).cast(), arch::_mm_loadu_si128(from.add(at).cast()));
        }
        #[cfg(not(target_arch = "x86_64"))]
        from.copy_to_nonoverlapping(to, CACHE_LINE_BYTES);
    }
}

/// Orders this thread's non-temporal writes before its later ones.
pub(crate) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        arch::_mm_sfence();
    }
}
