//! Writing outputs that are too large for the caches. Only x86-64 does anything special.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;

const LINE_BYTES: usize = 64;

/// Copies without first reading the target's cache lines, which saves that much memory traffic.
///
/// # Safety
/// As for `copy_nonoverlapping`. The thread must call [`finish`] before the target is used again.
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let head = to.align_offset(LINE_BYTES).min(bytes);
    let end = if cfg!(target_arch = "x86_64") { bytes - (bytes - head) % LINE_BYTES } else { head };
    // SAFETY: the three stretches make up the caller's range, and the middle one is aligned.
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, head);
        #[cfg(target_arch = "x86_64")]
        for at in (head..end).step_by(size_of::<arch::__m128i>()) {
            arch::_mm_stream_si128(to.add(at).cast(), arch::_mm_loadu_si128(from.add(at).cast()));
        }
        std::ptr::copy_nonoverlapping(from.add(end), to.add(end), bytes - end);
    }
}

/// Orders this thread's streamed writes before its later ones.
pub(super) fn finish() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        arch::_mm_sfence();
    }
}
