//! How a kernel's vectors lie in each operand. That decides the widest loads and stores it can use.
//!
//! A *vector* is the consecutive points that a thread takes at once. A *run* is the points along the
//! innermost axis, or along several that a kernel treats as one.

use smallvec::SmallVec;

use super::properties::VECTOR_BYTES;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

pub(super) type Axes = SmallVec<[u8; 16]>;

/// One way to pass over the elements in vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AccessPattern {
    /// The axes of the index along which vectors lie, innermost first.
    pub minor: Axes,
    /// The axes of a second index, which numbers the runs of the first. There may be none.
    pub major: Axes,
    pub vector_len: usize,
    /// The vectors of a map, or the runs of a tile, that a thread loads before it uses any.
    pub unroll: usize,
    /// For each operand of the iteration space.
    pub accesses: SmallVec<[Access; 4]>,
}

/// How the elements of a vector lie in one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    /// One bit for each axis along which the operand is not broadcast.
    pub moving_axes: u64,
    /// Whether elements are evenly spaced along the whole minor index, and along the major one.
    pub is_linear: [bool; 2],
    /// Whether some stride needs more than 32 bits.
    pub is_far: bool,
    /// Whether all of a thread's vectors in a map have the same elements of it, as of a channel's weight.
    pub is_same_in_a_thread: bool,
    pub spacing: Spacing,
    pub span: Span,
}

/// The distance between neighbours in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spacing {
    Zero,
    Forward,
    Backward,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Span {
    /// Consecutive, and aligned for the widest access.
    Aligned,
    /// Evenly spaced.
    Even,
    /// May go on into the next run.
    TwoRuns,
    /// Runs are shorter than a vector, so each element has its own address.
    Scattered,
    /// Scattered over runs of this length, where either all runs are alike or each repeats one
    /// element.
    Periodic(u8),
}

/// The number of values that an index over `axes` takes.
pub(super) fn len_of(space: &IterSpace, axes: &[u8]) -> usize {
    axes.iter().map(|&axis| space.sizes[usize::from(axis)]).product()
}

/// The first of `axes`, for as long as the operand's elements are evenly spaced along them.
pub(super) fn linear_prefix<'a>(space: &IterSpace, operand: &Operand, axes: &'a [u8]) -> &'a [u8] {
    let stride = |axis: u8| operand.strides[usize::from(axis)];
    let joined = axes
        .windows(2)
        .take_while(|pair| stride(pair[1]) == stride(pair[0]) * len_of(space, &pair[..1]) as i64);
    &axes[..axes.len().min(1 + joined.count())]
}

impl AccessPattern {
    /// This order, one element at a time.
    pub(super) fn by_element(&self) -> Self {
        let mut single = Self { vector_len: 1, unroll: 1, ..self.clone() };
        single.accesses.iter_mut().for_each(|access| access.span = Span::Even);
        single
    }

    /// This pattern, for vectors that may start anywhere.
    pub(super) fn unaligned(mut self) -> Self {
        for access in &mut self.accesses {
            access.span = match access.span {
                Span::Aligned | Span::Even if access.is_linear[0] => Span::Even,
                Span::Aligned | Span::Even => Span::Scattered,
                other => other,
            };
        }
        self
    }

    /// Vectors start at `head` and at every `vector_len` elements after it.
    pub(super) fn new(
        space: &IterSpace,
        minor: &[u8],
        major: &[u8],
        vector_len: usize,
        head: usize,
    ) -> Self {
        let mut pattern = Self {
            minor: minor.into(),
            major: major.into(),
            vector_len,
            unroll: 1,
            accesses: SmallVec::new(),
        };
        pattern.accesses =
            space.operands.iter().map(|operand| pattern.access(space, operand, head)).collect();
        pattern
    }

    fn access(&self, space: &IterSpace, operand: &Operand, head: usize) -> Access {
        let (strides, width, vector_len) =
            (&operand.strides, operand.width as i64, self.vector_len);
        let [even, major_even] =
            [&self.minor, &self.major].map(|axes| linear_prefix(space, operand, axes));
        let is_linear = [even.len() == self.minor.len(), major_even.len() == self.major.len()];
        let stride = strides[usize::from(even[0])];
        let spacing = match stride {
            0 => Spacing::Zero,
            _ if stride == width => Spacing::Forward,
            _ if stride == -width => Spacing::Backward,
            _ => Spacing::Other,
        };
        let span = if is_linear[0] || len_of(space, even).is_multiple_of(vector_len) && head == 0 {
            let alignment = (vector_len as i64 * width).min(VECTOR_BYTES as i64);
            let lowest = if spacing == Spacing::Backward { head + vector_len - 1 } else { head };
            let start = operand.address.wrapping_add_signed(stride * lowest as i64);
            let mut other_axes = self.minor[even.len()..].iter().chain(&self.major);
            let is_aligned = matches!(spacing, Spacing::Forward | Spacing::Backward)
                && start.is_multiple_of(alignment as u64)
                && operand.extra.stride() % alignment == 0
                && other_axes.all(|&axis| strides[usize::from(axis)] % alignment == 0);
            if is_aligned { Span::Aligned } else { Span::Even }
        } else if len_of(space, &even[..1]) >= vector_len {
            Span::TwoRuns
        } else if self.minor[1..].iter().all(|&axis| strides[usize::from(axis)] == 0)
            || stride == 0 && len_of(space, &even[..1]) > 2
        {
            Span::Periodic(len_of(space, &even[..1]) as u8)
        } else {
            Span::Scattered
        };
        let moving_axes =
            (0..).zip(strides).map(|(axis, &stride)| u64::from(stride != 0) << axis).sum();
        let is_far = strides.iter().any(|&stride| i32::try_from(stride).is_err());
        Access { moving_axes, is_linear, is_far, is_same_in_a_thread: false, spacing, span }
    }
}

pub(super) fn power_of_two_below(value: usize) -> usize {
    1 << value.max(1).ilog2()
}
