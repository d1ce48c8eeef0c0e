//! Orders the steps of a job with reductions so that its chains are long.

use crate::job::graph::{Graph, Step, Value, Work};

/// Moves each call that is made at every point to just before the first other kind of step that needs
/// it. A row's own steps then no longer part calls that could hand their results on in registers.
pub(super) fn with_calls_delayed(graph: &Graph, is_per_row: &[bool]) -> Graph {
    let count = graph.steps.len();
    let mut deadlines = vec![count; count];
    for (step, Step { work, args }) in graph.steps.iter().enumerate().rev() {
        if !matches!(work, Work::Call(_)) || is_per_row[graph.number(Value::Step(step))] {
            deadlines[step] = step;
        }
        for arg in args.iter().filter_map(|arg| arg.step()) {
            deadlines[arg] = deadlines[arg].min(deadlines[step]);
        }
    }
    let (mut order, mut places) = (Vec::from_iter(0..count), vec![0; count]);
    order.sort_by_key(|&step| deadlines[step]);
    order.iter().enumerate().for_each(|(place, &step)| places[step] = place);

    let moved = |value: &Value| value.step().map_or(*value, |step| Value::Step(places[step]));
    let steps = order.iter().map(|&step| &graph.steps[step]);
    Graph {
        inputs: graph.inputs.clone(),
        scalars: graph.scalars.clone(),
        steps: steps
            .map(|step| Step { work: step.work, args: step.args.iter().map(moved).collect() })
            .collect(),
        outputs: graph.outputs.iter().map(moved).collect(),
    }
}
