//! Composes a fold's tree over the states that a team holds: within each thread, between the
//! threads of a warp by shuffles, and between warps through shared memory.

use stridewise_kernels::parts::Part;
use stridewise_kernels::registry::Row;

use super::access::{pack, select_for, unpack};
use super::kernel::{Arg, Builder, Callee, Count};
use super::recipe::Teams;
use crate::base::element::Scalar;
use crate::job::fold::{Fold, State};

pub(super) fn constant(scalar: Scalar) -> Arg {
    Arg::Constant(scalar.word.cast_signed())
}

impl Teams {
    /// The lowest bit of a thread's index that numbers the members of a team.
    fn member_shift(self) -> usize {
        if self.is_along { 0 } else { self.count.ilog2() as usize }
    }

    /// A field of the thread's index that has `count` values, `step` threads apart.
    pub(super) fn field(code: &mut Builder, step: usize, count: usize) -> Arg {
        if count == 1 {
            return 0.into();
        }
        code.part(
            Part::ThreadBits,
            &[(step.ilog2() as usize).into(), (count.next_power_of_two() - 1).into()],
        )
    }

    /// The thread's team, its warp within that, and its place among the members in that warp.
    pub(super) fn seat(self, code: &mut Builder) -> [Arg; 3] {
        let (step, in_warp) = (1 << self.member_shift(), self.members_in_warp());
        [
            Self::field(code, if self.is_along { self.members } else { 1 }, self.count),
            Self::field(code, step * in_warp, self.warps()),
            Self::field(code, step, in_warp),
        ]
    }
}

/// 1 if `number` is 0, and else 0.
pub(super) fn is_zero(code: &mut Builder, number: Arg) -> Arg {
    code.parts::<2>(Part::Confined, &[number, 1.into(), 0.into()])[1]
}

pub(super) struct Tree<'a> {
    pub code: &'a mut Builder,
    pub teams: Teams,
    pub fold: Fold,
}

impl Tree<'_> {
    fn identity(&self) -> State<Arg> {
        self.fold.identity().into_iter().map(constant).collect()
    }

    fn merge(&mut self, left: &[Arg], right: &[Arg]) -> State<Arg> {
        self.fold.merge(left, right, |function, args| {
            self.code.call::<1>(Callee::Function(function), args)[0]
        })
    }

    pub fn select(&mut self, condition: Arg, a: &[Arg], b: &[Arg]) -> State<Arg> {
        let select = |at: usize| {
            let function = Row::Select.function(self.fold.dtype_of(at));
            self.code.call::<1>(Callee::Function(function), &[condition, a[at], b[at]])[0]
        };
        (0..a.len()).map(select).collect()
    }

    /// The state if it is inside the row, and else the identity.
    pub fn masked(&mut self, is_inside: Option<Arg>, state: State<Arg>) -> State<Arg> {
        is_inside
            .map_or(state.clone(), |is_inside| self.select(is_inside, &state, &self.identity()))
    }

    /// Folds neighbouring states that one thread holds.
    pub fn in_thread(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        while states.len() > 1 {
            let merge = |pair: &[State<Arg>]| match pair {
                [left, right] => self.merge(left, right),
                _ => pair[0].clone(),
            };
            states = states.chunks(2).map(merge).collect();
        }
        states.remove(0)
    }

    /// Of the states of a row's last vector, folds as many as are left over after its whole ones. They
    /// are a subtree for each bit of their number, the smallest last.
    pub fn of_last(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        let (len, mut folded) = (self.code.count(Count::Len), self.identity());
        for size in (0..states.len().ilog2()).map(|bit| 1 << bit) {
            let has_subtree = self.code.part(Part::Both, &[len, size.into()]);
            let mut subtree = self.in_thread(states[states.len() - size..].to_vec());
            if size > 1 {
                subtree = self.merge(&subtree, &folded);
            }
            folded = self.select(has_subtree, &subtree, &folded);
            let earlier = |pair: &[State<Arg>]| self.select(has_subtree, &pair[0], &pair[size]);
            states = states.windows(size + 1).map(earlier).collect();
        }
        folded
    }

    /// Folds the states of a chunk, given from its place `turn` on and round. Each level's states are
    /// then turned by half as much.
    pub fn turned_back(&mut self, mut states: Vec<State<Arg>>, turn: Arg) -> State<Arg> {
        for step in (0..states.len().ilog2()).map(|bit| 1 << bit) {
            let (len, is_right) = (states.len(), self.code.part(Part::Both, &[turn, step.into()]));
            let pair = |at: usize| {
                let [before, own, after] = [len - 1, 0, 1].map(|more| &states[(at + more) % len]);
                if self.fold.is_commutative() {
                    let partner = self.select(is_right, before, after);
                    return self.merge(own, &partner);
                }
                let (left, right) =
                    (self.select(is_right, before, own), self.select(is_right, own, after));
                self.merge(&left, &right)
            };
            states = (0..len).step_by(2).map(pair).collect();
        }
        states.remove(0)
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
        let offset = self.code.scaled(chunk, 4, 0.into());
        self.post_words(state, is_own, offset, 4 * members, start);
        let [] = self.code.parts(Part::Barrier, &[(*start).into()]);
        let (member, end) = (Teams::field(self.code, 1, members), self.code.count(Count::Side(0)));
        let place = self.code.scaled(member, depth, 0.into());
        let [_, is_inside] = self.code.parts(Part::Confined, &[place, end, 0.into()]);
        let offset = self.code.scaled(member, 4, 0.into());
        let [offset] = self.code.call(select_for(4), &[is_inside, offset, 0.into()]);
        let state = self.posted(offset, 4 * members, first);
        self.masked(Some(is_inside), state)
    }

    /// Passes each 32-bit word of a state through `change`.
    fn by_word(
        &mut self,
        state: &[Arg],
        mut change: impl FnMut(&mut Builder, Arg) -> Arg,
    ) -> State<Arg> {
        let value = |at: usize| {
            let width = self.fold.dtype_of(at).size().max(4);
            let words = pack(self.code, &[state[at]], width);
            let words: Vec<_> = words.into_iter().map(|word| change(self.code, word)).collect();
            unpack(self.code, &words, width, 1)[0]
        };
        (0..state.len()).map(value).collect()
    }

    /// Of two members whose numbers differ in `bit`, the lower gets the merged `for_lower` of both,
    /// and the higher their merged `for_higher`.
    fn exchange(&mut self, bit: usize, for_lower: &[Arg], for_higher: &[Arg]) -> State<Arg> {
        let shift = self.teams.member_shift() + bit;
        let is_higher = self.code.part(Part::ThreadBits, &[shift.into(), 1.into()]);
        let (kept, sent) = match for_lower == for_higher {
            true => (for_lower.into(), for_lower.into()),
            false => (
                self.select(is_higher, for_higher, for_lower),
                self.select(is_higher, for_lower, for_higher),
            ),
        };
        let received = self.by_word(&sent, |code, word| {
            code.part(Part::Shuffle, &[word, (1usize << shift).into()])
        });
        if self.fold.is_commutative() {
            return self.merge(&kept, &received);
        }
        let (left, right) = (
            self.select(is_higher, &received, for_lower),
            self.select(is_higher, for_higher, &received),
        );
        self.merge(&left, &right)
    }

    /// Folds one state from each of `members` neighbours. All of them get the result.
    pub fn between(&mut self, members: usize, state: State<Arg>) -> State<Arg> {
        (0..members.ilog2() as usize).fold(state, |state, bit| self.exchange(bit, &state, &state))
    }

    /// Folds the states of a row that the members in one warp hold. All of them get the result.
    pub fn in_warp(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        let members = self.teams.members_in_warp();
        if !self.teams.takes_turns() || !self.fold.is_ordered() {
            let state = self.in_thread(states);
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
            states.resize(states.len().next_multiple_of(2), self.identity());
            states = states.chunks(2).map(|pair| self.exchange(bit, &pair[0], &pair[1])).collect();
            numbering *= 2;
        }
        let states = states.into_iter().map(|state| self.between(numbering, state)).collect();
        self.in_thread(states)
    }

    /// The bytes that one word takes for all warps of all teams.
    fn board_bytes(&self) -> usize {
        4 * self.teams.count * self.teams.warps()
    }

    fn board_offset(&mut self, warp: Arg) -> Arg {
        let [team, ..] = self.teams.seat(self.code);
        let place = self.code.scaled(team, 4, 0.into());
        self.code.scaled(warp, 4 * self.teams.count, place)
    }

    /// Puts the warp's state in shared memory at `start`, and moves that on.
    pub fn post(&mut self, state: &[Arg], start: &mut usize) {
        let [_, warp, member] = self.teams.seat(self.code);
        let (is_first, offset, bytes) =
            (is_zero(self.code, member), self.board_offset(warp), self.board_bytes());
        self.post_words(state, is_first, offset, bytes, start);
    }

    /// Each word goes at `offset` in a board of its own, which takes `bytes`.
    fn post_words(
        &mut self,
        state: &[Arg],
        wanted: Arg,
        offset: Arg,
        bytes: usize,
        start: &mut usize,
    ) {
        self.by_word(state, |code, word| {
            let [] = code.parts(Part::Post, &[wanted, offset, (*start).into(), word]);
            *start += bytes;
            word
        });
    }

    fn posted(&mut self, offset: Arg, bytes: usize, start: usize) -> State<Arg> {
        let mut boards = (start..).step_by(bytes);
        let value = |component| {
            let width = self.fold.dtype_of(component).size().max(4);
            let load = |more: usize| self.code.part(Part::LoadShared4, &[offset, more.into()]);
            let words: Vec<_> = boards.by_ref().take(width / 4).map(load).collect();
            unpack(self.code, &words, width, 1)[0]
        };
        (0..self.fold.components()).map(value).collect()
    }

    /// After a barrier, folds what the team's warps posted at `start`. Every member gets the result.
    pub fn collect(&mut self, start: usize) -> State<Arg> {
        let (warps, bytes) = (self.teams.warps(), self.board_bytes());
        let readers = self.teams.members_in_warp().min(warps.next_power_of_two());
        let each = warps.next_power_of_two() / readers;
        let reader = Teams::field(self.code, 1 << self.teams.member_shift(), readers);
        let first = self.code.scaled(reader, each, 0.into());
        let read = |more: usize| {
            let (mut warp, mut is_inside) = (self.code.plus(first, more), None);
            if (readers - 1) * each + more >= warps {
                let [confined, is_warp] =
                    self.code.parts(Part::Confined, &[warp, warps.into(), 0.into()]);
                (warp, is_inside) = (confined, Some(is_warp));
            }
            let offset = self.board_offset(warp);
            let state = self.posted(offset, bytes, start);
            self.masked(is_inside, state)
        };
        let states = (0..each.min(warps)).map(read).collect();
        let state = self.in_thread(states);
        self.between(readers, state)
    }
}
