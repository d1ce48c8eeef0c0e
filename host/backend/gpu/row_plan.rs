//! Given a reduction's teams, decides how they treat the ends of rows, misalignment and the cache.

use super::recipe::{Ending, Folding, HELD, Sweep, THREADS, Teams, VECTOR_BYTES};
use crate::job::graph::{Graph, Step, Work};
use crate::job::operand::Operand;
use crate::job::reduce::rows::RowMatrix;

/// Whether a job only loads and folds. Stores and rare paths hold on to registers.
pub(super) fn is_lean(graph: &Graph, matrix: &RowMatrix) -> bool {
    let has_rare_path =
        |step: &Step| matches!(step.work, Work::Call(function) if function.patch.is_some());
    writes_only_rows(graph, matrix) && !graph.steps.iter().any(has_rare_path)
}

/// Whether rows can end with [`Ending::Overlapped`]. Nothing may be written from that vector, and any
/// launch's share of a row must hold one.
pub(super) fn can_overlap(graph: &Graph, matrix: &RowMatrix, lanes: usize) -> bool {
    const DIVIDES_EVERY_WINDOW: usize = 1 << 16;
    matrix.row_len() % DIVIDES_EVERY_WINDOW >= lanes && writes_only_rows(graph, matrix)
}

/// Whether the teams can write whole vectors of 16-bit elements wherever a row starts.
pub(super) fn can_shift(graph: &Graph, matrix: &RowMatrix, teams: Teams) -> bool {
    let Teams { is_along, lanes, .. } = teams;
    let is_dense_half = |output: &Operand| output.width == 2 && output.strides[0] == 2;
    let mut outputs = matrix.space.operands[..graph.outputs.len()].iter();
    is_along
        && lanes == VECTOR_BYTES / 2
        && teams.members >= lanes
        && matrix.along().len() == 1
        && (lanes..=teams.chunk()).contains(&matrix.row_len())
        && outputs.all(|output| matrix.is_per_row(output) || is_dense_half(output))
        && !graph.steps.iter().any(|step| matches!(step.work, Work::Gather | Work::CheckIndex))
}

/// Few large blocks share a multiprocessor, so memory would idle while they compute. Each therefore
/// fetches the row of a later one. Any further ahead than an eighth of the cache, it would not stay.
fn rows_ahead(teams: Teams, graph: &Graph, matrix: &RowMatrix, cache_bytes: usize) -> usize {
    let is_large = teams.is_along && teams.members > THREADS && matrix.row_len() <= teams.chunk();
    if !is_large || !matrix.is_multi_stage(graph) {
        return 0;
    }
    let inputs = graph.inputs.iter().zip(&matrix.space.operands[graph.outputs.len()..]);
    let streamed = inputs.filter(|(input, operand)| {
        let moves_across = matrix.across().any(|axis| operand.strides[axis] != 0);
        input.is_memory() && !matrix.is_per_row(operand) && moves_across
    });
    let row_bytes = streamed.map(|(_, operand)| operand.width * teams.chunk()).sum();
    let ahead = (cache_bytes / 8).checked_div(row_bytes);
    ahead.filter(|&ahead| ahead < matrix.rows()).unwrap_or(0)
}

fn writes_only_rows(graph: &Graph, matrix: &RowMatrix) -> bool {
    matrix.space.operands[..graph.outputs.len()].iter().all(|output| matrix.is_per_row(output))
}

impl Folding {
    pub(super) fn new(teams: Teams, graph: &Graph, matrix: &RowMatrix, cache_bytes: usize) -> Self {
        let (len, chunk) = (matrix.row_len(), teams.chunk());
        let is_shifted = !writes_only_rows(graph, matrix) && can_shift(graph, matrix, teams);
        let is_by_lines = teams.line_rank > 0;
        let is_ragged =
            !len.is_multiple_of(if is_by_lines { teams.depth } else { teams.spread()[0] });
        let ending = match can_overlap(graph, matrix, teams.lanes) && !is_by_lines {
            _ if !is_ragged => Ending::Whole,
            true => Ending::Overlapped,
            false if is_shifted => Ending::Spread,
            false => Ending::ByElement,
        };
        let holes = if is_by_lines {
            [teams.abreast > 0 && teams.stretches(teams.line_len(matrix))[1] > 0, true]
        } else {
            // Checks that come once for each long vector are not worth a second copy of the code.
            let are_checks_cheap = !is_ragged && teams.lanes >= 4;
            let is_checked = !len.is_multiple_of(chunk);
            [len >= chunk && !(is_checked && are_checks_cheap), is_checked]
        };
        Self {
            teams,
            sweep: Sweep::of_matrix(matrix, teams.is_along, teams.lanes),
            holes,
            ending,
            is_chunked: len > chunk,
            is_lean: is_lean(graph, matrix),
            is_crowded: teams.is_along
                && teams.depth * teams.lanes > HELD
                && matrix.is_multi_stage(graph),
            is_shifted,
            rows_ahead: rows_ahead(teams, graph, matrix, cache_bytes),
        }
    }
}
