//! Finds the reductions that a row needs only if a `select` takes them, such as the sum at a lower
//! scale that stands in for one that overflowed. A block skips those that none of its rows needs.

use stridewise_kernels::registry::OpCode;

use crate::backend::cpu::interp::schedule::{Instruction, Schedule};
use crate::job::graph::{Graph, Step, Value, Work};

/// The rows in which the bool of the step `condition` equals `holds`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Guard {
    pub condition: usize,
    pub holds: bool,
}

/// The rows that need a value.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nowhere,
    Where(Guard),
    Everywhere,
}

impl Need {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, need) | (need, Self::Nowhere) => need,
            _ if self == other => self,
            _ => Self::Everywhere,
        }
    }
}

/// For each chain, and each reduction to one value, the only rows that need it, if an earlier step
/// tells them. No chain or reduction reads a guarded chain's results without having its guard.
pub(super) fn guards(
    graph: &Graph,
    schedule: &Schedule,
    is_per_row: &[bool],
) -> Vec<Option<Guard>> {
    let mut needs = vec![Need::Nowhere; graph.value_count()];
    graph.outputs.iter().for_each(|&output| needs[graph.number(output)] = Need::Everywhere);
    let mut guards = vec![None; schedule.instructions.len()];
    let first_step = graph.number(Value::Step(0));
    for (instruction, guard) in schedule.instructions.iter().zip(&mut guards).rev() {
        let (first, count) = match instruction {
            Instruction::Load(_) => continue,
            Instruction::Step(step) => (*step, 1),
            Instruction::Chain(chain) => (chain.calls[0].result - first_step, chain.calls.len()),
        };
        let of_results = needs[first_step + first..][..count].iter().copied();
        let need = match (graph.steps[first].work, of_results.fold(Need::Nowhere, Need::or)) {
            // A row's own calls are cheap, and only pass their need on.
            (Work::Call(_), need) if is_per_row[first_step + first] => need,
            (work, Need::Where(found)) if can_be_skipped(work) && found.condition < first => {
                Need::Where(*guard.insert(found))
            }
            _ => Need::Everywhere,
        };
        for step in &graph.steps[first..][..count] {
            let condition = condition_of(step).filter(|_| is_per_row[first_step + first]);
            for (index, &arg) in step.args.iter().enumerate() {
                let chosen = condition
                    .filter(|_| index > 0)
                    .map(|condition| Guard { condition, holds: index == 1 });
                let known = &mut needs[graph.number(arg)];
                *known = known.or(chosen.map_or(need, Need::Where));
            }
        }
    }
    guards
}

fn can_be_skipped(work: Work) -> bool {
    match work {
        Work::Call(_) => true,
        Work::Reduce(reducer, _) => reducer.components() == 1,
        Work::Scan(..) | Work::Gather | Work::CheckIndex => false,
    }
}

/// If the step is a `select`, the step that makes its condition.
fn condition_of(Step { work, args }: &Step) -> Option<usize> {
    let Work::Call(function) = *work else { return None };
    let is_select = OpCode::Select.operation().function(function.result) == Some(function);
    args[0].step().filter(|_| is_select)
}
