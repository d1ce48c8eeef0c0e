//! Scans whose state is one value. They go over a block once, and keep what they work on in registers.

use std::array::from_fn;

use stridewise_kernels::dtype::DType::{F32, F64, I32, I64, U32, U64};
use stridewise_kernels::exact::{float, integer};

use super::tile::{Place, Tile, set_bits};
use crate::backend::cpu::simd::widely;
use crate::job::reduce::op::{Reducer, Rule};

/// The elements of a row that are scanned as scalars, and then take each total as one vector.
const RUN: usize = 8;
/// The runs that take their carries together.
const RUNS: usize = 4;
/// The elements whose runs are scanned before any is read as a vector, which would wait for its stores.
const STRIP: usize = 256;

/// A block to scan, and the carries of its rows.
#[derive(Clone, Copy)]
pub(super) struct Work<T> {
    pub from: *const T,
    pub to: *mut T,
    pub tile: Tile,
    pub place: Place,
    /// The carries for bit 0 of an index, and the elements from one bit's to the next's.
    pub carries: *mut T,
    pub carry_pitch: usize,
}

/// # Safety
/// `from` must hold the tile, and `to` have room for it apart from that. The carries must be those of
/// its first index, and have room for those of the index after its last.
pub(super) type Loop = unsafe fn(Work<u8>);

pub(super) fn loop_for(reducer: Reducer) -> Option<Loop> {
    macro_rules! loops {
        ($($pattern:pat => $order:ident::<$type:ty>($merge:path),)*) => {
            match (reducer.rule, reducer.dtype) {
                $($pattern => Some(|work| {
                    // SAFETY: the caller meets the conditions of a `Loop`, for this dtype.
                    widely(#[inline(always)] move || unsafe { work.cast::<$type>().$order($merge) })
                }),)*
                _ => None,
            }
        };
    }
    loops! {
        (Rule::Sum, F32) => by_levels::<f32>(float::add),
        (Rule::Sum, F64) => by_levels::<f64>(float::add),
        (Rule::Sum, I32 | U32) => one_by_one::<i32>(integer::add),
        (Rule::Sum, I64 | U64) => one_by_one::<i64>(integer::add),
        (Rule::Product, F32) => by_levels::<f32>(float::multiply),
        (Rule::Product, F64) => by_levels::<f64>(float::multiply),
        (Rule::Product, I64 | U64) => one_by_one::<i64>(integer::multiply),
        (Rule::Maximum, F32) => one_by_one::<f32>(float::maximum),
        (Rule::Maximum, F64) => one_by_one::<f64>(float::maximum),
        (Rule::Maximum, I32) => one_by_one::<i32>(Ord::max),
        (Rule::Maximum, U32) => one_by_one::<u32>(Ord::max),
        (Rule::Maximum, I64) => one_by_one::<i64>(Ord::max),
        (Rule::Maximum, U64) => one_by_one::<u64>(Ord::max),
        (Rule::Minimum, F32) => one_by_one::<f32>(float::minimum),
        (Rule::Minimum, F64) => one_by_one::<f64>(float::minimum),
        (Rule::Minimum, I32) => one_by_one::<i32>(Ord::min),
        (Rule::Minimum, U32) => one_by_one::<u32>(Ord::min),
        (Rule::Minimum, I64) => one_by_one::<i64>(Ord::min),
        (Rule::Minimum, U64) => one_by_one::<u64>(Ord::min),
    }
}

impl Work<u8> {
    fn cast<T>(self) -> Work<T> {
        let Self { from, to, tile, place, carries, carry_pitch } = self;
        Work { from: from.cast(), to: to.cast(), tile, place, carries: carries.cast(), carry_pitch }
    }
}

/// The unsafe methods have the conditions of a [`Loop`].
impl<T: Copy> Work<T> {
    #[inline(always)]
    fn carry(self, bit: usize) -> *mut T {
        self.carries.wrapping_add(bit * self.carry_pitch)
    }

    /// Where any order gives the same bits, each element takes the one before it. A block then leaves
    /// just one carry, as that for bit 0, which no task is given.
    #[inline(always)]
    unsafe fn one_by_one(self, merge: impl Fn(T, T) -> T) {
        let Tile { rows, len, side_by_side: width } = self.tile;
        let bits = if self.place.is_first { self.place.index } else { 1 };
        // SAFETY: each line lies in the tile or among the carries, and is written before it is read.
        unsafe {
            for start in (0..rows).map(|row| row * len * width) {
                let (from, to) = (self.from.add(start), self.to.add(start));
                if width == 1 {
                    let mut total = set_bits(bits).fold(*from, |x, bit| merge(*self.carry(bit), x));
                    to.write(total);
                    for at in 1..len {
                        total = merge(total, *from.add(at));
                        to.add(at).write(total);
                    }
                    continue;
                }
                if bits == 0 {
                    write_line(to, width, |at| *from.add(at));
                }
                let mut first = from;
                for totals in set_bits(bits).map(|bit| self.carry(bit)) {
                    write_line(to, width, |at| merge(*totals.add(at), *first.add(at)));
                    first = to;
                }
                for start in (1..len).map(|index| index * width) {
                    let (totals, from) = (to.add(start - width), from.add(start));
                    write_line(to.add(start), width, |at| merge(*totals.add(at), *from.add(at)));
                }
            }
            let last = self.to.add((len - 1) * width);
            write_line(self.carry(0), width, |at| *last.add(at));
        }
    }

    #[inline(always)]
    unsafe fn by_levels(self, merge: impl Fn(T, T) -> T + Copy) {
        // SAFETY: each arm's vectors are no wider than the tile.
        unsafe {
            match self.tile.side_by_side {
                16.. if size_of::<T>() == 4 => self.across::<16, 4>(merge),
                8.. => self.across::<8, 4>(merge),
                4.. => self.across::<4, 8>(merge),
                2.. if size_of::<T>() == 8 => self.across::<2, 8>(merge),
                2.. => self.across::<1, 8>(merge),
                _ => {
                    for start in (0..self.tile.rows).map(|row| row * self.tile.len) {
                        Self { from: self.from.add(start), to: self.to.add(start), ..self }
                            .along(merge);
                    }
                }
            }
        }
    }

    /// Scans the tile's first row.
    #[inline(always)]
    unsafe fn along(self, merge: impl Fn(T, T) -> T + Copy) {
        let (len, rest) = (self.tile.len / RUN * RUN, self.tile.len % RUN);
        // SAFETY: all runs lie in the row.
        unsafe {
            for (start, end) in (0..len).step_by(STRIP).map(|start| (start, len.min(start + STRIP)))
            {
                for at in (start..end).step_by(RUN) {
                    let run = self.from.add(at).cast::<[T; RUN]>().read();
                    self.to.add(at).cast::<[T; RUN]>().write(levels(run, merge));
                }
                let middle = end - end % (RUNS * RUN);
                for at in (start..middle).step_by(RUNS * RUN) {
                    self.runs::<RUNS>(at, merge);
                }
                for at in (middle..end).step_by(RUN) {
                    self.runs::<1>(at, merge);
                }
            }
            if rest > 0 {
                let mut run: [T; RUN] =
                    levels(from_fn(|at| *self.from.add(len + at.min(rest - 1))), merge);
                for bit in set_bits(self.place.index + len) {
                    run = run.map(|x| merge(*self.carry(bit), x));
                }
                (0..RUN)
                    .filter(|&at| at < rest)
                    .for_each(|at| self.to.add(len + at).write(run[at]));
            }
        }
    }

    /// The levels above those within each of `COUNT` runs, from `start` on.
    #[inline(always)]
    unsafe fn runs<const COUNT: usize>(self, start: usize, merge: impl Fn(T, T) -> T) {
        let into_run = |total: T, run: [T; RUN]| from_fn(|at| merge(total, run[at]));
        // SAFETY: the caller vouches for the runs and the carries.
        unsafe {
            let to = self.to.add(start).cast::<[[T; RUN]; COUNT]>();
            let runs = levels(to.read(), |left, right| into_run(left[RUN - 1], right));
            let (index, total) = (self.place.index + start, runs[COUNT - 1][RUN - 1]);
            leave_carry(total, index, COUNT * RUN, |bit| self.carry(bit), &merge);
            to.write(with_carries(runs, index, |bit| self.carry(bit), into_run));
        }
    }

    /// Takes `LEN` elements of `WIDTH` rows at a time.
    #[inline(always)]
    unsafe fn across<const WIDTH: usize, const LEN: usize>(self, merge: impl Fn(T, T) -> T + Copy) {
        let middle = self.tile.len / LEN * LEN;
        // SAFETY: the lines lie in the tile.
        unsafe {
            for start in (0..middle).step_by(LEN) {
                self.lines::<WIDTH, LEN>(start, merge);
            }
            for start in middle..self.tile.len {
                self.lines::<WIDTH, 1>(start, merge);
            }
        }
    }

    /// All levels of the `LEN` elements from `start` on, in every row.
    #[inline(always)]
    unsafe fn lines<const WIDTH: usize, const LEN: usize>(
        self,
        start: usize,
        merge: impl Fn(T, T) -> T,
    ) {
        let (rows, index) = (self.tile.side_by_side, self.place.index + start);
        let merge = |left: [T; WIDTH], right: [T; WIDTH]| from_fn(|at| merge(left[at], right[at]));
        // The last vector overlaps the one before it, and gives the rows that they share the same again.
        for row in (0..rows).step_by(WIDTH).map(|row| row.min(rows - WIDTH)) {
            let offset = |at: usize| (start + at) * rows + row;
            let carry = |bit| self.carry(bit).wrapping_add(row).cast::<[T; WIDTH]>();
            // SAFETY: the vectors lie in the tile, and the caller vouches for the carries.
            unsafe {
                let lines = from_fn(|at| self.from.add(offset(at)).cast::<[T; WIDTH]>().read());
                let lines: [_; LEN] = levels(lines, merge);
                leave_carry(lines[LEN - 1], index, LEN, carry, merge);
                for (at, line) in with_carries(lines, index, carry, merge).into_iter().enumerate() {
                    self.to.add(offset(at)).cast::<[T; WIDTH]>().write(line);
                }
            }
        }
    }
}

/// This also serves for copies, which took several times as long by `memcpy` on an AMD EPYC.
///
/// # Safety
/// `to` must have room for `width` elements.
#[inline(always)]
unsafe fn write_line<T>(to: *mut T, width: usize, element: impl Fn(usize) -> T) {
    for at in 0..width {
        // SAFETY: the caller vouches for the room.
        unsafe { to.add(at).write(element(at)) };
    }
}

#[inline(always)]
fn levels<X: Copy, const LEN: usize>(mut parts: [X; LEN], merge: impl Fn(X, X) -> X) -> [X; LEN] {
    for level in 0..LEN.ilog2() {
        for at in 0..LEN {
            if at >> level & 1 == 1 {
                parts[at] = merge(parts[(at >> level << level) - 1], parts[at]);
            }
        }
    }
    parts
}

/// Given the `total` of `len` elements from `index` on, keeps that of the longest block that they end.
/// Its bit is not set in `index`, so it replaces no carry of theirs.
///
/// # Safety
/// There must be a carry for each set bit of `index`, and room for this one.
#[inline(always)]
unsafe fn leave_carry<C: Copy>(
    mut total: C,
    index: usize,
    len: usize,
    carry: impl Fn(usize) -> *mut C,
    merge: impl Fn(C, C) -> C,
) {
    let own = (index + len).trailing_zeros() as usize;
    // SAFETY: the bits from that of `len` to below `own` are set.
    unsafe {
        for bit in len.ilog2() as usize..own {
            total = merge(*carry(bit), total);
        }
        carry(own).write(total);
    }
}

/// # Safety
/// There must be a carry for each set bit of `index`.
#[inline(always)]
unsafe fn with_carries<C: Copy, X: Copy, const LEN: usize>(
    mut parts: [X; LEN],
    index: usize,
    carry: impl Fn(usize) -> *mut C,
    merge: impl Fn(C, X) -> X,
) -> [X; LEN] {
    for bit in set_bits(index) {
        // SAFETY: this bit is set.
        let total = unsafe { *carry(bit) };
        for part in &mut parts {
            *part = merge(total, *part);
        }
    }
    parts
}
