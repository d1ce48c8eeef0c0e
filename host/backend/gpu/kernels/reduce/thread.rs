//! Emits a reduction's tree over the states that one thread holds, and moves states as words.

use stridewise_kernels::registry::OpCode;
use stridewise_kernels::snippets::Snippet;

use super::args::ReduceCount;
use crate::backend::gpu::emit::words::{pack, unpack};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Callee};
use crate::base::element::Scalar;
use crate::job::reduce::op::{Reducer, Rule, State};

pub(crate) fn constant(scalar: Scalar) -> Arg {
    Arg::Constant(scalar.word.cast_signed())
}

/// The bits of a constant.
pub(super) fn word_of(arg: Arg) -> Option<u64> {
    if let Arg::Constant(word) = arg { Some(word.cast_unsigned()) } else { None }
}

pub(crate) struct Tree<'a> {
    pub code: &'a mut Builder,
    pub reducer: Reducer,
}

impl Tree<'_> {
    pub fn identity(&self) -> State<Arg> {
        self.reducer.identity().into_iter().map(constant).collect()
    }

    pub fn merge(&mut self, left: &[Arg], right: &[Arg]) -> State<Arg> {
        // The compiler may not drop a product with a constant 0.
        let seeds = || self.reducer.seeds(1).map(constant);
        let are_lone = self.reducer.rule == Rule::Exponentials
            && [left, right].iter().all(|state| state[1..].iter().copied().eq(seeds()));
        let given = if are_lone { 1 } else { left.len() };
        self.reducer.merge(&left[..given], &right[..given], |function, args| {
            // Counts are mostly constants, whose divisions the compiler would leave in.
            match args.iter().copied().map(word_of).collect::<Option<State<_>>>() {
                Some(words) => Arg::Constant(function.call(&words).cast_signed()),
                None => self.code.call::<1>(Callee::Function(function), args)[0],
            }
        })
    }

    pub fn select(&mut self, condition: Arg, a: &[Arg], b: &[Arg]) -> State<Arg> {
        let select = |at: usize| {
            if a[at] == b[at] {
                return a[at];
            }
            let function = OpCode::Select.function(self.reducer.dtype_of(at));
            self.code.call::<1>(Callee::Function(function), &[condition, a[at], b[at]])[0]
        };
        (0..a.len()).map(select).collect()
    }

    /// The state if it is inside the row, and else the identity.
    pub fn masked(&mut self, is_inside: Option<Arg>, state: State<Arg>) -> State<Arg> {
        is_inside
            .map_or(state.clone(), |is_inside| self.select(is_inside, &state, &self.identity()))
    }

    /// Merges neighbouring states that one thread holds.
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

    /// Given the states of a row's last vector, merges those that follow the row's whole vectors. They
    /// make up a subtree for each bit of their number, the smallest last.
    pub fn of_tail(&mut self, mut states: Vec<State<Arg>>) -> State<Arg> {
        let (len, mut merged) = (self.code.count(ReduceCount::Len), self.identity());
        for size in (0..states.len().ilog2()).map(|bit| 1 << bit) {
            let has_subtree = self.code.snippet(Snippet::And, &[len, size.into()]);
            let mut subtree = self.in_thread(states[states.len() - size..].to_vec());
            if size > 1 {
                subtree = self.merge(&subtree, &merged);
            }
            merged = self.select(has_subtree, &subtree, &merged);
            let earlier = |pair: &[State<Arg>]| self.select(has_subtree, &pair[0], &pair[size]);
            states = states.windows(size + 1).map(earlier).collect();
        }
        merged
    }

    /// Merges an even number of states in pairs. If the first `is_right` in its pair, its partner
    /// is the state `before`, and the last is left over.
    fn paired(&mut self, before: &[Arg], states: &[State<Arg>], is_right: Arg) -> Vec<State<Arg>> {
        let pair = |at: usize| {
            let (before, own, after) =
                (if at == 0 { before } else { &states[at - 1] }, &states[at], &states[at + 1]);
            if self.reducer.is_commutative() {
                let partner = self.select(is_right, before, after);
                return self.merge(own, &partner);
            }
            let (left, right) =
                (self.select(is_right, before, own), self.select(is_right, own, after));
            self.merge(&left, &right)
        };
        (0..states.len()).step_by(2).map(pair).collect()
    }

    /// Merges the states of a chunk that are given from its element `rotation` on, and then from its
    /// start. Each level of the tree is rotated by half as much as the one below.
    pub fn rotated(&mut self, mut states: Vec<State<Arg>>, rotation: Arg) -> State<Arg> {
        for step in (0..states.len().ilog2()).map(|bit| 1 << bit) {
            let is_right = self.code.snippet(Snippet::And, &[rotation, step.into()]);
            states = self.paired(&states[states.len() - 1], &states, is_right);
        }
        states.remove(0)
    }

    /// Passes each 32-bit word of a state through `change`.
    pub fn by_word(
        &mut self,
        state: &[Arg],
        mut change: impl FnMut(&mut Builder, Arg) -> Arg,
    ) -> State<Arg> {
        let value = |at: usize| {
            let width = self.reducer.dtype_of(at).size().max(4);
            let words = pack(self.code, &[state[at]], width);
            let words: Vec<_> = words.into_iter().map(|word| change(self.code, word)).collect();
            unpack(self.code, &words, width, 1)[0]
        };
        (0..state.len()).map(value).collect()
    }

    /// Stores each word at `offset` in a buffer of its own. The buffers take `bytes` each from
    /// `start`, which is moved past them.
    pub fn store_shared(
        &mut self,
        state: &[Arg],
        wanted: Arg,
        offset: Arg,
        bytes: usize,
        start: &mut usize,
    ) {
        self.by_word(state, |code, word| {
            let [] = code.outputs(Snippet::StoreSharedIf, &[wanted, offset, (*start).into(), word]);
            *start += bytes;
            word
        });
    }

    /// Reads what [`store_shared`](Self::store_shared) stored.
    pub fn load_shared(&mut self, offset: Arg, bytes: usize, start: usize) -> State<Arg> {
        let mut buffers = (start..).step_by(bytes);
        let value = |component| {
            let width = self.reducer.dtype_of(component).size().max(4);
            let load =
                |more: usize| self.code.snippet(Snippet::LoadShared4, &[offset, more.into()]);
            let words: Vec<_> = buffers.by_ref().take(width / 4).map(load).collect();
            unpack(self.code, &words, width, 1)[0]
        };
        (0..self.reducer.components()).map(value).collect()
    }
}
