//! One scan over blocks that arrive in the order of their rows. It keeps a carry for each bit of a
//! block's number.

use super::merge::{Merger, Spans, Starts};
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::reduce::op::Reducer;
use crate::job::scan::sweep::Sweep;

/// How a block's elements lie. At least one of `rows` and `side_by_side` is 1.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The rows that lie one after another. Several must be whole.
    pub rows: usize,
    pub len: usize,
    pub side_by_side: usize,
}

/// Where a block stands among those of its rows.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Which of the rows that have carries is its first.
    pub row: usize,
    pub number: usize,
    /// Whether its carries were given, and not left by the block before.
    pub is_first: bool,
    pub is_last: bool,
    /// Whether it is as long as the others.
    pub is_whole: bool,
}

pub(super) struct Scanner {
    reducer: Reducer,
    merger: Merger,
    is_upsweep: bool,
    /// By bit, by value of the state, and by row. Each takes a word.
    carries: HostBuffer,
    rows: usize,
}

impl Scanner {
    /// For blocks of up to `len` elements, with carries for `bits` of their numbers in `rows` rows.
    pub fn new(
        reducer: Reducer,
        sweep: Sweep,
        len: usize,
        [bits, rows]: [usize; 2],
    ) -> Result<Self> {
        Ok(Self {
            reducer,
            merger: Merger::new(reducer, len)?,
            is_upsweep: sweep == Sweep::Up,
            carries: HostBuffer::new(bits * reducer.components() * rows * size_of::<u64>())?,
            rows,
        })
    }

    /// Where the carry for `bit` is kept, for each row.
    pub fn carry(&self, bit: usize) -> Starts {
        let (count, bytes) = (self.reducer.components(), self.rows * size_of::<u64>());
        let start =
            |at| pointer_to(self.carries.address()).wrapping_add((bit * count + at) * bytes);
        (0..count).map(start).collect()
    }

    fn after(&self, starts: &Starts, elements: usize) -> Starts {
        let moved =
            |at: usize| starts[at].wrapping_add(elements * self.reducer.dtype_of(at).size());
        (0..starts.len()).map(moved).collect()
    }

    /// Scans a block in place. All but the last of a row must have one length, which is a power of two.
    ///
    /// # Safety
    /// `states` must hold the tile, and the carries must be those of the place.
    pub unsafe fn scan(&self, states: &Starts, tile: Tile, place: Place) {
        let is_free = !self.reducer.is_ordered()
            && !self.is_upsweep
            && matches!(self.merger, Merger::Direct(_));
        // SAFETY: the conditions are the same.
        unsafe {
            if is_free {
                return self.one_by_one(states, tile, place);
            }
            self.levels_within(states, tile);
            self.levels_above(states, tile, place);
        }
    }

    /// Where any order gives the same bits, each element takes the one before it.
    unsafe fn one_by_one(&self, states: &Starts, tile: Tile, place: Place) {
        let Tile { rows, len, side_by_side } = tile;
        let bits = if place.is_first { place.number } else { 1 };
        let in_row = [len - 1, side_by_side];
        let spans = Spans { rows: [rows, len], in_row, len: 1, side_by_side };
        // SAFETY: all spans lie in the tile, and a direct merger takes them in order.
        unsafe {
            set_bits(bits)
                .for_each(|bit| self.merge_carry(bit, place, states, Tile { len: 1, ..tile }));
            self.merger.merge(spans, states, &self.after(states, side_by_side));
            self.keep(0, place, states, tile);
        }
    }

    unsafe fn levels_within(&self, states: &Starts, Tile { rows, len, side_by_side }: Tile) {
        for half in (0..len.next_power_of_two().ilog2()).map(|level| 1 << level) {
            let (whole, rest) = (len / (2 * half), len % (2 * half));
            let skipped = if self.is_upsweep { half - 1 } else { 0 };
            // The whole blocks of this level, and then the one in which the row ends.
            for (first, count, end) in [(0, whole, 2 * half), (len - rest, 1, rest)] {
                let stride = 2 * half * side_by_side;
                let (rows, in_row) = match rest {
                    0 => ([1, 0], [rows * count, stride]),
                    _ => ([rows, len], [count, stride]),
                };
                let spans =
                    Spans { rows, in_row, len: end.saturating_sub(half + skipped), side_by_side };
                if count > 0 && spans.len > 0 {
                    let [totals, elements] = [half - 1, half + skipped]
                        .map(|index| self.after(states, (first + index) * side_by_side));
                    // SAFETY: the totals are in left halves, and the spans in right ones.
                    unsafe { self.merger.merge(spans, &totals, &elements) };
                }
            }
        }
    }

    /// The first bits that are set make the block's last element the total of a longer block, which is
    /// the carry for the lowest bit that is not.
    unsafe fn levels_above(&self, states: &Starts, tile: Tile, place: Place) {
        let ones = place.number.trailing_ones() as usize;
        let last = self.after(states, (tile.len - 1) * tile.side_by_side);
        // SAFETY: the spans lie in the tile, and each set bit has its carry.
        unsafe {
            for bit in 0..ones {
                match self.is_upsweep {
                    true if !place.is_whole => {}
                    true => self.merge_carry(bit, place, &last, Tile { len: 1, ..tile }),
                    false => self.merge_carry(bit, place, states, tile),
                }
            }
            self.keep(ones, place, states, tile);
            for bit in set_bits(place.number).skip(ones).filter(|_| !self.is_upsweep) {
                self.merge_carry(bit, place, states, tile);
            }
        }
    }

    unsafe fn merge_carry(&self, bit: usize, place: Place, states: &Starts, tile: Tile) {
        let Tile { len, side_by_side, .. } = tile;
        let spans = Spans { rows: [1, 0], in_row: [1, 0], len, side_by_side };
        // SAFETY: the carries are apart from the tile.
        unsafe { self.merger.merge(spans, &self.after(&self.carry(bit), place.row), states) };
    }

    /// Keeps the last element of each row as the carry for `bit`, if another block follows.
    unsafe fn keep(&self, bit: usize, place: Place, states: &Starts, tile: Tile) {
        if place.is_last {
            return;
        }
        let last = self.after(states, (tile.len - 1) * tile.side_by_side);
        for (at, to) in self.after(&self.carry(bit), place.row).into_iter().enumerate() {
            let bytes = tile.side_by_side * self.reducer.dtype_of(at).size();
            // SAFETY: a later block has this bit set, so there is room for its carry.
            unsafe { last[at].copy_to_nonoverlapping(to, bytes) };
        }
    }
}

/// From the lowest.
pub(super) fn set_bits(number: usize) -> impl Iterator<Item = usize> {
    (0..(usize::BITS - number.leading_zeros()) as usize).filter(move |bit| number >> bit & 1 == 1)
}
