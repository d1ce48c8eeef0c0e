//! Puts. Only the last write to an element is made, so the order of threads does not matter.

use super::index::{Indices, load_element, store_element};
use super::threads::{divide, number_of};
use crate::simt::{Simt, WholeKernel, address_in, arguments, unroll, whole_kernel};

/// The axes of one launch of a put.
pub const RANK: usize = 4;

pub static FIND_LAST: WholeKernel = whole_kernel!("put_find_last", find_last);
pub static WRITE: WholeKernel = whole_kernel!("put_write", write);

/// A put's indices have the shape `[outer, len, inner]`, and only those along the middle axis can name the
/// same element. This is that element's place in an array of shape `[outer, size, inner]`.
#[inline(always)]
fn place_of(position: u32, target: u64, [len, inner]: [u32; 2], size: u64) -> u64 {
    let (rest, column) = divide(position, inner);
    (u64::from(divide(rest, len).0) * size + target) * u64::from(inner) + u64::from(column)
}

arguments! {
    /// A thread takes one of `count` indices. The first launch leaves some position in each place that is
    /// named, so that the others need no clearing. The second raises that to the greatest.
    pub struct FindLast {
        /// For each place, a u32.
        last_positions: Address,
        is_second: Number,
        count: Number,
        len: Number,
        inner: Number,
        indices: Address,
        format: Number,
        size: Address,
    }
}

#[inline(always)]
fn find_last(thread: &mut dyn Simt, args: FindLast) {
    let FindLast { last_positions, indices: array, format, size, .. } = args;
    let (indices, position) =
        (Indices { array, format, size, record: 0, site: 0 }, number_of(thread) as u32);
    if position >= args.count {
        return;
    }
    let target = indices.target(indices.load(thread, position));
    if target < size {
        let place = place_of(position, target, [args.len, args.inner], size);
        if args.is_second == 0 {
            thread.store(last_positions, place, position);
        } else if thread.load::<u32>(last_positions, place) < position {
            // The first launch most likely left a late position, so few threads of a frequent index get here.
            thread.atomic_max(address_in::<u32>(last_positions, place), position);
        }
    }
}

arguments! {
    /// A thread takes one of `points`, in row-major order, and moves `width` bytes. Axis 0 is the innermost.
    /// The strides of the result and the values are in bytes.
    pub struct Write {
        /// The first point of the launch lies `result_offset` bytes on from here, if its target is 0.
        result: Address,
        result_offset: Address,
        between_targets: Address,
        values: Address,
        width: Number,
        points: Number,
        size_0: Number,
        size_1: Number,
        size_2: Number,
        result_stride_0: Address,
        result_stride_1: Address,
        result_stride_2: Address,
        result_stride_3: Address,
        value_stride_0: Address,
        value_stride_1: Address,
        value_stride_2: Address,
        value_stride_3: Address,
        index_stride_0: Number,
        index_stride_1: Number,
        index_stride_2: Number,
        index_stride_3: Number,
        /// The position of the first point's index.
        first_position: Number,
        /// As `find_last` has left them. If this is null, each thread looks through the later indices.
        last_positions: Address,
        len: Number,
        inner: Number,
        indices: Address,
        format: Number,
        size: Address,
        record: Address,
        site: Address,
    }
}

#[inline(always)]
fn write(thread: &mut dyn Simt, args: Write) {
    let Write { width, len, inner, indices: array, format, size, record, site, .. } = args;
    let (indices, mut rest) =
        (Indices { array, format, size, record, site }, number_of(thread) as u32);
    if rest >= args.points {
        return;
    }
    let axes = [
        (args.size_0, args.result_stride_0, args.value_stride_0, args.index_stride_0),
        (args.size_1, args.result_stride_1, args.value_stride_1, args.index_stride_1),
        (args.size_2, args.result_stride_2, args.value_stride_2, args.index_stride_2),
        (u32::MAX, args.result_stride_3, args.value_stride_3, args.index_stride_3),
    ];
    let (mut to, mut from) = (args.result.wrapping_add(args.result_offset), args.values);
    let mut position = args.first_position;
    unroll!(for axis in 0..RANK {
        let ((size, to_stride, from_stride, index_stride), own);
        (size, to_stride, from_stride, index_stride) = axes[axis];
        (rest, own) = if axis + 1 < RANK { divide(rest, size) } else { (0, rest) };
        to = to.wrapping_add(to_stride.wrapping_mul(own.into()));
        (from, position) = (from + from_stride * u64::from(own), position + index_stride * own);
    });
    let index = indices.load(thread, position);
    let vector = if width == 16 { thread.load_vector(from) } else { [0; 4] };
    let word = if width == 16 { 0 } else { load_element(thread, from, width) };
    let Some(target) = indices.checked(thread, index) else { return };
    let mut is_last = true;
    if args.last_positions == 0 {
        let (mut later, mut left) = (position, len - 1 - divide(divide(position, inner).0, len).1);
        while left > 0 {
            (later, left) = (later + inner, left - 1);
            is_last &= indices.target(indices.load(thread, later)) != target;
        }
    } else {
        is_last = position
            == thread.load(args.last_positions, place_of(position, target, [len, inner], size));
    }
    let to = to.wrapping_add(args.between_targets.wrapping_mul(target));
    if is_last && width == 16 {
        thread.store_vector(to, vector);
    } else if is_last {
        store_element(thread, to, width, word);
    }
}
