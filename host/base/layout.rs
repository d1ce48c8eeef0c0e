//! Shape and stride arithmetic, apart from any memory.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::base::error::{Result, ensure};

/// The most axes a tensor can have.
pub const MAX_RANK: usize = 32;

/// Stands for the one size that [`reshape`](crate::TensorView::reshape) works out from the others,
/// as -1 does in NumPy.
pub const INFER: usize = usize::MAX;

/// The most elements a shape can have. It leaves room for byte offsets in an `isize`.
pub(crate) const MAX_LEN: usize = 1 << 56;

pub(crate) type Shape = SmallVec<[usize; 4]>;
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// Where a tensor's elements lie, counted in elements from some origin.
///
/// Every method yields a layout whose elements are among those of the one it was given, and only
/// `broadcast_to` and `windows` make two indices share an element. So checking bounds and overlap once, when
/// memory is first described, covers every view of it.
#[derive(Debug, Default, Eq)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub strides: Strides,
    /// The offset of the element whose indices are all 0.
    pub offset: isize,
}

// Every operand of every call is cloned, and the derived form copies element by element.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            shape: Shape::from_slice(&self.shape),
            strides: Strides::from_slice(&self.strides),
            offset: self.offset,
        }
    }
}

// Each is hashed and compared too, which the derived forms do by calls that are made for long slices.
impl Hash for Layout {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shape.iter().zip(&self.strides).for_each(|axis| axis.hash(state));
        self.offset.hash(state);
    }
}

impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset
            && self.shape.iter().eq(&other.shape)
            && self.strides.iter().eq(&other.strides)
    }
}

/// The number of elements in `shape`, if a tensor may have that shape.
pub(crate) fn checked_len(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() <= MAX_RANK,
        Limit,
        "rank {} is above the limit of {MAX_RANK}",
        shape.len()
    );
    // An empty shape's other sizes are bounded too, since strides are products of them.
    let bound = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size.max(1)));
    ensure!(
        bound.is_some_and(|len| len <= MAX_LEN),
        Limit,
        "shape {shape:?} is too large: its size overflows the limit of 2^56 elements"
    );
    Ok(shape.iter().product())
}

/// NumPy's rule: align on the right; sizes must be equal or 1.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = Shape::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return None;
        }
    }
    Some(shape)
}

/// Whether `from` stretches to exactly `to`.
pub(crate) fn broadcasts_to(from: &[usize], to: &[usize]) -> bool {
    from.len() <= to.len()
        && from.iter().rev().zip(to.iter().rev()).all(|(&from, &to)| from == 1 || from == to)
}

/// `shape`, with the size that gives it `len` elements in place of an [`INFER`].
fn inferred(shape: &[usize], len: usize) -> Result<Shape> {
    let mut shape = Shape::from_slice(shape);
    let Some(axis) = shape.iter().position(|&size| size == INFER) else { return Ok(shape) };
    shape.remove(axis);
    ensure!(!shape.contains(&INFER), Shape, "reshape: only one size can be inferred");
    let others = checked_len(&shape)?;
    ensure!(
        others != 0 && len.is_multiple_of(others),
        Shape,
        "reshape: no single size of axis {axis} gives {len} elements beside the sizes {shape:?}"
    );
    shape.insert(axis, len / others);
    Ok(shape)
}

impl Layout {
    pub fn row_major(shape: &[usize]) -> Result<Self> {
        Self::dense(shape, 0..shape.len())
    }

    /// A layout without gaps whose axes lie in memory in `order`, outermost first.
    pub fn dense(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Result<Self> {
        checked_len(shape)?;
        let mut strides: Strides = smallvec![0; shape.len()];
        let mut stride = 1;
        for axis in order.rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: Shape::from_slice(shape), strides, offset: 0 })
    }

    /// A layout without gaps in the order of axes that `layouts` share, or else row-major.
    pub fn ordered_like<'a>(
        shape: &[usize],
        layouts: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<Self> {
        match shared_order(shape, layouts) {
            Some(order) => Self::dense(shape, order.into_iter()),
            None => Self::row_major(shape),
        }
    }

    /// A caller's layout, checked so that no offset in it overflows.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        checked_len(shape)?;
        let reach = shape.iter().zip(strides).fold(0usize, |reach, (&size, stride)| {
            reach.saturating_add(size.saturating_sub(1).saturating_mul(stride.unsigned_abs()))
        });
        ensure!(
            shape.len() == strides.len() && reach <= MAX_LEN,
            Shape,
            "strides {strides:?} do not suit shape {shape:?}: they differ in rank or reach too far"
        );
        let strides =
            shape.iter().zip(strides).map(|(&size, &stride)| if size > 1 { stride } else { 0 });
        Ok(Self { shape: Shape::from_slice(shape), strides: strides.collect(), offset: 0 })
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_row_major(&self) -> bool {
        let mut expected = 1;
        self.len() == 0
            || self.shape.iter().zip(&self.strides).rev().all(|(&size, &stride)| {
                let is_in_order = size == 1 || stride == expected;
                expected *= size as isize;
                is_in_order
            })
    }

    /// How far the elements reach below and above the one whose indices are all 0. The layout must
    /// not be empty.
    pub fn reach(&self) -> [usize; 2] {
        let mut reach = [0; 2];
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            reach[usize::from(stride > 0)] += (size - 1) * stride.unsigned_abs();
        }
        reach
    }

    /// Whether each axis steps past all that the axes of shorter strides span, which rules out that
    /// two indices share an element.
    pub fn is_nested(&self) -> bool {
        let mut axes: Shape = (0..self.rank()).filter(|&axis| self.shape[axis] > 1).collect();
        axes.sort_by_key(|&axis| self.strides[axis].unsigned_abs());
        let mut span = 0;
        self.len() == 0
            || axes.into_iter().all(|axis| {
                let stride = self.strides[axis].unsigned_abs();
                let is_clear = stride > span;
                span += (self.shape[axis] - 1) * stride;
                is_clear
            })
    }

    /// The stride of `axis` once this layout is broadcast to `rank` axes.
    pub fn broadcast_stride(&self, rank: usize, axis: usize) -> isize {
        match (axis + self.rank()).checked_sub(rank) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    /// The range must lie within the axis, and the step must not be 0.
    pub fn slice(&mut self, axis: usize, Range { start, end }: Range<usize>, step: isize) {
        let count = (end - start).div_ceil(step.unsigned_abs());
        if count > 0 {
            self.offset += self.strides[axis] * (if step > 0 { start } else { end - 1 }) as isize;
        }
        if count > 1 {
            self.strides[axis] *= step;
        }
        self.shape[axis] = count;
    }

    /// The index must lie within the axis.
    pub fn index(&mut self, axis: usize, index: usize) {
        self.shape.remove(axis);
        self.offset += self.strides.remove(axis) * index as isize;
    }

    pub fn flip(&mut self, axis: usize) {
        self.slice(axis, 0..self.shape[axis], -1);
    }

    pub fn broadcast_to(&mut self, shape: &[usize]) -> Result<()> {
        checked_len(shape)?;
        ensure!(
            broadcasts_to(&self.shape, shape),
            Shape,
            "broadcast_to: shape {:?} does not stretch to {shape:?}",
            self.shape
        );
        self.strides =
            (0..shape.len()).map(|axis| self.broadcast_stride(shape.len(), axis)).collect();
        self.shape = Shape::from_slice(shape);
        Ok(())
    }

    pub fn reshape(&mut self, call: &str, shape: &[usize]) -> Result<()> {
        let shape = inferred(shape, self.len())?;
        let mut reshaped = Self::row_major(&shape)?;
        ensure!(
            reshaped.len() == self.len(),
            Shape,
            "{call}: shapes {:?} and {shape:?} differ in their number of elements",
            self.shape
        );
        ensure!(
            self.len() == 0 || self.regroup(&mut reshaped),
            Shape,
            "{call}: shape {:?} with strides {:?} cannot be viewed as {shape:?}; \
             copy it first with to_row_major()",
            self.shape,
            self.strides
        );
        (self.shape, self.strides) = (reshaped.shape, reshaped.strides);
        Ok(())
    }

    /// Gives `target` strides that visit this layout's elements in row-major order, if any do.
    fn regroup(&self, target: &mut Self) -> bool {
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|(size, _)| **size != 1);
        // The part of an evenly spaced run of old axes that new axes have not used yet.
        let (mut left, mut stride) = (1, 1);
        for (&size, new_stride) in target.shape.iter().zip(&mut target.strides).rev() {
            while left % size != 0 {
                let Some((&old_size, &old_stride)) = old.next() else { return false };
                if left == 1 {
                    stride = old_stride;
                } else if old_stride != stride * left as isize {
                    return false;
                }
                left *= old_size;
            }
            *new_stride = stride;
            left /= size;
            stride *= size as isize;
        }
        true
    }
}

/// The order of axes, outermost first, that `layouts` share when broadcast to `shape`, if they
/// agree and one of them spans every axis.
fn shared_order<'a>(
    shape: &[usize],
    mut layouts: impl Iterator<Item = &'a Layout> + Clone,
) -> Option<Shape> {
    let rank = shape.len();
    let span = |layout: &Layout, axis| layout.broadcast_stride(rank, axis).unsigned_abs();
    let long_axes: Shape = (0..rank).filter(|&axis| shape[axis] > 1).collect();
    let leader =
        layouts.clone().find(|layout| long_axes.iter().all(|&axis| span(layout, axis) != 0))?;
    let mut sorted = long_axes.clone();
    sorted.sort_by_key(|&axis| std::cmp::Reverse(span(leader, axis)));
    let agree = layouts.all(|layout| {
        sorted.iter().rev().map(|&axis| span(layout, axis)).filter(|&span| span != 0).is_sorted()
    });
    let mut order: Shape = (0..rank).collect();
    for (&position, &axis) in long_axes.iter().zip(&sorted) {
        order[position] = axis;
    }
    agree.then_some(order)
}
