//! Chooses a loop and its constants. Any choice gives the same results; these were the quickest
//! on an H100.

use stridewise_kernels::dtype::DType;

use super::recipe::{Axes, Form, KernelKey, Span, Sweep, VECTOR_BYTES, head, len_of};
use crate::job::graph::{Graph, Input};
use crate::job::iter_space::IterSpace;

/// Bytes that a thread should be waiting for at once, to cover the memory's latency.
const BYTES_IN_FLIGHT: usize = 32;
/// Bytes that a thread should write when it loads none, to spread the cost of starting it.
const BYTES_WRITTEN: usize = 64;
const MAX_PERIOD: usize = 4;
/// With fewer, the pieces at the ends of misaligned rows cost more than their vectors save.
const MIN_VECTORS_IN_ROW: usize = 7;
const MAX_UNROLL: usize = 8;
const MAX_ELEMENTS_PER_THREAD: usize = 32;
/// Instructions of arithmetic in a kernel, above which compiling costs more than copies gain.
const MAX_WEIGHT: usize = 1600;

/// `weight` is the size of one copy of the graph's arithmetic.
pub(super) fn choose(graph: Graph, space: &IterSpace, weight: usize) -> KernelKey {
    let copies = (MAX_WEIGHT / weight.max(1)).clamp(1, MAX_ELEMENTS_PER_THREAD);
    let tuner = Tuner { graph: &graph, space, weight, max_elements: power_of_two_below(copies) };
    let form =
        tuner.tiled().map_or_else(|| tuner.untiled(), |tiling| Form::Tiled(Box::new(tiling)));
    KernelKey { graph, form }
}

pub(super) fn power_of_two_below(value: usize) -> usize {
    1 << value.max(1).ilog2()
}

pub(super) struct Tuner<'a> {
    graph: &'a Graph,
    pub space: &'a IterSpace,
    weight: usize,
    /// Copies of the arithmetic that a thread may hold.
    pub max_elements: usize,
}

impl Tuner<'_> {
    pub(super) fn inputs(&self) -> impl Iterator<Item = (usize, Input)> + Clone {
        (self.graph.outputs.len()..).zip(self.graph.inputs.iter().copied())
    }

    /// Lanes that fill a vector of the widest operand, and use all of each source's block.
    pub(super) fn full_lanes(&self) -> usize {
        // A short row that repeats, such as a value for each colour, is not loaded in vectors.
        let is_short = self.space.sizes[0] <= MAX_PERIOD && self.space.rank() > 1;
        let repeats = |strides: &[i64]| is_short && strides[1..].iter().all(|&stride| stride == 0);
        let operands = self.space.operands.iter();
        let moving =
            operands.filter(|operand| operand.strides[0] != 0 && !repeats(&operand.strides));
        let widest = moving.map(|operand| operand.width).max().unwrap_or(1);
        let sources = self.inputs().filter(|(_, input)| matches!(input, Input::Source(..)));
        let width = sources.map(|(_, input)| input.width()).fold(widest, usize::min);
        (VECTOR_BYTES / width).min(self.max_elements)
    }

    /// The sweep with the most lanes whose stores are whole vectors. Scattered stores
    /// would each write a part of a sector, which is worse than one element a thread.
    pub(super) fn widest_sweep(
        &self,
        minor: &[u8],
        major: &[u8],
        mut lanes: usize,
        head: impl Fn(usize) -> usize,
    ) -> Sweep {
        loop {
            let sweep = Sweep::new(self.space, minor, major, lanes, head(lanes));
            if lanes == 1 || sweep.accesses[0].span == Span::Aligned {
                return sweep;
            }
            lanes /= 2;
        }
    }

    /// Whether the arithmetic takes about as long as the memory. Fewer threads are then waiting at any
    /// time, so each must have asked for more.
    fn is_busy(&self, loaded: usize) -> bool {
        const MIN_WEIGHT: usize = 44;
        const WEIGHT_OF_A_BYTE: usize = 10;
        let is_double =
            self.graph.outputs.iter().any(|&value| self.graph.dtype(value) == DType::F64);
        self.weight >= MIN_WEIGHT && self.weight << u8::from(is_double) >= WEIGHT_OF_A_BYTE * loaded
    }

    fn unroll(&self, lanes: usize) -> usize {
        let (space, mut loaded, mut requested) = (self.space, 0.0, 0);
        for (operand, input) in self.inputs() {
            let operand = &space.operands[operand];
            if matches!(input, Input::Memory(_)) && !operand.strides.contains(&0) {
                // Rows that overlap come from the cache, but for what is new in them.
                let extent = operand.extent(&space.sizes);
                let share = extent.end.wrapping_sub(extent.start) as f64 / space.len() as f64;
                loaded += share.min(input.width() as f64);
                requested += input.width();
            }
        }
        let loaded = loaded.round() as usize;
        let (bytes, width) = if loaded == 0 {
            (BYTES_WRITTEN, space.operands[0].width)
        } else if self.is_busy(loaded) || requested >= 2 * loaded {
            // A longer block also finds more of its overlapping rows in the nearest cache.
            (2 * BYTES_IN_FLIGHT, loaded)
        } else {
            (BYTES_IN_FLIGHT, loaded)
        };
        let wanted = bytes.div_ceil(lanes * width).next_power_of_two();
        wanted.min(MAX_UNROLL).min(self.max_elements / lanes)
    }

    /// Where `sweep` has to store short vectors into long rows: one with whole vectors, for aligned slots.
    pub(super) fn realigned(&self, sweep: &Sweep, row: &[u8], others: &[u8]) -> Option<Sweep> {
        let (space, output) = (self.space, &self.space.operands[0]);
        let lanes = self.full_lanes().min(VECTOR_BYTES / output.width);
        let is_better = self.graph.outputs.len() == 1
            && space.is_dense(output, row.iter().map(|&axis| axis.into()))
            && sweep.lanes < lanes
            && lanes * output.width >= 4
            && len_of(space, row) >= MIN_VECTORS_IN_ROW * lanes;
        is_better.then(|| Sweep::new(space, row, others, lanes, 0).unaligned())
    }

    fn untiled(&self) -> Form {
        let axes: Axes = (0..self.space.rank() as u8).collect();
        let sweep =
            self.widest_sweep(&axes, &[], self.full_lanes(), |lanes| head(self.space, lanes));
        if let Some(sweep) = self.realigned(&sweep, &axes[..1], &axes[1..]) {
            return Form::Realigned(sweep);
        }
        Form::Flat(Sweep { unroll: self.unroll(sweep.lanes), ..sweep })
    }
}
