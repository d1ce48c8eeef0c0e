//! Moving a block of elements between an operand and a scratch buffer.

use stridewise_kernels::source::{BLOCK_BYTES, Block, Source};

use super::vectors::{reverse_each, with_width};
use crate::base::memory::{address_of, pointer_to};
use crate::job::graph::Input;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

/// `len` consecutive points of an iteration space, from `start`.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub space: &'a IterSpace,
    start: usize,
    pub len: usize,
    /// The first point's index on axis 0, and the number of its row along that axis.
    place: usize,
    row: usize,
}

/// Below this many elements, a run costs more to start than to copy.
const LONG: usize = 16;

/// Evenly spaced elements.
#[derive(Clone, Copy)]
struct Run {
    address: u64,
    stride: i64,
}

impl Run {
    fn packed(start: *const u8, width: usize) -> Self {
        Self { address: address_of(start), stride: width as i64 }
    }

    fn after(self, count: usize) -> Self {
        Self { address: self.at(count), ..self }
    }

    fn at(self, index: usize) -> u64 {
        self.address.wrapping_add_signed(self.stride * index as i64)
    }
}

impl<'a> Stretch<'a> {
    pub fn new(space: &'a IterSpace, start: usize, len: usize) -> Self {
        Self { space, start, len, place: start % space.sizes[0], row: start / space.sizes[0] }
    }

    pub fn first(self, len: usize) -> Self {
        Self { len, ..self }
    }

    /// The operand's address, if its elements here are consecutive in memory.
    #[inline]
    pub fn one_run(self, operand: &Operand) -> Option<u64> {
        let Self { space, start, len, place, row } = self;
        if place + len <= space.sizes[0] && operand.strides[0] == operand.width as i64 {
            return Some(self.row_of(operand, row).at(place));
        }
        space
            .is_dense(operand, 0..space.rank())
            .then(|| operand.address.wrapping_add((start * operand.width) as u64))
    }

    /// The operand's first address here, if it has short reversed rows with no gaps between them.
    /// Like one run, these are read from one end of a stretch of memory to the other.
    pub fn reversed_rows(self, operand: &Operand) -> Option<u64> {
        let (row_len, width) = (self.space.sizes[0], operand.width as i64);
        let is_gapless = operand.strides.starts_with(&[-width, width * row_len as i64]);
        (is_gapless && row_len < LONG).then(|| self.row_of(operand, self.row).address)
    }

    #[inline]
    fn row_of(self, operand: &Operand, mut row: usize) -> Run {
        let (sizes, strides, mut address) =
            (&self.space.sizes[..], &operand.strides[..], operand.address);
        for (&size, &stride) in sizes.iter().zip(strides).skip(1) {
            let (index, rest) = if row < size { (row, 0) } else { (row % size, row / size) };
            (address, row) = (Run { address, stride }.at(index), rest);
        }
        Run { address, stride: strides[0] }
    }

    /// Calls `visit` with each run of the operand, the run of the same points in `buffer`, and their
    /// length. With `may_cross`, runs go across rows where that is the longer or the nearer way.
    #[inline(always)]
    fn for_each_run(
        self,
        operand: &Operand,
        buffer: Run,
        may_cross: bool,
        mut visit: impl FnMut(Run, Run, usize),
    ) {
        if let Some(address) = self.one_run(operand) {
            return visit(Run { address, stride: operand.width as i64 }, buffer, self.len);
        }
        let (row_len, plane_rows) = (self.space.sizes[0], *self.space.sizes.get(1).unwrap_or(&1));
        let down = *operand.strides.get(1).unwrap_or(&0);
        let is_nearer = down != 0 && down.abs() < operand.strides[0].abs();
        let (mut done, mut place, mut row) = (0, self.place, self.row);
        while done < self.len {
            let (first, to) = (self.row_of(operand, row).after(place), buffer.after(done));
            let count = (row_len - place).min(self.len - done);
            let rows = match count == row_len {
                true => ((self.len - done) / row_len).min(plane_rows - row % plane_rows),
                false => 1,
            };
            let (from_rows, to_rows) =
                (Run { stride: down, ..first }, Run { stride: to.stride * row_len as i64, ..to });
            let is_across = may_cross && (count < LONG.min(rows) || is_nearer && rows >= LONG);
            let ([from, starts], [to, to_starts], runs, len) = match is_across {
                true => ([from_rows, first], [to_rows, to], count, rows),
                false => ([first, from_rows], [to, to_rows], rows, count),
            };
            for run in 0..runs {
                visit(
                    Run { address: starts.at(run), ..from },
                    Run { address: to_starts.at(run), ..to },
                    len,
                );
            }
            (done, place, row) = (done + rows * count, 0, row + rows);
        }
    }

    /// Fills `buffer` with the input's elements, and returns it.
    ///
    /// # Safety
    /// The operand must be live, and the buffer must have room for the block.
    pub unsafe fn collect(self, input: Input, operand: &Operand, buffer: *mut u8) -> *mut u8 {
        let width = input.dtype().size();
        let packed = Run::packed(buffer, width);
        // SAFETY: the caller vouches for the operand, and for room in the buffer.
        unsafe {
            match input {
                Input::Memory(_) => with_width!(width, T => self.read::<T>(operand, buffer.cast())),
                Input::Index | Input::Table(_) => {
                    self.for_each_run(operand, packed, true, |run, to, len| {
                        (0..len)
                            .for_each(|at| pointer_to(to.at(at)).cast::<u64>().write(run.at(at)))
                    })
                }
                Input::Source(source, _) => {
                    self.for_each_run(operand, packed, false, |run, to, len| {
                        generate(source, operand, run, to, len)
                    })
                }
            }
        }
        buffer
    }

    /// # Safety
    /// As for [`collect`](Self::collect).
    unsafe fn read<T: Copy>(self, operand: &Operand, buffer: *mut T) {
        let Self { space, start, len, place, .. } = self;
        let by_runs = |from: usize, to: usize| {
            let packed = Run::packed(buffer.wrapping_add(from).cast(), size_of::<T>());
            // SAFETY: passed on from the caller.
            let copy = |run, to, len| unsafe { copy::<T>(run, to, len) };
            Self::new(space, start + from, to - from).for_each_run(operand, packed, true, copy);
        };
        // Complex numbers and colours are the usual rows to reverse.
        let reverse = match space.sizes[..] {
            _ if self.reversed_rows(operand).is_none() || len < LONG => return by_runs(0, len),
            [2, _] => reverse_each::<T, 2>,
            [3, _] => reverse_each::<T, 3>,
            [4, _] => reverse_each::<T, 4>,
            _ => return by_runs(0, len),
        };
        let row_len = space.sizes[0];
        let head = (row_len - place) % row_len;
        let rows = (len - head) / row_len;
        let lowest = self.row_of(operand, (start + head) / row_len).at(row_len - 1);
        // SAFETY: these whole rows lie in the stretch.
        unsafe { reverse(pointer_to(lowest).cast(), buffer.add(head), rows) };
        for (from, to) in [(0, head), (head + rows * row_len, len)] {
            if from < to {
                by_runs(from, to);
            }
        }
    }

    /// # Safety
    /// The buffer must hold the block, and the operand must be the caller's to write.
    pub unsafe fn scatter(self, buffer: *const u8, operand: &Operand) {
        let packed = Run::packed(buffer, operand.width);
        with_width!(operand.width, T => self.for_each_run(operand, packed, true, |run, from, len| {
            // SAFETY: the caller vouches for the operand and the buffer.
            unsafe { copy::<T>(from, run, len) }
        }));
    }
}

/// # Safety
/// Both runs must be live for `count` aligned elements, and must not overlap.
#[inline(always)]
unsafe fn copy<T: Copy>(from: Run, to: Run, count: usize) {
    let (source, target) =
        (pointer_to(from.address).cast::<T>(), pointer_to(to.address).cast::<T>());
    let packed = size_of::<T>() as i64;
    // SAFETY: passed on from the caller.
    unsafe {
        if count >= LONG && to.stride == packed && from.stride == packed {
            std::ptr::copy_nonoverlapping(source, target, count);
        } else if count >= LONG && to.stride == packed && from.stride == 0 {
            let value = source.read();
            (0..count).for_each(|index| target.add(index).write(value));
        } else if count >= LONG && to.stride == packed && from.stride == -packed {
            (0..count).for_each(|index| target.add(index).write(source.sub(index).read()));
        } else {
            for index in 0..count {
                pointer_to(to.at(index))
                    .cast::<T>()
                    .write(pointer_to(from.at(index)).cast::<T>().read());
            }
        }
    }
}

/// Computes a run of a source's elements, many blocks at a time where they are consecutive.
///
/// # Safety
/// `to` must be packed, with room for `count` elements.
unsafe fn generate(source: &Source, operand: &Operand, from: Run, to: Run, count: usize) {
    const BATCH: usize = 64;
    let mut blocks = [Block::default(); BATCH];
    let (width, mut done) = (operand.width, 0);
    while done < count {
        let address = from.at(done);
        let skipped = address as usize % BLOCK_BYTES;
        let room =
            if from.stride == width as i64 { (BATCH * BLOCK_BYTES - skipped) / width } else { 1 };
        let taken = room.min(count - done);
        let blocks = &mut blocks[..(skipped + taken * width).div_ceil(BLOCK_BYTES)];
        (source.fill)(operand.settings, address / BLOCK_BYTES as u64, blocks);
        let bytes = blocks.as_ptr().cast::<u8>();
        // SAFETY: the blocks hold these elements, and the caller vouches for room in `to`.
        unsafe {
            std::ptr::copy_nonoverlapping(
                bytes.add(skipped),
                pointer_to(to.at(done)),
                taken * width,
            )
        };
        done += taken;
    }
}
