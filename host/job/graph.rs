//! An expression as a flat list of steps.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};
use stridewise_kernels::source::Source;

use super::reduce::op::Reducer;

/// The arithmetic of an expression. It holds no value, size or address, so it identifies a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub inputs: SmallVec<[Input; 4]>,
    pub scalars: SmallVec<[DType; 4]>,
    /// Each step uses only earlier ones.
    pub steps: SmallVec<[Step; 4]>,
    pub outputs: SmallVec<[Value; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Memory(DType),
    /// Each element is its own address.
    Index,
    Source(&'static Source, KeyIn),
    /// Memory that only a gather reads. Its value is the address at index 0 of its extra axis.
    Table(DType),
}

/// Where a source finds its seed and position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KeyIn {
    Arguments,
    /// At the address in its first setting, where each replay of a CUDA graph can write others.
    Memory,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub work: Work,
    pub args: SmallVec<[Value; MAX_ARITY]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    Call(&'static Function),
    /// One value of the state into which a row of the arguments is reduced. The steps for all of a
    /// state's values are always there, one after another.
    Reduce(Reducer, usize),
    /// The same, for the part of the row up to and including each element.
    Scan(Reducer, usize),
    /// Takes a u64 index within a table's extra axis, and that table. Gives the element there.
    Gather,
    /// Takes a bool, a u64 index and a [site](super::bad_index::site), and gives that bool. Where
    /// it is false, the index is reported as out of range.
    CheckIndex,
}

/// An index into one of the graph's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Input(usize),
    Scalar(usize),
    Step(usize),
}

impl Input {
    pub fn dtype(self) -> DType {
        match self {
            Self::Memory(dtype) => dtype,
            Self::Index | Self::Table(_) => DType::U64,
            Self::Source(source, _) => source.dtype,
        }
    }

    /// The difference between the addresses of neighbouring elements.
    pub fn width(self) -> usize {
        match self {
            Self::Index => 1,
            Self::Table(dtype) => dtype.size(),
            Self::Memory(_) | Self::Source(..) => self.dtype().size(),
        }
    }

    /// Whether its addresses are those of real memory.
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Memory(_) | Self::Table(_))
    }
}

impl Value {
    pub fn step(self) -> Option<usize> {
        if let Self::Step(step) = self { Some(step) } else { None }
    }
}

impl Graph {
    /// For a launch that runs code of its own. The graph then only counts its operands.
    pub fn without_steps(outputs: usize, inputs: usize) -> Self {
        let inputs = SmallVec::from_elem(Input::Memory(DType::U8), inputs);
        Self { inputs, outputs: SmallVec::from_elem(Value::Input(0), outputs), ..Self::default() }
    }

    pub fn dtype(&self, value: Value) -> DType {
        match value {
            Value::Input(input) => self.inputs[input].dtype(),
            Value::Scalar(scalar) => self.scalars[scalar],
            Value::Step(step) => match self.steps[step].work {
                Work::Call(function) => function.result,
                Work::Reduce(reducer, component) | Work::Scan(reducer, component) => {
                    reducer.dtype_of(component)
                }
                Work::Gather => match self.inputs[self.number(self.steps[step].args[1])] {
                    Input::Table(dtype) => dtype,
                    _ => unreachable!("a gather reads a table"),
                },
                Work::CheckIndex => DType::Bool,
            },
        }
    }

    /// A different number for each value, below [`value_count`](Self::value_count).
    pub fn number(&self, value: Value) -> usize {
        match value {
            Value::Input(input) => input,
            Value::Scalar(scalar) => self.inputs.len() + scalar,
            Value::Step(step) => self.inputs.len() + self.scalars.len() + step,
        }
    }

    /// All values, in the order of their numbers.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let inputs = (0..self.inputs.len()).map(Value::Input);
        inputs
            .chain((0..self.scalars.len()).map(Value::Scalar))
            .chain((0..self.steps.len()).map(Value::Step))
    }

    pub fn value_count(&self) -> usize {
        self.number(Value::Step(self.steps.len()))
    }

    /// What the job's operand with this index is. Outputs count as memory.
    pub fn operand(&self, index: usize) -> Input {
        match self.outputs.get(index) {
            Some(&value) => Input::Memory(self.dtype(value)),
            None => self.inputs[index - self.outputs.len()],
        }
    }

    /// The index among a job's operands of the table that a gather with these arguments reads.
    pub fn table(&self, args: &[Value]) -> usize {
        self.outputs.len() + self.number(args[1])
    }

    /// Each reduction, with its first step.
    pub fn reductions(&self) -> impl Iterator<Item = (usize, Reducer)> + Clone {
        self.steps.iter().enumerate().filter_map(|(index, step)| match step.work {
            Work::Reduce(reducer, 0) => Some((index, reducer)),
            _ => None,
        })
    }

    /// Each scan, with its first step.
    pub fn scans(&self) -> impl Iterator<Item = (usize, Reducer)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match step.work {
            Work::Scan(reducer, 0) => Some((index, reducer)),
            _ => None,
        })
    }

    /// By value number, its *stage*: how many reductions or scans must finish, one after another, before
    /// it is known.
    pub fn stages(&self) -> SmallVec<[usize; 32]> {
        let mut stages = smallvec::smallvec![0; self.number(Value::Step(0))];
        for Step { work, args } in &self.steps {
            let latest = args.iter().map(|&arg| stages[self.number(arg)]).max().unwrap_or(0);
            let ends_stage = matches!(work, Work::Reduce(..) | Work::Scan(..));
            SmallVec::push(&mut stages, latest + usize::from(ends_stage));
        }
        stages
    }

    /// By value number, whether it is the same all along a row, given that for each input.
    pub fn per_row(&self, of_input: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut is_per_row: Vec<_> = (0..self.inputs.len()).map(of_input).collect();
        is_per_row.resize(self.number(Value::Step(0)), true);
        for Step { work, args } in &self.steps {
            is_per_row.push(
                matches!(work, Work::Reduce(..))
                    || args.iter().all(|&arg| is_per_row[self.number(arg)]),
            );
        }
        is_per_row
    }

    /// The inputs that nothing reads.
    pub fn idle_inputs(&self) -> impl Iterator<Item = usize> {
        let reads = self.steps.iter().flat_map(|step| &step.args).chain(&self.outputs);
        let read = FxHashSet::from_iter(reads);
        (0..self.inputs.len()).filter(move |&input| !read.contains(&Value::Input(input)))
    }

    /// By value number, the first step that reads it, or else the number of steps.
    pub fn first_uses(&self) -> Vec<usize> {
        let mut first_uses = vec![self.steps.len(); self.value_count()];
        for (step, Step { args, .. }) in self.steps.iter().enumerate().rev() {
            args.iter().for_each(|&arg| first_uses[self.number(arg)] = step);
        }
        first_uses
    }

    /// By value number, the last step that reads it. Outputs count as read after every step.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last_uses = vec![0; self.value_count()];
        let reads = self.steps.iter().map(|step| &step.args[..]).chain([&self.outputs[..]]);
        for (step, values) in reads.enumerate() {
            for &value in values {
                last_uses[self.number(value)] = step;
            }
        }
        last_uses
    }
}
