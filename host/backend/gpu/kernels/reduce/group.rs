//! Emits a reduction's tree over the states that a group of threads holds: between the lanes of a warp
//! by shuffles, and between warps through shared memory.

use stridewise_kernels::snippets::Snippet;

use super::args::ReduceCount;
use super::layout::ThreadLayout;
use super::thread::{Tree, word_of};
use crate::backend::gpu::emit::words::select_for;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;
use crate::job::reduce::op::{Reducer, State};

/// Another thread's state, with the constants of this thread's `own`: all threads run one code.
fn with_constants(other: State<Arg>, own: &[Arg]) -> State<Arg> {
    let pairs = other.into_iter().zip(own);
    pairs.map(|(other, &own)| if word_of(own).is_some() { own } else { other }).collect()
}

pub(super) struct Group<'a> {
    pub tree: Tree<'a>,
    layout: ThreadLayout,
}

impl<'a> Group<'a> {
    pub fn new(code: &'a mut Builder, layout: ThreadLayout, reducer: Reducer) -> Self {
        Self { tree: Tree { code, reducer }, layout }
    }

    /// Gives thread `n` the state of chunk `n`. Each thread supplies the state of its `chunk`, if it
    /// `is_own`. This uses shared memory at `start`, and moves that on.
    pub fn in_order(
        &mut self,
        state: &[Arg],
        chunk: Arg,
        is_own: Arg,
        start: &mut usize,
    ) -> State<Arg> {
        let (ThreadLayout { group_size, depth, .. }, first) = (self.layout, *start);
        let offset = self.tree.code.mul_add(chunk, 4, 0.into());
        self.tree.store_shared(state, is_own, offset, 4 * group_size, start);
        let [] = self.tree.code.outputs(Snippet::Barrier, &[]);
        let (thread, end) =
            (self.tree.code.thread(group_size), self.tree.code.count(ReduceCount::End));
        let index = self.tree.code.mul_add(thread, depth, 0.into());
        let is_inside = self.tree.code.is_less(index, end);
        let offset = self.tree.code.mul_add(thread, 4, 0.into());
        let [offset] = self.tree.code.call(select_for(4), &[is_inside, offset, 0.into()]);
        let state = self.tree.load_shared(offset, 4 * group_size, first);
        self.tree.masked(Some(is_inside), state)
    }

    /// Of two lanes whose numbers differ in `bit`, the lower gets the merged `for_lower` of both,
    /// and the higher their merged `for_higher`.
    fn exchange(&mut self, bit: usize, for_lower: &[Arg], for_higher: &[Arg]) -> State<Arg> {
        let shift = self.layout.lane_shift() + bit;
        let is_higher = self.tree.code.snippet(Snippet::ThreadBits, &[shift.into(), 1.into()]);
        let (kept, sent): (State<_>, State<_>) = match for_lower == for_higher {
            true => (for_lower.into(), for_lower.into()),
            false => (
                self.tree.select(is_higher, for_higher, for_lower),
                self.tree.select(is_higher, for_lower, for_higher),
            ),
        };
        let received = self.tree.by_word(&sent, |code, word| {
            code.snippet(Snippet::Shuffle, &[word, (1usize << shift).into()])
        });
        let received = with_constants(received, &sent);
        if self.tree.reducer.is_commutative() {
            return self.tree.merge(&kept, &received);
        }
        let (mut left, mut right) = (
            self.tree.select(is_higher, &received, for_lower),
            self.tree.select(is_higher, for_higher, &received),
        );
        for at in (0..kept.len()).filter(|&at| self.tree.reducer.commutes_in(at)) {
            (left[at], right[at]) = (kept[at], received[at]);
        }
        self.tree.merge(&left, &right)
    }

    /// Merges one state from each of `lanes` neighbours. All of them get the result.
    pub fn between_lanes(&mut self, lanes: usize, state: State<Arg>) -> State<Arg> {
        (0..lanes.ilog2() as usize).fold(state, |state, bit| self.exchange(bit, &state, &state))
    }

    /// Merges the states of a row that the group's lanes in one warp hold. All of them get the result.
    pub fn in_warp(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        let lanes = self.layout.lanes_of_group();
        if !self.layout.takes_turns() || !self.tree.reducer.is_ordered() {
            let state = self.tree.in_thread(states);
            return self.between_lanes(lanes, state);
        }
        // Each of a thread's states has its neighbours in other threads. Rather than merge every one
        // in every lane, partners share them out, so that a lane's low bits come to number them.
        let mut numbering = 1;
        for bit in 0..lanes.ilog2() as usize {
            if let [state] = &states[..] {
                states = vec![self.exchange(bit, state, state)];
                continue;
            }
            states.resize(states.len().next_multiple_of(2), self.tree.identity());
            states = states.chunks(2).map(|pair| self.exchange(bit, &pair[0], &pair[1])).collect();
            numbering *= 2;
        }
        let states = states.into_iter().map(|state| self.between_lanes(numbering, state)).collect();
        self.tree.in_thread(states)
    }

    /// The bytes that one word takes for all warps of all groups.
    fn buffer_bytes(&self) -> usize {
        4 * self.layout.groups * self.layout.warps()
    }

    fn buffer_offset(&mut self, warp: Arg) -> Arg {
        let [group, ..] = self.layout.group_warp_lane(self.tree.code);
        let of_group = self.tree.code.mul_add(group, 4, 0.into());
        self.tree.code.mul_add(warp, 4 * self.layout.groups, of_group)
    }

    /// Puts the warp's state in shared memory at `start`, and moves that on.
    pub fn store_for_warp(&mut self, state: &[Arg], start: &mut usize) {
        let [_, warp, lane] = self.layout.group_warp_lane(self.tree.code);
        let (is_first, offset, bytes) =
            (self.tree.code.is_zero(lane), self.buffer_offset(warp), self.buffer_bytes());
        self.tree.store_shared(state, is_first, offset, bytes, start);
    }

    /// After a barrier, merges what the group's warps stored at `start`, of which this warp's state is
    /// `own`. Every thread gets the result.
    pub fn between_warps(&mut self, own: &[Arg], start: usize) -> State<Arg> {
        let (warps, bytes) = (self.layout.warps(), self.buffer_bytes());
        let readers = self.layout.lanes_of_group().min(warps.next_power_of_two());
        let each = warps.next_power_of_two() / readers;
        let reader = self.tree.code.thread_field(1 << self.layout.lane_shift(), readers);
        let first = self.tree.code.mul_add(reader, each, 0.into());
        let read = |more: usize| {
            let (mut warp, mut is_inside) = (self.tree.code.plus(first, more), None);
            if (readers - 1) * each + more >= warps {
                let [bounded, is_warp] = self.tree.code.bounded(warp, warps.into(), 0.into());
                (warp, is_inside) = (bounded, Some(is_warp));
            }
            let offset = self.buffer_offset(warp);
            let state = with_constants(self.tree.load_shared(offset, bytes, start), own);
            self.tree.masked(is_inside, state)
        };
        let states = (0..each.min(warps)).map(read).collect();
        let state = self.tree.in_thread(states);
        self.between_lanes(readers, state)
    }
}
