//! The grid and the arguments of one launch.

use std::ops::Range;

use stridewise_kernels::parts::index::Divisor;
use stridewise_kernels::quotient::INVERSE;

use super::kernel::{Count, Param};
use super::recipe::{Form, SharedRecipe, THREADS, Teams, head, len_of, slots};
use crate::job::graph::Graph;
use crate::job::grid::Grid;
use crate::job::plan::{Arguments, Describe, Launch};
use crate::job::walk::Walk;

pub(crate) struct Config {
    pub recipe: SharedRecipe,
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
        recipe: SharedRecipe,
        teams: Teams,
        grid: &Grid,
        range: Range<usize>,
    ) -> (Self, Walk) {
        let (mut walk, outermost) = (grid.walk.clone(), grid.along().end - 1);
        let inner = grid.row_len() / walk.sizes[outermost];
        let head = range.start % inner;
        if range.start > 0 {
            for operand in &mut walk.operands {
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
        let config = Self {
            recipe,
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
        };
        (config, walk)
    }

    pub(super) fn new(recipe: SharedRecipe, walk: &Walk) -> Self {
        let len = walk.len();
        let mut launch = Self {
            recipe: recipe.clone(),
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
        match &recipe.form {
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
            Form::Folding(_) => unreachable!("folds are launched for a grid"),
        }
        launch
    }
}

impl Describe for Config {
    fn graph(&self) -> &Graph {
        &self.recipe.graph
    }

    fn strategy(&self) -> &'static str {
        match &self.recipe.form {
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
            (&self.walk.operands, |at: usize| arguments.scalars[self.scalars[at]]);
        match param {
            Param::Address { operand } => arguments.address(&operands[operand]),
            Param::Stride { operand, axis } => operands[operand].strides[axis].cast_unsigned(),
            Param::ExtraStride { operand } => operands[operand].extra.stride.cast_unsigned(),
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
            Count::Size { axis } => self.walk.sizes[axis],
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
