//! The shape of a block, and its place in its rows.

/// How a block's elements lie. At least one of `rows` and `side_by_side` is 1.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The rows that lie one after another. Several must be whole.
    pub rows: usize,
    pub len: usize,
    pub side_by_side: usize,
}

/// Where a block stands among those of its rows. All but the last have one length, which is a power
/// of two.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Which of the rows that have carries is its first.
    pub row: usize,
    /// That of its first element.
    pub index: usize,
    /// Whether its carries were given, and not left by the block before.
    pub is_first: bool,
    pub is_last: bool,
}

/// From the lowest.
#[inline(always)]
pub(super) fn set_bits(mut number: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (number != 0).then(|| number.trailing_zeros() as usize);
        number &= number.wrapping_sub(1);
        bit
    })
}
