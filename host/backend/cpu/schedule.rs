//! The order in which a block's values are made, and the scratch buffer that holds each.

use crate::job::graph::{Graph, Value};

#[derive(Clone, Copy)]
pub(super) enum Instruction {
    Load(usize),
    Step(usize),
}

pub(super) struct Schedule {
    pub instructions: Vec<Instruction>,
    /// By value number. A step's buffer is never that of one of its arguments.
    pub buffers: Vec<usize>,
    pub buffer_count: usize,
    /// By value number, one of the outputs that take it.
    pub outputs: Vec<Option<usize>>,
}

const NONE: usize = usize::MAX;
const MAX_BLOCK_LEN: usize = 4096;
const MIN_BLOCK_LEN: usize = 16;
/// Words of scratch memory above which blocks get shorter.
const SCRATCH_WORDS: usize = 1 << 15;

impl Schedule {
    /// Loads each input just before its first use, and reuses a buffer once its value is dead.
    /// Scalars keep theirs, so that they are filled only once.
    pub fn new(graph: &Graph) -> Self {
        let mut schedule = Self {
            instructions: Vec::with_capacity(graph.inputs.len() + graph.steps.len()),
            buffers: vec![NONE; graph.value_count()],
            buffer_count: graph.scalars.len(),
            outputs: vec![None; graph.value_count()],
        };
        for scalar in 0..graph.scalars.len() {
            schedule.buffers[graph.number(Value::Scalar(scalar))] = scalar;
        }
        let last_uses = graph.last_uses();
        let mut free = Vec::new();
        for (step, call) in graph.steps.iter().enumerate() {
            for &value in call.args.iter().chain(&[Value::Step(step)]) {
                schedule.make(graph, value, &mut free);
            }
            let already_free = free.len();
            for &arg in call.args.iter().filter(|arg| !matches!(arg, Value::Scalar(_))) {
                let buffer = schedule.buffers[graph.number(arg)];
                if last_uses[graph.number(arg)] == step && !free[already_free..].contains(&buffer) {
                    free.push(buffer);
                }
            }
        }
        for (output, &value) in graph.outputs.iter().enumerate() {
            schedule.outputs[graph.number(value)] = Some(output);
            schedule.make(graph, value, &mut free);
        }
        schedule
    }

    /// The elements of a block whose buffers stay in the cache: a power of two.
    pub fn block_len(&self) -> usize {
        1 << (SCRATCH_WORDS / self.buffer_count).clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN).ilog2()
    }

    fn make(&mut self, graph: &Graph, value: Value, free: &mut Vec<usize>) {
        let instruction = match value {
            _ if self.buffers[graph.number(value)] != NONE => return,
            Value::Scalar(_) => return,
            Value::Input(input) => Instruction::Load(input),
            Value::Step(step) => Instruction::Step(step),
        };
        self.instructions.push(instruction);
        self.buffers[graph.number(value)] = free.pop().unwrap_or_else(|| {
            self.buffer_count += 1;
            self.buffer_count - 1
        });
    }
}
