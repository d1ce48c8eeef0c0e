//! Turns expression nodes into a [`Job`]: conversions become steps, equal steps are shared, and
//! steps on scalars alone are computed at once.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::cast::{cast, shortcut};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};
use stridewise_kernels::source::Settings;

use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::Layout;
use crate::base::memo::Memo;
use crate::device::region::Region;
use crate::expr::node::{Node, Slot, Term, Ticket};
use crate::job::Job;
use crate::job::graph::{Graph, Input, Step, Value};
use crate::job::walk::{Operand, Walk};

/// The most distinct operations and operands that the expressions of one call can have.
pub const MAX_STEPS: usize = 100_000;

/// What the slots of one update or program stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings<'a> {
    pub ticket: Option<Ticket>,
    pub inputs: &'a [&'a Region],
    pub scalars: &'a [f64],
    pub outputs: &'a [&'a Region],
}

#[derive(Clone, Copy)]
enum Lowered {
    Known(Scalar),
    Computed(Value),
}

/// An input before the shape of the whole is known.
struct Leaf<'a> {
    origin: u64,
    layout: &'a Layout,
    settings: Settings,
}

#[derive(PartialEq, Eq, Hash)]
struct LeafKey<'a>(Input, u64, Settings, isize, &'a [usize], &'a [isize]);

#[derive(Default)]
pub(crate) struct Lowering<'a> {
    bindings: Bindings<'a>,
    graph: Graph,
    scalars: Vec<u64>,
    leaves: SmallVec<[Leaf<'a>; 4]>,
    seen_nodes: Memo<*const Node, Lowered>,
    seen_leaves: Memo<LeafKey<'a>, Value>,
    seen_steps: Memo<Step, Value>,
}

impl<'a> Lowering<'a> {
    pub fn new(bindings: Bindings<'a>) -> Self {
        Self { bindings, ..Self::default() }
    }

    /// Adds `root`, converted to `dtype`, as the next output.
    pub fn output(&mut self, call: &str, root: &'a Node, dtype: DType) -> Result<()> {
        let result = self.tree(root)?;
        check_fit(call, root, result, dtype)?;
        let converted = self.convert(result, dtype);
        let value = self.value(converted);
        self.graph.outputs.push(value);
        Ok(())
    }

    /// The layouts of the tensors that are read.
    pub fn layouts(&self) -> impl Iterator<Item = &'a Layout> + Clone {
        let leaves = self.graph.inputs.iter().zip(&self.leaves);
        leaves.filter(|(input, _)| matches!(input, Input::Memory(_))).map(|(_, leaf)| leaf.layout)
    }

    /// The job that writes the outputs to `targets`, or None if they are empty. The targets must
    /// have one shape, to which every input broadcasts.
    pub fn finish<'b>(self, targets: impl Iterator<Item = &'b Region> + Clone) -> Option<Job> {
        let shape = &targets.clone().next()?.layout.shape;
        if shape.contains(&0) {
            return None;
        }
        let rank = shape.len();
        let outputs = targets.map(|to| Operand::new(to.origin, to.dtype.size(), &to.layout, rank));
        let inputs = self.graph.inputs.iter().zip(&self.leaves).map(|(input, leaf)| Operand {
            settings: leaf.settings,
            ..Operand::new(leaf.origin, input.width(), leaf.layout, rank)
        });
        let walk = Walk::new(shape, outputs.chain(inputs).collect());
        Some(Job { graph: self.graph, scalars: self.scalars, walk })
    }

    /// Lowers arguments before their users, without recursion. The deepest argument goes first,
    /// which keeps few values alive at a time.
    fn tree(&mut self, root: &'a Node) -> Result<Lowered> {
        let mut path = SmallVec::<[&Node; 16]>::new();
        path.extend(self.seen_nodes.get(&std::ptr::from_ref(root)).is_none().then_some(root));
        while let Some(&node) = path.last() {
            ensure!(
                self.seen_nodes.len() + path.len() <= MAX_STEPS,
                Limit,
                "the expression has more than {MAX_STEPS} steps; evaluate a part of it first"
            );
            let waiting =
                node.args.iter().filter(|arg| self.seen_nodes.get(&Arc::as_ptr(arg)).is_none());
            if let Some(arg) = waiting.rev().max_by_key(|arg| arg.depth) {
                path.push(arg);
            } else {
                let lowered = self.node(node)?;
                self.seen_nodes.insert(node, lowered);
                path.pop();
            }
        }
        Ok(self.lowered(root))
    }

    fn lowered(&self, node: &Node) -> Lowered {
        self.seen_nodes.get(&std::ptr::from_ref(node)).expect("arguments are lowered first")
    }

    fn node(&mut self, node: &'a Node) -> Result<Lowered> {
        let mut args = SmallVec::<[Lowered; MAX_ARITY]>::new();
        let result = match node.term {
            Term::Memory { ref region, .. } => self.memory(region),
            Term::Index(ref layout) => self.leaf(Input::Index, 0, Settings::default(), layout),
            Term::Source(source, settings, ref layout) => {
                self.leaf(Input::Source(source), 0, settings, layout)
            }
            Term::Scalar(scalar) => Lowered::Known(scalar),
            Term::Slot { ticket, slot } => self.slot(ticket, slot)?,
            Term::Cast | Term::Broadcast => self.lowered(&node.args[0]),
            Term::Function(function) => {
                for (arg, &dtype) in node.args.iter().zip(function.args) {
                    args.push(self.convert(self.lowered(arg), dtype));
                }
                self.step(function, &args)
            }
            Term::Operation { operation, operands, function } => {
                for (place, arg) in node.args.iter().enumerate() {
                    let mut lowered = self.lowered(arg);
                    check_fit(operation.name, arg, lowered, function.args[place])?;
                    // A Rust scalar goes straight to the type that the function computes in.
                    if operation.promoted[place] && !arg.is_weak {
                        lowered = self.convert(lowered, operands);
                    }
                    args.push(self.convert(lowered, function.args[place]));
                }
                self.step(function, &args)
            }
        };
        Ok(self.convert(result, node.dtype))
    }

    fn slot(&mut self, ticket: Ticket, slot: Slot) -> Result<Lowered> {
        let Bindings { inputs, scalars, outputs, .. } = self.bindings;
        let lowered = match slot {
            _ if self.bindings.ticket != Some(ticket) => None,
            Slot::Input(place) => inputs.get(place).map(|region| self.memory(region)),
            Slot::Output(place) => outputs.get(place).map(|region| self.memory(region)),
            Slot::Scalar(place) => {
                scalars.get(place).map(|&value| Lowered::Known(Scalar::new(value)))
            }
        };
        lowered.ok_or_else(|| {
            error!(
                Argument,
                "an update's argument or a program's slot was used outside that update or program"
            )
        })
    }

    fn memory(&mut self, region: &'a Region) -> Lowered {
        self.leaf(Input::Memory(region.dtype), region.origin, Settings::default(), &region.layout)
    }

    fn leaf(
        &mut self,
        input: Input,
        origin: u64,
        settings: Settings,
        layout: &'a Layout,
    ) -> Lowered {
        let key = LeafKey(input, origin, settings, layout.offset, &layout.shape, &layout.strides);
        Lowered::Computed(self.seen_leaves.get_or_insert_with(key, |_| {
            self.graph.inputs.push(input);
            self.leaves.push(Leaf { origin, layout, settings });
            Value::Input(self.leaves.len() - 1)
        }))
    }

    fn convert(&mut self, lowered: Lowered, to: DType) -> Lowered {
        let from = match lowered {
            Lowered::Known(scalar) => return Lowered::Known(scalar.cast(to)),
            Lowered::Computed(value) => self.graph.dtype(value),
        };
        if from == to {
            return lowered;
        }
        match shortcut(from, to) {
            Some(between) => {
                let halfway = self.step(cast(from, between), &[lowered]);
                self.step(cast(between, to), &[halfway])
            }
            None => self.step(cast(from, to), &[lowered]),
        }
    }

    fn step(&mut self, function: &'static Function, args: &[Lowered]) -> Lowered {
        let mut words = [0; MAX_ARITY];
        let are_known = args.iter().zip(&mut words).all(|(arg, word)| match arg {
            Lowered::Known(scalar) => {
                *word = scalar.word;
                true
            }
            Lowered::Computed(_) => false,
        });
        if are_known {
            return Lowered::Known(Scalar { dtype: function.result, word: function.call(&words) });
        }
        let step = Step { function, args: args.iter().map(|&arg| self.value(arg)).collect() };
        Lowered::Computed(self.seen_steps.get_or_insert_with(step, |step| {
            self.graph.steps.push(step.clone());
            Value::Step(self.graph.steps.len() - 1)
        }))
    }

    /// Equal scalars are not shared: the kernel must not depend on their values.
    fn value(&mut self, lowered: Lowered) -> Value {
        match lowered {
            Lowered::Computed(value) => value,
            Lowered::Known(scalar) => {
                self.graph.scalars.push(scalar.dtype);
                self.scalars.push(scalar.word);
                Value::Scalar(self.scalars.len() - 1)
            }
        }
    }
}

fn check_fit(call: &str, node: &Node, lowered: Lowered, dtype: DType) -> Result<()> {
    if let (true, Lowered::Known(scalar)) = (node.is_weak, lowered) {
        ensure!(
            scalar.fits(dtype),
            Argument,
            "{call}: the scalar {scalar} does not fit in {dtype}"
        );
    }
    Ok(())
}
