//! The grid and the arguments of one launch.

use stridewise_kernels::parts::index::Divisor;

use super::kernel::{Count, Param};
use super::recipe::{Form, THREADS, head, len_of};
use crate::job::walk::Walk;

#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub walk: &'a Walk,
    scalars: &'a [u64],
    pub blocks: usize,
    head: usize,
    whole_blocks: usize,
    /// The tiled matrix's width and height, in elements and in tiles.
    sides: [usize; 2],
    tiles: [usize; 2],
}

impl<'a> Launch<'a> {
    pub const THREADS: usize = THREADS;

    pub(super) fn new(form: &Form, walk: &'a Walk, scalars: &'a [u64]) -> Self {
        let len = walk.len();
        let mut launch = Self {
            walk,
            scalars,
            blocks: 0,
            head: 0,
            whole_blocks: 0,
            sides: [1; 2],
            tiles: [1; 2],
        };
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
            Form::Tiled(tiling) => {
                let passes = [&tiling.compute, &tiling.stage];
                launch.sides = passes.map(|pass| len_of(walk, &pass.sweep.minor));
                launch.tiles = [0, 1].map(|way| launch.sides[way].div_ceil(passes[way].side()));
                launch.blocks = launch.tiles[0] * launch.tiles[1];
            }
        }
        launch
    }

    pub fn argument(&self, param: Param) -> u64 {
        let operands = &self.walk.operands;
        match param {
            Param::Address { operand } => operands[operand].address,
            Param::Stride { operand, axis } => operands[operand].strides[axis].cast_unsigned(),
            Param::Setting { operand, place } => operands[operand].settings[place],
            Param::Scalar(scalar) => self.scalars[scalar],
            Param::Count(count) => self.count(count).into(),
            Param::Multiplier(count) => Divisor::new(self.count(count)).multiplier.into(),
            Param::Shift(count) => Divisor::new(self.count(count)).shift.into(),
        }
    }

    /// Going across writes the output in order, which is quicker. But where columns are much the
    /// shorter, going down keeps tiles that share cache lines close in time.
    fn is_across_first(&self) -> bool {
        self.tiles[0] <= 4 * self.tiles[1]
    }

    fn count(&self, count: Count) -> u32 {
        let count = match count {
            Count::Size { axis } => self.walk.sizes[axis],
            Count::Len => self.walk.len(),
            Count::Head => self.head,
            Count::WholeBlocks => self.whole_blocks,
            Count::Side(way) => self.sides[way],
            Count::FirstTiles => self.tiles[usize::from(!self.is_across_first())],
            Count::IsAcrossFirst => self.is_across_first().into(),
        };
        u32::try_from(count).expect("a piece has fewer than 2^31 elements")
    }
}
