//! Turns expression nodes into a [`Job`]: conversions become steps, equal steps are shared, and
//! steps on scalars alone are computed at once.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::cast::{cast, shortcut};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};
use stridewise_kernels::registry::Row;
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

/// The most operations and distinct tensors that the expressions of one call can have.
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
    /// The first scalar where the condition holds, and else the second.
    Choice(Value, [Scalar; 2]),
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
    /// The least and greatest integer that a `select` among scalars can give.
    extremes: Memo<Value, [Scalar; 2]>,
    /// What counts against [`MAX_STEPS`].
    size: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(bindings: Bindings<'a>) -> Self {
        Self { bindings, ..Self::default() }
    }

    /// Adds `root`, converted to `dtype`, as the next output.
    pub fn output(&mut self, call: &str, root: &'a Node, dtype: DType) -> Result<()> {
        let result = self.tree(root)?;
        self.check_fit(call, root, result, dtype)?;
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
            let waiting =
                node.args.iter().filter(|arg| self.seen_nodes.get(&Arc::as_ptr(arg)).is_none());
            if let Some(arg) = waiting.rev().max_by_key(|arg| arg.depth) {
                path.push(arg);
            } else {
                let before = self.graph.value_count();
                let lowered = self.node(node)?;
                self.size += usize::from(self.graph.value_count() > before);
                ensure!(
                    self.size <= MAX_STEPS,
                    Limit,
                    "the expression has more than {MAX_STEPS} steps; evaluate a part of it first"
                );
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
                    let dtype = function.args[place];
                    let mut lowered = saturated(operation.row, place, self.lowered(arg), dtype);
                    self.check_fit(operation.name, arg, lowered, dtype)?;
                    // Operands go straight to the type that the function computes in, but a scalar
                    // must first become what it would be in the tensor that it is compared with.
                    if operation.promoted[place] && arg.is_weak && !operation.keeps_type {
                        lowered = self.convert(lowered, operands);
                    }
                    args.push(self.convert(lowered, dtype));
                }
                match operation.row {
                    Row::Select if node.is_unrounded => self.choose(function, &args),
                    _ => self.step(function, &args),
                }
            }
        };
        Ok(if node.is_unrounded { result } else { self.convert(result, node.dtype) })
    }

    /// A `select` among scalars. Between two of them it is put off, so that later steps and
    /// conversions are done once on each, and the device computes nothing in f64.
    fn choose(&mut self, select: &'static Function, args: &[Lowered]) -> Lowered {
        if let [Lowered::Computed(condition), Lowered::Known(a), Lowered::Known(b)] = *args {
            return Lowered::Choice(condition, [a, b]);
        }
        let ends = args[1..].iter().filter_map(|&arg| self.extremes(arg)).flatten();
        let ends: SmallVec<[_; 4]> = ends.collect();
        let least = ends.iter().min_by_key(|end| end.integer());
        let greatest = ends.iter().max_by_key(|end| end.integer());
        let chosen = self.step(select, args);
        if let (Lowered::Computed(value), Some((&least, &greatest))) = (chosen, least.zip(greatest))
        {
            self.extremes.get_or_insert_with(value, |_| [least, greatest]);
        }
        chosen
    }

    fn extremes(&self, lowered: Lowered) -> Option<[Scalar; 2]> {
        match lowered {
            Lowered::Known(scalar) => Some([scalar; 2]),
            Lowered::Choice(_, scalars) => Some(scalars),
            Lowered::Computed(value) => self.extremes.get(&value),
        }
    }

    fn check_fit(&self, call: &str, node: &Node, lowered: Lowered, dtype: DType) -> Result<()> {
        let scalars = (node.is_weak || node.is_unrounded).then(|| self.extremes(lowered)).flatten();
        match scalars.into_iter().flatten().find(|scalar| !scalar.fits(dtype)) {
            Some(scalar) => {
                Err(error!(Argument, "{call}: the scalar {scalar} does not fit in {dtype}"))
            }
            None => Ok(()),
        }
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
            Lowered::Choice(condition, scalars) => {
                return Lowered::Choice(condition, scalars.map(|scalar| scalar.cast(to)));
            }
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
        let result = |side: usize| {
            let mut words = [0; MAX_ARITY];
            for (arg, word) in args.iter().zip(&mut words) {
                *word = match arg {
                    Lowered::Known(scalar) => scalar.word,
                    Lowered::Choice(_, scalars) => scalars[side].word,
                    Lowered::Computed(_) => return None,
                };
            }
            Some(Scalar { dtype: function.result, word: function.call(&words) })
        };
        let mut conditions = args.iter().filter_map(|arg| match arg {
            Lowered::Choice(condition, _) => Some(*condition),
            _ => None,
        });
        match (result(0), conditions.next()) {
            (Some(scalar), None) => return Lowered::Known(scalar),
            (Some(first), Some(condition)) if conditions.all(|other| other == condition) => {
                return Lowered::Choice(condition, [first, result(1).unwrap_or(first)]);
            }
            _ => {}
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
            Lowered::Choice(condition, [a, b]) => {
                let args = [Lowered::Computed(condition), Lowered::Known(a), Lowered::Known(b)];
                let chosen = self.step(Row::Select.function(a.dtype), &args);
                self.value(chosen)
            }
            Lowered::Known(scalar) => {
                self.graph.scalars.push(scalar.dtype);
                self.scalars.push(scalar.word);
                Value::Scalar(self.scalars.len() - 1)
            }
        }
    }
}

/// A bound that lies beyond every value of `dtype` does what the last of them does.
fn saturated(row: Row, place: usize, bound: Lowered, dtype: DType) -> Lowered {
    let Lowered::Known(scalar) = bound else { return bound };
    let is_harmless = match (row, place) {
        (Row::Maximum, _) | (Row::Clip, 1) => scalar.integer() < Some(0),
        (Row::Minimum, _) | (Row::Clip, 2) => scalar.integer() > Some(0),
        _ => false,
    };
    if !is_harmless || scalar.fits(dtype) {
        return bound;
    }
    Lowered::Known(Scalar::new(f64::INFINITY.copysign(scalar.to_f64())).cast(dtype))
}
