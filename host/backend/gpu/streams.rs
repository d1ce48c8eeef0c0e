//! Plans the streaming loop, for long rows whose order runs across memory, as in a sum of all of a
//! channels-last tensor. A *line* is a row's first axis, and its second numbers the lines of a *group*.

use super::Chip;
use super::recipe::{LEAN_THREADS, Streams, WARP};
use super::row_plan::is_lean;
use super::staging::{room, staged_widths};
use super::tuning::power_of_two_below;
use crate::job::fold::Fold;
use crate::job::graph::{Graph, Work};
use crate::job::grid::Grid;

/// With fewer lines in a group too much of a warp is idle.
const MIN_LINES: usize = 24;
/// What a thread takes in a step.
const STEP_BYTES: usize = 256;
/// What a multiprocessor should be fetching at least. More windows than that needs only add pieces.
const BYTES_IN_FLIGHT: usize = 32 << 10;
/// The least and the most elements of a step.
const DEPTHS: [usize; 2] = [16, 128];
/// Few threads run at once, and they keep up with memory only at so many instructions for each byte.
const MAX_WEIGHT_OF_A_BYTE: usize = 10;
/// Blocks that cannot all run at once need so many rounds for the last not to matter, and windows so
/// long for their pieces not to.
const ROUNDS: usize = 4;
const LONG_WINDOW: usize = 1024;
/// Places in a window are signed 32-bit numbers.
const MAX_WINDOW_BYTES: usize = 1 << 30;
/// Lines made of such subtrees are quicker to fold by teams, unless they fill the cache so often.
const LONG_SUBTREE: usize = 64;
const FILLINGS: usize = 3;

/// The streams, and the number of windows in a line.
pub(super) fn plan(graph: &Graph, grid: &Grid, chip: Chip) -> Option<(Streams, usize)> {
    let widths = staged_widths(graph, grid, |operand| operand.strides[0] == 0)?;
    let (line_len, lines) = (grid.walk.sizes[0], grid.walk.sizes[1]);
    let (loaded, threads) = (widths.iter().sum::<usize>(), lines.next_multiple_of(WARP));
    let is_plain = |work| match work {
        Work::Call(_) => true,
        Work::Fold(fold, _) => fold.components() == 1,
        Work::Gather => false,
    };
    let is_large = grid.row_len() * grid.rows() * loaded >= FILLINGS * chip.cache_bytes;
    let is_suited = lines >= MIN_LINES
        && (is_large || !line_len.is_multiple_of(LONG_SUBTREE))
        && threads <= LEAN_THREADS
        && is_lean(graph, grid)
        && graph.steps.iter().all(|step| is_plain(step.work))
        && super::weight(graph) <= MAX_WEIGHT_OF_A_BYTE * loaded;
    if !is_suited {
        return None;
    }

    let [least, most] = DEPTHS;
    let deepest = power_of_two_below(STEP_BYTES / loaded).min(most);
    let resident = |depth: usize| {
        let largest = Streams { threads, depth, levels: line_len.ilog2() as usize };
        chip.resident(largest.shared_bytes(graph, &widths)).min(LEAN_THREADS / threads)
    };
    let depth = [deepest, deepest / 2].into_iter().find(|&it| it >= least && resident(it) > 0)?;
    let groups = grid.row_len() / (line_len * lines) * grid.rows();
    let at_once = chip.multiprocessors * resident(depth);
    let windows = if groups <= at_once {
        let wanted = 1 + chip.multiprocessors * BYTES_IN_FLIGHT / (groups * lines * depth * loaded);
        Some((at_once / groups).min(wanted).min(line_len / (2 * depth)))
            .filter(|&windows| windows > 0)
    } else {
        Some((ROUNDS * at_once).div_ceil(groups))
            .filter(|windows| line_len / windows >= LONG_WINDOW)
    }?;
    let window = line_len / windows;
    let streams = Streams { threads, depth, levels: window.ilog2() as usize };
    (window * lines * loaded <= MAX_WINDOW_BYTES).then_some((streams, windows))
}

impl Streams {
    /// The shared memory for one of an operand's two slabs.
    pub(super) fn room(self, width: usize) -> usize {
        room(self.depth * self.threads * width)
    }

    /// For what the threads keep of a fold: two states for each level of a chunk's tree, and for its top.
    pub(super) fn kept_bytes(self, fold: Fold) -> usize {
        2 * (self.levels + 1) * fold.dtype.size().max(4) * self.threads
    }

    pub(super) fn shared_bytes(self, graph: &Graph, widths: &[usize]) -> usize {
        let states: usize = graph.folds().map(|(_, fold)| self.kept_bytes(fold)).sum();
        let slabs: usize = widths.iter().map(|&width| 2 * self.room(width)).sum();
        slabs + states
    }
}
