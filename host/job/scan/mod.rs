//! Jobs that scan their rows.
//!
//! A scan gives each element the state that a reduction would give the row up to there. That is
//! Sklansky's scan: at each *level*, from the lowest, every element in the right half of an aligned
//! block is merged with the total of the left half.
//!
//! ```text
//! element   0    1    2    3    4    5    6    7
//! level 0        0         2         4         6        the elements whose total is merged in
//! level 1            0-1  0-1            4-5  4-5
//! level 2                      0-3  0-3  0-3  0-3
//! ```
//!
//! So a chunk of a long row needs one total, a *carry*, for each set bit of its number.

pub(crate) mod passes;
pub(crate) mod sweep;
