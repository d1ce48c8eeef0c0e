//! How the threads of a block share its rows. The diagrams show which thread takes each element, with
//! memory running from left to right.
//!
//! In `scan rows`, vectors and neighbouring threads lie along a row. With 2 warps of 2 lanes, and 2
//! runs of 4 elements:
//!
//! ```text
//! row 0       0000 1111 0000 1111 2222 3333 2222 3333
//! ```
//!
//! In `scan columns` they lie across rows. With 3 groups of 2 threads, and a run of 2 elements:
//!
//! ```text
//! rows        0..4 4..8 8..12
//! element 0   0000 1111 2222
//! element 1   0000 1111 2222
//! element 2   3333 4444 5555
//! element 3   3333 4444 5555
//! ```

use crate::backend::gpu::pattern::{AccessPattern, Axes};
use crate::job::graph::Graph;
use crate::job::reduce::rows::RowMatrix;

/// From its lowest bits, an index in a chunk is made of an element of a run, a lane, one of a thread's
/// runs, and a warp. Each count is a power of two, but for the last that is above 1 in a whole row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScanLayout {
    /// Whether vectors lie along a row, or else across rows.
    pub is_along: bool,
    pub vector_len: usize,
    pub run_len: usize,
    pub lanes: usize,
    pub runs: usize,
    pub warps: usize,
    /// In a block: a power of two. Along rows, a group of several warps is alone in its block.
    pub groups: usize,
    /// How many times over a group holds that much, from other rows.
    pub repeats: usize,
    /// Whether a block takes all chunks in turn, and keeps their carries in shared memory.
    pub is_serial: bool,
}

impl ScanLayout {
    /// What `explain` prints.
    pub fn name(self) -> &'static str {
        if self.is_along { "scan rows" } else { "scan columns" }
    }

    pub(super) fn threads(self) -> usize {
        self.groups * self.lanes * self.warps
    }

    /// The elements of a vector that lie along a row, and across rows. One of the two is 1.
    pub(super) fn vector_shape(self) -> [usize; 2] {
        if self.is_along { [self.vector_len, 1] } else { [1, self.vector_len] }
    }

    /// The elements of a row that a thread holds.
    pub(super) fn held(self) -> usize {
        self.runs * self.run_len
    }

    /// The elements of a row that a group holds.
    pub fn chunk(self) -> usize {
        self.warps * self.lanes * self.held()
    }

    /// The rows that a block takes.
    pub fn rows(self) -> usize {
        self.groups * self.repeats * self.vector_shape()[1]
    }

    /// How many threads apart a group's lanes are.
    pub(super) fn lane_step(self) -> usize {
        if self.is_along { 1 } else { self.groups }
    }

    /// The shared memory for the totals that warps hand on, and for the carries of `bits` levels.
    pub(super) fn shared_bytes(self, graph: &Graph, bits: usize) -> usize {
        let totals = self.warps.next_power_of_two() - 1 + if self.is_serial { bits } else { 0 };
        4 * words_of_states(graph) * self.rows() * totals
    }

    pub(super) fn pattern(self, matrix: &RowMatrix) -> AccessPattern {
        let [along, across]: [Axes; 2] =
            [matrix.along(), matrix.across()].map(|axes| axes.map(|axis| axis as u8).collect());
        let (minor, major) = if self.is_along { (along, across) } else { (across, along) };
        AccessPattern::new(&matrix.space, &minor, &major, self.vector_len, 0)
    }
}

/// The registers that the states of one element take.
pub(super) fn words_of_states(graph: &Graph) -> usize {
    let values = graph.scans().flat_map(|(_, reducer)| reducer.identity());
    values.map(|value| value.dtype.size().div_ceil(4)).sum()
}

/// The levels of a scan of `len` elements.
pub(super) fn levels_of(len: usize) -> usize {
    len.next_power_of_two().ilog2() as usize
}
