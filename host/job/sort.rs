//! A stable sort of each row.

/// The input is `[rows, len]`. The results are `[rows, keep]`: the values, and their i64 indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sort {
    pub is_descending: bool,
    /// How many of each row's first elements are wanted.
    pub keep: usize,
}
