//! Merges totals into the elements that follow them, in place.

use std::slice;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::exact::{float, integer};

use crate::backend::cpu::interp::block::{columns_of, pitch_for};
use crate::backend::cpu::simd::{widely, with_width};
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::reduce::op::{Reducer, Rule, State};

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

pub(super) enum Merger {
    /// A loop for a state of one value, which takes the spans in order.
    Direct(unsafe fn(Spans, *mut u8, *mut u8)),
    /// Copies both sides into buffers, and calls the reducer's functions on those.
    Buffered { reducer: Reducer, buffers: HostBuffer, pitch: usize },
}

impl Merger {
    /// For spans of up to `len` elements in all.
    pub fn new(reducer: Reducer, len: usize) -> Result<Self> {
        macro_rules! direct {
            ($($pattern:pat => $type:ty, $merge:path;)*) => {
                match (reducer.rule, reducer.dtype) {
                    $($pattern => return Ok(Self::Direct(|spans, totals, elements| {
                        // SAFETY: this is called only by `merge`, with its conditions.
                        unsafe { directly::<$type>(spans, totals.cast(), elements.cast(), $merge) }
                    })),)*
                    _ => {}
                }
            };
        }
        use DType::{F32, F64, I32, I64, U32, U64};
        direct! {
            (Rule::Sum, F32) => f32, float::add;
            (Rule::Sum, F64) => f64, float::add;
            (Rule::Sum, I32 | U32) => i32, integer::add;
            (Rule::Sum, I64 | U64) => i64, integer::add;
            (Rule::Product, F32) => f32, float::multiply;
            (Rule::Product, F64) => f64, float::multiply;
            (Rule::Product, I64 | U64) => i64, integer::multiply;
            (Rule::Maximum, F32) => f32, float::maximum;
            (Rule::Maximum, F64) => f64, float::maximum;
            (Rule::Maximum, I32) => i32, Ord::max;
            (Rule::Maximum, U32) => u32, Ord::max;
            (Rule::Maximum, I64) => i64, Ord::max;
            (Rule::Maximum, U64) => u64, Ord::max;
            (Rule::Minimum, F32) => f32, float::minimum;
            (Rule::Minimum, F64) => f64, float::minimum;
            (Rule::Minimum, I32) => i32, Ord::min;
            (Rule::Minimum, U32) => u32, Ord::min;
            (Rule::Minimum, I64) => i64, Ord::min;
            (Rule::Minimum, U64) => u64, Ord::min;
        }
        let (state, pitch) = (vec![(); reducer.components()], pitch_for(size_of::<u64>() * len));
        let mut count = 2 * state.len();
        reducer.merge(&state, &state, |_, _| count += 1);
        Ok(Self::Buffered { reducer, buffers: HostBuffer::new(count * pitch)?, pitch })
    }

    /// # Safety
    /// The spans must hold valid states at `totals` and at `elements`, and only this thread may use
    /// them. No total may lie in its own span, nor in any other unless the merger is direct.
    pub unsafe fn merge(&self, spans: Spans, totals: &Starts, elements: &Starts) {
        let (reducer, buffers, pitch) = match *self {
            // SAFETY: the loop was chosen for the state's dtype.
            Self::Direct(merge) => return unsafe { merge(spans, totals[0], elements[0]) },
            Self::Buffered { reducer, ref buffers, pitch } => (reducer, buffers, pitch),
        };
        let mut used = 0;
        let mut buffer = || {
            used += 1;
            pointer_to(buffers.address()).wrapping_add((used - 1) * pitch)
        };
        let [left, right] = [(); 2].map(|()| Starts::from_iter(totals.iter().map(|_| buffer())));
        let width = |at: usize| reducer.dtype_of(at).size();
        // SAFETY: each buffer is used once, and has room for all elements of the spans.
        unsafe {
            for at in 0..totals.len() {
                with_width!(width(at), T => {
                    repeat::<T>(spans, totals[at].cast(), left[at].cast());
                    copy::<T, true>(spans, elements[at].cast(), right[at].cast());
                });
            }
            let merged = reducer.merge(&left, &right, |function, args| {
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

/// # Safety
/// As for [`Merger::merge`].
#[inline(always)]
unsafe fn directly<T: Copy>(spans: Spans, totals: *mut T, to: *mut T, merge: impl Fn(T, T) -> T) {
    let Spans { rows: [rows, down], in_row: [count, stride], side_by_side, .. } = spans;
    // SAFETY: each slice lies within one span or its total, and those are apart.
    widely(
        #[inline(always)]
        move || unsafe {
            if side_by_side > 1 {
                spans.for_each_of(
                    spans.len,
                    #[inline(always)]
                    |offset, len| {
                        let total = slice::from_raw_parts(totals.add(offset), side_by_side);
                        for index in 0..len {
                            let start = to.add(offset + index * side_by_side);
                            let line = slice::from_raw_parts_mut(start, side_by_side);
                            line.iter_mut().zip(total).for_each(|(x, &by)| *x = merge(by, *x));
                        }
                    },
                );
            } else if stride == 1 && to == totals.add(1) {
                // Each result is the next total, and stays in a register.
                for offset in (0..rows).map(|row| row * down) {
                    let mut total = totals.add(offset).read();
                    for x in slice::from_raw_parts_mut(to.add(offset), count) {
                        total = merge(total, *x);
                        *x = total;
                    }
                }
            } else {
                spans.for_each(
                    #[inline(always)]
                    |offset, len| {
                        let total = totals.add(offset).read();
                        let span = slice::from_raw_parts_mut(to.add(offset), len);
                        span.iter_mut().for_each(|x| *x = merge(total, *x));
                    },
                );
            }
        },
    )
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
                (0..len)
                    .for_each(|at| packed.add(at * side_by_side).copy_from(total, side_by_side));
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
