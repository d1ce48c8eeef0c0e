//! Bounds the memory of a reduction whose operand holds a large stored value, such as the distances
//! between all pairs of points.
//!
//! ```text
//! distances(i, j).min(j)       slab 1: store distances[0..2, ..], then reduce those rows
//!     a a a a a                slab 2: store distances[2..4, ..] in the same memory, and reduce them
//!     a a a a a
//!     b b b b b
//!     b b b b b
//! ```

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::call::{Call, Input};
use super::concat::{Cut, range_of};
use super::dag::{Dag, Id};
use super::domain::row_major;
use super::fusion::{Use, Way, Ways};
use super::maps::{MapId, Maps};
use super::queue::{Group, Root};
use crate::base::layout::Layout;
use crate::expr::term::Term;

/// Which values are too large to be stored whole.
pub(super) struct Budget {
    slab_bytes: usize,
    /// Those of the call's inputs and outputs.
    pub own_bytes: usize,
}

/// What a job with reductions needs, to keep within the budget.
pub(super) enum Remedy {
    Slabs(Cut),
    /// Its rows are each too long for a slab.
    Chunks,
}

impl Budget {
    pub fn new(call: &Call, dag: &Dag, outputs: &[Root]) -> Self {
        let inputs = call.inputs.iter().filter_map(|input| match input {
            Input::Tensor(tensor) if tensor.layout.len() > 0 => {
                // A broadcast tensor has more elements than memory.
                let span = tensor.layout.reach().iter().sum::<usize>() + 1;
                Some(span.min(tensor.layout.len()) * tensor.dtype.size())
            }
            Input::Tensor(_) | Input::Output(_) => None,
        });
        let outputs = outputs.iter().map(|root| dag[root.vertex].len() * root.dtype.size());
        let own_bytes = inputs.chain(outputs).fold(0, usize::saturating_add);
        Self { slab_bytes: dag.costs.slab_bytes, own_bytes }
    }

    /// Whether only the part of the vertex that a job reads should be stored.
    fn is_stored_in_parts(&self, dag: &Dag, id: Id) -> bool {
        let is_divisible = !matches!(dag[id].term, Term::Scan { .. } | Term::Unfused(..));
        let bytes = dag[id].len() * dag[id].dtype.size();
        is_divisible
            && !dag.facts[id].is_always_stored
            && bytes > self.own_bytes.saturating_add(2 * self.slab_bytes)
    }

    /// The vertex to store in place of one that a job reads through a map, and the map for that.
    pub fn part(&self, dag: &mut Dag, maps: &mut Maps, (id, map): Use) -> Option<(Id, MapId)> {
        if !self.is_stored_in_parts(dag, id) || maps.len() == 0 {
            return None;
        }
        let (part, inverse) = bounding_box(&dag[id].shape, &maps[map].layout);
        if 2 * part.len() > dag[id].len() {
            return None;
        }
        let map = maps.through(map, &inverse.merged())?;
        Some((dag.view(id, part), map))
    }

    /// None if the group's job keeps within the budget as it is, or if nothing helps.
    pub fn remedy(
        &self,
        dag: &Dag,
        Group { maps, roots, .. }: &Group,
        ways: &Ways,
    ) -> Option<Remedy> {
        let wholes = FxHashSet::from_iter(roots.iter().map(|(root, _)| root.part_of));
        let large = Vec::from_iter(ways.iter().filter_map(|(&used @ (id, _), way)| {
            let is_large = matches!(way, Way::Stored) && self.is_stored_in_parts(dag, id);
            (is_large && !wholes.contains(&Some(id))).then_some(used)
        }));
        // What is stored for the first `size` indices of `axis`.
        let bytes_for = |axis: usize, size: usize| {
            let bytes = large.iter().map(|&(id, map)| {
                let mut indices = maps[map].layout.clone();
                indices.slice(axis, 0..size, 1);
                bounding_box(&dag[id].shape, &indices).0.len() * dag[id].dtype.size()
            });
            bytes.fold(0, usize::saturating_add)
        };
        let bytes = bytes_for(0, maps.shape[0]);
        if bytes <= 2 * self.slab_bytes {
            return None;
        }
        let choices = (0..maps.row_start()).map(|axis| {
            // With a power of two, the slabs are aligned alike and so share their kernels.
            let size = 1 << (maps.shape[axis] / bytes.div_ceil(self.slab_bytes)).max(1).ilog2();
            (bytes_for(axis, size), axis, size)
        });
        // The fewest slabs that fit, or else the smallest.
        let rank = |&(left, ..): &(usize, _, _)| (left.max(2 * self.slab_bytes), Reverse(left));
        match choices.filter(|choice| choice.0 <= bytes / 4 * 3).min_by_key(rank) {
            Some((_, axis, size)) => {
                let borders = (size..maps.shape[axis]).step_by(size).collect();
                Some(Remedy::Slabs(Cut { axis, borders }))
            }
            None => (maps.row_len() > dag.costs.chunk_len()).then_some(Remedy::Chunks),
        }
    }
}

/// A slice of each axis of `shape`, such that together they hold all the row-major `indices`. Gives the
/// row-major indices of its elements, and a layout that gives those elements their indices within it.
fn bounding_box(shape: &[usize], indices: &Layout) -> (Layout, Layout) {
    let (mut part, whole) = (row_major(shape), row_major(shape));
    let [lowest, highest] = range_of(indices).map(|index| whole.indices_at(index));
    for axis in 0..shape.len() {
        let mut coordinates =
            Layout { strides: shape.iter().map(|_| 0).collect(), ..whole.clone() };
        coordinates.strides[axis] = 1;
        // The two ends also bound the first axis on which they differ, however irregular the rest is.
        let ends = (lowest[..axis] == highest[..axis]).then_some([lowest[axis], highest[axis]]);
        let exact = || Some(range_of(&indices.clone().split_through(&coordinates.merged())?));
        if let Some([first, last]) = ends.or_else(exact) {
            part.slice(axis, first..last + 1, 1);
        }
    }
    let mut inverse = Layout { shape: shape.into(), ..row_major(&part.shape) };
    let starts = whole.indices_at(part.offset as usize).into_iter().zip(&inverse.strides);
    inverse.offset = -starts.map(|(start, stride)| start as isize * stride).sum::<isize>();
    (part, inverse)
}
