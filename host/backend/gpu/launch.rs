//! The matrix and the arguments of one launch.

use std::ops::Range;

use stridewise_kernels::parts::index::Divisor;
use stridewise_kernels::quotient::INVERSE;

use super::kernel::{Count, Param};
use super::recipe::{Form, SharedKey, THREADS, Teams, head, len_of, slots};
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::plan::{Arguments, Describe, Launch};
use crate::job::reduce::rows::RowMatrix;

pub(crate) struct Config {
    pub key: SharedKey,
    pub blocks: usize,
    pub threads: usize,
    is_across_first: bool,
    len: usize,
    line: usize,
    line_groups: usize,
    head: usize,
    whole_blocks: usize,
    /// The matrix's width and height, in elements and in tiles.
    sides: [usize; 2],
    tiles: [usize; 2],
}

impl Config {
    /// For the places `range` of each row, which must start a chunk.
    pub(super) fn window(
        key: SharedKey,
        teams: Teams,
        matrix: &RowMatrix,
        range: Range<usize>,
    ) -> (Self, IterSpace) {
        let (mut space, outermost) = (matrix.space.clone(), matrix.along().end - 1);
        let inner = matrix.row_len() / space.sizes[outermost];
        let head = range.start % inner;
        if range.start > 0 {
            for operand in &mut space.operands {
                operand.advance(outermost, range.start / inner);
                operand.skip_chunks(range.start / teams.chunk());
            }
        }
        let line = teams.line_len(matrix);
        let mut line_groups = range.len() / line;
        let [blocks_in_row, whole_blocks] = if teams.abreast > 0 {
            line_groups = line_groups.div_ceil(teams.abreast);
            teams.stretches(line).map(|stretches| stretches * line_groups)
        } else {
            [range.len().div_ceil(teams.chunk()), range.len() / teams.chunk()]
        };
        let tiles = [blocks_in_row, matrix.rows().div_ceil(teams.rows())];
        let config = Self {
            key,
            blocks: tiles[0] * tiles[1],
            threads: teams.threads(),
            is_across_first: teams.is_along,
            len: range.len(),
            line,
            line_groups,
            head,
            whole_blocks,
            sides: [head + range.len(), matrix.rows()],
            tiles,
        };
        (config, space)
    }

    pub(super) fn new(key: SharedKey, space: &IterSpace) -> Self {
        let len = space.len();
        let mut launch = Self {
            key: key.clone(),
            threads: THREADS,
            is_across_first: true,
            blocks: 0,
            len,
            line: 1,
            line_groups: 1,
            head: 0,
            whole_blocks: 0,
            sides: [1; 2],
            tiles: [1; 2],
        };
        match &key.form {
            Form::Flat(sweep) => {
                let block_len = THREADS * sweep.lanes * sweep.unroll;
                // With one element a thread, the element blocks do everything.
                if block_len > THREADS {
                    launch.head = head(space, sweep.lanes);
                    launch.whole_blocks = (len - launch.head) / block_len;
                }
                launch.blocks =
                    launch.whole_blocks + (len - launch.whole_blocks * block_len).div_ceil(THREADS);
            }
            Form::Realigned(sweep) => {
                (launch.sides[0], launch.line) =
                    (space.sizes[0], slots(space.sizes[0], sweep.lanes));
                launch.len = len / space.sizes[0] * launch.line;
                launch.blocks = launch.len.div_ceil(THREADS);
            }
            Form::Tiled(tiling) => {
                let passes = [&tiling.compute, &tiling.stage];
                launch.sides = passes.map(|pass| len_of(space, &pass.sweep.minor));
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
            Form::Folding(_) => unreachable!("folds are launched for a matrix"),
        }
        launch
    }
}

impl Describe for Config {
    fn graph(&self) -> &Graph {
        &self.key.graph
    }

    fn strategy(&self) -> &'static str {
        match &self.key.form {
            Form::Flat(_) | Form::Realigned(_) => "map",
            Form::Tiled(_) => "transpose",
            Form::Folding(folding) if folding.teams.line_rank > 0 => "reduce interleaved",
            Form::Folding(folding) if folding.teams.is_along => "reduce rows",
            Form::Folding(_) => "reduce columns",
        }
    }
}

impl Launch<Config> {
    /// The value of a kernel's parameter. `error_record` is where it may report a bad index.
    pub fn argument(&self, param: Param, arguments: &Arguments, error_record: u64) -> u64 {
        let (operands, scalar) =
            (&self.space.operands, |at: usize| arguments.scalars[self.scalars[at]]);
        match param {
            Param::Address { operand } => arguments.address(&operands[operand]),
            Param::Stride { operand, axis } => operands[operand].strides[axis].cast_unsigned(),
            Param::ExtraStride { operand } => operands[operand].extra.stride().cast_unsigned(),
            Param::Setting { operand, place } => arguments.settings(&operands[operand])[place],
            Param::Scalar(at) => scalar(at),
            Param::Inverse(at, dtype) => INVERSE.function(dtype).call(&[scalar(at)]),
            Param::ErrorRecord => error_record,
            Param::Count(count) => self.count(count).into(),
            Param::Multiplier(count) => Divisor::new(self.count(count)).multiplier.into(),
            Param::Shift(count) => Divisor::new(self.count(count)).shift.into(),
        }
    }

    fn count(&self, count: Count) -> u32 {
        let config = &self.config;
        let count = match count {
            Count::Size { axis } => self.space.sizes[axis],
            Count::Len => config.len,
            Count::Line => config.line,
            Count::Lines => config.len / config.line,
            Count::LineGroups => config.line_groups,
            Count::Head => config.head,
            Count::WholeBlocks => config.whole_blocks,
            Count::Side(way) => config.sides[way],
            Count::FirstTiles => config.tiles[usize::from(!config.is_across_first)],
            Count::IsAcrossFirst => config.is_across_first.into(),
        };
        u32::try_from(count).expect("a piece has fewer than 2^31 elements")
    }
}
