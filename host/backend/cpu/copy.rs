//! Moving a block of elements between an operand and a scratch buffer.

use smallvec::SmallVec;
use stridewise_kernels::source::{BLOCK_BYTES, Block, Source};

use crate::base::memory::{address_of, pointer_to};
use crate::job::graph::Input;
use crate::job::walk::{Operand, Walk};

/// `len` consecutive points of a walk, from `start`.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub walk: &'a Walk,
    pub start: usize,
    pub len: usize,
}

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

impl Stretch<'_> {
    /// The operand's address, if its elements here are consecutive in memory.
    pub fn one_run(self, operand: &Operand) -> Option<u64> {
        let Self { walk, start, len } = self;
        if walk.is_dense(operand, 0..walk.rank()) {
            return Some(operand.address.wrapping_add((start * operand.width) as u64));
        }
        let is_in_one_row = start % walk.sizes[0] + len <= walk.sizes[0];
        (is_in_one_row && operand.strides[0] == operand.width as i64)
            .then(|| self.locate(operand).0)
    }

    /// The address and the coordinates of the first point.
    fn locate(self, operand: &Operand) -> (u64, SmallVec<[usize; 8]>) {
        let (mut address, mut rest) = (operand.address, self.start);
        let coordinates = self.walk.sizes.iter().zip(&operand.strides).map(|(&size, &stride)| {
            let coordinate = rest % size;
            rest /= size;
            address = Run { address, stride }.at(coordinate);
            coordinate
        });
        let coordinates = coordinates.collect();
        (address, coordinates)
    }

    /// Calls `visit` with each run of the operand, its place in the block and its length.
    #[inline(always)]
    fn for_each_run(self, operand: &Operand, mut visit: impl FnMut(Run, usize, usize)) {
        let (sizes, strides) = (&self.walk.sizes[..], &operand.strides[..]);
        if let Some(address) = self.one_run(operand) {
            return visit(Run { address, stride: operand.width as i64 }, 0, self.len);
        }
        let (mut address, mut coordinates) = self.locate(operand);
        let coordinates = &mut coordinates[..];
        let mut done = 0;
        while done < self.len {
            let count = (sizes[0] - coordinates[0]).min(self.len - done);
            visit(Run { address, stride: strides[0] }, done, count);
            done += count;
            let mut step = -strides[0] * std::mem::take(&mut coordinates[0]) as i64;
            for axis in 1..sizes.len() {
                if coordinates[axis] + 1 < sizes[axis] {
                    coordinates[axis] += 1;
                    step += strides[axis];
                    break;
                }
                step -= strides[axis] * std::mem::take(&mut coordinates[axis]) as i64;
            }
            address = address.wrapping_add_signed(step);
        }
    }

    /// Fills `buffer` with the input's elements, and returns it.
    ///
    /// # Safety
    /// The operand must be live, and the buffer must have room for the block.
    pub unsafe fn collect(self, input: Input, operand: &Operand, buffer: *mut u8) -> *mut u8 {
        let width = input.dtype().size();
        let at = |place| Run::packed(buffer, width).after(place);
        // SAFETY: the caller vouches for the operand, and for room in the buffer.
        unsafe {
            match input {
                Input::Memory(_) => {
                    self.for_each_run(operand, |run, place, count| {
                        copy(run, at(place), width, count)
                    });
                }
                Input::Index | Input::Table(_) => {
                    self.for_each_run(operand, |run, place, count| {
                        (0..count).for_each(|index| {
                            buffer.cast::<u64>().add(place + index).write(run.at(index))
                        });
                    })
                }
                Input::Source(source) => self.for_each_run(operand, |run, place, count| {
                    generate(source, operand, run, at(place), count);
                }),
            }
        }
        buffer
    }

    /// # Safety
    /// The buffer must hold the block, and the operand must be the caller's to write.
    pub unsafe fn scatter(self, buffer: *const u8, operand: &Operand) {
        let packed = Run::packed(buffer, operand.width);
        self.for_each_run(operand, |run, place, count| {
            // SAFETY: the caller vouches for the operand and the buffer.
            unsafe { copy(packed.after(place), run, operand.width, count) };
        });
    }
}

/// Writes `count` copies of the low `width` bytes of `word`.
///
/// # Safety
/// The buffer must have room for them.
pub(super) unsafe fn fill(buffer: *mut u8, width: usize, word: u64, count: usize) {
    let from = Run { address: address_of(&word), stride: 0 };
    // SAFETY: the caller vouches for room in the buffer.
    unsafe { copy(from, Run::packed(buffer, width), width, count) }
}

/// # Safety
/// Both runs must be live for `count` aligned elements, and must not overlap.
#[inline(always)]
unsafe fn copy(from: Run, to: Run, width: usize, count: usize) {
    // SAFETY: the caller vouches for both runs, which do not overlap.
    unsafe {
        match width {
            1 => copy_as::<u8>(from, to, count),
            2 => copy_as::<u16>(from, to, count),
            4 => copy_as::<u32>(from, to, count),
            8 => copy_as::<u64>(from, to, count),
            _ => unreachable!("no dtype has {width} bytes"),
        }
    }
}

/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn copy_as<T: Copy>(from: Run, to: Run, count: usize) {
    /// Below this a call to `memcpy` costs more than it saves.
    const LONG: usize = 16;
    let (source, target) =
        (pointer_to(from.address).cast::<T>(), pointer_to(to.address).cast::<T>());
    let packed = size_of::<T>() as i64;
    // SAFETY: as in `copy`.
    unsafe {
        if count >= LONG && to.stride == packed && from.stride == packed {
            std::ptr::copy_nonoverlapping(source, target, count);
        } else if count >= LONG && to.stride == packed && from.stride == 0 {
            let value = source.read();
            (0..count).for_each(|index| target.add(index).write(value));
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

/// Copies each of `count` packed elements `times` times over.
///
/// # Safety
/// `to` must have room for them, apart from `from`.
pub(super) unsafe fn repeat_each(
    from: *const u8,
    to: *mut u8,
    width: usize,
    count: usize,
    times: usize,
) {
    let (from, to) = (Run::packed(from, width), Run::packed(to, width));
    for index in 0..count {
        let (one, many) = (Run { address: from.at(index), stride: 0 }, to.after(index * times));
        // SAFETY: the caller vouches for both.
        unsafe { copy(one, many, width, times) };
    }
}

/// Copies every other one of packed units of `bytes` bytes, `count` in all.
///
/// # Safety
/// `to` must have room for them, apart from `from`.
#[inline]
pub(super) unsafe fn every_other(from: *const u8, to: *mut u8, bytes: usize, count: usize) {
    /// # Safety
    /// As for the enclosing function.
    #[inline(always)]
    unsafe fn of<const BYTES: usize>(from: *const u8, to: *mut u8, count: usize) {
        let (from, to) = (from.cast::<[u8; BYTES]>(), to.cast::<[u8; BYTES]>());
        // SAFETY: passed on from the caller.
        (0..count).for_each(|at| unsafe { to.add(at).write(from.add(2 * at).read()) });
    }
    // SAFETY: passed on from the caller.
    unsafe {
        match bytes {
            1 => of::<1>(from, to, count),
            4 => of::<4>(from, to, count),
            8 => of::<8>(from, to, count),
            _ => (0..count).for_each(|at| {
                from.add(2 * at * bytes).copy_to_nonoverlapping(to.add(at * bytes), bytes)
            }),
        }
    }
}

/// Runs [`Work::Gather`](crate::job::graph::Work::Gather) on `len` elements of `table`.
///
/// # Safety
/// Each column must hold that many arguments, and `to` have room for the results.
pub(super) unsafe fn gather(columns: &[*const u8], table: &Operand, to: *mut u8, len: usize) {
    let (fallbacks, to) = (Run::packed(columns[2], table.width), Run::packed(to, table.width));
    // SAFETY: passed on from the caller. An index is within the table wherever it is used.
    unsafe {
        for at in 0..len {
            let [index, address] =
                [columns[0], columns[3]].map(|column| column.cast::<u64>().add(at).read());
            let element = Run { address, stride: table.extra.stride }.after(index as usize);
            let from = if columns[1].add(at).read() != 0 { element } else { fallbacks.after(at) };
            copy(from, to.after(at), table.width, 1);
        }
    }
}
