//! The order in which a block's values are made, and the scratch buffer that holds each.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;

use super::registers::{Sequence, can_join, is_plain};
use super::strip::{Call, MAX_CHAIN, STRIP};
use crate::job::graph::{Graph, Value, Work};
use crate::job::reduce::op::Rule;

pub(crate) enum Instruction {
    Load(usize),
    /// A reduction, a gather, or a call that is made once for each row.
    Step(usize),
    Chain(Chain),
}

/// Consecutive calls at every point. They go over a block strip by strip, so that what they hand to
/// one another stays in the first-level cache.
#[derive(Default)]
pub(crate) struct Chain {
    pub calls: Vec<Call>,
    pub links: SmallVec<[Link; 1]>,
    /// The arguments that have one value for each row, each with the most copies of it that a link
    /// reads.
    pub per_row: Vec<(Value, usize)>,
    /// The results of sequences that nothing reads but a sum.
    pub summed: Vec<Value>,
    /// The results that are stored, each with one of its outputs.
    pub outputs: SmallVec<[(Value, usize); 2]>,
}

/// One call of a chain, or the calls that a sequence makes together.
pub(crate) struct Link {
    pub calls: Range<usize>,
    pub sequence: Option<Sequence>,
}

/// Where the schedule keeps a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allocation {
    /// A step's buffer is never that of one of its arguments.
    pub buffer: Option<usize>,
    /// Whether no more than a strip of the value, or one for each row, is ever needed at a time.
    pub is_strip: bool,
    /// One of the outputs that take the value.
    pub output: Option<usize>,
}

pub(crate) struct Schedule {
    pub instructions: Vec<Instruction>,
    /// By value number.
    pub allocations: Vec<Allocation>,
    pub buffer_count: usize,
    /// The chains that every block runs, which share the work of reading ahead.
    pub chain_count: usize,
}

const MAX_BLOCK_LEN: usize = 4096;
const MIN_BLOCK_LEN: usize = 16;
/// Words of scratch memory above which blocks get shorter.
const SCRATCH_WORDS: usize = 1 << 16;

impl Schedule {
    /// Loads each input just before its first use, and reuses a buffer once its value is dead.
    /// Scalars keep theirs, so that they are filled only once.
    pub fn new(graph: &Graph, is_per_row: impl Fn(Value) -> bool) -> Self {
        let is_chained = |step: usize| {
            matches!(graph.steps[step].work, Work::Call(_)) && !is_per_row(Value::Step(step))
        };
        let mut schedule = Self {
            instructions: Vec::with_capacity(graph.inputs.len() + 1),
            allocations: vec![Allocation::default(); graph.value_count()],
            buffer_count: graph.scalars.len(),
            chain_count: 0,
        };
        for scalar in 0..graph.scalars.len() {
            schedule.allocations[graph.number(Value::Scalar(scalar))] =
                Allocation { buffer: Some(scalar), is_strip: true, output: None };
        }
        for (output, &value) in graph.outputs.iter().enumerate() {
            let allocation = &mut schedule.allocations[graph.number(value)];
            (allocation.output, allocation.is_strip) = (Some(output), false);
        }
        let (first_uses, free, dead_blocks) = Default::default();
        let mut planner = Planner {
            graph,
            schedule,
            last_uses: graph.last_uses(),
            first_uses,
            free,
            dead_blocks,
        };
        let mut start = 0;
        while start < graph.steps.len() {
            let rest = (start..graph.steps.len()).take(MAX_CHAIN);
            let calls = rest.take_while(|&step| is_chained(step)).count();
            let instruction = if calls == 0 {
                planner.allocate_steps(start..start + 1, None);
                Instruction::Step(start)
            } else {
                Instruction::Chain(planner.chain(start..start + calls, &is_per_row))
            };
            planner.schedule.instructions.push(instruction);
            planner.free[0].append(&mut planner.dead_blocks);
            start += calls.max(1);
        }
        graph.outputs.iter().for_each(|&value| planner.allocate(value));
        planner.schedule
    }

    /// The arguments of the calls that chains make outside sequences.
    pub fn args_of_loops(&self) -> impl Iterator<Item = usize> {
        let chains = self.instructions.iter().filter_map(|instruction| match instruction {
            Instruction::Chain(chain) => Some(chain),
            Instruction::Load(_) | Instruction::Step(_) => None,
        });
        let calls = chains.flat_map(|chain| {
            let loops = chain.links.iter().filter(|link| link.sequence.is_none());
            loops.flat_map(|link| &chain.calls[link.calls.clone()])
        });
        calls.flat_map(|call| &call.args[..call.function.args.len()]).copied()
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
    /// Only a job with sums needs them.
    first_uses: OnceCell<Vec<usize>>,
    /// Buffers for blocks, and those for strips. In a chain, each kind would overwrite the other.
    free: [SmallVec<[usize; 8]>; 2],
    /// Buffers for blocks that are free once the instruction is over.
    dead_blocks: SmallVec<[usize; 8]>,
}

impl Planner<'_> {
    fn allocation(&mut self, value: Value) -> &mut Allocation {
        &mut self.schedule.allocations[self.graph.number(value)]
    }

    /// Finds buffers for the values of a lone step, or of a link of the chain that has `chain_end`.
    fn allocate_steps(&mut self, steps: Range<usize>, chain_end: Option<usize>) {
        let (graph, mut dead_strips) = (self.graph, SmallVec::<[usize; 8]>::new());
        for step in steps.clone() {
            let (args, result) = (&graph.steps[step].args, Value::Step(step));
            self.allocation(result).is_strip =
                chain_end.is_some_and(|end| self.last_uses[graph.number(result)] < end);
            args.iter().chain([&result]).for_each(|&value| self.allocate(value));
            for (index, &arg) in args.iter().enumerate() {
                if let Value::Scalar(_) = arg {
                    self.allocation(arg).is_strip &=
                        matches!(graph.steps[step].work, Work::Call(_));
                } else if self.last_uses[graph.number(arg)] == step && !args[..index].contains(&arg)
                {
                    let Allocation { buffer, is_strip, .. } = *self.allocation(arg);
                    match arg {
                        _ if !is_strip => self.dead_blocks.extend(buffer),
                        Value::Step(maker) if steps.contains(&maker) => self.free[1].extend(buffer),
                        // A sequence may read the argument again after it has stored a result.
                        _ => dead_strips.extend(buffer),
                    }
                }
            }
        }
        self.free[1].extend(dead_strips);
    }

    fn allocate(&mut self, value: Value) {
        let Allocation { buffer: None, is_strip, .. } = *self.allocation(value) else { return };
        if let Value::Input(input) = value {
            self.schedule.instructions.push(Instruction::Load(input));
        }
        let buffer = self.free[usize::from(is_strip)].pop().unwrap_or_else(|| {
            self.schedule.buffer_count += 1;
            self.schedule.buffer_count - 1
        });
        self.allocation(value).buffer = Some(buffer);
    }

    /// Whether a sum is the one step that reads the value.
    fn is_only_summed(&self, value: Value) -> bool {
        let (graph, last) = (self.graph, self.last_uses[self.graph.number(value)]);
        let reader = graph.steps.get(last).map(|step| step.work);
        matches!(reader, Some(Work::Reduce(reducer, _)) if reducer.rule == Rule::Sum)
            && self.first_uses.get_or_init(|| graph.first_uses())[graph.number(value)] == last
    }

    fn chain(&mut self, steps: Range<usize>, is_per_row: impl Fn(Value) -> bool) -> Chain {
        let (graph, mut chain) = (self.graph, Chain::default());
        chain.calls.reserve_exact(steps.len());
        for step in steps.clone() {
            let (args, result) = (&graph.steps[step].args, Value::Step(step));
            let Work::Call(function) = graph.steps[step].work else { unreachable!("not a call") };
            chain.outputs.extend(self.allocation(result).output.map(|output| (result, output)));
            chain.calls.push(Call {
                function,
                args: std::array::from_fn(|at| args.get(at).map_or(0, |&arg| graph.number(arg))),
                result: graph.number(result),
            });
        }
        let scalars =
            graph.number(Value::Scalar(0))..graph.number(Value::Scalar(graph.scalars.len()));
        let mut done = 0;
        for calls in chain.calls.chunk_by(|a, b| can_join(a.function, b.function)) {
            let first = steps.start + done;
            self.allocate_steps(first..first + calls.len(), Some(steps.end));
            let last_reader = |value: usize| self.last_uses[value].saturating_sub(first);
            let is_scalar = |value| scalars.contains(&value);
            let args = graph.steps[first..][..calls.len()].iter().flat_map(|step| &step.args);
            let of_rows = args.filter(|&&arg| is_per_row(arg) && !is_scalar(graph.number(arg)));
            let results = (first..first + calls.len()).map(Value::Step);
            let mut summed = results.filter(|&result| self.is_only_summed(result)).peekable();
            // A lone call's own loop is quicker, unless the sequence can also add up its results.
            let is_sequence =
                calls.len() > 1 || summed.peek().is_some() && is_plain(calls[0].function);
            let sequence = is_sequence.then(|| Sequence::new(calls, last_reader, is_scalar));
            chain.summed.extend(summed.filter(|_| is_sequence));
            for &arg in of_rows {
                let reach =
                    sequence.as_ref().map_or(STRIP, |sequence| sequence.reach(graph.number(arg)));
                match chain.per_row.iter_mut().find(|known| known.0 == arg) {
                    Some((_, most)) => *most = reach.max(*most),
                    None => chain.per_row.push((arg, reach)),
                }
            }
            chain.links.push(Link { calls: done..done + calls.len(), sequence });
            done += calls.len();
        }
        self.schedule.chain_count += 1;
        chain
    }
}
