//! Composes a reduction's tree over the states that a team holds: between the threads of a warp by
//! shuffles, and between warps through shared memory.

use stridewise_kernels::parts::Part;

use super::access::select_for;
use super::kernel::{Arg, Builder, Count};
use super::recipe::Teams;
use super::tree::{Tree, is_zero};
use crate::job::reduce::op::{Reducer, State};

impl Teams {
    /// The lowest bit of a thread's index that numbers the members of a team.
    fn member_shift(self) -> usize {
        if self.is_along { 0 } else { self.count.ilog2() as usize }
    }

    /// The thread's team, its warp within that, and its place among the members in that warp.
    pub(super) fn seat(self, code: &mut Builder) -> [Arg; 3] {
        let (step, in_warp) = (1 << self.member_shift(), self.members_in_warp());
        [
            code.thread_field(if self.is_along { self.members } else { 1 }, self.count),
            code.thread_field(step * in_warp, self.warps()),
            code.thread_field(step, in_warp),
        ]
    }
}

pub(super) struct Team<'a> {
    pub tree: Tree<'a>,
    teams: Teams,
}

impl<'a> Team<'a> {
    pub fn new(code: &'a mut Builder, teams: Teams, reducer: Reducer) -> Self {
        Self { tree: Tree { code, reducer }, teams }
    }

    /// Gives each member the state of the chunk with its number, from the one that `is_own` for it.
    /// It uses shared memory at `start`, and moves that on.
    pub fn in_order(
        &mut self,
        state: &[Arg],
        chunk: Arg,
        is_own: Arg,
        start: &mut usize,
    ) -> State<Arg> {
        let (Teams { members, depth, .. }, first) = (self.teams, *start);
        let offset = self.tree.code.scaled(chunk, 4, 0.into());
        self.tree.post_words(state, is_own, offset, 4 * members, start);
        let [] = self.tree.code.parts(Part::Barrier, &[(*start).into()]);
        let (member, end) = (self.tree.code.thread(members), self.tree.code.count(Count::Side(0)));
        let place = self.tree.code.scaled(member, depth, 0.into());
        let [_, is_inside] = self.tree.code.parts(Part::Confined, &[place, end, 0.into()]);
        let offset = self.tree.code.scaled(member, 4, 0.into());
        let [offset] = self.tree.code.call(select_for(4), &[is_inside, offset, 0.into()]);
        let state = self.tree.posted(offset, 4 * members, first);
        self.tree.masked(Some(is_inside), state)
    }

    /// Of two members whose numbers differ in `bit`, the lower gets the merged `for_lower` of both,
    /// and the higher their merged `for_higher`.
    fn exchange(&mut self, bit: usize, for_lower: &[Arg], for_higher: &[Arg]) -> State<Arg> {
        let shift = self.teams.member_shift() + bit;
        let is_higher = self.tree.code.part(Part::ThreadBits, &[shift.into(), 1.into()]);
        let (kept, sent) = match for_lower == for_higher {
            true => (for_lower.into(), for_lower.into()),
            false => (
                self.tree.select(is_higher, for_higher, for_lower),
                self.tree.select(is_higher, for_lower, for_higher),
            ),
        };
        let received = self.tree.by_word(&sent, |code, word| {
            code.part(Part::Shuffle, &[word, (1usize << shift).into()])
        });
        if self.tree.reducer.is_commutative() {
            return self.tree.merge(&kept, &received);
        }
        let (left, right) = (
            self.tree.select(is_higher, &received, for_lower),
            self.tree.select(is_higher, for_higher, &received),
        );
        self.tree.merge(&left, &right)
    }

    /// Folds one state from each of `members` neighbours. All of them get the result.
    pub fn between(&mut self, members: usize, state: State<Arg>) -> State<Arg> {
        (0..members.ilog2() as usize).fold(state, |state, bit| self.exchange(bit, &state, &state))
    }

    /// Folds the states of a row that the members in one warp hold. All of them get the result.
    pub fn in_warp(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        let members = self.teams.members_in_warp();
        if !self.teams.takes_turns() || !self.tree.reducer.is_ordered() {
            let state = self.tree.in_thread(states);
            return self.between(members, state);
        }
        // Each of a thread's states has its neighbours in other threads. Rather than fold every one
        // in every member, partners share them out, so that a member's low bits come to number them.
        let mut numbering = 1;
        for bit in 0..members.ilog2() as usize {
            if let [state] = &states[..] {
                states = vec![self.exchange(bit, state, state)];
                continue;
            }
            states.resize(states.len().next_multiple_of(2), self.tree.identity());
            states = states.chunks(2).map(|pair| self.exchange(bit, &pair[0], &pair[1])).collect();
            numbering *= 2;
        }
        let states = states.into_iter().map(|state| self.between(numbering, state)).collect();
        self.tree.in_thread(states)
    }

    /// The bytes that one word takes for all warps of all teams.
    fn board_bytes(&self) -> usize {
        4 * self.teams.count * self.teams.warps()
    }

    fn board_offset(&mut self, warp: Arg) -> Arg {
        let [team, ..] = self.teams.seat(self.tree.code);
        let place = self.tree.code.scaled(team, 4, 0.into());
        self.tree.code.scaled(warp, 4 * self.teams.count, place)
    }

    /// Puts the warp's state in shared memory at `start`, and moves that on.
    pub fn post(&mut self, state: &[Arg], start: &mut usize) {
        let [_, warp, member] = self.teams.seat(self.tree.code);
        let (is_first, offset, bytes) =
            (is_zero(self.tree.code, member), self.board_offset(warp), self.board_bytes());
        self.tree.post_words(state, is_first, offset, bytes, start);
    }

    /// After a barrier, folds what the team's warps posted at `start`. Every member gets the result.
    pub fn collect(&mut self, start: usize) -> State<Arg> {
        let (warps, bytes) = (self.teams.warps(), self.board_bytes());
        let readers = self.teams.members_in_warp().min(warps.next_power_of_two());
        let each = warps.next_power_of_two() / readers;
        let reader = self.tree.code.thread_field(1 << self.teams.member_shift(), readers);
        let first = self.tree.code.scaled(reader, each, 0.into());
        let read = |more: usize| {
            let (mut warp, mut is_inside) = (self.tree.code.plus(first, more), None);
            if (readers - 1) * each + more >= warps {
                let [confined, is_warp] =
                    self.tree.code.parts(Part::Confined, &[warp, warps.into(), 0.into()]);
                (warp, is_inside) = (confined, Some(is_warp));
            }
            let offset = self.board_offset(warp);
            let state = self.tree.posted(offset, bytes, start);
            self.tree.masked(is_inside, state)
        };
        let states = (0..each.min(warps)).map(read).collect();
        let state = self.tree.in_thread(states);
        self.between(readers, state)
    }
}
