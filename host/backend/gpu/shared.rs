//! The staged operands' tiles in shared memory.

use stridewise_kernels::parts::Part;

use super::access::{load_shared, sized};
use super::kernel::{Arg, Builder};
use super::recipe::{KernelKey, Tiling};

/// The tiles lie one after another. Each holds the lines of the staging pass as its rows.
pub(super) struct Shared<'a> {
    pub key: &'a KernelKey,
    pub tiling: &'a Tiling,
}

/// A vector's place in a tile: on a line of its pass, `start + more` elements along.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub line: Arg,
    pub start: Arg,
    pub more: usize,
}

impl Spot {
    /// For a loop without tiles.
    pub const NONE: Self = Self { line: Arg::Constant(0), start: Arg::Constant(0), more: 0 };
}

impl Shared<'_> {
    fn width(&self, operand: usize) -> usize {
        self.key.input(operand).width()
    }

    /// The bytes from row to row, and the shift of `TileOffset`'s skew. A realigned vector may start on
    /// any row, so there an odd pitch spreads the banks instead.
    fn spacing(&self, operand: usize) -> [usize; 2] {
        let Tiling { stage, compute, is_realigned, .. } = self.tiling;
        let pitch = (stage.side() + usize::from(*is_realigned)) * self.width(operand);
        [pitch, if *is_realigned { 31 } else { compute.sweep.lanes.ilog2() as usize }]
    }

    /// From a row that starts a vector of the computing pass to the row `rows` later.
    fn row_bytes(&self, operand: usize, rows: usize) -> usize {
        let [pitch, skew_shift] = self.spacing(operand);
        rows * pitch + 4 * (rows >> skew_shift)
    }

    fn bytes_of<'a>(&self, operands: impl Iterator<Item = &'a usize>) -> usize {
        operands
            .map(|&operand| self.row_bytes(operand, self.tiling.compute.side()).next_multiple_of(4))
            .sum()
    }

    pub fn bytes(&self) -> usize {
        self.bytes_of(self.tiling.staged.iter())
    }

    fn start(&self, operand: usize) -> usize {
        self.bytes_of(self.tiling.staged.iter().take_while(|&&other| other != operand))
    }

    fn offset(&self, code: &mut Builder, operand: usize, row: Arg, column: Arg) -> Arg {
        let ([pitch, skew_shift], width) =
            (self.spacing(operand).map(Arg::from), self.width(operand).into());
        code.part(Part::TileOffset, &[row, column, pitch, width, skew_shift])
    }

    pub fn store(&self, code: &mut Builder, operand: usize, spot: Spot, words: &[Arg]) {
        let width = self.width(operand);
        let bytes = (self.tiling.stage.sweep.lanes * width).min(4);
        let part = sized([Part::StoreShared1, Part::StoreShared2, Part::StoreShared4], bytes);
        let offset = self.offset(code, operand, spot.line, spot.start);
        for (more, &word) in (self.start(operand) + spot.more * width..).step_by(4).zip(words) {
            let [] = code.parts(part, &[offset, more.into(), word]);
        }
    }

    pub fn load(&self, code: &mut Builder, operand: usize, spot: Spot) -> Vec<Arg> {
        let width = self.width(operand);
        let offset = self.offset(code, operand, spot.start, spot.line);
        let element = |lane: usize| {
            let first = self.start(operand) + self.row_bytes(operand, spot.more + lane);
            load_shared(code, offset, first, width)
        };
        (0..self.tiling.compute.sweep.lanes).map(element).collect()
    }
}
