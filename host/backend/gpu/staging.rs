//! Copies *slabs* of an operand into shared memory, whole vectors at a time and past the registers.
//! There threads can read them across memory's order at little cost.

use stridewise_kernels::parts::Part;

use super::access::{load_shared, select_for};
use super::kernel::{Arg, Builder, Count, Param};
use super::recipe::{LINE_BYTES, VECTOR_BYTES};
use crate::job::graph::{Graph, Input};
use crate::job::grid::Grid;
use crate::job::walk::Operand;

/// The widths of the inputs that are not spared, if there are some and all are dense over a row's first
/// two axes, with the second the nearer in memory.
pub(super) fn staged_widths(
    graph: &Graph,
    grid: &Grid,
    is_spared: impl Fn(&Operand) -> bool,
) -> Option<Vec<usize>> {
    let lines = *grid.walk.sizes[grid.along()].get(1)?;
    let inputs = graph.inputs.iter().zip(&grid.walk.operands[graph.outputs.len()..]);
    let staged = inputs.filter(|(_, operand)| !is_spared(operand)).map(|(input, operand)| {
        let dense = [lines * operand.width, operand.width].map(|bytes| bytes as i64);
        (matches!(input, Input::Memory(_)) && operand.strides[..2] == dense)
            .then_some(operand.width)
    });
    staged.collect::<Option<Vec<_>>>().filter(|widths| !widths.is_empty())
}

/// The shared memory for a slab of up to `bytes`, which keeps its place within a line of the cache.
pub(super) fn room(bytes: usize) -> usize {
    bytes.next_multiple_of(LINE_BYTES) + LINE_BYTES
}

/// Consecutive memory of an operand, which a block stages slab by slab.
pub(super) struct Run {
    pub operand: usize,
    pub width: usize,
    pub address: Arg,
    /// Its extent along the first axis.
    pub len: Arg,
    pub threads: usize,
}

/// A piece of a run, as places along the first axis, and where it goes in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Slab {
    pub start: Arg,
    pub len: Arg,
    pub offset: Arg,
}

impl Run {
    /// `offset`, moved on by `places` along the first axis.
    fn advance(&self, code: &mut Builder, offset: Arg, places: Arg) -> Arg {
        let stride = code.param(Param::Stride { operand: self.operand, axis: 0 });
        code.part(Part::Scaled, &[places, stride, offset])
    }

    fn lead(&self, code: &mut Builder) -> Arg {
        let low = code.part(Part::SplitDouble, &[self.address]);
        code.part(Part::Both, &[low, (LINE_BYTES - 1).into()])
    }

    /// Where the slab's first element of `line` is in shared memory.
    pub fn line_start(&self, code: &mut Builder, slab: Slab, line: Arg) -> Arg {
        let lead = self.lead(code);
        let first = code.part(Part::Plus, &[slab.offset, lead]);
        code.scaled(line, self.width, first)
    }

    /// Starts to copy the vectors that the slab, of up to `most_bytes`, touches and the run fills.
    pub fn fetch(&self, code: &mut Builder, slab: Slab, most_bytes: usize) {
        let [done, len, run_len] =
            [slab.start, slab.len, self.len].map(|places| self.advance(code, 0.into(), places));
        let lead = self.lead(code);
        let [place, first_room, later_room] =
            code.parts(Part::ShareOfRun, &[lead, done, len, run_len]);
        let address = code.part(Part::Advance, &[self.address, place, 1.into()]);
        let thread = code.thread(self.threads);
        let offset = code.scaled(thread, VECTOR_BYTES, slab.offset);
        for more in (0..room(most_bytes)).step_by(self.threads * VECTOR_BYTES) {
            let room = if more == 0 { first_room } else { later_room };
            let [] = code.parts(Part::StageVector, &[address, offset, more.into(), room]);
        }
    }

    /// Copies what [`fetch`](Self::fetch) leaves of the run's first slab, or of its last. Each end has
    /// a warp of its own, so that the two loads overlap.
    pub fn fetch_end(&self, code: &mut Builder, slab: Slab, is_tail: bool) {
        let start = self.line_start(code, slab, 0.into());
        let back = code.scaled(slab.start, usize::MAX, 0.into());
        let (offset, len) =
            (self.advance(code, start, back), self.advance(code, 0.into(), self.len));
        let first_thread = if is_tail { self.threads - VECTOR_BYTES } else { 0 };
        let args = [self.address, offset, len, usize::from(is_tail).into(), first_thread.into()];
        let [] = code.parts(Part::StageEnd, &args);
    }

    /// The element that is `place` along the line which starts at `offset`.
    pub fn load(&self, code: &mut Builder, offset: Arg, place: usize) -> Arg {
        let offset = self.advance(code, offset, place.into());
        load_shared(code, offset, 0, self.width)
    }

    /// For a slab of whole lines, `count` elements from `index` in their logical order. No line may be
    /// shorter than that. After the last line they are other elements of the slab.
    pub fn load_in_order(
        &self,
        code: &mut Builder,
        slab: Slab,
        index: Arg,
        count: usize,
    ) -> Vec<Arg> {
        let [line_len, multiplier, shift] = code.divisor(Count::Size { axis: 0 });
        let [line, place] = code.parts(Part::Split, &[index, line_len, multiplier, shift]);
        let [left, before_next] = [[place, line_len], [line_len, place]]
            .map(|[taken, from]| code.scaled(taken, usize::MAX, from));
        let [own, next] = [(0, place), (1, before_next)].map(|(more, place)| {
            let line = code.plus(line, more);
            let start = self.line_start(code, slab, line);
            self.advance(code, start, place)
        });
        let element = |more: usize| {
            let [_, is_in_line] = code.parts(Part::Confined, &[more.into(), left, 0.into()]);
            let [start] = code.call(select_for(4), &[is_in_line, own, next]);
            self.load(code, start, more)
        };
        (0..count).map(element).collect()
    }
}

/// Waits until the block's slabs are whole.
pub(super) fn await_slabs(code: &mut Builder) {
    let [] = code.parts(Part::AwaitCopies, &[]);
    let [] = code.parts(Part::Barrier, &[0.into()]);
}
