//! Merges totals into the elements that follow them, in place.

use crate::backend::cpu::interp::block::{columns_of, pitch_for};
use crate::backend::cpu::simd::with_width;
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::reduce::op::{Reducer, State};

/// Where each value of some states starts.
pub(super) type Starts = State<*mut u8>;

/// Evenly spaced spans of elements, each of which takes one total. The totals are spaced alike.
#[derive(Clone, Copy)]
pub(super) struct Spans {
    /// The rows that lie one after another, and the elements from one to the next.
    pub rows: [usize; 2],
    /// The same for the spans in each.
    pub in_row: [usize; 2],
    pub len: usize,
    /// The rows that lie side by side. A total, and each index of a span, has that many elements.
    pub side_by_side: usize,
}

impl Spans {
    /// Calls `visit` with the offset and the length of each. Short ones get loops of their own, in
    /// which that length is a constant.
    #[inline(always)]
    fn for_each(self, visit: impl FnMut(usize, usize)) {
        match self.len {
            1 => self.for_each_of(1, visit),
            2 => self.for_each_of(2, visit),
            4 => self.for_each_of(4, visit),
            8 => self.for_each_of(8, visit),
            16 => self.for_each_of(16, visit),
            len => self.for_each_of(len, visit),
        }
    }

    #[inline(always)]
    fn for_each_of(self, len: usize, mut visit: impl FnMut(usize, usize)) {
        for row in 0..self.rows[0] {
            for span in 0..self.in_row[0] {
                visit(row * self.rows[1] + span * self.in_row[1], len);
            }
        }
    }

    fn elements(self) -> usize {
        self.rows[0] * self.in_row[0] * self.len * self.side_by_side
    }
}

/// Copies both sides into buffers, and calls the reducer's functions on those.
pub(super) struct Merger {
    reducer: Reducer,
    buffers: HostBuffer,
    pitch: usize,
}

impl Merger {
    /// For spans of up to `len` elements in all.
    pub fn new(reducer: Reducer, len: usize) -> Result<Self> {
        let (count, pitch) = (reducer.values_in_a_merge(), pitch_for(size_of::<u64>() * len));
        Ok(Self { reducer, buffers: HostBuffer::new(count * pitch)?, pitch })
    }

    /// # Safety
    /// The spans must hold valid states at `totals` and at `elements`, and only this thread may use
    /// them. No total may lie in a span.
    pub unsafe fn merge(&self, spans: Spans, totals: &Starts, elements: &Starts) {
        let Self { reducer, ref buffers, pitch } = *self;
        let mut used = 0;
        let mut buffer = || {
            used += 1;
            pointer_to(buffers.address()).wrapping_add((used - 1) * pitch)
        };
        let is_packed = spans.rows[0] * spans.in_row[0] == 1;
        let [left, right] = [(); 2].map(|()| Starts::from_iter(totals.iter().map(|_| buffer())));
        let right = if is_packed { elements } else { &right };
        let width = |at: usize| reducer.dtype_of(at).size();
        // SAFETY: each buffer is used once, and has room for all elements of the spans.
        unsafe {
            for at in 0..totals.len() {
                with_width!(width(at), T => {
                    repeat::<T>(spans, totals[at].cast(), left[at].cast());
                    if !is_packed {
                        copy::<T, true>(spans, elements[at].cast(), right[at].cast());
                    }
                });
            }
            let merged = reducer.merge(&left, right, |function, args| {
                let result = buffer();
                (function.run)(columns_of(args, <*mut u8>::cast_const), result, spans.elements());
                result
            });
            for (at, merged) in merged.into_iter().enumerate() {
                with_width!(width(at), T => copy::<T, false>(spans, elements[at].cast(), merged.cast()));
            }
        }
    }
}

/// Writes each element's total to `packed`.
///
/// # Safety
/// As for [`Merger::merge`], and `packed` must have room for them.
unsafe fn repeat<T: Copy>(spans: Spans, totals: *mut T, mut packed: *mut T) {
    let side_by_side = spans.side_by_side;
    // SAFETY: `packed` moves on by the elements of each span.
    spans.for_each(
        #[inline(always)]
        |offset, len| unsafe {
            let total = totals.add(offset);
            if side_by_side == 1 {
                let total = total.read();
                (0..len).for_each(|at| packed.add(at).write(total));
            } else {
                // Each copy doubles the lines that are written.
                packed.copy_from_nonoverlapping(total, side_by_side);
                for done in (0..len.next_power_of_two().ilog2()).map(|bit| 1 << bit) {
                    let count = (len - done).min(done) * side_by_side;
                    packed.add(done * side_by_side).copy_from_nonoverlapping(packed, count);
                }
            }
            packed = packed.add(len * side_by_side);
        },
    );
}

/// Copies the spans' elements to `packed`, or else back from there.
///
/// # Safety
/// As for [`repeat`].
unsafe fn copy<T: Copy, const PACKS: bool>(spans: Spans, elements: *mut T, mut packed: *mut T) {
    // SAFETY: `packed` moves on by the elements of each span.
    Spans { len: spans.len * spans.side_by_side, ..spans }.for_each(
        #[inline(always)]
        |offset, len| unsafe {
            let span = elements.add(offset);
            let (from, to) = if PACKS { (span, packed) } else { (packed, span) };
            from.copy_to_nonoverlapping(to, len);
            packed = packed.add(len);
        },
    );
}
