//! The indices that a job runs over, and how those of a value follow from them.

use crate::base::layout::{Layout, Shape};

/// The shape of a reduction's operand, as rows. Reductions with equal domains can share a job.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Domain {
    /// None is 1.
    pub sizes: Shape,
    /// A bit for each axis of a row.
    reduced: u64,
}

impl Domain {
    pub fn new(shape: &[usize], is_reduced: impl Fn(usize) -> bool) -> Self {
        let long = || (0..shape.len()).filter(|&axis| shape[axis] != 1);
        let bits = long().enumerate().map(|(own, axis)| u64::from(is_reduced(axis)) << own);
        Self { sizes: long().map(|axis| shape[axis]).collect(), reduced: bits.sum() }
    }

    /// `reduced` has a bit for each axis of a row.
    pub fn of_bits(shape: &[usize], reduced: u64) -> Self {
        Self::new(shape, |axis| reduced >> axis & 1 == 1)
    }

    /// The domain whose rows are the elements to which `layout` gives one offset.
    pub fn of_repeats(layout: &Layout) -> Self {
        Self::new(&layout.shape, |axis| layout.strides[axis] == 0)
    }

    fn axes(&self, is_reduced: bool) -> impl Iterator<Item = usize> + Clone {
        (0..self.sizes.len()).filter(move |axis| (self.reduced >> axis & 1 == 1) == is_reduced)
    }

    pub fn row_shape(&self) -> Shape {
        self.axes(true).map(|axis| self.sizes[axis]).collect()
    }

    pub fn row_len(&self) -> usize {
        self.row_shape().iter().product()
    }

    pub fn len(&self) -> usize {
        self.sizes.iter().product()
    }

    /// Whether the two differ only in how neighbouring axes of one kind are split.
    pub fn is_like(&self, other: &Self) -> bool {
        self.merged() == other.merged()
    }

    pub fn merged(&self) -> Self {
        let mut merged = Self { sizes: Shape::new(), reduced: 0 };
        for (axis, &size) in self.sizes.iter().enumerate() {
            let bit = self.reduced >> axis & 1;
            match merged.sizes.len().checked_sub(1) {
                Some(last) if merged.reduced >> last == bit => merged.sizes[last] *= size,
                _ => {
                    merged.reduced |= bit << merged.sizes.len();
                    merged.sizes.push(size);
                }
            }
        }
        merged
    }

    /// Each element's row-major index, with the axes of a row moved to the end.
    pub fn by_rows(&self) -> Layout {
        row_major(&self.sizes).with_axes(self.axes(false).chain(self.axes(true)))
    }
}

/// For the shape of a value, whose size was checked when it was built.
pub(super) fn row_major(shape: &[usize]) -> Layout {
    let mut layout =
        Layout { shape: shape.into(), strides: shape.iter().map(|_| 1).collect(), offset: 0 };
    for axis in (1..shape.len()).rev() {
        layout.strides[axis - 1] = layout.strides[axis] * shape[axis].max(1) as isize;
    }
    layout
}
