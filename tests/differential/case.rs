//! One call of the library, as plain data that can be run, shrunk and printed.

use std::fmt;

use stridewise::{Axes, DType, Expr, Fill, Op, ops};

use crate::data::Data;
use crate::gathers::Gather;
use crate::operations::value::Value;
use crate::placement::Placement;
use crate::reductions::{EPSILON, Reduction};

#[derive(Clone)]
pub struct Case {
    pub call: Call,
    /// Each uses only earlier ones.
    pub nodes: Vec<Node>,
    pub outputs: Vec<Output>,
}

/// The first two make their own tensors, and so ignore the outputs' buffers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// `eval`, or `eval_all` for several outputs.
    Eval,
    EvalOn,
    Assign,
    /// `update`, or `update_all` for several outputs.
    Update,
    Program,
}

#[derive(Clone)]
pub struct Node {
    pub step: Step,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Input(Buffer),
    /// What the output of this number held before the call.
    Old(usize),
    Fill(Fill),
    Cast(usize),
    /// Of an input or of integers, since a computed NaN's payload may differ between devices.
    Bitcast(usize),
    Apply(Op, Vec<Operand>),
    /// A `select` between Rust scalars, and a cast. It has no dtype of its own before the cast.
    Choose(usize, [Scalar; 2]),
    /// The operands after the first are a norm's weight and bias.
    Reduce(Reduction, Over, Vec<Operand>),
    /// To the node's own shape.
    SumTo(usize),
    /// The running reduction of a node, along an axis.
    Scan(Reduction, usize, isize),
    /// Of an input, at indices.
    Gather(Gather, [usize; 2]),
    /// Of logits and labels, with the label to ignore.
    CrossEntropy([usize; 2], Option<i64>),
    /// Of a node, from an incoming gradient, by a node that it reads.
    Gradient([usize; 3]),
}

#[derive(Clone, Debug)]
pub struct Over {
    pub axes: Vec<isize>,
    pub are_kept: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Node(usize),
    Scalar(Scalar),
}

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Bool(bool),
    I64(i64),
    U64(u64),
    F64(f64),
}

#[derive(Clone)]
pub struct Output {
    pub node: usize,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub buffer: Buffer,
}

/// The memory around and under a tensor.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub placement: Placement,
    pub data: Data,
}

impl Buffer {
    pub fn contents(&self, dtype: DType, shape: &[usize]) -> Vec<Value> {
        self.data.values(dtype, self.placement.buffer_len(shape))
    }
}

impl Call {
    pub fn allocates(self) -> bool {
        matches!(self, Self::Eval | Self::EvalOn)
    }
}

impl Scalar {
    pub fn expr<'a>(self) -> Expr<'a> {
        match self {
            Self::Bool(x) => x.into(),
            Self::I64(x) => x.into(),
            Self::U64(x) => x.into(),
            Self::F64(x) => x.into(),
        }
    }
}

impl Step {
    pub fn reduces(&self) -> bool {
        matches!(self, Self::Reduce(..) | Self::SumTo(_) | Self::Scan(..) | Self::CrossEntropy(..))
    }

    pub fn derives(&self) -> bool {
        matches!(self, Self::Gradient(_))
    }

    pub fn operands_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Input(_) | Self::Old(_) | Self::Fill(_) => Vec::new(),
            Self::Cast(node) | Self::Bitcast(node) | Self::Choose(node, _) | Self::SumTo(node) => {
                vec![node]
            }
            Self::Scan(_, node, _) => vec![node],
            Self::Gather(_, nodes) | Self::CrossEntropy(nodes, _) => nodes.iter_mut().collect(),
            Self::Gradient(nodes) => nodes.iter_mut().collect(),
            Self::Apply(_, operands) | Self::Reduce(_, _, operands) => {
                Vec::from_iter(operands.iter_mut().filter_map(|operand| match operand {
                    Operand::Node(node) => Some(node),
                    Operand::Scalar(_) => None,
                }))
            }
        }
    }

    pub fn operands(&self) -> Vec<usize> {
        self.clone().operands_mut().into_iter().map(|node| *node).collect()
    }
}

impl Node {
    /// This step, which must not be one that reads memory, over the given operands.
    pub fn expr<'a>(
        &self,
        node: impl Fn(usize) -> Expr<'a>,
        mut scalar: impl FnMut(Scalar) -> Expr<'a>,
    ) -> Expr<'a> {
        let mut operand = |&operand: &Operand| match operand {
            Operand::Node(number) => node(number),
            Operand::Scalar(value) => scalar(value),
        };
        match self.step {
            Step::Input(_) | Step::Old(_) => unreachable!("the caller supplies memory"),
            Step::Fill(ref fill) => fill.expr(&self.shape, self.dtype),
            Step::Cast(from) => node(from).cast(self.dtype),
            Step::Bitcast(from) => node(from).bitcast(self.dtype),
            Step::Apply(op, ref operands) => op.apply(operands.iter().map(operand)),
            Step::Reduce(reduction, Over { ref axes, are_kept }, ref operands) => {
                let axes = if are_kept { Axes::keep(&axes[..]) } else { axes[..].into() };
                let x = operand(&operands[0]);
                match &operands[1..] {
                    [weight] => x.rms_norm(axes, operand(weight), EPSILON),
                    [weight, bias] => x.layer_norm(axes, operand(weight), operand(bias), EPSILON),
                    _ => reduction.of(x, axes),
                }
            }
            Step::SumTo(from) => node(from).sum_to(&self.shape),
            Step::Scan(reduction, from, axis) => reduction.running(node(from), axis),
            Step::Gather(gather, [table, indices]) => gather.of(node(table), node(indices)),
            Step::CrossEntropy([x, labels], ignored) => {
                // Unlike indices, labels do not count from the end.
                let classes = match node(x).shape() {
                    Ok(&[.., classes]) => Expr::from(classes),
                    // A program's slot has no shape yet.
                    _ => (node(x).cast(DType::Bool) | true).count_nonzero(-1),
                };
                node(x).cross_entropy(node(labels).cast(DType::I64).remainder(classes), ignored)
            }
            Step::Gradient([of, incoming, by]) => {
                let [gradient] = node(of).gradients_from(node(incoming), [node(by)]);
                gradient
            }
            Step::Choose(condition, [x, y]) => {
                ops::select(node(condition), scalar(x), scalar(y)).cast(self.dtype)
            }
        }
    }
}

/// The last of `nodes` as one expression, over the tensor that `memory` gives for each node that
/// reads one.
pub fn whole<'a>(nodes: &[Node], memory: impl Fn(usize) -> Expr<'a>) -> Expr<'a> {
    let mut built: Vec<Expr<'a>> = Vec::new();
    for (number, node) in nodes.iter().enumerate() {
        built.push(match node.step {
            Step::Input(_) | Step::Old(_) => memory(number),
            _ => node.expr(|operand| built[operand].clone(), Scalar::expr),
        });
    }
    built.pop().unwrap()
}

impl Case {
    /// Drops the nodes that no output needs.
    pub fn pruned(mut self) -> Self {
        let mut is_live = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|output| is_live[output.node] = true);
        for (number, node) in self.nodes.iter().enumerate().rev() {
            if is_live[number] {
                node.step.operands().into_iter().for_each(|operand| is_live[operand] = true);
            }
        }
        self.renumber(|old| is_live[..old].iter().filter(|&&is_live| is_live).count());
        let mut is_live = is_live.into_iter();
        self.nodes.retain(|_| is_live.next().unwrap());
        self
    }

    /// Changes every use of a node.
    pub fn renumber(&mut self, new: impl Fn(usize) -> usize) {
        let operands = self.nodes.iter_mut().flat_map(|node| node.step.operands_mut());
        let results = self.outputs.iter_mut().map(|output| &mut output.node);
        operands.chain(results).for_each(|node| *node = new(*node));
    }
}

fn list(operands: &[Operand]) -> String {
    let names = operands.iter().map(|operand| match operand {
        Operand::Node(node) => format!("n{node}"),
        Operand::Scalar(scalar) => format!("{scalar:?}"),
    });
    Vec::from_iter(names).join(", ")
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "  {:?} of", self.call)?;
        for (number, Node { step, dtype, shape }) in self.nodes.iter().enumerate() {
            let step = match step {
                Step::Input(buffer) => format!("input, {}", buffer.placement),
                Step::Old(output) => format!("the old out{output}"),
                Step::Fill(fill) => format!("{fill:?}"),
                Step::Cast(from) => format!("cast(n{from})"),
                Step::Bitcast(from) => format!("bitcast(n{from})"),
                Step::Apply(op, operands) => format!("{op}({})", list(operands)),
                Step::Reduce(reduction, over, operands) => {
                    format!("{reduction:?}({}) {over:?}", list(operands))
                }
                Step::SumTo(from) => format!("sum_to(n{from})"),
                Step::Scan(reduction, from, axis) => {
                    format!("running {reduction:?}(n{from}, {axis})")
                }
                Step::Gather(gather, [table, indices]) => {
                    format!("{gather:?} of n{table} at n{indices}")
                }
                Step::CrossEntropy([x, labels], ignored) => {
                    format!("cross_entropy(n{x}, n{labels}, {ignored:?})")
                }
                Step::Gradient([of, incoming, by]) => {
                    format!("gradient of n{of} from n{incoming} by n{by}")
                }
                Step::Choose(condition, [x, y]) => {
                    format!("cast(select(n{condition}, {x:?}, {y:?}))")
                }
            };
            writeln!(formatter, "  n{number}: {dtype} {shape:?} = {step}")?;
        }
        for (number, Output { node, dtype, shape, buffer }) in self.outputs.iter().enumerate() {
            let place =
                if self.call.allocates() { &"new" as &dyn fmt::Display } else { &buffer.placement };
            writeln!(formatter, "  out{number}: {dtype} {shape:?} = n{node}, {place}")?;
        }
        Ok(())
    }
}
