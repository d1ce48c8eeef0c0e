//! Chooses a loop and its constants. Any choice gives the same results; these were the quickest
//! on an H100.

use smallvec::SmallVec;

use super::recipe::{Form, Recipe, Span, Sweep, THREADS, Tiling, VECTOR_BYTES, head};
use crate::graph::{Graph, Input};
use crate::plan::Walk;

/// Bytes that a thread should be waiting for at once, to cover the memory's latency.
const BYTES_IN_FLIGHT: usize = 32;
const MAX_UNROLL: usize = 8;
const MAX_ELEMENTS_PER_THREAD: usize = 32;
/// Instructions of arithmetic in a kernel, above which compiling costs more than copies gain.
const MAX_WEIGHT: usize = 1600;

/// Shared memory for one block's tile.
const TILE_BYTES: usize = 16 << 10;
/// The bytes of output in a tile's row.
const TILE_ROW_BYTES: usize = 256;
const MAX_TILE_WIDTH: usize = 128;
/// The most bytes of one element's operands that pass through shared memory.
const MAX_STAGED_BYTES: usize = 16;
/// A transposed operand with this few rows is read in place: a warp's loads cover whole sectors.
const MAX_GATHERED_ROWS: usize = 8;
/// One with this few columns is too, if the second-level cache holds it between its passes.
const MAX_GATHERED_COLUMNS: usize = 4;
const CACHED_BYTES: usize = 4 << 20;

/// `weight` is the size of one copy of the graph's arithmetic.
pub(super) fn choose(graph: Graph, walk: &Walk, weight: usize) -> Recipe {
    let copies = (MAX_WEIGHT / weight.max(1)).clamp(1, MAX_ELEMENTS_PER_THREAD);
    let tuner = Tuner { graph: &graph, walk, max_elements: power_of_two_below(copies) };
    let form = tuner
        .tiled()
        .map_or_else(|| Form::Flat(tuner.flat()), |tiling| Form::Tiled(Box::new(tiling)));
    Recipe { graph, rank: walk.rank(), form }
}

fn power_of_two_below(value: usize) -> usize {
    1 << value.max(1).ilog2()
}

struct Tuner<'a> {
    graph: &'a Graph,
    walk: &'a Walk,
    /// Copies of the arithmetic that a thread may hold.
    max_elements: usize,
}

impl Tuner<'_> {
    fn inputs(&self) -> impl Iterator<Item = (usize, Input)> + Clone {
        (self.graph.outputs.len()..).zip(self.graph.inputs.iter().copied())
    }

    /// Lanes that fill a vector of the widest operand, and use all of each source's block.
    fn full_lanes(&self) -> usize {
        let moving = self.walk.operands.iter().filter(|operand| operand.strides[0] != 0);
        let widest = moving.map(|operand| operand.width).max().unwrap_or(1);
        let sources = self.inputs().filter(|(_, input)| matches!(input, Input::Source(_)));
        let width = sources.map(|(_, input)| input.width()).fold(widest, usize::min);
        (VECTOR_BYTES / width).min(self.max_elements)
    }

    /// The sweep along axis 0 with the most lanes whose stores are whole vectors. Scattered stores
    /// would each write a part of a sector, which is worse than one element a thread.
    fn widest_sweep(&self, mut lanes: usize, head: impl Fn(usize) -> usize) -> Sweep {
        loop {
            let sweep = Sweep::new(self.walk, 0, lanes, head(lanes));
            if lanes == 1 || sweep.accesses[0].span == Span::Aligned {
                return sweep;
            }
            lanes /= 2;
        }
    }

    fn unroll(&self, lanes: usize) -> usize {
        let (walk, mut loaded) = (self.walk, 0);
        for (operand, input) in self.inputs() {
            if matches!(input, Input::Memory(_)) && !walk.operands[operand].strides.contains(&0) {
                loaded += input.width();
            }
        }
        let bytes = lanes * if loaded == 0 { walk.operands[0].width } else { loaded };
        let wanted = BYTES_IN_FLIGHT.div_ceil(bytes).next_power_of_two();
        wanted.min(MAX_UNROLL).min(self.max_elements / lanes)
    }

    fn flat(&self) -> Sweep {
        let sweep = self.widest_sweep(self.full_lanes(), |lanes| head(self.walk, lanes));
        Sweep { unroll: self.unroll(sweep.lanes), ..sweep }
    }

    /// The inputs worth staging, and the axis along which their elements lie closest.
    fn staged(&self) -> Option<(usize, SmallVec<[usize; 4]>)> {
        let operands = &self.walk.operands;
        let transposed = self.inputs().filter(|&(_, input)| input != Input::Index);
        let transposed = transposed
            .filter_map(|(operand, _)| Some((operand, operands[operand].transposed_axis()?)));
        let (_, axis) = transposed
            .clone()
            .min_by_key(|&(operand, _)| operands[operand].strides.contains(&0))?;
        let mut bytes = 0;
        let staged = transposed.filter(|&(operand, own_axis)| {
            bytes += if own_axis == axis { operands[operand].width } else { 0 };
            own_axis == axis && bytes <= MAX_STAGED_BYTES
        });
        Some((axis, staged.map(|(operand, _)| operand).collect()))
    }

    fn tiled(&self) -> Option<Tiling> {
        let walk = self.walk;
        let (axis, staged) = self.staged()?;
        let widths = staged.iter().map(|&operand| walk.operands[operand].width);
        let (staged_bytes, widest) = (widths.clone().sum::<usize>(), widths.max()?);
        let row_len: usize = walk.sizes[..axis].iter().product();
        let column_len = self.run_from(axis, staged[0]);
        let is_cached = row_len * column_len * staged_bytes <= CACHED_BYTES;
        if row_len <= MAX_GATHERED_ROWS || column_len <= MAX_GATHERED_COLUMNS && is_cached {
            return None;
        }

        let dividing = |len: usize, lanes: usize| lanes.min(1 << len.trailing_zeros());
        let mut stage =
            Sweep::new(walk, axis, dividing(walk.sizes[axis], VECTOR_BYTES / widest), 0);
        let mut compute = self.widest_sweep(dividing(row_len, self.full_lanes()), |_| 0);
        let area = power_of_two_below(TILE_BYTES / staged_bytes)
            .max(THREADS * stage.lanes.max(compute.lanes));
        let wanted_width = (TILE_ROW_BYTES / walk.operands[0].width).min(MAX_TILE_WIDTH);
        let width = wanted_width.min(row_len.next_power_of_two());
        let height = (area / width).min(column_len.next_power_of_two()).max(stage.lanes);
        stage.unroll = (area / (THREADS * stage.lanes)).min(MAX_UNROLL);
        compute.unroll =
            (area / (THREADS * compute.lanes)).min(self.max_elements / compute.lanes).min(4);
        Some(Tiling { width: area / height, height, staged, stage, compute })
    }

    /// How many of the operand's elements are evenly spaced along `axis` and the axes after it.
    fn run_from(&self, axis: usize, operand: usize) -> usize {
        let strides = &self.walk.operands[operand].strides;
        let mut len = 1;
        for next in axis..self.walk.rank() {
            if strides[next] != strides[axis] * len as i64 {
                break;
            }
            len *= self.walk.sizes[next];
        }
        len
    }
}
