//! How the threads of a block share its rows. Each diagram shows which thread loads each element, with
//! memory running from left to right.

use crate::backend::gpu::pattern::{AccessPattern, Axes};
use crate::backend::gpu::properties::WARP;
use crate::job::graph::Graph;
use crate::job::reduce::rows::RowMatrix;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Strategy {
    /// Vectors and neighbouring threads lie along a row. With 2 groups of 3 threads, and a depth of 2:
    ///
    /// ```text
    /// row 0   0000 1111 2222 0000 1111 2222
    /// row 1   3333 4444 5555 3333 4444 5555
    /// ```
    Rows,
    /// Vectors and neighbouring threads lie across rows. With 3 groups of 2 threads, and a depth of 2:
    ///
    /// ```text
    /// rows        0..4 4..8 8..12
    /// element 0   0000 1111 2222
    /// element 1   0000 1111 2222
    /// element 2   3333 4444 5555
    /// element 3   3333 4444 5555
    /// ```
    Columns,
    /// The order of a row runs across memory, as in the sum of a channels-last image. The row's first
    /// `rank` axes make up a *channel*, and the channels are interleaved in memory. Each thread
    /// takes one chunk of `depth` elements, which may go on into the next channel. With a depth of
    /// 4:
    ///
    /// ```text
    /// channel     0 1 2 3
    /// element 0   0 4 2 6
    /// element 1   0 4 2 6      The row is channel 0, then channel 1, and so on. The threads
    /// element 2   0 1 2 3      are numbered across the channels, by where their chunks start.
    /// element 3   0 1 2 3
    /// element 4   4 1 6 3
    /// element 5   4 1 6 3
    /// ```
    ///
    /// One block has the whole row, and puts its chunks' states in order through shared memory.
    InterleavedRow { rank: usize },
    /// As `InterleavedRow`, but each thread is a group of its own, and writes its chunk's state for a
    /// later pass. A block takes `channels` side by side: a warp's worth, or two.
    InterleavedChunks { rank: usize, channels: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ThreadLayout {
    pub strategy: Strategy,
    pub vector_len: usize,
    /// In a block: a power of two, unless the channels are interleaved.
    pub groups: usize,
    /// The threads in a group: a power of two within one warp, or else a multiple of the group's
    /// lanes in each warp. Along rows, a group of several warps is alone in its block.
    pub group_size: usize,
    /// The vectors that a thread holds along a row. Unless it is a power of two, the group holds the
    /// whole row in one warp (`Rows`) or in one thread (`Columns`).
    pub depth: usize,
    /// How many times over a group holds that much, from other rows.
    pub repeats: usize,
}

impl Strategy {
    /// What `explain` prints.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rows => "reduce rows",
            Self::Columns => "reduce columns",
            Self::InterleavedRow { .. } | Self::InterleavedChunks { .. } => "reduce interleaved",
        }
    }

    /// The axes in a channel, if channels are interleaved.
    pub(super) fn channel_rank(self) -> Option<usize> {
        match self {
            Self::Rows | Self::Columns => None,
            Self::InterleavedRow { rank } | Self::InterleavedChunks { rank, .. } => Some(rank),
        }
    }
}

/// The pattern of vectors that lie along the matrix's rows, or else across them.
pub(super) fn pattern_of(matrix: &RowMatrix, is_along: bool, vector_len: usize) -> AccessPattern {
    let [along, across]: [Axes; 2] =
        [matrix.along(), matrix.across()].map(|axes| axes.map(|axis| axis as u8).collect());
    let (minor, major) = if is_along { (along, across) } else { (across, along) };
    AccessPattern::new(&matrix.space, &minor, &major, vector_len, 0)
}

impl ThreadLayout {
    /// One thread with one element.
    pub(super) fn single(strategy: Strategy) -> Self {
        Self { strategy, vector_len: 1, groups: 1, group_size: 1, depth: 1, repeats: 1 }
    }

    /// Whether vectors lie along a row, or else across rows.
    pub(super) fn is_along(self) -> bool {
        self.strategy != Strategy::Columns
    }

    pub(super) fn threads(self) -> usize {
        self.groups * self.group_size
    }

    /// The elements of a vector that lie along a row, and across rows. One of the two is 1.
    pub(super) fn vector_shape(self) -> [usize; 2] {
        if self.is_along() { [self.vector_len, 1] } else { [1, self.vector_len] }
    }

    /// The elements of a row that a group takes.
    pub fn chunk(self) -> usize {
        self.group_size * self.depth * self.vector_shape()[0]
    }

    /// The rows that a block takes.
    pub fn rows(self) -> usize {
        match self.strategy.channel_rank() {
            Some(_) => 1,
            None => self.groups * self.repeats * self.vector_shape()[1],
        }
    }

    /// The elements in a channel. A row that is not interleaved has channels of 1.
    pub(super) fn channel_len(self, matrix: &RowMatrix) -> usize {
        matrix.space.sizes[..self.strategy.channel_rank().unwrap_or(0)].iter().product()
    }

    /// For `InterleavedChunks`: the blocks along a set of `channels`, and how many of them come first
    /// and have no chunk that goes on into the next channel.
    pub(super) fn blocks_along(self, matrix: &RowMatrix, channels: usize) -> [usize; 2] {
        let (channel_len, len) = (self.channel_len(matrix), self.depth * self.groups / channels);
        [channel_len.div_ceil(len), (channel_len + 1 - self.depth) / len]
    }

    /// The lanes that a group has in each of its warps.
    pub(super) fn lanes_of_group(self) -> usize {
        self.group_size.min(if self.is_along() { WARP } else { (WARP / self.groups).max(1) })
    }

    /// Whether a group's lanes take vectors in turn. Else each takes consecutive ones, which saves
    /// shuffles, but spreads a load of few rows over many cache lines.
    pub(super) fn takes_turns(self) -> bool {
        self.is_along() || self.lanes_of_group() >= WARP / 2
    }

    /// The warps over which a group is spread.
    pub(super) fn warps(self) -> usize {
        self.group_size / self.lanes_of_group()
    }

    /// The shared memory in which a group's threads exchange the graph's states.
    pub(super) fn shared_bytes(self, graph: &Graph) -> usize {
        let values = graph.reductions().flat_map(|(_, reducer)| reducer.identity());
        let bytes: usize = values.map(|value| value.dtype.size().max(4)).sum();
        let of_warps = if self.warps() == 1 { 0 } else { self.rows() * self.warps() };
        let is_ordering = matches!(self.strategy, Strategy::InterleavedRow { .. });
        bytes * (of_warps + if is_ordering { self.group_size } else { 0 })
    }
}
