//! Fills the holes of the streaming loop. A block takes a *window* of each line of a group, and stages
//! one slab of it while each thread folds its line's share of the slab before.
//!
//! The threads keep in step, so each starts at another place in the row's tree. It therefore carries
//! the last whole subtree of each level on to its next step. A window is as long as a chunk or up to
//! twice that, and so its ends cut chunks in two. Such a chunk is written as *pieces*: the first
//! element after the cut, and at each level the partner of the subtree that holds it.

use stridewise_kernels::parts::Part;

use super::access::{Accessor, Index};
use super::arithmetic::{self, operands};
use super::kernel::{Arg, Builder, Call, Count, Kernel, Param};
use super::recipe::{LEAN_THREADS, Recipe, Streaming, Streams};
use super::staging::{Run, Slab, await_slabs};
use super::tree::{Tree, is_zero};
use crate::job::fold::State;
use crate::job::graph::{Value, Work};

pub(super) fn compose(recipe: &Recipe, streaming: &Streaming) -> Kernel {
    let (mut code, streams) = (Builder::default(), streaming.streams);
    let holes = [
        Hole::new(&mut code, recipe, streaming).prepare(),
        Hole::new(&mut code, recipe, streaming).step(),
        Hole::new(&mut code, recipe, streaming).finish(),
    ];
    let [windows, multiplier, shift] = code.divisor(Count::FirstTiles);
    let args = [windows, multiplier, shift, code.count(Count::Line), streams.depth.into()];
    let widths: Vec<_> =
        staged(recipe, streaming).map(|input| recipe.input(input).width()).collect();
    let shared_bytes = streams.shared_bytes(&recipe.graph, &widths);
    Kernel {
        resident_blocks: Some(LEAN_THREADS / streams.threads),
        ..code.finish(Part::StreamLoop, &args, holes, shared_bytes, streams.threads)
    }
}

/// The operands that move along a line.
fn staged(recipe: &Recipe, streaming: &Streaming) -> impl Iterator<Item = usize> {
    let accesses = &streaming.sweep.accesses;
    (recipe.graph.outputs.len()..accesses.len()).filter(|&at| accesses[at].moving_axes & 1 == 1)
}

/// What a thread keeps of a fold, in shared memory between steps.
#[derive(Clone, Copy)]
enum Kept {
    /// The window's first element.
    First,
    /// At this level, the subtree after the one that holds that element.
    Second(usize),
    /// At this level, the last whole subtree so far.
    Last(usize),
}

/// A new state for what is kept, which counts if the condition is not 0.
type Update = (Kept, Arg, State<Arg>);

/// A fold's part of shared memory, from `start`.
struct Memory<'a> {
    tree: Tree<'a>,
    streams: Streams,
    start: usize,
}

impl Memory<'_> {
    /// The thread's offset on each board, the size of one, and the start of the first for `kept`.
    fn place(&mut self, kept: Kept) -> (Arg, usize, usize) {
        let slot = match kept {
            Kept::First => 0,
            Kept::Second(level) => 2 * level + 1,
            Kept::Last(level) => 2 * level + 2,
        };
        let (threads, bytes) = (self.streams.threads, self.tree.fold.dtype.size().max(4));
        let thread = self.tree.code.thread(threads);
        (
            self.tree.code.scaled(thread, 4, 0.into()),
            4 * threads,
            self.start + slot * threads * bytes,
        )
    }

    fn read(&mut self, kept: Kept) -> State<Arg> {
        let (offset, bytes, start) = self.place(kept);
        self.tree.posted(offset, bytes, start)
    }

    fn write(&mut self, (kept, wanted, state): &Update) {
        let (offset, bytes, mut start) = self.place(*kept);
        self.tree.post_words(state, *wanted, offset, bytes, &mut start);
    }

    /// Folds the `states` of a step from `start` of a window from `first`. The window may `end` in it.
    fn updates(
        &mut self,
        mut states: Vec<State<Arg>>,
        [first, start]: [Arg; 2],
        end: Option<Arg>,
    ) -> Vec<Update> {
        let Streams { depth, levels, .. } = self.streams;
        let (mut updates, step_end) = (Vec::new(), self.tree.code.plus(start, depth));
        for level in 0..=levels {
            let second = usize::from(states.len() > 1);
            let args = [first, start, end.unwrap_or(step_end), level.into(), second.into()];
            let [is_right, whole, is_second] = self.tree.code.parts(Part::Subtrees, &args);
            if level == 0 {
                updates.push((Kept::First, is_second, states[0].clone()));
            }
            updates.push((Kept::Second(level), is_second, states[second].clone()));
            if level == levels {
                break;
            }
            let before = self.read(Kept::Last(level));
            let (wanted, last) = match (end, &states[..]) {
                (_, [only]) => (whole, only.clone()),
                (None, _) => (1.into(), states[states.len() - 1].clone()),
                (Some(_), _) => (
                    1.into(),
                    self.tree.picked([vec![before.clone()], states.clone()].concat(), whole),
                ),
            };
            updates.push((Kept::Last(level), wanted, last));
            // A lone subtree can complete a pair only as its right half.
            states = match &states[..] {
                [only] => vec![self.tree.merge(&before, only)],
                _ => self.tree.paired(&before, &states, is_right),
            };
        }
        updates
    }
}

struct Hole<'a> {
    code: &'a mut Builder,
    recipe: &'a Recipe,
    streaming: &'a Streaming,
    row: Arg,
    /// The thread's line in the group, and whether it has one. Else it repeats the first.
    line: Arg,
    has_line: Arg,
    /// Where that line's window starts in the row, and its length.
    first: Arg,
    len: Arg,
    /// Each staged operand's window, and the start of its two slabs in shared memory.
    runs: Vec<(Run, usize)>,
    /// What those take in all.
    slab_bytes: usize,
}

impl<'a> Hole<'a> {
    fn new(code: &'a mut Builder, recipe: &'a Recipe, streaming: &'a Streaming) -> Self {
        let ([windows, multiplier, shift], line_len) =
            (code.divisor(Count::FirstTiles), code.count(Count::Line));
        let [group, start, len] = code.parts(Part::Window, &[windows, multiplier, shift, line_len]);
        let [groups, multiplier, shift] = code.divisor(Count::LineGroups);
        let [row, group] = code.parts(Part::Split, &[group, groups, multiplier, shift]);
        let (threads, lines) = (streaming.streams.threads, code.count(Count::Size { axis: 1 }));
        let thread = code.thread(threads);
        let [line, has_line] = code.parts(Part::Confined, &[thread, lines, 0.into()]);
        let [corner, first] = [0.into(), line].map(|line| {
            let in_row = code.part(Part::Scaled, &[group, lines, line]);
            code.part(Part::Scaled, &[in_row, line_len, start])
        });
        let (mut runs, mut slab_bytes) = (Vec::new(), 0);
        for operand in staged(recipe, streaming) {
            let accessor = Accessor::new(recipe, &streaming.sweep, operand);
            let (address, width) =
                (accessor.address(code, Index::new(corner, row)), recipe.input(operand).width());
            runs.push((Run { operand, width, address, len, threads }, slab_bytes));
            slab_bytes += 2 * streaming.streams.room(width);
        }
        Self { code, recipe, streaming, row, line, has_line, first, len, runs, slab_bytes }
    }

    /// Calls `visit` with each run's slab from `start`. Steps take the two places for it in turn.
    fn for_slabs(&mut self, start: Arg, mut visit: impl FnMut(&mut Builder, &Run, Slab)) {
        let streams @ Streams { depth, .. } = self.streaming.streams;
        let turn = self.code.part(Part::Both, &[start, depth.into()]);
        for (run, first) in &self.runs {
            let offset = self.code.scaled(turn, streams.room(run.width) / depth, (*first).into());
            visit(self.code, run, Slab { start, len: depth.into(), offset });
        }
    }

    fn fetch(&mut self, start: Arg) {
        let Streams { threads, depth, .. } = self.streaming.streams;
        self.for_slabs(start, |code, run, slab| run.fetch(code, slab, depth * threads * run.width));
    }

    /// That of the fold which is `step`.
    fn memory(&mut self, step: usize) -> Memory<'_> {
        let (streams, mut start) = (self.streaming.streams, self.slab_bytes);
        for (own, fold) in self.recipe.graph.folds() {
            if own == step {
                return Memory { tree: Tree { code: self.code, fold }, streams, start };
            }
            start += streams.kept_bytes(fold);
        }
        unreachable!("the step is a fold")
    }

    fn prepare(mut self) -> Vec<Call> {
        self.fetch(0.into());
        self.for_slabs(0.into(), |code, run, slab| run.fetch_end(code, slab, false));
        let levels = self.streaming.streams.levels;
        for (step, _) in self.recipe.graph.folds() {
            let mut memory = self.memory(step);
            for kept in (0..=levels).map(Kept::Second).chain((0..levels).map(Kept::Last)) {
                memory.write(&(kept, 1.into(), memory.tree.identity()));
            }
        }
        self.code.take_hole()
    }

    fn step(mut self) -> Vec<Call> {
        await_slabs(self.code);
        let next = self.code.plus(Arg::Hole, self.streaming.streams.depth);
        self.fetch(next);
        for (step, updates) in self.fold_slab(None) {
            let mut memory = self.memory(step);
            updates.iter().for_each(|update| memory.write(update));
        }
        self.code.take_hole()
    }

    fn finish(mut self) -> Vec<Call> {
        self.for_slabs(Arg::Hole, |code, run, slab| run.fetch_end(code, slab, true));
        await_slabs(self.code);
        let end = self.code.part(Part::Plus, &[self.first, self.len]);
        for (step, updates) in self.fold_slab(Some(end)) {
            for (kept, wanted, state) in updates {
                let mut memory = self.memory(step);
                let old = memory.read(kept);
                let state = memory.tree.select(wanted, &state, &old);
                self.store(step, kept, &state, end);
            }
        }
        self.code.take_hole()
    }

    /// Runs the graph on the thread's share of the slab. Past the window's `end` that holds elements of
    /// an earlier slab, which reach only subtrees that are not whole.
    fn fold_slab(&mut self, end: Option<Arg>) -> Vec<(usize, Vec<Update>)> {
        let (recipe, Streaming { streams, sweep }) = (self.recipe, self.streaming);
        let (graph, line) = (&recipe.graph, self.line);
        let number = |operand: usize| graph.number(Value::Input(operand - graph.outputs.len()));
        let mut values = vec![Vec::new(); graph.value_count()];
        self.for_slabs(Arg::Hole, |code, run, slab| {
            let start = run.line_start(code, slab, line);
            values[number(run.operand)] =
                (0..streams.depth).map(|place| run.load(code, start, place)).collect();
        });
        for operand in graph.outputs.len()..sweep.accesses.len() {
            if values[number(operand)].is_empty() {
                let index = Index::new(self.first, self.row);
                let element = Accessor::new(recipe, sweep, operand).load(self.code, index);
                values[number(operand)] = element.repeat(streams.depth);
            }
        }
        for scalar in 0..graph.scalars.len() {
            values[graph.number(Value::Scalar(scalar))] =
                vec![self.code.param(Param::Scalar(scalar)); streams.depth];
        }
        let places = [self.first, self.code.part(Part::Plus, &[self.first, Arg::Hole])];
        let mut updates = Vec::new();
        for (place, step) in graph.steps.iter().enumerate() {
            if let Work::Fold(..) = step.work {
                let elements = operands(self.code, graph, &step.args, &values).remove(0);
                let states = elements.chunks(1).map(State::from).collect();
                updates.push((place, self.memory(place).updates(states, places, end)));
            } else {
                values[graph.number(Value::Step(place))] =
                    arithmetic::step(self.code, recipe, sweep, step, &values);
            }
        }
        updates
    }

    /// Writes the piece that `kept` is, if the cut at that end of the window leaves it on this side. A
    /// chunk that is not cut, or that the row's end cuts, is made up with identities.
    fn store(&mut self, step: usize, kept: Kept, state: &[Arg], end: Arg) {
        let (levels, row_len) = (self.streaming.streams.levels, self.code.count(Count::Side(0)));
        let [opening, closing, has_whole, is_cut_short] =
            self.code.parts(Part::Borders, &[self.first, end, row_len, levels.into()]);
        let identity = self.memory(step).tree.identity();
        let mut is_right = |index, level: usize| {
            self.code.part(Part::Subtrees, &[index, index, index, level.into(), 0.into()])
        };
        match kept {
            Kept::First => {
                self.store_piece(step, opening, 0, 1.into(), state);
                self.store_piece(step, closing, 0, is_cut_short, &identity);
            }
            Kept::Second(level) if level == levels => {
                let whole = self.code.plus(opening, 1);
                for piece in 0..=levels {
                    let state = if piece == 0 { state } else { &identity };
                    self.store_piece(step, whole, piece, has_whole, state);
                }
            }
            Kept::Second(level) => {
                let is_right = is_right(self.first, level);
                let is_left = is_zero(self.code, is_right);
                self.store_piece(step, opening, level + 1, is_left, state);
            }
            Kept::Last(level) => {
                let is_right = is_right(end, level);
                let state = self.memory(step).tree.select(is_right, state, &identity);
                let wanted = self.code.part(Part::Either, &[is_right, is_cut_short]);
                self.store_piece(step, closing, level + 1, wanted, &state);
            }
        }
    }

    fn store_piece(&mut self, step: usize, chunk: Arg, piece: usize, wanted: Arg, state: &[Arg]) {
        let outputs = &self.recipe.graph.outputs;
        let output = outputs.iter().position(|&value| value == Value::Step(step));
        let chunks = self.code.count(Count::Chunks);
        let index = Index {
            chunk: Some(self.code.scaled(chunks, piece, chunk)),
            ..Index::new(0.into(), self.row)
        };
        let wanted = self.code.all([Some(wanted), Some(self.has_line)]);
        Accessor::new(self.recipe, &self.streaming.sweep, output.expect("each fold is written"))
            .store(self.code, index, wanted, state.to_vec());
    }
}
