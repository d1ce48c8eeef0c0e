//! Which pass over the rows runs each of a job's reductions.

use std::collections::BTreeSet;

use crate::job::Job;
use crate::job::graph::{Step, Value, Work};

impl Job {
    /// Like [`Graph::stages`](crate::job::graph::Graph::stages), with each reduction as late as it can
    /// be. In the gradient of a norm, the passes that find the variance then read no incoming gradient.
    pub(super) fn late_stages(&self) -> Vec<usize> {
        let (graph, mut stages) = (&self.graph, self.graph.stages().to_vec());
        let last = stages.iter().copied().max().unwrap_or(0);
        let mut latest = vec![last; stages.len()];
        for (&output, to) in graph.outputs.iter().zip(&self.operands) {
            // The last pass can write the points that do not need its results.
            if !self.is_per_row(to) && stages[graph.number(output)] < last {
                latest[graph.number(output)] = last - 1;
            }
        }
        for (index, Step { work, args }) in graph.steps.iter().enumerate().rev() {
            let number = graph.number(Value::Step(index));
            let needed = match *work {
                Work::Reduce(_, 1..) => continue,
                Work::Reduce(reducer, _) => {
                    let state = &mut latest[number..][..reducer.components()];
                    state.fill(state.iter().copied().fold(last, usize::min));
                    state[0] - 1
                }
                _ => latest[number],
            };
            for arg in args.iter().map(|&arg| graph.number(arg)) {
                latest[arg] = latest[arg].min(needed);
            }
        }
        for (index, Step { work, args }) in graph.steps.iter().enumerate() {
            let number = graph.number(Value::Step(index));
            stages[number] = match work {
                Work::Reduce(..) => latest[number],
                _ => args.iter().map(|&arg| stages[graph.number(arg)]).max().unwrap_or(0),
            };
        }
        stages
    }

    /// Stage 1, stage 2, and so on, given the stage of each value.
    pub(super) fn reduction_stages(&self, of_values: &[usize]) -> Vec<Stage> {
        let graph = &self.graph;
        let is_per_row =
            graph.per_row(|input| self.is_per_row(&self.operands[graph.outputs.len() + input]));
        // All that is the same along a row is computed with its stage's reductions, and not again for
        // each element.
        let finished_in = |value| {
            let number = graph.number(value);
            is_per_row[number].then(|| of_values[number].saturating_sub(1))
        };
        let mut stages = vec![Stage::default(); of_values.iter().copied().max().unwrap_or(0)];
        let mut reads = Vec::from_iter(graph.outputs.iter().map(|&value| (value, None)));
        for (index, Step { work, args }) in graph.steps.iter().enumerate() {
            let own = finished_in(Value::Step(index));
            if let (Work::Reduce(..), Some(stage)) = (work, own) {
                stages[stage].steps.push(index);
            }
            reads.extend(args.iter().map(|&arg| (arg, own)));
        }
        for (value, reader) in reads {
            if let Some(stage) = finished_in(value).filter(|&stage| Some(stage) != reader) {
                stages
                    .get_mut(stage)
                    .into_iter()
                    .for_each(|own| own.handed_on.extend(value.step()));
            }
        }
        stages
    }
}

#[derive(Clone, Default)]
pub(super) struct Stage {
    /// The steps of the stage's reductions.
    pub steps: Vec<usize>,
    /// The steps that the stage finishes, and that a later pass or an output needs.
    pub handed_on: BTreeSet<usize>,
}
