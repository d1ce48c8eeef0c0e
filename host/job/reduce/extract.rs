//! Takes some of a job's steps out as a job of their own.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::job::Job;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::operand::Operand;

/// What earlier jobs have left in memory for a step.
#[derive(Clone)]
pub(crate) enum Stored {
    /// The step's value.
    Whole(Operand),
    /// For a reduction's step, its value over each chunk of the row. The chunks are still to be
    /// merged.
    Chunks(Operand),
}

impl Job {
    /// The job that writes each of `outputs` to its operand, with only the steps that they need.
    pub fn extract(&self, outputs: &[(Value, Operand)], stored: &FxHashMap<Value, Stored>) -> Self {
        let mut extractor = Extractor {
            whole: self,
            stored,
            renamed: FxHashMap::default(),
            extracted: Self {
                graph: Graph::default(),
                scalars: Vec::new(),
                shape: self.shape.clone(),
                kind: self.kind,
                operands: outputs.iter().map(|(_, operand)| operand.clone()).collect(),
            },
        };
        for step in self.needed(outputs, stored) {
            extractor.step(step);
        }
        extractor.extracted.graph.outputs =
            outputs.iter().map(|&(value, _)| extractor.rename(value)).collect();
        extractor.extracted
    }

    /// The job without reductions that no output needs, such as those behind an index along an axis of
    /// size 1. A pass for them would have nothing to write.
    pub fn without_idle_reductions(self) -> Self {
        let (outputs, stored) = (Vec::from_iter(self.outputs()), FxHashMap::default());
        let needed = self.needed(&outputs, &stored);
        let is_all_needed = self.graph.reductions().all(|(step, _)| needed.contains(&step));
        if is_all_needed { self } else { self.extract(&outputs, &stored) }
    }

    /// The steps that make up the state of which `step` is one value. A call is alone.
    fn siblings(&self, step: usize) -> std::ops::Range<usize> {
        match self.graph.steps[step].work {
            Work::Call(_) | Work::Gather | Work::CheckIndex => step..step + 1,
            Work::Reduce(reducer, component) | Work::Scan(reducer, component) => {
                step - component..step - component + reducer.components()
            }
        }
    }

    fn needed(
        &self,
        outputs: &[(Value, Operand)],
        stored: &FxHashMap<Value, Stored>,
    ) -> BTreeSet<usize> {
        let mut needed = BTreeSet::new();
        let mut waiting: Vec<_> = outputs.iter().map(|&(value, _)| value).collect();
        while let Some(value) = waiting.pop() {
            let Value::Step(step) = value else { continue };
            if needed.contains(&step) || matches!(stored.get(&value), Some(Stored::Whole(_))) {
                continue;
            }
            needed.extend(self.siblings(step));
            if !stored.contains_key(&value) {
                waiting.extend(&self.graph.steps[step].args);
            }
        }
        needed
    }
}

struct Extractor<'a> {
    whole: &'a Job,
    stored: &'a FxHashMap<Value, Stored>,
    renamed: FxHashMap<Value, Value>,
    extracted: Job,
}

impl Extractor<'_> {
    fn step(&mut self, index: usize) {
        let Step { work, ref args } = self.whole.graph.steps[index];
        let args: SmallVec<_> = match (work, self.extracted.graph.steps.last()) {
            (Work::Reduce(_, 1..) | Work::Scan(_, 1..), Some(sibling)) => sibling.args.clone(),
            _ if self.stored.contains_key(&Value::Step(index)) => {
                self.whole.siblings(index).map(|step| self.load(Value::Step(step))).collect()
            }
            _ => args.iter().map(|&arg| self.rename(arg)).collect(),
        };
        self.renamed.insert(Value::Step(index), Value::Step(self.extracted.graph.steps.len()));
        self.extracted.graph.steps.push(Step { work, args });
    }

    fn input(&mut self, input: Input, operand: &Operand) -> Value {
        self.extracted.graph.inputs.push(input);
        self.extracted.operands.push(operand.clone());
        Value::Input(self.extracted.graph.inputs.len() - 1)
    }

    fn load(&mut self, value: Value) -> Value {
        let input = Input::Memory(self.whole.graph.dtype(value));
        let (Stored::Whole(operand) | Stored::Chunks(operand)) = &self.stored[&value];
        self.input(input, operand)
    }

    fn rename(&mut self, value: Value) -> Value {
        if let Some(&renamed) = self.renamed.get(&value) {
            return renamed;
        }
        let Job { graph, scalars, operands, .. } = self.whole;
        let renamed = match value {
            Value::Step(_) => self.load(value),
            Value::Input(input) => {
                self.input(graph.inputs[input], &operands[graph.outputs.len() + input])
            }
            Value::Scalar(scalar) => {
                self.extracted.graph.scalars.push(graph.scalars[scalar]);
                self.extracted.scalars.push(scalars[scalar]);
                Value::Scalar(self.extracted.scalars.len() - 1)
            }
        };
        self.renamed.insert(value, renamed);
        renamed
    }
}
