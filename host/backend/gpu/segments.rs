//! Cuts a job that is too large for one kernel into several, joined by temporaries.

use rustc_hash::{FxHashMap, FxHashSet};
use stridewise_kernels::cast::cast;

use super::Launcher;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::job::Job;
use crate::job::graph::{Graph, Input, Step, Value};
use crate::job::walk::{Operand, Walk};

/// These bound a kernel's compile time and registers.
const MAX_KERNEL_STEPS: usize = 512;
const MAX_OPERANDS: usize = 32;
const MAX_SCALARS: usize = 96;
/// A kernel's arguments may take 4 KiB.
const MAX_PARAMS: usize = 512;

fn fits(rank: usize, steps: usize, operands: usize, scalars: usize) -> bool {
    // A piece has under 2^31 elements, and so at most 30 axes.
    let rank = rank.min(30);
    let params = 8 + 3 * rank + operands * (4 + rank) + scalars;
    steps <= MAX_KERNEL_STEPS
        && operands <= MAX_OPERANDS
        && scalars <= MAX_SCALARS
        && params <= MAX_PARAMS
}

pub(super) fn fits_one_kernel(job: &Job) -> bool {
    fits(job.walk.rank(), job.graph.steps.len(), job.walk.operands.len(), job.scalars.len())
}

/// Gives `launch` jobs that each fit one kernel, and that together do what `job` does. The real
/// outputs are written last, from temporaries, so that no later kernel reads a new value.
pub(super) fn run(
    job: &Job,
    launcher: &impl Launcher,
    mut launch: impl FnMut(Job) -> Result<()>,
) -> Result<()> {
    let mut graph = job.graph.clone();
    for place in 0..graph.outputs.len() {
        if let input @ Value::Input(_) = graph.outputs[place] {
            let dtype = graph.dtype(input);
            graph.outputs[place] = Value::Step(graph.steps.len());
            graph
                .steps
                .push(Step { function: cast(dtype, dtype), args: [input].into_iter().collect() });
        }
    }
    let layout = Layout::dense(&job.walk.sizes, (0..job.walk.rank()).rev())?;
    let mut cutter =
        Cutter { job, last_uses: graph.last_uses(), graph: &graph, spilled: FxHashMap::default() };
    let mut start = 0;
    while start < graph.steps.len() {
        let end = cutter.segment_end(start);
        let kept: Vec<_> =
            (start..end).map(Value::Step).filter(|&value| cutter.last_use(value) >= end).collect();
        for &value in &kept {
            let width = graph.dtype(value).size();
            let (memory, address) = launcher.scratch(layout.len() * width)?;
            let operand = Operand::new(address, width, &layout, layout.rank());
            cutter.spilled.insert(value, (memory, operand));
        }
        launch(
            cutter.segment(start..end, kept.iter().map(|&value| (value, cutter.temporary(value)))),
        )?;
        cutter.spilled.retain(|&value, _| cutter.last_uses[graph.number(value)] >= end);
        start = end;
    }
    let mut outputs = graph.outputs.iter().zip(&job.walk.operands);
    outputs.try_for_each(|(&value, operand)| {
        launch(cutter.segment(0..0, [(value, operand.clone())].into_iter()))
    })
}

struct Cutter<'a, Scratch> {
    job: &'a Job,
    graph: &'a Graph,
    last_uses: Vec<usize>,
    /// The steps of earlier segments that are still needed.
    spilled: FxHashMap<Value, (Scratch, Operand)>,
}

impl<Scratch> Cutter<'_, Scratch> {
    fn last_use(&self, value: Value) -> usize {
        self.last_uses[self.graph.number(value)]
    }

    /// The end of the longest run of steps from `start` that fits. One step always does.
    fn segment_end(&self, start: usize) -> usize {
        let (mut read, mut alive) = (FxHashSet::default(), FxHashSet::default());
        let mut scalars = 0;
        for (place, step) in self.graph.steps.iter().enumerate().skip(start) {
            for &arg in &step.args {
                match arg {
                    Value::Scalar(_) => scalars += 1,
                    Value::Step(other) if other >= start && self.last_use(arg) == place => {
                        _ = alive.remove(&arg)
                    }
                    Value::Step(other) if other >= start => {}
                    _ => _ = read.insert(arg),
                }
            }
            alive.insert(Value::Step(place));
            if !fits(self.job.walk.rank(), place + 1 - start, read.len() + alive.len(), scalars) {
                return place;
            }
        }
        self.graph.steps.len()
    }

    fn temporary(&self, value: Value) -> Operand {
        self.spilled[&value].1.clone()
    }

    /// The job that runs `steps` and writes each of `outputs` to its operand.
    fn segment(
        &self,
        steps: std::ops::Range<usize>,
        outputs: impl Iterator<Item = (Value, Operand)>,
    ) -> Job {
        let (values, mut operands): (Vec<_>, Vec<_>) = outputs.unzip();
        let (mut graph, mut scalars) = (Graph::default(), Vec::new());
        let mut renamed = FxHashMap::default();
        let mut rename = |value: Value| {
            *renamed.entry(value).or_insert_with(|| {
                let (input, operand) = match value {
                    Value::Step(step) if steps.contains(&step) => {
                        return Value::Step(step - steps.start);
                    }
                    Value::Scalar(scalar) => {
                        graph.scalars.push(self.graph.scalars[scalar]);
                        scalars.push(self.job.scalars[scalar]);
                        return Value::Scalar(scalars.len() - 1);
                    }
                    Value::Step(_) => {
                        (Input::Memory(self.graph.dtype(value)), self.temporary(value))
                    }
                    Value::Input(input) => (
                        self.graph.inputs[input],
                        self.job.walk.operands[self.graph.outputs.len() + input].clone(),
                    ),
                };
                graph.inputs.push(input);
                operands.push(operand);
                Value::Input(graph.inputs.len() - 1)
            })
        };
        let own_steps = self.graph.steps[steps.clone()].iter();
        graph.steps = own_steps
            .map(|step| Step {
                function: step.function,
                args: step.args.iter().map(|&arg| rename(arg)).collect(),
            })
            .collect();
        graph.outputs = values.into_iter().map(rename).collect();
        Job { graph, scalars, walk: Walk::new(&self.job.walk.sizes, operands) }
    }
}
