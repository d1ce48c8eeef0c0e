//! Which values a scan's job can write: those that take each of the scan's elements once.
//!
//! ```text
//! cumsum(x, 0).flip(0) * 2      shape [3, 2]
//!     2 5                       each element's position in the scan's rows, laid end to end
//!     1 4                       the job runs over [2, 3], and so visits them as 0, 1, ... 5
//!     0 3
//! ```

use std::cmp::Reverse;

use super::domain::row_major;
use crate::base::layout::{Layout, MAX_RANK, Shape};

/// A scan, as one vertex at or above it sees it.
pub(super) struct Scan {
    /// Scans of one level do not depend on one another, so they can share a job.
    pub level: u32,
    pub row_len: usize,
    /// For each of the vertex's elements in row-major order, its position in the scan's rows.
    pub positions: Layout,
}

/// The [`Scan::positions`] of a scan of `shape` along `axis` itself.
pub(super) fn positions(shape: &[usize], axis: usize) -> Layout {
    let order = (0..shape.len()).filter(|&other| other != axis).chain([axis]);
    Layout::dense(shape, order).expect("a value's size was checked when it was built")
}

impl Scan {
    /// As a vertex sees it that has this one's elements at the row-major `indices`. None unless it has
    /// each of them once, and strides can follow the scan's rows through it.
    pub fn through(&self, indices: Layout) -> Option<Self> {
        let mut positions = indices.split_through(&self.positions.merged())?;
        let straddling = (0..positions.rank()).find_map(|axis| {
            let (size, step) = (positions.shape[axis], positions.strides[axis].unsigned_abs());
            (step < self.row_len && self.row_len < step * size).then_some((axis, size, step))
        });
        if let Some((axis, size, step)) = straddling {
            let inside = self.row_len / step;
            if !self.row_len.is_multiple_of(step) || !size.is_multiple_of(inside) {
                return None;
            }
            positions.split(axis, inside);
        }
        let is_once_each = positions.len() == self.positions.len() && positions.is_nested();
        (is_once_each && positions.rank() <= MAX_RANK).then_some(Self { positions, ..*self })
    }

    /// The vertex's row-major index at each point of the scan's job, and how many of the last axes
    /// make up a row.
    pub fn points(&self) -> (Layout, usize) {
        let Layout { shape, strides, .. } = &self.positions;
        let mut order = Shape::from_iter((0..shape.len()).filter(|&axis| shape[axis] > 1));
        order.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
        let mut indices = row_major(shape);
        order.iter().filter(|&&axis| strides[axis] < 0).for_each(|&axis| indices.flip(axis));
        let in_rows = order.iter().filter(|&&axis| strides[axis].unsigned_abs() < self.row_len);
        (indices.with_axes(order.iter().copied()), in_rows.count())
    }
}
