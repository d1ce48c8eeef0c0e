//! A job with reductions, seen as a matrix: a number of rows, and the elements along each.

use std::ops::Range;

use crate::base::layout::Shape;
use crate::job::graph::Graph;
use crate::job::iter_space::{IterSpace, joined};
use crate::job::operand::Operand;
use crate::job::{Job, Kind};

/// With fewer bytes than this in a run, neighbouring rows are nearer than the row's next run.
const SHORT_RUN_BYTES: usize = 32;

#[derive(Clone)]
pub(crate) struct RowMatrix {
    /// The axes along a row come first, in their logical order and direction if that matters to a
    /// reduction. Those across the rows follow. Each group has at least one axis.
    pub space: IterSpace,
    along_rank: usize,
    /// The operand that holds the most memory, which is therefore read or written in order.
    #[cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]
    pub dominant: usize,
    /// Whether the dominant operand's neighbours in memory are in one row.
    pub is_along: bool,
}

impl Job {
    pub(super) fn reduced_axes(&self) -> u64 {
        if let Kind::Reduce { axes } | Kind::Scan { axes } = self.kind { axes } else { 0 }
    }

    pub(super) fn is_reduced(&self, axis: usize) -> bool {
        self.reduced_axes() >> axis & 1 == 1
    }

    /// Whether the operand is the same all along each row.
    pub(super) fn is_per_row(&self, operand: &Operand) -> bool {
        (0..self.shape.len()).all(|axis| !self.is_reduced(axis) || operand.strides[axis] == 0)
    }

    /// The shape with one point for each row.
    pub(super) fn shape_of_rows(&self) -> Shape {
        let size = |axis| if self.is_reduced(axis) { 1 } else { self.shape[axis] };
        (0..self.shape.len()).map(size).collect()
    }

    /// How many of the job's points the operand tells apart.
    pub(super) fn elements_of(&self, operand: &Operand) -> usize {
        let moving = self.shape.iter().zip(&operand.strides).filter(|axis| *axis.1 != 0);
        moving.map(|axis| axis.0).product()
    }

    /// The first of the operands that hold the most memory. If that has only a value for each row, as
    /// the distances between two sets of points do, one that is read all along each row matters more.
    pub(super) fn dominant(&self) -> usize {
        let weight = |&index: &usize| {
            (self.elements_of(&self.operands[index]), self.graph.operand(index).is_memory())
        };
        let all = (0..self.operands.len()).rev();
        let Some(largest) = all.clone().max_by_key(weight) else { return 0 };
        let nearest = self.axes_in(&self.operands[largest]).first().copied();
        let Some(nearest) = nearest.filter(|_| self.is_per_row(&self.operands[largest])) else {
            return largest;
        };
        let busy = all.filter(|&index| {
            let operand = &self.operands[index];
            weight(&index).1 && !self.is_per_row(operand) && operand.strides[nearest] != 0
        });
        busy.max_by_key(weight).unwrap_or(largest)
    }

    /// The axes that have several indices, from the dominant operand's nearest in memory.
    pub(super) fn axes_by_distance(&self) -> Shape {
        self.axes_in(&self.operands[self.dominant()])
    }

    fn axes_in(&self, operand: &Operand) -> Shape {
        let mut axes: Shape =
            (0..self.shape.len()).rev().filter(|&axis| self.shape[axis] > 1).collect();
        axes.sort_by_key(|&axis| operand.strides[axis].unsigned_abs().wrapping_sub(1));
        axes
    }

    pub(super) fn is_ordered(&self) -> bool {
        matches!(self.kind, Kind::Scan { .. })
            || self.graph.reductions().any(|(_, reducer)| reducer.is_ordered())
    }
}

impl RowMatrix {
    pub fn new(job: &Job) -> Self {
        let (dominant, axes) = (job.dominant(), job.axes_by_distance());
        let (mut along, across): (Shape, Shape) =
            axes.iter().copied().partition(|&axis| job.is_reduced(axis));
        if job.is_ordered() {
            along.sort_by(|a, b| b.cmp(a));
        }
        let groups = [&along, &across].map(|order| joined(&job.shape, order, &job.operands));
        let mut space = IterSpace { sizes: Shape::new(), operands: job.operands.clone() };
        space.operands.iter_mut().for_each(|operand| operand.strides.clear());
        for (axes, sizes) in &groups {
            space.sizes.extend(sizes.iter().copied().chain(sizes.is_empty().then_some(1)));
            for (new, old) in space.operands.iter_mut().zip(&job.operands) {
                let strides = axes.iter().map(|&axis| old.strides[axis]);
                new.strides.extend(strides.chain(axes.is_empty().then_some(0)));
            }
        }
        let is_short = space.sizes[0] * job.operands[dominant].width < SHORT_RUN_BYTES
            && groups[0].0.len() > 1;
        let is_along = across.is_empty() || job.is_reduced(axes[0]) && !is_short;
        Self { space, along_rank: groups[0].0.len().max(1), dominant, is_along }
    }

    /// This matrix over `space`, which must have the sizes of its own.
    pub fn over(&self, space: IterSpace) -> Self {
        Self { space, ..*self }
    }

    /// The iteration space, and a matrix to put [over](Self::over) it again.
    pub fn split_off_space(mut self) -> (IterSpace, Self) {
        (std::mem::take(&mut self.space), self)
    }

    pub fn along(&self) -> Range<usize> {
        0..self.along_rank
    }

    pub fn across(&self) -> Range<usize> {
        self.along_rank..self.space.rank()
    }

    pub fn row_len(&self) -> usize {
        self.space.sizes[self.along()].iter().product()
    }

    pub fn rows(&self) -> usize {
        self.space.sizes[self.across()].iter().product()
    }

    /// Whether the operand is the same all along each row.
    pub fn is_per_row(&self, operand: &Operand) -> bool {
        operand.strides[self.along()].iter().all(|&stride| stride == 0)
    }

    /// By value number, whether each of the graph's values is the same all along a row.
    pub fn per_row(&self, graph: &Graph) -> Vec<bool> {
        graph.per_row(|input| self.is_per_row(&self.space.operands[graph.outputs.len() + input]))
    }

    /// Whether the graph goes over a row again after reducing it.
    pub fn is_multi_stage(&self, graph: &Graph) -> bool {
        let stages = graph.stages();
        let mut outputs = graph.outputs.iter().zip(&self.space.operands);
        stages.iter().any(|&stage| stage > 1)
            || outputs.any(|(&value, to)| stages[graph.number(value)] > 0 && !self.is_per_row(to))
    }

    /// Cuts the rows, of which there must be several, into two groups.
    pub fn halves(&self) -> [Self; 2] {
        let axis = self.across().rfind(|&axis| self.space.sizes[axis] > 1).expect("several rows");
        self.space.cut(axis).map(|space| Self { space, ..*self })
    }
}
