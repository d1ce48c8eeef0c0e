//! Emits the indices of the elements that a thread holds.

use stridewise_kernels::snippets::Snippet;

use super::args::ScanCount::{FirstBlocks, Len, Rows};
use super::layout::ScanLayout;
use super::plan::ScanPlan;
use crate::backend::gpu::emit::global::Index;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;

/// A row's number, or an index along a row, that may lie past the end.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// Always that of a real element, so that loads need no condition.
    pub index: Arg,
    /// Equal to `index` where the position is inside. It is cheaper.
    pub unchecked: Arg,
    /// None if it is known to be inside.
    pub is_inside: Option<Arg>,
}

impl Position {
    fn inside(index: Arg) -> Self {
        Self { index, unchecked: index, is_inside: None }
    }
}

impl ScanLayout {
    /// The thread's group, its warp within that, and its number among the group's lanes in that warp.
    pub(super) fn group_warp_lane(self, code: &mut Builder) -> [Arg; 3] {
        [
            code.thread_field(if self.is_along { self.lanes } else { 1 }, self.groups),
            code.thread_field(self.lane_step() * self.lanes, self.warps),
            code.thread_field(self.lane_step(), self.lanes),
        ]
    }

    pub(super) fn index(self, row: Arg, along: Arg) -> Index {
        if self.is_along { Index::new(along, row) } else { Index::new(row, along) }
    }

    /// The first row of each of a group's repeats.
    pub(super) fn own_rows(self, code: &mut Builder) -> Vec<Position> {
        let [blocks, multiplier, shift] = code.divisor(FirstBlocks);
        let is_along = usize::from(self.is_along).into();
        let [_, block] = code.outputs(Snippet::Tile, &[blocks, multiplier, shift, is_along]);
        let ([group, ..], [_, across]) = (self.group_warp_lane(code), self.vector_shape());
        let first = code.mul_add(block, self.rows(), 0.into());
        let start = code.mul_add(group, across, first);
        let row = |repeat| {
            let unchecked = code.plus(start, repeat * self.groups * across);
            if self.rows() == 1 {
                return Position::inside(unchecked);
            }
            let end = code.count(Rows);
            let [index, is_inside] = code.bounded(unchecked, end, first);
            Position { index, unchecked, is_inside: Some(is_inside) }
        };
        (0..self.repeats).map(row).collect()
    }
}

impl ScanPlan {
    /// Where a thread's vectors start, if each has `len` elements of a row.
    pub(super) fn own_vectors(
        &self,
        code: &mut Builder,
        len: usize,
        checks: bool,
    ) -> Vec<Position> {
        let layout @ ScanLayout { run_len, lanes, .. } = self.layout;
        let [_, warp, lane] = layout.group_warp_lane(code);
        let chunk = if self.is_chunked { Arg::LoopIndex } else { 0.into() };
        let start = code.mul_add(chunk, layout.chunk(), 0.into());
        let start = code.mul_add(warp, lanes * layout.held(), start);
        let start = code.mul_add(lane, run_len, start);
        let vector = |at: usize| {
            let more = at / run_len * lanes * run_len + at % run_len;
            let unchecked = code.plus(start, more);
            if !checks {
                return Position::inside(unchecked);
            }
            let end = code.count(Len);
            let last = code.plus(end, len.wrapping_neg());
            let [index, is_inside] =
                code.outputs(Snippet::Overlapped, &[start, more.into(), last, len.into()]);
            Position { index, unchecked, is_inside: Some(is_inside) }
        };
        (0..layout.held()).step_by(len).map(vector).collect()
    }
}
