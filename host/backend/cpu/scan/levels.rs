//! One scan over blocks that arrive in the order of their rows. It keeps a carry for each bit of an
//! element's index.

use super::direct::{self, Work};
use super::merge::{Merger, Spans, Starts};
use super::tile::{Place, Tile, set_bits};
use crate::backend::cpu::simd::fill;
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::reduce::op::Reducer;
use crate::job::scan::sweep::Sweep;

enum Method {
    Direct(direct::Loop),
    /// Goes over the block once for each level.
    ByLevel(Merger),
}

pub(super) struct Scanner {
    reducer: Reducer,
    method: Method,
    is_upsweep: bool,
    /// By bit, by value of the state, and by row.
    carries: HostBuffer,
    /// The bytes from one value's carries to the next's.
    pitch: usize,
}

impl Scanner {
    /// For blocks of up to `len` elements, with carries for `rows` rows of `row_len`.
    pub fn new(
        reducer: Reducer,
        sweep: Sweep,
        len: usize,
        [rows, row_len]: [usize; 2],
    ) -> Result<Self> {
        let method = match direct::loop_for(reducer).filter(|_| sweep != Sweep::Up) {
            Some(run) => Method::Direct(run),
            None => Method::ByLevel(Merger::new(reducer, len)?),
        };
        // The spare words keep the bits' carries in different sets of the cache.
        let (bits, pitch) = (row_len.ilog2() as usize + 1, (rows + 8) * size_of::<u64>());
        let carries = HostBuffer::new(bits * reducer.components() * pitch)?;
        Ok(Self { reducer, method, is_upsweep: sweep == Sweep::Up, carries, pitch })
    }

    /// Where the carry for `bit` is kept, for each row.
    pub fn carry(&self, bit: usize) -> Starts {
        let (first, count) = (pointer_to(self.carries.address()), self.reducer.components());
        (0..count).map(|at| first.wrapping_add((bit * count + at) * self.pitch)).collect()
    }

    fn after(&self, starts: &Starts, elements: usize) -> Starts {
        let moved =
            |at: usize| starts[at].wrapping_add(elements * self.reducer.dtype_of(at).size());
        (0..starts.len()).map(moved).collect()
    }

    /// Scans the block whose states start with the values at `args`, into `states`.
    ///
    /// # Safety
    /// `args` must hold the tile, and `states` have room for it apart from them. The carries must be
    /// those of the place.
    pub unsafe fn scan(&self, args: &[*const u8], states: &Starts, tile: Tile, place: Place) {
        let (reducer, len) = (self.reducer, tile.rows * tile.len * tile.side_by_side);
        // SAFETY: the conditions are the same, and there is room for a carry for each bit.
        unsafe {
            match &self.method {
                Method::Direct(run) => {
                    let carries = self.after(&self.carry(0), place.row)[0];
                    let carry_pitch = self.pitch / reducer.dtype.size();
                    run(Work { from: args[0], to: states[0], tile, place, carries, carry_pitch });
                }
                Method::ByLevel(merger) => {
                    for (at, &from) in args.iter().enumerate() {
                        states[at]
                            .copy_from_nonoverlapping(from, len * reducer.dtype_of(at).size());
                    }
                    for (seed, &to) in reducer.seeds(args.len()).zip(&states[args.len()..]) {
                        fill(to, seed.dtype.size(), seed.word, len);
                    }
                    self.levels_within(merger, states, tile);
                    self.levels_above(merger, states, tile, place);
                }
            }
        }
    }

    unsafe fn levels_within(&self, merger: &Merger, states: &Starts, tile: Tile) {
        let Tile { rows, len, side_by_side } = tile;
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
                    unsafe { merger.merge(spans, &totals, &elements) };
                }
            }
        }
    }

    /// The lowest carries make the block's last element the total of the longest block that it ends,
    /// which is a carry of later ones. An upsweep merges only those, and only into that element.
    unsafe fn levels_above(&self, merger: &Merger, states: &Starts, tile: Tile, place: Place) {
        let Tile { len, side_by_side, .. } = tile;
        let last = self.after(states, (len - 1) * side_by_side);
        let own = (place.index + len).trailing_zeros() as usize;
        let take = |bit: usize, elements: &Starts, len| {
            let spans = Spans { rows: [1, 0], in_row: [1, 0], len, side_by_side };
            // SAFETY: the span lies in the tile, and each set bit has its carry.
            unsafe { merger.merge(spans, &self.after(&self.carry(bit), place.row), elements) };
        };
        for bit in set_bits(place.index).filter(|&bit| bit < own) {
            if self.is_upsweep { take(bit, &last, 1) } else { take(bit, states, len) }
        }
        if !place.is_last {
            for (at, to) in self.after(&self.carry(own), place.row).into_iter().enumerate() {
                let bytes = side_by_side * self.reducer.dtype_of(at).size();
                // SAFETY: a later block has this bit set, so there is room for its carry.
                unsafe { last[at].copy_to_nonoverlapping(to, bytes) };
            }
        }
        for bit in set_bits(place.index).filter(|&bit| bit >= own && !self.is_upsweep) {
            take(bit, states, len);
        }
    }
}
