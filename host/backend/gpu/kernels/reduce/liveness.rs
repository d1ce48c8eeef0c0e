//! In which stage a graph's values are computed, and how long they take up registers.

use crate::job::graph::{Graph, Value, Work};
use crate::job::reduce::rows::RowMatrix;

/// By value number, the stage in which it is first needed. Computing it no earlier saves registers.
pub(super) fn due_stages(graph: &Graph) -> Vec<usize> {
    uses(graph).into_iter().map(|[first, _]| first).collect()
}

/// The most words that must be kept for each element of a row while it is reduced.
pub(super) fn words_kept(graph: &Graph, matrix: &RowMatrix) -> usize {
    let (is_per_row, uses) = (matrix.per_row(graph), uses(graph));
    let mut words = vec![0; graph.stages().into_iter().max().unwrap_or(0)];
    let steps = (0..graph.steps.len()).map(Value::Step);
    for value in (0..graph.inputs.len()).map(Value::Input).chain(steps) {
        let number = graph.number(value);
        let [first, last] = uses[number];
        let born = if matches!(value, Value::Input(_)) { 0 } else { first };
        if !is_per_row[number] {
            (born..last).for_each(|stage| words[stage] += graph.dtype(value).size().div_ceil(4));
        }
    }
    words.into_iter().max().unwrap_or(0)
}

/// By value number, the first and the last stage that need it.
fn uses(graph: &Graph) -> Vec<[usize; 2]> {
    let (stages, mut uses) = (graph.stages(), vec![[usize::MAX, 0]; graph.value_count()]);
    for &output in &graph.outputs {
        uses[graph.number(output)] = [stages[graph.number(output)]; 2];
    }
    for (index, step) in graph.steps.iter().enumerate().rev() {
        let number = graph.number(Value::Step(index));
        let stage = if matches!(step.work, Work::Reduce(..)) {
            stages[number] - 1
        } else {
            uses[number][0]
        };
        for &arg in step.args.iter().filter(|_| stage < usize::MAX) {
            let [first, last] = &mut uses[graph.number(arg)];
            (*first, *last) = (stage.min(*first), stage.max(*last));
        }
    }
    uses
}
