//! Composes two layouts, so that a view of a view is one change of strides.

use super::layout::{Layout, Shape, Strides};

/// Why two layouts do not compose.
#[derive(Debug, PartialEq)]
pub(crate) enum Mismatch {
    /// They may, once this axis of the outer layout is two, of which the later has this size.
    Split { axis: usize, size: usize },
    /// No strides visit those elements in that order.
    Irregular,
}

impl Layout {
    /// This layout's elements in their order, on as few axes as can hold them.
    pub fn merged(&self) -> Self {
        let mut merged = Self { offset: self.offset, ..Self::default() };
        for (&size, &stride) in self.shape.iter().zip(&self.strides).filter(|axis| *axis.0 != 1) {
            match (merged.shape.last_mut(), merged.strides.last_mut()) {
                (Some(outer), Some(step)) if *step == stride.wrapping_mul(size as isize) => {
                    (*outer, *step) = (*outer * size, stride);
                }
                _ => merged.push(size, stride),
            }
        }
        merged
    }

    /// Adds a last axis.
    pub fn push(&mut self, size: usize, stride: isize) {
        self.shape.push(size);
        self.strides.push(stride);
    }

    /// Makes `axis` two, of which the later has `size`. That must divide it.
    pub fn split(&mut self, axis: usize, size: usize) {
        self.shape[axis] /= size;
        self.shape.insert(axis + 1, size);
        self.strides.insert(axis, self.strides[axis].wrapping_mul(size as isize));
    }

    /// For a layout that gives row-major indices into the shape of `inner`: the layout that gives
    /// where `inner` has those elements. Each of its axes must step evenly along those of `inner`, so
    /// more compose with an `inner` that is [merged](Self::merged).
    pub fn through(&self, inner: &Self) -> Result<Self, Mismatch> {
        let mut result = Self { shape: self.shape.clone(), ..Self::default() };
        if self.shape.contains(&0) {
            result.strides.resize(self.rank(), 0);
            return Ok(result);
        }
        let distance = |steps: &Shape| {
            let terms = steps.iter().zip(&inner.strides);
            terms
                .fold(0isize, |sum, (&count, by)| sum.wrapping_add(by.wrapping_mul(count as isize)))
        };
        let first = inner.indices_at(self.offset as usize);
        // How far the elements reach below and above the first, on each axis of `inner`.
        let mut reach = [(); 2].map(|()| Shape::from_elem(0, inner.rank()));
        for (axis, (&size, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            let steps = inner.indices_at(if size == 1 { 0 } else { stride.unsigned_abs() });
            for (own, (&step, &end)) in steps.iter().zip(&inner.shape).enumerate() {
                let span = (size - 1) * step;
                if span >= end && end.is_multiple_of(step) && size.is_multiple_of(end / step) {
                    return Err(Mismatch::Split { axis, size: end / step });
                }
                reach[usize::from(stride > 0)][own] += span;
            }
            result.strides.push(distance(&steps).wrapping_mul(stride.signum()));
        }
        result.offset = inner.offset.wrapping_add(distance(&first));
        let is_inside = |own: usize| {
            reach[0][own] <= first[own] && first[own] + reach[1][own] < inner.shape[own]
        };
        if (0..inner.rank()).all(is_inside) { Ok(result) } else { Err(Mismatch::Irregular) }
    }

    /// Like [`through`](Self::through), with this layout's axes split wherever that is needed.
    pub fn split_through(mut self, inner: &Self) -> Option<Self> {
        loop {
            match self.through(inner) {
                Ok(result) => return Some(result),
                Err(Mismatch::Split { axis, size }) => self.split(axis, size),
                Err(Mismatch::Irregular) => return None,
            }
        }
    }

    /// The indices of the element with this row-major index.
    pub fn indices_at(&self, mut index: usize) -> Shape {
        let mut indices = self.shape.clone();
        for own in indices.iter_mut().rev() {
            (*own, index) = (index % *own, index / *own);
        }
        indices
    }

    /// Where the element with this row-major index lies.
    pub fn offset_at(&self, index: usize) -> isize {
        let terms = self.indices_at(index).into_iter().zip(&self.strides);
        self.offset + terms.map(|(index, stride)| index as isize * stride).sum::<isize>()
    }

    /// The layout that takes these axes, in this order.
    pub fn with_axes(&self, axes: impl Iterator<Item = usize>) -> Self {
        let (shape, strides): (Shape, Strides) =
            axes.map(|axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { shape, strides, offset: self.offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::layout::INFER;
    use crate::base::method::Method;

    /// A few layout methods, applied to a row-major layout of `shape`.
    fn random_view(rng: &mut fastrand::Rng, shape: &[usize]) -> Layout {
        let mut layout = Layout::row_major(shape).unwrap();
        for _ in 0..rng.usize(..4) {
            let axis = rng.usize(..layout.rank());
            let method = match rng.u8(..4) {
                0 => Method::Transpose(axis as i128, rng.i128(0..layout.rank() as i128)),
                1 => Method::slice(axis, rng.usize(..layout.shape[axis]).., rng.isize(-2..4)),
                2 => Method::Reshape([rng.usize(1..5), INFER][..].into()),
                _ => Method::Reshape([INFER][..].into()),
            };
            let _ = method.apply(&mut layout);
        }
        layout
    }

    #[test]
    fn a_composition_visits_what_the_two_layouts_do() {
        let (mut rng, mut splits) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let shape = Vec::from_iter((0..3).map(|_| rng.usize(1..7)));
            let inner = random_view(&mut rng, &shape);
            let outer = random_view(&mut rng, &inner.shape);
            let Some(both) = outer.clone().split_through(&inner.merged()) else { continue };
            splits += usize::from(both.rank() > outer.rank());
            for index in 0..outer.len() {
                let expected = inner.offset_at(outer.offset_at(index) as usize);
                assert_eq!(both.offset_at(index), expected, "{outer:?} through {inner:?}");
            }
        }
        assert!(splits > 200, "only {splits} cases split an axis");
    }
}
