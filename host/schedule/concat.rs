//! A concat is never a step. A job reads one part of it, or is cut into regions that each do.
//!
//! ```text
//! concat(1, [a, b]) * c      columns 0..2:  a * c[.., ..2]
//!     a a | b b b            columns 2..5:  b * c[.., 2..]
//! ```

use std::collections::BTreeSet;

use smallvec::smallvec;

use crate::base::layout::Layout;

/// A concat, seen as three axes: those before its own, its own, and those after it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Parts {
    outer: usize,
    inner: usize,
    /// Where each part ends along the concat's own axis.
    ends: Vec<usize>,
}

/// Where along one of a job's axes its regions meet.
pub(super) struct Cut {
    pub axis: usize,
    pub borders: BTreeSet<usize>,
}

impl Parts {
    /// Of a concat of `shape` along `axis`, on which its parts have these `sizes`.
    pub fn new(shape: &[usize], axis: usize, sizes: impl Iterator<Item = usize>) -> Self {
        let ends = sizes.scan(0, |end, size| {
            *end += size;
            Some(*end)
        });
        let [outer, inner] =
            [&shape[..axis], &shape[axis + 1..]].map(|sizes| sizes.iter().product());
        Self { outer, inner, ends: ends.collect() }
    }

    fn layout(&self, strides: [usize; 3], offset: isize) -> Layout {
        let shape = smallvec![self.outer, self.ends[self.ends.len() - 1], self.inner];
        Layout { shape, strides: strides.map(usize::cast_signed)[..].into(), offset }
    }

    /// Gives each element its index along the concat's own axis: its *coordinate*.
    pub fn coordinates(&self) -> Layout {
        self.layout([0, 1, 0], 0)
    }

    /// The one part that has all of these coordinates, and a layout that gives the concat's elements
    /// their row-major indices in that part.
    pub fn holding(&self, coordinates: &Layout) -> Option<(usize, Layout)> {
        let [lowest, highest] = range_of(coordinates);
        let part = self.ends.partition_point(|&end| end <= lowest);
        let (start, end) =
            (part.checked_sub(1).map_or(0, |before| self.ends[before]), self.ends[part]);
        let strides = [(end - start) * self.inner, self.inner, 1];
        (highest < end).then(|| (part, self.layout(strides, -(start * self.inner).cast_signed())))
    }

    /// A cut of the job that reads these coordinates, after which each region reads one part or has
    /// one index left on that axis. None if the parts alternate, or change from axis `row_start` on.
    pub fn cut(&self, coordinates: &Layout, row_start: usize) -> Option<Cut> {
        let Layout { shape, strides, .. } = coordinates;
        let axis = (0..shape.len()).max_by_key(|&axis| strides[axis].unsigned_abs())?;
        let ([lowest, highest], step) = (range_of(coordinates), strides[axis].unsigned_abs());
        // How far the other axes reach from one index of that axis.
        let rest = highest - lowest - step * (shape[axis] - 1);
        if rest >= step || strides[row_start..].iter().any(|&stride| stride != 0) {
            return None;
        }
        let crossed = self.ends.iter().filter(|end| (lowest + 1..=highest).contains(end));
        let around = |end: &usize| {
            [(end - lowest - rest.min(end - lowest)).div_ceil(step), (end - lowest).div_ceil(step)]
        };
        let borders = crossed.flat_map(around).filter(|border| (1..shape[axis]).contains(border));
        let forward = |border| if strides[axis] < 0 { shape[axis] - border } else { border };
        Some(Cut { axis, borders: borders.map(forward).collect() })
    }
}

/// The lowest and the highest value of a layout that is not empty.
pub(super) fn range_of(layout: &Layout) -> [usize; 2] {
    let ([below, above], first) = (layout.reach(), layout.offset as usize);
    [first - below, first + above]
}
