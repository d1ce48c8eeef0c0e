//! A stable sort of each row.

use stridewise_kernels::sort::order::Order;

use super::operand::Operand;

/// The longest row. Positions in it are u32, and may run a little past its end.
pub(crate) const MAX_LEN: usize = 1 << 31;

/// The input is `[rows, len]`. The results are `[rows, keep]`: the values, and their i64 indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sort {
    pub is_descending: bool,
    /// How many of each row's first elements are wanted.
    pub keep: usize,
}

/// A sort, as a back end takes it.
pub(crate) struct SortJob {
    pub order: Order,
    pub rows: usize,
    pub len: usize,
    pub keep: usize,
    pub input: Operand,
    pub values: Option<Operand>,
    pub indices: Option<Operand>,
}
