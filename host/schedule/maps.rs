//! The axes of one job, and the *maps* from its indices to those of the values that it computes.
//!
//! ```text
//! job's index (i, j)  --map-->  6 + 3 i + j      the row-major index in x[2.., :], as part of x
//!                     --through x's layout-->    an address
//! ```
//!
//! A view or a broadcast only changes the map. Where strides cannot follow a reshape, one of the job's
//! axes is split in two, in every map.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::dag::Id;
use super::domain::row_major;
use crate::base::compose::Mismatch;
use crate::base::layout::{Layout, MAX_RANK, Shape};

pub(super) type MapId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Map {
    /// Over the job's axes. Below gathers it has one more, along which their index runs.
    pub layout: Layout,
    pub gathers: Gathers,
}

/// The index of one or more nested gathers: the sum of their own indices, each times a factor.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Gathers {
    /// Each with its own map.
    pub indices: SmallVec<[(Id, MapId); 2]>,
    pub factors: SmallVec<[usize; 2]>,
}

pub(super) struct Maps {
    pub shape: Shape,
    /// The last so many axes make up a row.
    pub row_rank: usize,
    list: Vec<Map>,
    ids: FxHashMap<Map, MapId>,
}

impl Index<MapId> for Maps {
    type Output = Map;

    fn index(&self, id: MapId) -> &Map {
        &self.list[id]
    }
}

impl Maps {
    /// Gives each point of the job its own row-major index.
    pub const IDENTITY: MapId = 0;

    pub fn new(shape: &[usize], row_rank: usize) -> Self {
        let (list, ids) = Default::default();
        let mut maps = Self { shape: shape.into(), row_rank, list, ids };
        maps.add(row_major(shape), Gathers::default());
        maps
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The first axis of a row.
    pub fn row_start(&self) -> usize {
        self.shape.len() - self.row_rank
    }

    pub fn row_len(&self) -> usize {
        self.shape[self.row_start()..].iter().product()
    }

    /// Whether the map is the same all along each row.
    pub fn is_per_row(&self, map: MapId) -> bool {
        let Map { layout, gathers } = &self[map];
        layout.strides[self.row_start()..self.shape.len()].iter().all(|&stride| stride == 0)
            && gathers.indices.iter().all(|&(_, of_index)| self.is_per_row(of_index))
    }

    pub fn is_gathered(&self, map: MapId) -> bool {
        !self[map].gathers.indices.is_empty()
    }

    /// The map that goes on from `starts` by `index` strides, along an axis of `size`. None if
    /// `starts` runs backward along the axis of another gather.
    pub fn gathered(
        &mut self,
        starts: MapId,
        index: (Id, MapId),
        (mut size, mut stride): (usize, isize),
    ) -> Option<MapId> {
        let (Map { layout, mut gathers }, rank) = (self[starts].clone(), self.shape.len());
        let mut factor = 1;
        if let Some(&outer) = layout.strides.get(rank) {
            // The two axes become one, with the shorter stride. That must divide the longer.
            let step = Some(outer.min(stride)).filter(|&step| step > 0)?;
            (outer.max(stride) % step == 0).then_some(())?;
            let of_outer = (outer / step).cast_unsigned();
            gathers.factors.iter_mut().for_each(|factor| *factor *= of_outer);
            (factor, stride) = ((stride / step).cast_unsigned(), step);
            size = (layout.shape[rank] - 1) * of_outer + (size - 1) * factor + 1;
        }
        let mut layout = layout.with_axes(0..rank);
        layout.push(size, stride);
        gathers.indices.push(index);
        gathers.factors.push(factor);
        Some(self.add(layout, gathers))
    }

    pub fn add(&mut self, mut layout: Layout, mut gathers: Gathers) -> MapId {
        if layout.strides.get(self.shape.len()) == Some(&0) {
            (layout, gathers) = (layout.with_axes(0..self.shape.len()), Gathers::default());
        }
        *self.ids.entry(Map { layout, gathers }).or_insert_with_key(|map| {
            self.list.push(map.clone());
            self.list.len() - 1
        })
    }

    /// See [`Layout::through`]. None if no splitting of the job's axes makes the two compose.
    pub fn through(&mut self, map: MapId, inner: &Layout) -> Option<MapId> {
        loop {
            match self[map].layout.through(inner) {
                Ok(layout) => return Some(self.add(layout, self[map].gathers.clone())),
                Err(Mismatch::Split { axis, size })
                    if axis < self.shape.len() && self.shape.len() < MAX_RANK =>
                {
                    self.split(axis, size)
                }
                Err(_) => return None,
            }
        }
    }

    fn split(&mut self, axis: usize, size: usize) {
        self.row_rank += usize::from(axis >= self.row_start());
        self.list.iter_mut().for_each(|map| map.layout.split(axis, size));
        self.shape = self[Self::IDENTITY].layout.shape.clone();
        self.ids = self.list.iter().cloned().zip(0..).collect();
    }
}
