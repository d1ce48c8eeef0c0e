//! Writing values to the targets that their indices name.

use stridewise_kernels::dtype::DType;

use crate::base::element::Scalar;

/// The most indices of a scatter or a put. Kernels count them, and a little past them, in 32 bits.
pub(crate) const MAX_INDICES: usize = (1 << 31) - 1;
/// The most targets of a scatter, and the most elements that one of its indices stands for.
pub(crate) const MAX_TARGETS: usize = u32::MAX as usize;

/// The inputs are `n` indices and, for most rules, values of shape `[outer, n, inner]`. The result has
/// the shape `[outer, targets, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scatter {
    pub rule: Rule,
    pub indexing: Indexing,
}

/// What a target gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Sum,
    Mean,
    Min,
    Max,
    /// The number of indices that name it, as an i64. There are no values.
    Count,
    /// The position of the one index that names it, as a u32. There are no values. The indices are a
    /// mask in a new tensor, whose true elements name the targets one after another.
    Position,
}

impl Rule {
    /// The result for a target that no index names.
    pub fn of_nothing(self, dtype: DType) -> Scalar {
        let value = match self {
            Self::Mean => f64::NAN,
            Self::Min => f64::INFINITY,
            Self::Max if dtype != DType::Bool => f64::NEG_INFINITY,
            _ => 0.0,
        };
        Scalar::new(value).cast(dtype)
    }
}

/// The inputs are indices and values, which have the result's rank. They broadcast against each other,
/// and against the result on all but `axis`. Only the elements that they name are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Put {
    pub axis: usize,
    pub indexing: Indexing,
}

/// How indices name `size` targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Indexing {
    pub size: usize,
    pub range: IndexRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IndexRange {
    /// Unsigned, and each names a target.
    Targets,
    /// Unsigned, and each names a target or equals the size. The values of those are dropped.
    TargetsOrSize,
    /// As the caller gave them. The job reports one that is out of range, with this
    /// [site](super::bad_index::site).
    Unchecked { site: u64, counts_from_end: bool },
}

impl Indexing {
    /// What is added to a negative index of `dtype`.
    pub fn wrap(self, dtype: DType) -> u64 {
        let wraps = matches!(self.range, IndexRange::Unchecked { counts_from_end: true, .. });
        if wraps && dtype.is_signed() { self.size as u64 } else { 0 }
    }

    pub fn site(self) -> Option<u64> {
        if let IndexRange::Unchecked { site, .. } = self.range { Some(site) } else { None }
    }
}

/// A scatter as a back end takes it. Its operands are the result, the indices and any values.
#[derive(Clone, Copy)]
pub(crate) struct ScatterJob {
    pub rule: Rule,
    pub indexing: Indexing,
    pub index_dtype: DType,
    /// Of the result, and of any values.
    pub dtype: DType,
    pub outer: usize,
    /// The number of indices.
    pub len: usize,
    pub inner: usize,
}

/// A put as a back end takes it, beside an iteration space with a point for each write, in their order.
/// The operands are the result, the indices and the values. The result's extra axis is that of the
/// targets, and its stride is 0 on the one axis along which several points may name one element.
#[derive(Clone, Copy)]
pub(crate) struct PutJob {
    pub indexing: Indexing,
    pub index_dtype: DType,
    /// The indices before the axis, along it, and after it.
    #[cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]
    pub index_shape: [usize; 3],
}
