//! The transposed operands' tiles in shared memory.

use stridewise_kernels::snippets::Snippet;

use super::plan::TransposePlan;
use crate::backend::gpu::emit::words::{load_shared, sized};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;
use crate::job::graph::Graph;

/// The tiles lie one after another. In each, the elements along y are consecutive.
pub(super) struct SharedTiles<'a> {
    pub graph: &'a Graph,
    pub plan: &'a TransposePlan,
}

/// Where a vector is in a tile: on a run of its phase, `start + more` elements along.
#[derive(Clone, Copy)]
pub(super) struct TileCoord {
    pub run: Arg,
    pub start: Arg,
    pub more: usize,
}

impl SharedTiles<'_> {
    fn width(&self, operand: usize) -> usize {
        self.graph.operand(operand).width()
    }

    /// The bytes from one x to the next, and the shift of `TileOffset`'s skew. A realigned vector
    /// may start on any x, so there an odd pitch spreads the banks instead.
    fn spacing(&self, operand: usize) -> [usize; 2] {
        let TransposePlan { copy, compute, is_realigned, .. } = self.plan;
        let pitch = (copy.side() + usize::from(*is_realigned)) * self.width(operand);
        [pitch, if *is_realigned { 31 } else { compute.pattern.vector_len.ilog2() as usize }]
    }

    /// The bytes from an x that starts a vector of the computing phase to the x `steps` later.
    fn x_bytes(&self, operand: usize, steps: usize) -> usize {
        let [pitch, skew_shift] = self.spacing(operand);
        steps * pitch + 4 * (steps >> skew_shift)
    }

    fn bytes_of<'a>(&self, operands: impl Iterator<Item = &'a usize>) -> usize {
        operands
            .map(|&operand| self.x_bytes(operand, self.plan.compute.side()).next_multiple_of(4))
            .sum()
    }

    pub fn bytes(&self) -> usize {
        self.bytes_of(self.plan.tiled.iter())
    }

    fn start(&self, operand: usize) -> usize {
        self.bytes_of(self.plan.tiled.iter().take_while(|&&other| other != operand))
    }

    fn offset(&self, code: &mut Builder, operand: usize, x: Arg, y: Arg) -> Arg {
        let ([pitch, skew_shift], width) =
            (self.spacing(operand).map(Arg::from), self.width(operand).into());
        code.snippet(Snippet::TileOffset, &[x, y, pitch, width, skew_shift])
    }

    pub fn store(&self, code: &mut Builder, operand: usize, coord: TileCoord, words: &[Arg]) {
        let width = self.width(operand);
        let bytes = (self.plan.copy.pattern.vector_len * width).min(4);
        let store =
            sized([Snippet::StoreShared1, Snippet::StoreShared2, Snippet::StoreShared4], bytes);
        let offset = self.offset(code, operand, coord.run, coord.start);
        for (more, &word) in (self.start(operand) + coord.more * width..).step_by(4).zip(words) {
            let [] = code.outputs(store, &[offset, more.into(), word]);
        }
    }

    pub fn load(&self, code: &mut Builder, operand: usize, coord: TileCoord) -> Vec<Arg> {
        let width = self.width(operand);
        let offset = self.offset(code, operand, coord.start, coord.run);
        let element = |at: usize| {
            let first = self.start(operand) + self.x_bytes(operand, coord.more + at);
            load_shared(code, offset, first, width)
        };
        (0..self.plan.compute.pattern.vector_len).map(element).collect()
    }
}
