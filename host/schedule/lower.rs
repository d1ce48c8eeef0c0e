//! Turns the values that one job computes into its graph.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::MAX_ARITY;
use stridewise_kernels::registry::OpCode;

use super::call::{self, Call};
use super::dag::{self, Dag, Id, Vertex};
use super::fusion::{Use, Way, Ways};
use super::maps::{MapId, Maps};
use super::simplify::{Lowered, Steps};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::expr::term::Term;
use crate::job::graph::{Input, Value, Work};
use crate::job::operand::Buffer;

/// The most operations and distinct tensors that one pass over memory can have.
pub const MAX_STEPS: usize = 100_000;

/// Where one of the graph's inputs is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Leaf {
    /// The map gives offsets in the buffer. `parameter` is that of a source's distribution.
    Laid { buffer: Buffer, parameter: u64, map: MapId },
    /// The map gives row-major indices into a value that an earlier job stores.
    Stored(Id, MapId),
}

pub(super) struct Lowering<'a> {
    call: &'a Call,
    dag: &'a Dag,
    maps: &'a Maps,
    ways: &'a Ways,
    pub steps: Steps<'a>,
    /// One for each of the graph's inputs.
    pub leaves: Vec<Leaf>,
    /// The outputs whose old values are read, each with the map of its row-major indices.
    pub outputs_read: Vec<(usize, MapId)>,
    lowered: FxHashMap<Use, Lowered>,
    inputs: FxHashMap<(Input, Leaf), Value>,
    /// What counts against [`MAX_STEPS`].
    size: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(
        call: &'a Call,
        dag: &'a Dag,
        maps: &'a Maps,
        ways: &'a Ways,
        steps: Steps<'a>,
    ) -> Self {
        let (leaves, outputs_read, lowered, inputs, size) = Default::default();
        Self { call, dag, maps, ways, steps, leaves, outputs_read, lowered, inputs, size }
    }

    /// Adds `root`, converted to `dtype`, as the next output.
    pub fn output(&mut self, name: &str, root: Use, dtype: DType) -> Result<()> {
        let result = self.tree(root)?;
        self.check_fit(name, root.0, result, dtype)?;
        let converted = self.steps.convert(result, dtype);
        let value = self.steps.value(converted);
        self.steps.graph.outputs.push(value);
        Ok(())
    }

    fn check_fit(&mut self, name: &str, id: Id, lowered: Lowered, dtype: DType) -> Result<()> {
        if self.dag.is_of_scalars(id) { self.steps.check_fit(name, lowered, dtype) } else { Ok(()) }
    }

    /// What must be lowered before `used`.
    fn args(&self, used: Use) -> &'a [Use] {
        match self.ways[&used] {
            Way::Computed(ref args) => args,
            Way::Leaf(map) => &self.maps[map].gathers.indices,
            Way::Stored => &self.maps[used.1].gathers.indices,
        }
    }

    /// Lowers arguments before their users, without recursion. The deepest argument goes first,
    /// which keeps few values alive at a time.
    fn tree(&mut self, root: Use) -> Result<Lowered> {
        let mut path = Vec::from_iter((!self.lowered.contains_key(&root)).then_some(root));
        while let Some(&used) = path.last() {
            let waiting = self.args(used).iter().filter(|arg| !self.lowered.contains_key(arg));
            if let Some(&arg) = waiting.rev().max_by_key(|arg| self.dag.facts[arg.0].depth) {
                path.push(arg);
                continue;
            }
            let before = self.steps.graph.value_count();
            let lowered = self.value(used)?;
            self.size += usize::from(self.steps.graph.value_count() > before);
            ensure!(
                self.size <= MAX_STEPS,
                Limit,
                "the expression has more than {MAX_STEPS} steps; evaluate a part of it first"
            );
            self.lowered.insert(used, lowered);
            path.pop();
        }
        Ok(self.lowered[&root])
    }

    /// Lowers a value whose arguments have been lowered.
    fn value(&mut self, used @ (id, own_map): Use) -> Result<Lowered> {
        let vertex = &self.dag[id];
        let mut args: SmallVec<[Lowered; MAX_ARITY]> =
            self.args(used).iter().map(|arg| self.lowered[arg]).collect();
        let steps = &mut self.steps;
        let result = match (&self.ways[&used], &vertex.term) {
            (Way::Stored, _) => self.load(vertex.dtype, Leaf::Stored(id, own_map), &args),
            (&Way::Leaf(map), _) => self.leaf(vertex, own_map, map, &args),
            (_, Term::Scalar | Term::Literal(_)) => Lowered::Known(match vertex.value {
                Some(dag::Value::Parameter(number)) => steps.scalars.parameter(number),
                Some(dag::Value::Constant(word)) => {
                    steps.scalars.constant(Scalar { dtype: vertex.dtype, word })
                }
                None => unreachable!("a scalar has a value"),
            }),
            (_, Term::Cast | Term::View(_) | Term::Concat(_)) => args[0],
            (_, Term::CheckedCast(name)) => {
                self.check_fit(name, vertex.args[0], args[0], vertex.dtype).map(|()| args[0])?
            }
            (_, Term::Gather(_)) => args[1],
            (_, Term::CheckIndex) => steps.check_index(&args),
            (_, &Term::Reduce { reducer, component, .. }) if args.len() > vertex.args.len() => {
                steps.unrolled(reducer, component, args.chunks(vertex.args.len()))
            }
            (_, &Term::Reduce { reducer, component, .. }) => {
                steps.state(Work::Reduce, reducer, component, &args)
            }
            (_, &Term::Scan { reducer, component, .. }) => {
                steps.state(Work::Scan, reducer, component, &args)
            }
            (_, Term::Function(function)) => {
                for (arg, &dtype) in args.iter_mut().zip(function.args) {
                    *arg = steps.convert(*arg, dtype);
                }
                steps.step(function, &args)
            }
            (_, Term::Operation { .. }) => self.operation(vertex, &mut args)?,
            (_, Term::Tensor | Term::Index(_) | Term::Source(..) | Term::Unfused(..)) => {
                unreachable!("these are read from memory")
            }
            (_, Term::Request(_) | Term::Deferred(_) | Term::Detach)
            | (_, Term::Derivation(_) | Term::Gradient(_)) => {
                unreachable!("no vertex has the term")
            }
        };
        Ok(if vertex.is_unrounded { result } else { self.steps.convert(result, vertex.dtype) })
    }

    fn operation(&mut self, vertex: &Vertex, args: &mut [Lowered]) -> Result<Lowered> {
        let Term::Operation { operation, operands, function } = vertex.term else { unreachable!() };
        // The input stays, since a new tensor takes its order of axes from it.
        if let Lowered::Computed(Value::Input(_)) = args[0]
            && has_one_answer(operation.code, self.dag[vertex.args[0]].dtype)
        {
            args[0] = Lowered::Known(self.steps.scalars.constant(Scalar::new(0)));
        }
        for (position, (&arg, lowered)) in vertex.args.iter().zip(&mut *args).enumerate() {
            let dtype = function.args[position];
            *lowered = self.steps.saturated(operation.code, position, *lowered, dtype);
            self.check_fit(operation.name, arg, *lowered, dtype)?;
            // Operands go straight to the type that the function computes in, but a scalar must first
            // become what it would be in the tensor that it is compared with.
            if operation.promoted[position] && self.dag[arg].is_weak && !operation.keeps_type {
                *lowered = self.steps.convert(*lowered, operands);
            }
            *lowered = self.steps.convert(*lowered, dtype);
        }
        Ok(match operation.code {
            OpCode::Select if vertex.is_unrounded => self.steps.choose(function, args),
            OpCode::Pow if let Term::Literal(exponent) = self.dag[vertex.args[1]].term => {
                self.steps.power(function, args, exponent.to_f64())
            }
            _ => self.steps.step(function, args),
        })
    }

    /// `indices` is the map of the leaf's row-major indices, and `map` that of its offsets.
    fn leaf(&mut self, vertex: &Vertex, indices: MapId, map: MapId, index: &[Lowered]) -> Lowered {
        let laid = |buffer, parameter| Leaf::Laid { buffer, parameter, map };
        match (&vertex.term, vertex.value) {
            (Term::Tensor, Some(dag::Value::Parameter(input))) => {
                if let call::Input::Output(output) = self.call.inputs[input] {
                    self.outputs_read.push((output, indices));
                }
                self.load(vertex.dtype, laid(self.call.buffer_of_input(input), 0), index)
            }
            (&Term::Source(source, parameter, _), Some(dag::Value::Parameter(key))) => {
                let input = Input::Source(source, self.call.keys[key]);
                self.input(input, laid(Buffer::Key(key), parameter))
            }
            _ => self.input(Input::Index, laid(Buffer::None, 0)),
        }
    }

    /// Reads memory, at the `indices` of the gathers above it if there are any.
    fn load(&mut self, dtype: DType, leaf: Leaf, indices: &[Lowered]) -> Lowered {
        let (Leaf::Laid { map, .. } | Leaf::Stored(_, map)) = leaf;
        let Some(index) = self.steps.weighted_sum(indices, &self.maps[map].gathers.factors) else {
            return self.input(Input::Memory(dtype), leaf);
        };
        let table = self.input(Input::Table(dtype), leaf);
        self.steps.gather(index, table)
    }

    /// The one input for all equal leaves.
    fn input(&mut self, input: Input, leaf: Leaf) -> Lowered {
        Lowered::Computed(*self.inputs.entry((input, leaf)).or_insert_with(|| {
            self.steps.graph.inputs.push(input);
            self.leaves.push(leaf);
            Value::Input(self.leaves.len() - 1)
        }))
    }
}

/// Whether the operation gives the same for every value of `dtype`.
fn has_one_answer(code: OpCode, dtype: DType) -> bool {
    match code {
        OpCode::IsNan | OpCode::IsInf | OpCode::IsFinite => !dtype.is_float(),
        OpCode::Signbit => !dtype.is_float() && !dtype.is_signed(),
        _ => false,
    }
}
