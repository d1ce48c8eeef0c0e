//! Moving a block of elements between an operand and a scratch buffer.

use stridewise_kernels::source::{BLOCK_BYTES, Block, Source};

use crate::backend::cpu::simd::{reverse_each, with_width};
use crate::base::memory::{address_of, pointer_to};
use crate::job::graph::Input;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

/// `len` consecutive points of an iteration space, from `start`.
#[derive(Clone, Copy)]
pub(crate) struct PointRange<'a> {
    pub space: &'a IterSpace,
    start: usize,
    pub len: usize,
    /// The first point's index on axis 0, and the number of its run: the points along that axis.
    offset: usize,
    run: usize,
}

/// Below this many elements, a loop costs more to start than to run.
const LONG: usize = 16;

/// Evenly spaced elements.
#[derive(Clone, Copy)]
struct Strided {
    address: u64,
    stride: i64,
}

impl Strided {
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

impl<'a> PointRange<'a> {
    pub fn new(space: &'a IterSpace, start: usize, len: usize) -> Self {
        Self { space, start, len, offset: start % space.sizes[0], run: start / space.sizes[0] }
    }

    pub fn first(self, len: usize) -> Self {
        Self { len, ..self }
    }

    /// The operand's address, if its elements here are consecutive in memory.
    #[inline]
    pub fn dense_address(self, operand: &Operand) -> Option<u64> {
        let Self { space, start, len, offset, run } = self;
        if offset + len <= space.sizes[0] && operand.strides[0] == operand.width as i64 {
            return Some(self.run_of(operand, run).at(offset));
        }
        space
            .is_dense(operand, 0..space.rank())
            .then(|| operand.address.wrapping_add((start * operand.width) as u64))
    }

    /// The operand's first address here, if it has short reversed runs with no gaps between them.
    /// Like dense elements, these are read from one end of their memory to the other.
    pub fn reversed_runs(self, operand: &Operand) -> Option<u64> {
        let (run_len, width) = (self.space.sizes[0], operand.width as i64);
        let is_gapless = operand.strides.starts_with(&[-width, width * run_len as i64]);
        (is_gapless && run_len < LONG).then(|| self.run_of(operand, self.run).address)
    }

    #[inline]
    fn run_of(self, operand: &Operand, mut run: usize) -> Strided {
        let (sizes, strides, mut address) =
            (&self.space.sizes[..], &operand.strides[..], operand.address);
        for (&size, &stride) in sizes.iter().zip(strides).skip(1) {
            let (index, rest) = if run < size { (run, 0) } else { (run % size, run / size) };
            (address, run) = (Strided { address, stride }.at(index), rest);
        }
        Strided { address, stride: strides[0] }
    }

    /// Calls `visit` with evenly spaced elements of the operand, those of the same points in
    /// `buffer`, and their number. With `may_cross`, they go across runs where that is the longer
    /// or the nearer way.
    #[inline(always)]
    fn for_each_strided(
        self,
        operand: &Operand,
        buffer: Strided,
        may_cross: bool,
        mut visit: impl FnMut(Strided, Strided, usize),
    ) {
        if let Some(address) = self.dense_address(operand) {
            return visit(Strided { address, stride: operand.width as i64 }, buffer, self.len);
        }
        let (run_len, plane_runs) = (self.space.sizes[0], *self.space.sizes.get(1).unwrap_or(&1));
        let down = *operand.strides.get(1).unwrap_or(&0);
        let is_nearer = down != 0 && down.abs() < operand.strides[0].abs();
        let (mut done, mut offset, mut run) = (0, self.offset, self.run);
        while done < self.len {
            let (first, to) = (self.run_of(operand, run).after(offset), buffer.after(done));
            let count = (run_len - offset).min(self.len - done);
            let runs = match count == run_len {
                true => ((self.len - done) / run_len).min(plane_runs - run % plane_runs),
                false => 1,
            };
            let (from_runs, to_runs) = (
                Strided { stride: down, ..first },
                Strided { stride: to.stride * run_len as i64, ..to },
            );
            let is_across = may_cross && (count < LONG.min(runs) || is_nearer && runs >= LONG);
            let ([from, starts], [to, to_starts], visits, len) = match is_across {
                true => ([from_runs, first], [to_runs, to], count, runs),
                false => ([first, from_runs], [to, to_runs], runs, count),
            };
            for number in 0..visits {
                visit(
                    Strided { address: starts.at(number), ..from },
                    Strided { address: to_starts.at(number), ..to },
                    len,
                );
            }
            (done, offset, run) = (done + runs * count, 0, run + runs);
        }
    }

    /// Fills `buffer` with the input's elements, and returns it.
    ///
    /// # Safety
    /// The operand must be live, and the buffer must have room for the block.
    pub unsafe fn collect(self, input: Input, operand: &Operand, buffer: *mut u8) -> *mut u8 {
        let width = input.dtype().size();
        let packed = Strided::packed(buffer, width);
        // SAFETY: the caller vouches for the operand, and for room in the buffer.
        unsafe {
            match input {
                Input::Memory(_) => with_width!(width, T => self.read::<T>(operand, buffer.cast())),
                Input::Index | Input::Table(_) => {
                    self.for_each_strided(operand, packed, true, |elements, to, len| {
                        (0..len).for_each(|at| {
                            pointer_to(to.at(at)).cast::<u64>().write(elements.at(at))
                        })
                    })
                }
                Input::Source(source, _) => {
                    self.for_each_strided(operand, packed, false, |elements, to, len| {
                        generate(source, operand, elements, to, len)
                    })
                }
            }
        }
        buffer
    }

    /// # Safety
    /// As for [`collect`](Self::collect).
    unsafe fn read<T: Copy>(self, operand: &Operand, buffer: *mut T) {
        let Self { space, start, len, offset, .. } = self;
        let by_strides = |from: usize, to: usize| {
            let packed = Strided::packed(buffer.wrapping_add(from).cast(), size_of::<T>());
            // SAFETY: the operand is live, and `from..to` lies within the buffer's block.
            let copy = |elements, to, len| unsafe { copy::<T>(elements, to, len) };
            Self::new(space, start + from, to - from).for_each_strided(operand, packed, true, copy);
        };
        // Complex numbers and colours are the usual runs to reverse.
        let reverse = match space.sizes[..] {
            _ if self.reversed_runs(operand).is_none() || len < LONG => return by_strides(0, len),
            [2, _] => reverse_each::<T, 2>,
            [3, _] => reverse_each::<T, 3>,
            [4, _] => reverse_each::<T, 4>,
            _ => return by_strides(0, len),
        };
        let run_len = space.sizes[0];
        let head = (run_len - offset) % run_len;
        let runs = (len - head) / run_len;
        let lowest = self.run_of(operand, (start + head) / run_len).at(run_len - 1);
        // SAFETY: these whole runs lie in the range.
        unsafe { reverse(pointer_to(lowest).cast(), buffer.add(head), runs) };
        for (from, to) in [(0, head), (head + runs * run_len, len)] {
            if from < to {
                by_strides(from, to);
            }
        }
    }

    /// # Safety
    /// The buffer must hold the block, and the operand must be the caller's to write.
    pub unsafe fn scatter(self, buffer: *const u8, operand: &Operand) {
        let packed = Strided::packed(buffer, operand.width);
        with_width!(operand.width, T => self.for_each_strided(operand, packed, true, |elements, from, len| {
            // SAFETY: the caller vouches for the operand and the buffer.
            unsafe { copy::<T>(from, elements, len) }
        }));
    }
}

/// # Safety
/// Both sides must be live for `count` aligned elements, and must not overlap.
#[inline(always)]
unsafe fn copy<T: Copy>(from: Strided, to: Strided, count: usize) {
    let (source, target) =
        (pointer_to(from.address).cast::<T>(), pointer_to(to.address).cast::<T>());
    let packed = size_of::<T>() as i64;
    // SAFETY: both sides have `count` elements at their strides, and do not overlap.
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

/// Computes a source's elements at `from`, many blocks at a time where they are consecutive.
///
/// # Safety
/// `to` must be packed, with room for `count` elements.
unsafe fn generate(source: &Source, operand: &Operand, from: Strided, to: Strided, count: usize) {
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
