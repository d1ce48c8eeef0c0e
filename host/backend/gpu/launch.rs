//! The grid and the arguments of one launch.

use std::borrow::Cow;
use std::ops::Range;

use stridewise_kernels::parts::index::Divisor;
use stridewise_kernels::quotient::INVERSE;

use super::kernel::{Count, Param};
use super::recipe::{Form, Streams, THREADS, Teams, head, len_of, slots};
use crate::job::grid::Grid;
use crate::job::walk::Walk;

pub(crate) struct Launch<'a> {
    pub walk: Cow<'a, Walk>,
    pub(super) scalars: Cow<'a, [u64]>,
    pub blocks: usize,
    pub threads: usize,
    is_across_first: bool,
    len: usize,
    line: usize,
    line_groups: usize,
    chunks: usize,
    head: usize,
    whole_blocks: usize,
    /// The matrix's width and height, in elements and in tiles.
    sides: [usize; 2],
    tiles: [usize; 2],
}

impl<'a> Launch<'a> {
    /// For the places `range` of each row, which must start a chunk.
    pub(super) fn window(
        teams: Teams,
        grid: &'a Grid,
        scalars: &'a [u64],
        range: Range<usize>,
    ) -> Self {
        let (mut walk, outermost) = (Cow::Borrowed(&grid.walk), grid.along().end - 1);
        let inner = grid.row_len() / walk.sizes[outermost];
        let head = range.start % inner;
        if range.start > 0 {
            for operand in &mut walk.to_mut().operands {
                operand.advance(outermost, range.start / inner);
                operand.skip_chunks(range.start / teams.chunk());
            }
        }
        let line = teams.line_len(grid);
        let mut line_groups = range.len() / line;
        let [blocks_in_row, whole_blocks] = if teams.abreast > 0 {
            line_groups = line_groups.div_ceil(teams.abreast);
            teams.stretches(line).map(|stretches| stretches * line_groups)
        } else {
            [range.len().div_ceil(teams.chunk()), range.len() / teams.chunk()]
        };
        let tiles = [blocks_in_row, grid.rows().div_ceil(teams.rows())];
        Self {
            walk,
            blocks: tiles[0] * tiles[1],
            threads: teams.threads(),
            is_across_first: teams.is_along,
            len: range.len(),
            line,
            line_groups,
            head,
            whole_blocks,
            sides: [head + range.len(), grid.rows()],
            tiles,
            ..Self::empty(&grid.walk, scalars)
        }
    }

    /// For whole rows, each line of which has so many `windows`.
    pub(super) fn streamed(
        streams: Streams,
        windows: usize,
        grid: &'a Grid,
        scalars: &'a [u64],
    ) -> Self {
        let (len, line) = (grid.row_len(), grid.walk.sizes[0]);
        let line_groups = len / (line * grid.walk.sizes[1]);
        let tiles = [windows, line_groups * grid.rows()];
        Self {
            blocks: tiles[0] * tiles[1],
            threads: streams.threads,
            line,
            line_groups,
            chunks: len.div_ceil(1 << streams.levels),
            sides: [len, grid.rows()],
            tiles,
            ..Self::empty(&grid.walk, scalars)
        }
    }

    fn empty(walk: &'a Walk, scalars: &'a [u64]) -> Self {
        Self {
            walk: Cow::Borrowed(walk),
            scalars: scalars.into(),
            threads: THREADS,
            is_across_first: true,
            blocks: 0,
            len: 0,
            line: 1,
            line_groups: 1,
            chunks: 1,
            head: 0,
            whole_blocks: 0,
            sides: [1; 2],
            tiles: [1; 2],
        }
    }

    pub(super) fn new(form: &Form, walk: &'a Walk, scalars: &'a [u64]) -> Self {
        let len = walk.len();
        let mut launch = Self { len, ..Self::empty(walk, scalars) };
        match form {
            Form::Flat(sweep) => {
                let block_len = THREADS * sweep.lanes * sweep.unroll;
                // With one element a thread, the element blocks do everything.
                if block_len > THREADS {
                    launch.head = head(walk, sweep.lanes);
                    launch.whole_blocks = (len - launch.head) / block_len;
                }
                launch.blocks =
                    launch.whole_blocks + (len - launch.whole_blocks * block_len).div_ceil(THREADS);
            }
            Form::Realigned(sweep) => {
                (launch.sides[0], launch.line) = (walk.sizes[0], slots(walk.sizes[0], sweep.lanes));
                launch.len = len / walk.sizes[0] * launch.line;
                launch.blocks = launch.len.div_ceil(THREADS);
            }
            Form::Tiled(tiling) => {
                let passes = [&tiling.compute, &tiling.stage];
                launch.sides = passes.map(|pass| len_of(walk, &pass.sweep.minor));
                launch.tiles = [0, 1].map(|way| launch.sides[way].div_ceil(passes[way].side()));
                if tiling.is_realigned {
                    launch.line = slots(launch.sides[0], tiling.compute.sweep.lanes);
                    launch.tiles[0] = launch.line.div_ceil(tiling.compute.across - 1);
                }
                launch.blocks = launch.tiles[0] * launch.tiles[1];
                // Going across writes the output in order, which is quicker. But where columns are
                // much the shorter, going down keeps tiles that share cache lines close in time.
                launch.is_across_first = launch.tiles[0] <= 4 * launch.tiles[1];
            }
            Form::Folding(_) | Form::Streaming(_) => unreachable!("folds are launched for a grid"),
        }
        launch
    }

    /// The same grid over other operands, which must be laid out and aligned like its own.
    pub(super) fn over<'b>(&self, walk: Walk, scalars: Cow<'b, [u64]>) -> Launch<'b> {
        Launch { walk: Cow::Owned(walk), scalars, ..*self }
    }

    pub fn argument(&self, param: Param) -> u64 {
        let operands = &self.walk.operands;
        match param {
            Param::Address { operand } => operands[operand].address,
            Param::Stride { operand, axis } => operands[operand].strides[axis].cast_unsigned(),
            Param::ExtraStride { operand } => operands[operand].extra.stride.cast_unsigned(),
            Param::Setting { operand, place } => operands[operand].settings[place],
            Param::Scalar(scalar) => self.scalars[scalar],
            Param::Inverse(scalar, dtype) => INVERSE.function(dtype).call(&[self.scalars[scalar]]),
            Param::Count(count) => self.count(count).into(),
            Param::Multiplier(count) => Divisor::new(self.count(count)).multiplier.into(),
            Param::Shift(count) => Divisor::new(self.count(count)).shift.into(),
        }
    }

    fn count(&self, count: Count) -> u32 {
        let count = match count {
            Count::Size { axis } => self.walk.sizes[axis],
            Count::Len => self.len,
            Count::Line => self.line,
            Count::Lines => self.len / self.line,
            Count::LineGroups => self.line_groups,
            Count::Chunks => self.chunks,
            Count::Head => self.head,
            Count::WholeBlocks => self.whole_blocks,
            Count::Side(way) => self.sides[way],
            Count::FirstTiles => self.tiles[usize::from(!self.is_across_first)],
            Count::IsAcrossFirst => self.is_across_first.into(),
        };
        u32::try_from(count).expect("a piece has fewer than 2^31 elements")
    }
}
