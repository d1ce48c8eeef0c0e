//! Puts. One thread makes all the writes to an element, in their order.

use std::ops::Range;

use super::indices::Indices;
use super::tasks::tasks_for;
use crate::backend::cpu::simd::with_width;
use crate::backend::cpu::threads;
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::iter_space::IterSpace;
use crate::job::scatter::PutJob;

/// # Safety
/// The iteration space must be the job's, in live memory that nothing else uses.
pub(crate) unsafe fn run(job: &PutJob, space: &IterSpace) -> Result<()> {
    // SAFETY: as the caller vouches.
    unsafe { divide(job, space, 0..job.indexing.size, tasks_for(space.len())) }
}

/// Threads share out the outermost axis. If that is the indices' own, they share out the targets.
///
/// # Safety
/// As for [`run`], for the writes to `targets`.
unsafe fn divide(
    job: &PutJob,
    space: &IterSpace,
    targets: Range<usize>,
    tasks: usize,
) -> Result<()> {
    let outermost = (0..space.rank()).rfind(|&axis| space.sizes[axis] > 1);
    let Some(axis) = outermost.filter(|_| tasks > 1) else {
        let addresses = [0, 1, 2].map(|operand| space.operands[operand].address);
        let writer = Writer { job, space, targets };
        // SAFETY: the addresses are those of the first point.
        return unsafe {
            with_width!(space.operands[0].width, T => writer.walk::<T>(space.rank(), addresses))
        };
    };
    let (few, size) = (tasks / 2, space.sizes[axis]);
    let [low, high] = if space.operands[0].strides[axis] == 0 {
        let cut = targets.start + targets.len() / tasks * few;
        [targets.start..cut, cut..targets.end].map(|own| (space.clone(), own))
    } else {
        let cut = (size * few).div_ceil(tasks);
        [0..cut, cut..size].map(|own| (space.slice(axis, own), targets.clone()))
    };
    // SAFETY: the halves write different elements.
    let (low, high) = unsafe {
        threads::join(
            || divide(job, &low.0, low.1, few),
            || divide(job, &high.0, high.1, tasks - few),
        )
    };
    low.and(high)
}

struct Writer<'a> {
    job: &'a PutJob,
    space: &'a IterSpace,
    targets: Range<usize>,
}

impl Writer<'_> {
    /// The size of `axis`, and the strides of the result, the indices and the values. The axis after the
    /// last has one index.
    fn axis(&self, axis: usize) -> (usize, [i64; 3]) {
        let stride = |operand: usize| self.space.operands[operand].strides[axis];
        self.space.sizes.get(axis).map_or((1, [0; 3]), |&size| (size, [0, 1, 2].map(stride)))
    }

    /// Makes the writes along `axis` and those inside it.
    ///
    /// # Safety
    /// The addresses must be the operands' at a point where all those axes start.
    unsafe fn walk<T>(&self, axis: usize, addresses: [u64; 3]) -> Result<()> {
        let (size, strides) = self.axis(axis);
        let at = |operand: usize, index: usize| {
            addresses[operand].wrapping_add_signed(strides[operand] * index as i64)
        };
        if self.space.operands[1].strides[..axis].iter().any(|&stride| stride != 0) {
            // SAFETY: each index is within the axis.
            return (0..size).try_for_each(|index| unsafe {
                self.walk::<T>(axis - 1, [0, 1, 2].map(|operand| at(operand, index)))
            });
        }
        // SAFETY: row-major indices are consecutive on the innermost axis along which they change.
        let indices =
            unsafe { Indices::new(self.job.indexing, self.job.index_dtype, addresses[1], size) };
        let between_targets = self.space.operands[0].extra.stride();
        let ([to, _, from], [to_stride, _, from_stride]) = (addresses, strides);
        let ends = move |index: usize, target: usize| {
            let offset = to_stride * index as i64 + between_targets * target as i64;
            (from.wrapping_add_signed(from_stride * index as i64), to.wrapping_add_signed(offset))
        };
        let (positions, targets, row) = (0..size, self.targets.clone(), self.axis(0));
        // SAFETY: each target is in range.
        unsafe {
            match axis {
                0 => indices.for_each(positions, targets, move |index, target| {
                    let (from, to) = ends(index, target);
                    copy_element::<T>(from, to);
                }),
                _ => indices.for_each(positions, targets, move |index, target| {
                    match ends(index, target) {
                        (from, to) if axis == 1 => copy_row::<T>(row, from, to),
                        (from, to) => self.copy::<T>(axis - 1, from, to),
                    }
                }),
            }
        }
    }

    /// Copies the values along `axis` and those inside it, which share an index.
    ///
    /// # Safety
    /// The addresses must be those of a value and of its target, where all those axes start.
    unsafe fn copy<T>(&self, axis: usize, from: u64, to: u64) {
        let own @ (size, [to_stride, _, from_stride]) = self.axis(axis);
        // SAFETY: each index is within the axis.
        unsafe {
            if axis == 0 {
                return copy_row::<T>(own, from, to);
            }
            for index in 0..size as i64 {
                let from = from.wrapping_add_signed(from_stride * index);
                self.copy::<T>(axis - 1, from, to.wrapping_add_signed(to_stride * index));
            }
        }
    }
}

/// # Safety
/// As for [`Writer::copy`], on the innermost axis, whose size and strides these are.
#[inline(always)]
unsafe fn copy_row<T>((size, [to_stride, _, from_stride]): (usize, [i64; 3]), from: u64, to: u64) {
    // SAFETY: each index is within the axis, and the values do not overlap the result.
    unsafe {
        if [to_stride, from_stride] == [size_of::<T>() as i64; 2] {
            return pointer_to(to)
                .copy_from_nonoverlapping(pointer_to(from), size * size_of::<T>());
        }
        for index in 0..size as i64 {
            let from = from.wrapping_add_signed(from_stride * index);
            copy_element::<T>(from, to.wrapping_add_signed(to_stride * index));
        }
    }
}

/// # Safety
/// The addresses must be those of a value and of its target.
#[inline(always)]
unsafe fn copy_element<T>(from: u64, to: u64) {
    // SAFETY: as the caller vouches.
    unsafe { pointer_to(to).cast::<T>().write(pointer_to(from).cast::<T>().read()) }
}
