//! Emits the levels of one scan. The total of a left half is always the state of its last element.
//!
//! No element depends on a later one, so those past the end of a row may hold anything.

use stridewise_kernels::snippets::Snippet;

use super::layout::{ScanLayout, levels_of};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;
use crate::backend::gpu::kernels::reduce::Tree;
use crate::job::reduce::op::State;

/// Whether the bits of `number` under `mask` are those of `wanted`.
fn has_bits(code: &mut Builder, number: Arg, wanted: usize, mask: usize) -> Arg {
    let differing = code.snippet(Snippet::MaskedXor, &[number, wanted.into(), mask.into()]);
    code.is_zero(differing)
}

pub(super) struct Levels<'a> {
    pub tree: Tree<'a>,
    pub layout: ScanLayout,
    pub is_upsweep: bool,
    /// For each of the thread's rows, the states that it holds.
    pub rows: Vec<Vec<State<Arg>>>,
    /// In an upsweep: whether the thread has been in the right half at every level so far.
    pub ends_block: Option<Arg>,
    /// The shared memory that is taken.
    pub shared_bytes: &'a mut usize,
}

impl Levels<'_> {
    /// The levels within a chunk.
    pub fn within_chunk(&mut self) {
        let ScanLayout { run_len, lanes, runs, warps, .. } = self.layout;
        let [_, warp, lane] = self.layout.group_warp_lane(self.tree.code);
        for run in 0..runs {
            self.between_own(run * run_len, run_len, 1, None);
        }
        for bit in 0..levels_of(lanes) {
            let source = self.mask_to((1 << bit) - 1, 2 << bit);
            let takes = self.takes(lane, bit);
            for (row, run) in
                (0..self.rows.len()).flat_map(|row| (0..runs).map(move |run| (row, run)))
            {
                let total =
                    self.shuffled(self.rows[row][(run + 1) * run_len - 1].clone(), Some(source));
                self.merge(row, run * run_len..(run + 1) * run_len, &total, Some(takes));
            }
        }
        let source = (lanes > 1).then(|| self.mask_to(lanes - 1, lanes));
        self.between_own(0, runs, run_len, source);

        let is_last = has_bits(self.tree.code, lane, lanes - 1, lanes - 1);
        for bit in 0..levels_of(warps) {
            let blocks = warps.div_ceil(2 << bit);
            let block =
                self.tree.code.thread_field(self.layout.lane_step() * lanes * (2 << bit), blocks);
            self.through_shared(warp, bit, is_last, (block, blocks), true);
        }
    }

    /// The levels between the chunks that a block takes in turn.
    pub fn between_own_chunks(&mut self, bits: usize) {
        let ScanLayout { lanes, warps, .. } = self.layout;
        let [_, warp, lane] = self.layout.group_warp_lane(self.tree.code);
        let thread = self.tree.code.mul_add(warp, lanes, lane);
        let is_last = has_bits(self.tree.code, thread, warps * lanes - 1, warps * lanes - 1);
        for bit in 0..bits {
            self.through_shared(Arg::LoopIndex, bit, is_last, (0.into(), 1), false);
        }
    }

    /// The levels between chunks, for `bits` of the chunk's `number`. Each of `carries` has a state for
    /// each row. The lanes hold those of consecutive bits, and the next of `carries` goes on from there.
    pub fn with_carries(&mut self, number: Arg, bits: usize, carries: &[Vec<State<Arg>>]) {
        let (lanes, is_ordered) = (self.layout.lanes, self.tree.reducer.is_ordered());
        for row in 0..self.rows.len() {
            let (all, mut folded) = (0..self.layout.held(), self.tree.identity());
            let own = Vec::from_iter(carries.iter().map(|of_rows| &of_rows[row]));
            for bit in 0..bits {
                let source = (lanes > 1).then(|| self.mask_to(bit % lanes, lanes));
                let carry = self.shuffled(own[bit / lanes].clone(), source);
                let takes = self.takes(number, bit);
                if is_ordered {
                    self.merge(row, all.clone(), &carry, Some(takes));
                } else {
                    let carry = self.tree.masked(Some(takes), carry);
                    folded = self.tree.merge(&carry, &folded);
                }
            }
            if !is_ordered {
                self.merge(row, all, &folded, None);
            }
        }
    }

    /// The levels between `count` of a thread's parts of `len` elements each, from `start`. The last
    /// element of a part is in the lane to which `source` leads.
    fn between_own(&mut self, start: usize, count: usize, len: usize, source: Option<Arg>) {
        for half in (0..levels_of(count)).map(|bit| 1 << bit) {
            for middle in (half..count).step_by(2 * half) {
                let end = count.min(middle + half);
                if self.is_upsweep && end < middle + half {
                    continue;
                }
                for row in 0..self.rows.len() {
                    let total =
                        self.shuffled(self.rows[row][start + middle * len - 1].clone(), source);
                    let range = start + middle * len..start + end * len;
                    self.merge(row, range, &total, self.ends_block);
                }
            }
        }
    }

    /// The level of one `bit` of the thread's warp or chunk, which has this `number`. Each of the
    /// level's blocks has a place in shared memory, which its left half's last thread writes.
    fn through_shared(
        &mut self,
        number: Arg,
        bit: usize,
        is_last: Arg,
        (block, blocks): (Arg, usize),
        waits: bool,
    ) {
        let (groups, last) = (self.layout.groups, self.layout.held() - 1);
        let [group, ..] = self.layout.group_warp_lane(self.tree.code);
        let place = self.tree.code.mul_add(block, groups, group);
        let offset = self.tree.code.mul_add(place, 4, 0.into());
        let ends_left = has_bits(self.tree.code, number, (1 << bit) - 1, (2 << bit) - 1);
        let writes = self.tree.code.all([Some(is_last), Some(ends_left)]);
        let (mut start, bytes) = (*self.shared_bytes, 4 * groups * blocks);
        for states in &self.rows {
            self.tree.store_shared(&states[last], writes, offset, bytes, self.shared_bytes);
        }
        if waits {
            let [] = self.tree.code.outputs(Snippet::Barrier, &[]);
        }
        let takes = self.takes(number, bit);
        for row in 0..self.rows.len() {
            let total = self.tree.by_word(&self.rows[row][last], |code, _| {
                start += bytes;
                code.snippet(Snippet::LoadSharedIf, &[takes, offset, (start - bytes).into()])
            });
            self.merge(row, 0..last + 1, &total, Some(takes));
        }
    }

    /// Whether the thread takes a total at the level of this bit. Levels must be asked for in order.
    fn takes(&mut self, number: Arg, bit: usize) -> Arg {
        let is_right = has_bits(self.tree.code, number, 1 << bit, 1 << bit);
        let takes = self.tree.code.all([Some(is_right), self.ends_block]);
        self.ends_block = self.is_upsweep.then_some(takes);
        takes
    }

    /// The lane mask that leads to this `lane` of each `lanes` neighbours in a group.
    fn mask_to(&mut self, lane: usize, lanes: usize) -> Arg {
        let thread = self.tree.code.thread(self.layout.threads());
        let [lane, mask] = [lane, lanes - 1].map(|lane| (lane * self.layout.lane_step()).into());
        self.tree.code.snippet(Snippet::MaskedXor, &[thread, lane, mask])
    }

    fn shuffled(&mut self, state: State<Arg>, lane_mask: Option<Arg>) -> State<Arg> {
        let Some(lane_mask) = lane_mask else { return state };
        self.tree.by_word(&state, |code, word| code.snippet(Snippet::Shuffle, &[word, lane_mask]))
    }

    /// Merges `total` into a right half, if the thread `takes` it.
    fn merge(
        &mut self,
        row: usize,
        half: std::ops::Range<usize>,
        total: &[Arg],
        takes: Option<Arg>,
    ) {
        let skipped = if self.is_upsweep { half.len() - 1 } else { 0 };
        let (mut total, mut takes) = (State::from_slice(total), takes);
        // One choice of the total serves all elements.
        if self.tree.reducer.has_left_identity() && half.len() > skipped + 1 {
            total = self.tree.masked(takes.take(), total);
        }
        for state in &mut self.rows[row][half][skipped..] {
            let merged = self.tree.merge(&total, state);
            *state = match takes {
                Some(takes) => self.tree.select(takes, &merged, state),
                None => merged,
            };
        }
    }
}
