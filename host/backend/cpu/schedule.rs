//! The order in which a block's values are made, and the scratch buffer that holds each.

use std::ops::Range;

use smallvec::SmallVec;
use stridewise_kernels::function::{Function, MAX_ARITY};

use crate::job::graph::{Graph, Value, Work};

pub(super) enum Instruction {
    Load(usize),
    /// A fold, a gather, or a call that is made once for each row.
    Step(usize),
    Chain(Chain),
}

/// Consecutive calls at every point. They go over a block strip by strip, so that what they hand to
/// one another stays in the first-level cache.
#[derive(Default)]
pub(super) struct Chain {
    pub calls: Vec<Call>,
    /// The arguments that have one value for each row.
    pub per_row: SmallVec<[Value; 2]>,
    /// The results that are stored, each with one of its outputs.
    pub outputs: SmallVec<[(Value, usize); 2]>,
}

/// Names its values by number.
pub(super) struct Call {
    pub function: &'static Function,
    pub args: [usize; MAX_ARITY],
    pub result: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Home {
    /// A step's buffer is never that of one of its arguments.
    pub buffer: Option<usize>,
    /// Whether no more than a strip of the value is ever needed at a time.
    pub is_strip: bool,
    /// One of the outputs that take the value.
    pub output: Option<usize>,
}

pub(super) struct Schedule {
    pub instructions: Vec<Instruction>,
    /// By value number.
    pub homes: Vec<Home>,
    pub buffer_count: usize,
    pub chain_count: usize,
}

const MAX_BLOCK_LEN: usize = 4096;
const MIN_BLOCK_LEN: usize = 16;
/// Words of scratch memory above which blocks get shorter.
const SCRATCH_WORDS: usize = 1 << 16;
/// This bounds the inputs that are held at once.
const MAX_CHAIN: usize = 32;

impl Schedule {
    /// Loads each input just before its first use, and reuses a buffer once its value is dead.
    /// Scalars keep theirs, so that they are filled only once.
    pub fn new(graph: &Graph, is_per_row: impl Fn(Value) -> bool) -> Self {
        let is_link = |step: usize| {
            matches!(graph.steps[step].work, Work::Call(_)) && !is_per_row(Value::Step(step))
        };
        let mut schedule = Self {
            instructions: Vec::with_capacity(graph.inputs.len() + 1),
            homes: vec![Home::default(); graph.value_count()],
            buffer_count: graph.scalars.len(),
            chain_count: 0,
        };
        for scalar in 0..graph.scalars.len() {
            schedule.homes[graph.number(Value::Scalar(scalar))] =
                Home { buffer: Some(scalar), is_strip: true, output: None };
        }
        for (output, &value) in graph.outputs.iter().enumerate() {
            let home = &mut schedule.homes[graph.number(value)];
            (home.output, home.is_strip) = (Some(output), false);
        }
        let mut planner =
            Planner { graph, schedule, last_uses: graph.last_uses(), free: Default::default() };
        let mut start = 0;
        while start < graph.steps.len() {
            let links = (start..graph.steps.len()).take(MAX_CHAIN).take_while(|&at| is_link(at));
            let links = links.count();
            let steps = start..start + links.max(1);
            planner.place(steps.clone(), links > 0);
            let instruction = match links {
                0 => Instruction::Step(start),
                _ => Instruction::Chain(planner.chain(steps.clone(), &is_per_row)),
            };
            planner.schedule.instructions.push(instruction);
            start = steps.end;
        }
        graph.outputs.iter().for_each(|&value| planner.house(value));
        planner.schedule
    }

    /// The elements of a block whose buffers stay in the cache: a power of two.
    pub fn block_len(&self) -> usize {
        1 << (SCRATCH_WORDS / self.buffer_count).clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN).ilog2()
    }
}

struct Planner<'a> {
    graph: &'a Graph,
    schedule: Schedule,
    last_uses: Vec<usize>,
    /// Buffers for blocks, and those for strips. In a chain, each kind would overwrite the other.
    free: [SmallVec<[usize; 8]>; 2],
}

impl Planner<'_> {
    fn home(&mut self, value: Value) -> &mut Home {
        &mut self.schedule.homes[self.graph.number(value)]
    }

    /// Finds buffers for one instruction's values.
    fn place(&mut self, steps: Range<usize>, is_chain: bool) {
        let (graph, mut dead_blocks) = (self.graph, SmallVec::<[usize; 8]>::new());
        for step in steps.clone() {
            let (args, result) = (&graph.steps[step].args, Value::Step(step));
            self.home(result).is_strip =
                is_chain && self.last_uses[graph.number(result)] < steps.end;
            args.iter().chain([&result]).for_each(|&value| self.house(value));
            for (place, &arg) in args.iter().enumerate() {
                if let Value::Scalar(_) = arg {
                    self.home(arg).is_strip &= is_chain;
                } else if self.last_uses[graph.number(arg)] == step && !args[..place].contains(&arg)
                {
                    let Home { buffer, is_strip, .. } = *self.home(arg);
                    if is_strip { &mut self.free[1] } else { &mut dead_blocks }.extend(buffer);
                }
            }
        }
        self.free[0].extend(dead_blocks);
    }

    fn house(&mut self, value: Value) {
        let Home { buffer: None, is_strip, .. } = *self.home(value) else { return };
        if let Value::Input(input) = value {
            self.schedule.instructions.push(Instruction::Load(input));
        }
        let buffer = self.free[usize::from(is_strip)].pop().unwrap_or_else(|| {
            self.schedule.buffer_count += 1;
            self.schedule.buffer_count - 1
        });
        self.home(value).buffer = Some(buffer);
    }

    fn chain(&mut self, steps: Range<usize>, is_per_row: impl Fn(Value) -> bool) -> Chain {
        let (graph, mut chain) = (self.graph, Chain::default());
        chain.calls.reserve_exact(steps.len());
        for step in steps {
            let (args, result) = (&graph.steps[step].args, Value::Step(step));
            let Work::Call(function) = graph.steps[step].work else { unreachable!("not a link") };
            for &arg in args {
                if is_per_row(arg)
                    && !matches!(arg, Value::Scalar(_))
                    && !chain.per_row.contains(&arg)
                {
                    chain.per_row.push(arg);
                }
            }
            chain.outputs.extend(self.home(result).output.map(|output| (result, output)));
            chain.calls.push(Call {
                function,
                args: std::array::from_fn(|at| args.get(at).map_or(0, |&arg| graph.number(arg))),
                result: graph.number(result),
            });
        }
        self.schedule.chain_count += 1;
        chain
    }
}
