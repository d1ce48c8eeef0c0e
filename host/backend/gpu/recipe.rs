//! Everything that a kernel's text depends on. Equal kernel keys share one compiled kernel.

use smallvec::SmallVec;

use crate::base::hashed::Hashed;
use crate::job::graph::{Graph, Input};
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;
use crate::job::reduce::rows::RowMatrix;

/// Threads in a block, unless a row needs more or fewer.
pub(crate) const THREADS: usize = 256;
pub(super) const WARP: usize = 32;
/// The shared memory that a block may have on any GPU, without the driver's leave.
pub(super) const UNASKED_SHARED_BYTES: usize = 48 << 10;
/// The widest memory access.
pub(super) const VECTOR_BYTES: usize = 16;
/// The elements that a thread holds, when it must keep them to go over its row again.
pub(super) const HELD: usize = 32;
/// Threads on a multiprocessor that suffice for a lean kernel with plain vector loads. Aiming for
/// more, the compiler saves registers by putting off loads.
pub(super) const LEAN_THREADS: usize = 512;
/// A line of the caches.
pub(super) const LINE_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelKey {
    pub graph: Graph,
    pub form: Form,
}

pub(crate) type SharedKey = Hashed<KernelKey>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Flat(Sweep),
    /// The flat loop over the aligned vectors that each row of the one output touches.
    Realigned(Sweep),
    Tiled(Box<Tiling>),
    Folding(Box<Folding>),
}

/// Each block folds one chunk of a few rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Folding {
    pub teams: Teams,
    pub sweep: Sweep,
    /// Whether the loop's holes are used: that without checks against a row's end, and that with.
    pub holes: [bool; 2],
    pub ending: Ending,
    /// Whether a row has several chunks.
    pub is_chunked: bool,
    /// See [`is_lean`](super::row_plan::is_lean).
    pub is_lean: bool,
    /// Whether a thread keeps more than [`HELD`] elements to go over them again.
    pub is_crowded: bool,
    /// Whether misaligned rows are moved by a [`Shifter`](super::shifting::Shifter).
    pub is_shifted: bool,
    /// If not 0, a block prefetches the row that is so many further on.
    pub rows_ahead: usize,
}

/// What is done where a row ends inside a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    /// It never does.
    Whole,
    /// The chunk that holds the end goes element by element.
    ByElement,
    /// The last vector is moved back, onto a part of the one before.
    Overlapped,
    /// Neighbouring threads take one element each of what follows the whole vectors.
    Spread,
}

/// How a block's threads share its rows. A *team* is the threads that fold the same rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Teams {
    /// Whether vectors and neighbouring threads lie along a row, or else across rows.
    pub is_along: bool,
    /// Elements in a vector.
    pub lanes: usize,
    /// Teams in a block: a power of two, unless they go by lines.
    pub count: usize,
    /// Threads in a team: a power of two, or more than a warp holds of it and a multiple of that.
    /// Such a team is alone if it lies along.
    pub members: usize,
    /// The vectors that a member holds along a row. Unless it is a power of two, the team holds the
    /// whole row in one warp (along) or in one thread (across).
    pub depth: usize,
    /// How many times over a team holds that, from other rows.
    pub repeats: usize,
    /// If not 0, a row's first so many axes make up a *line*, and neighbouring threads take chunks of
    /// `depth` elements from neighbouring lines, whose elements are neighbours in memory. The block is
    /// then one team with the whole row, or any number of warps of lone threads.
    pub line_rank: usize,
    /// The lines that a block of such lone threads takes: a warp's worth, or two.
    pub abreast: usize,
}

/// The iteration space seen as a matrix and cut into tiles. Rows run along the output's nearest axes, and
/// columns along those of the staged operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    /// The operands that pass through shared memory.
    pub staged: SmallVec<[usize; 4]>,
    /// Down the columns.
    pub stage: Pass,
    /// Along the rows.
    pub compute: Pass,
    /// Whether that goes by the aligned slots of the one output's rows. Those start up to a vector
    /// early, so tiles overlap by a vector, and the last thread on each line is idle.
    pub is_realigned: bool,
}

/// How a block's threads cover a tile in one direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pass {
    pub sweep: Sweep,
    /// Threads side by side along a line of the tile: a power of two.
    pub across: usize,
    /// Vectors that each has in a line.
    pub repeats: usize,
}

pub(super) type Axes = SmallVec<[u8; 16]>;

/// One way to pass over the elements in vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    /// The axes of the index along which vectors lie, innermost first.
    pub minor: Axes,
    /// The axes of the index that numbers a tile's lines. The flat loop has none.
    pub major: Axes,
    /// Elements in a vector.
    pub lanes: usize,
    /// Vectors of the flat loop, or lines of a tile, that a thread loads before it uses any.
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
    pub spacing: Spacing,
    pub span: Span,
}

/// The distance between neighbours in a row.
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
    OneRun,
    /// May run on into the next row.
    TwoRows,
    /// Rows are shorter than a vector, so each element has its own address.
    Scattered,
    /// The same, in rows of this length, where either all rows are alike or each is one element.
    Periodic(u8),
}

/// The number of values that an index over `axes` takes.
pub(super) fn len_of(space: &IterSpace, axes: &[u8]) -> usize {
    axes.iter().map(|&axis| space.sizes[usize::from(axis)]).product()
}

/// The first of `axes`, for as long as the operand's elements are evenly spaced along them.
pub(super) fn linear_run<'a>(space: &IterSpace, operand: &Operand, axes: &'a [u8]) -> &'a [u8] {
    let stride = |axis: u8| operand.strides[usize::from(axis)];
    let joined = axes
        .windows(2)
        .take_while(|pair| stride(pair[1]) == stride(pair[0]) * len_of(space, &pair[..1]) as i64);
    &axes[..axes.len().min(1 + joined.count())]
}

/// The elements that come before the first output's first aligned vector. They are left to the
/// flat loop's element-by-element blocks.
pub(super) fn head(space: &IterSpace, lanes: usize) -> usize {
    let output = &space.operands[0];
    if !space.is_dense(output, 0..space.rank()) {
        return 0;
    }
    let alignment = (lanes * output.width).min(VECTOR_BYTES) as u64;
    ((output.address.wrapping_neg() % alignment) as usize / output.width).min(space.len())
}

impl KernelKey {
    /// What operand number `operand` of the iteration space is. Outputs count as memory.
    pub(super) fn input(&self, operand: usize) -> Input {
        match self.graph.outputs.get(operand) {
            Some(&value) => Input::Memory(self.graph.dtype(value)),
            None => self.graph.inputs[operand - self.graph.outputs.len()],
        }
    }
}

/// The most aligned vectors that a row touches.
pub(super) fn slots(row_len: usize, lanes: usize) -> usize {
    (row_len + lanes - 1).div_ceil(lanes)
}

impl Pass {
    /// The length of the tile's side along which this pass's vectors lie.
    pub(super) fn side(&self) -> usize {
        self.across * self.repeats * self.sweep.lanes
    }

    /// The lines that the block's threads cover at once.
    pub(super) fn lines(&self) -> usize {
        THREADS / self.across
    }
}

impl Teams {
    pub(super) fn threads(self) -> usize {
        self.count * self.members
    }

    /// The lanes of a vector that lie along a row, and across rows. One of the two is 1.
    pub(super) fn spread(self) -> [usize; 2] {
        if self.is_along { [self.lanes, 1] } else { [1, self.lanes] }
    }

    /// The elements of a row that a block takes.
    pub(super) fn chunk(self) -> usize {
        self.members * self.depth * self.spread()[0]
    }

    /// The rows that a block takes.
    pub(super) fn rows(self) -> usize {
        if self.line_rank > 0 { 1 } else { self.count * self.repeats * self.spread()[1] }
    }

    pub(super) fn line_len(self, matrix: &RowMatrix) -> usize {
        matrix.space.sizes[..self.line_rank].iter().product()
    }

    /// Where lone threads go by lines of `line_len`: the blocks that take a group of lines, and how many
    /// of them come first and have no chunk that runs on into the next line.
    pub(super) fn stretches(self, line_len: usize) -> [usize; 2] {
        let len = self.depth * self.count / self.abreast;
        [line_len.div_ceil(len), (line_len + 1 - self.depth) / len]
    }

    /// The members of a team that share a warp.
    pub(super) fn members_in_warp(self) -> usize {
        self.members.min(if self.is_along { WARP } else { (WARP / self.count).max(1) })
    }

    /// Whether the members in a warp take vectors in turn. Else each takes a run of them, which saves
    /// shuffles, but spreads a load of few rows over many lines of the cache.
    pub(super) fn takes_turns(self) -> bool {
        self.is_along || self.members_in_warp() >= WARP / 2
    }

    /// Along a row, the elements from one of a member's vectors to the next, and those that a warp takes.
    pub(super) fn strides_along(self) -> [usize; 2] {
        [1, self.depth].map(|vectors| vectors * self.members_in_warp() * self.lanes)
    }

    /// The warps over which a team is spread.
    pub(super) fn warps(self) -> usize {
        self.members / self.members_in_warp()
    }

    /// The shared memory in which the warps of a team exchange the graph's states.
    pub(super) fn shared_bytes(self, graph: &Graph) -> usize {
        let values = graph.reductions().flat_map(|(_, reducer)| reducer.identity());
        let bytes: usize = values.map(|value| value.dtype.size().max(4)).sum();
        let of_warps = if self.warps() == 1 { 0 } else { self.rows() * self.warps() };
        let of_chunks = if self.line_rank > 0 && self.abreast == 0 { self.members } else { 0 };
        bytes * (of_warps + of_chunks)
    }
}

impl Sweep {
    pub(super) fn of_matrix(matrix: &RowMatrix, is_along: bool, lanes: usize) -> Self {
        let [along, across]: [Axes; 2] =
            [matrix.along(), matrix.across()].map(|axes| axes.map(|axis| axis as u8).collect());
        let (minor, major) = if is_along { (along, across) } else { (across, along) };
        Self::new(&matrix.space, &minor, &major, lanes, 0)
    }

    /// The same order, one element at a time.
    pub(super) fn by_element(&self) -> Self {
        let mut single = Self { lanes: 1, unroll: 1, ..self.clone() };
        single.accesses.iter_mut().for_each(|access| access.span = Span::OneRun);
        single
    }

    /// The same, for vectors that may start anywhere.
    pub(super) fn unaligned(mut self) -> Self {
        for access in &mut self.accesses {
            access.span = match access.span {
                Span::Aligned | Span::OneRun if access.is_linear[0] => Span::OneRun,
                Span::Aligned | Span::OneRun => Span::Scattered,
                other => other,
            };
        }
        self
    }

    /// Vectors start at `head` and at every `lanes` elements after it.
    pub(super) fn new(
        space: &IterSpace,
        minor: &[u8],
        major: &[u8],
        lanes: usize,
        head: usize,
    ) -> Self {
        let mut sweep = Self {
            minor: minor.into(),
            major: major.into(),
            lanes,
            unroll: 1,
            accesses: SmallVec::new(),
        };
        sweep.accesses =
            space.operands.iter().map(|operand| sweep.access(space, operand, head)).collect();
        sweep
    }

    fn access(&self, space: &IterSpace, operand: &Operand, head: usize) -> Access {
        let (strides, width, lanes) = (&operand.strides, operand.width as i64, self.lanes);
        let [run, major_run] =
            [&self.minor, &self.major].map(|axes| linear_run(space, operand, axes));
        let is_linear = [run.len() == self.minor.len(), major_run.len() == self.major.len()];
        let stride = strides[usize::from(run[0])];
        let spacing = match stride {
            0 => Spacing::Zero,
            _ if stride == width => Spacing::Forward,
            _ if stride == -width => Spacing::Backward,
            _ => Spacing::Other,
        };
        let span = if is_linear[0] || len_of(space, run).is_multiple_of(lanes) && head == 0 {
            let alignment = (lanes as i64 * width).min(VECTOR_BYTES as i64);
            let lowest_lane = if spacing == Spacing::Backward { head + lanes - 1 } else { head };
            let start = operand.address.wrapping_add_signed(stride * lowest_lane as i64);
            let mut other_axes = self.minor[run.len()..].iter().chain(&self.major);
            let is_aligned = matches!(spacing, Spacing::Forward | Spacing::Backward)
                && start.is_multiple_of(alignment as u64)
                && operand.extra.stride() % alignment == 0
                && other_axes.all(|&axis| strides[usize::from(axis)] % alignment == 0);
            if is_aligned { Span::Aligned } else { Span::OneRun }
        } else if len_of(space, &run[..1]) >= lanes {
            Span::TwoRows
        } else if self.minor[1..].iter().all(|&axis| strides[usize::from(axis)] == 0)
            || stride == 0 && len_of(space, &run[..1]) > 2
        {
            Span::Periodic(len_of(space, &run[..1]) as u8)
        } else {
            Span::Scattered
        };
        let moving_axes =
            (0..).zip(strides).map(|(axis, &stride)| u64::from(stride != 0) << axis).sum();
        let is_far = strides.iter().any(|&stride| i32::try_from(stride).is_err());
        Access { moving_axes, is_linear, is_far, spacing, span }
    }
}
