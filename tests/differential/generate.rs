//! Draws a case from a seed.

mod indexing;

use fastrand::Rng;
use stridewise::{DType, Device, Fill, Generator, Op, Tensor};

use crate::case::{Buffer, Call, Case, Node, Operand, Output, Over, Scalar, Step, whole};
use crate::data::Data;
use crate::operations::allowance::{Allowance, allowance};
use crate::operations::inputs::{edges, random};
use crate::operations::value::Value;
use crate::placement::Placement;
use crate::reductions::Reduction;
use crate::rows;
use crate::sweep::CHEAP;

/// With one value for both operands, these give a constant that a compiler can see.
const FOLDABLE: [Op; 6] =
    [Op::Less, Op::GreaterEqual, Op::NotEqual, Op::Subtract, Op::BitwiseXor, Op::LogicalXor];

struct Drawer {
    rng: Rng,
    /// That of the largest nodes. Until a reduction drops axes, every node's broadcasts to it.
    shape: Vec<usize>,
    /// Most reductions run over these, and so may share a pass. None if the case has no reduction.
    usual_axes: Option<Vec<usize>>,
    /// Whether most tensors of three axes have the middle one nearest in memory.
    interleaves: bool,
    /// Chains keep more of their bits if most of their values share a dtype.
    usual_dtype: DType,
    /// The chances of another dtype, a layout that is not dense, and a `CHEAP` operation.
    mixing: f32,
    scrambling: f32,
    cheapness: f32,
    /// Whether its last step is a gradient.
    derives: bool,
    nodes: Vec<Node>,
}

pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let reduces = rng.u8(..3) == 0;
    let derives = rng.u8(..6) == 0;
    // No output may turn out to need the reductions, or the gradient.
    let is_as_meant = |case: &Case| {
        let has = |is: fn(&Step) -> bool| case.nodes.iter().any(|node| is(&node.step));
        (has(Step::reduces), has(Step::derives)) == (reduces, derives)
    };
    std::iter::repeat_with(|| draw(rng.fork(), reduces, derives)).find(is_as_meant).unwrap()
}

fn draw(mut rng: Rng, reduces: bool, derives: bool) -> Case {
    use Call::*;
    let call = rng.choice([Eval, Eval, EvalOn, Assign, Assign, Update, Update, Program, Program]);
    let floats_only = derives || rng.u8(..5) < if reduces { 3 } else { 1 };
    let dtypes =
        Vec::from_iter(DType::ARITHMETIC.iter().filter(|dtype| dtype.is_float() || !floats_only));
    let usual_dtype = *rng.choice(dtypes).unwrap();
    let interleaves = reduces && rng.u8(..8) == 0;
    let draw_rows = if interleaves { rows::draw_channels } else { rows::draw };
    let (shape, usual_axes) = match reduces.then(|| draw_rows(&mut rng)) {
        Some((shape, axes)) => (shape, Some(axes)),
        None => (shape(&mut rng), None),
    };
    Drawer {
        shape,
        usual_axes,
        interleaves,
        usual_dtype,
        mixing: rng.choice([0.05, 0.3, 1.0]).unwrap(),
        scrambling: rng.choice([0.0, 0.5, 1.0]).unwrap(),
        cheapness: match usual_dtype.is_float() {
            _ if reduces => 0.9,
            true => 0.25,
            false => rng.choice([0.1, 0.5, 0.9]).unwrap(),
        },
        derives,
        nodes: Vec::new(),
        rng,
    }
    .case(call.unwrap())
}

/// Most have a whole block of the map kernel, which takes up to 8,192 elements, and a tail.
fn shape(rng: &mut Rng) -> Vec<usize> {
    let mut left = match rng.u8(..200) {
        0 => rng.usize(50_000..300_000),
        1..20 => rng.usize(1..300),
        20..120 => rng.usize(2_100..8_200),
        _ => rng.usize(8_200..18_000),
    };
    let rank =
        if rng.u8(..20) == 0 { rng.usize(0..10) } else { rng.choice([1, 2, 2, 3, 4]).unwrap() };
    let mut shape = Vec::new();
    for axes_left in (1..=rank).rev() {
        let even_share = (left as f64).powf(1.0 / f64::from(axes_left as u8));
        let size = match axes_left {
            1 => left,
            _ if rng.u8(..4) == 0 => rng.usize(1..6),
            _ => (even_share * (0.4 + 1.6 * rng.f64())).ceil() as usize,
        };
        let multiple = rng.choice([1, 1, 4, 16]).unwrap();
        let size = if size > multiple { size.next_multiple_of(multiple) } else { size };
        shape.push(size);
        left = left.div_ceil(size);
    }
    rng.shuffle(&mut shape);
    shape
}

/// An output takes values of its own kind or a lower one.
fn kind(dtype: DType) -> u8 {
    u8::from(dtype.is_integer()) + 2 * u8::from(dtype.is_float())
}

fn broadcasts(from: &[usize], to: &[usize]) -> bool {
    let fits = |(from, to): (&usize, &usize)| from == to || *from == 1;
    from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(fits)
}

fn reduced(shape: &[usize], axes: &[usize], are_kept: bool) -> Vec<usize> {
    let size = |axis| if axes.contains(&axis) { are_kept.then_some(1) } else { Some(shape[axis]) };
    (0..shape.len()).filter_map(size).collect()
}

impl Drawer {
    fn case(mut self, call: Call) -> Case {
        // Reductions are slow to compile, so their cases have fewer steps and outputs.
        let reduces = self.usual_axes.is_some();
        let count = match call {
            Call::EvalOn | Call::Assign => 1,
            _ if !self.derives && self.chance(0.12) => {
                self.rng.usize(2..=if reduces { 3 } else { 8 })
            }
            _ => 1 + usize::from(self.chance(0.4)),
        };
        let shape = self.shape.clone();
        let mut olds = vec![None; count];
        for (output, old) in olds.iter_mut().enumerate() {
            if matches!(call, Call::Update | Call::Program) && self.chance(0.6) {
                let shape = match &self.usual_axes {
                    Some(axes) if self.rng.u8(..3) == 0 => reduced(&shape, axes, self.rng.bool()),
                    _ => shape.clone(),
                };
                let dtype = self.dtype();
                *old = Some(self.push(Node { step: Step::Old(output), dtype, shape }));
            }
        }
        let first = self.nodes.len();
        _ = if self.chance(0.08) {
            self.gathered(shape.clone())
        } else {
            self.input(shape.clone())
        };
        let steps = match self.chance(0.04) {
            // A gradient adds several steps for each.
            _ if self.derives => self.rng.usize(..3),
            true => self.rng.usize(8..if reduces { 12 } else { 30 }),
            false => self.rng.usize(1..if reduces { 5 } else { 7 }),
        };
        let end = (first + 1 + steps + count).max(self.nodes.len() + usize::from(reduces));
        while self.nodes.len() < end {
            self.try_step();
        }
        if self.derives {
            self.try_gradient();
        }

        let mut outputs: Vec<Output> = Vec::new();
        for old in olds {
            let old = old.map(|node| self.nodes[node].clone());
            let mut node = self.result(&outputs, old.as_ref().map(|old| &old.shape[..]));
            // `eval` takes its device from a tensor.
            if call == Call::Eval && !self.reads_memory(node) {
                let input = self.input(self.nodes[node].shape.clone());
                let cast = self.cast(node, self.nodes[input].dtype);
                let maximum = self.apply(Op::Maximum, [cast, input].map(Operand::Node).into());
                // An 8-bit float has no maximum.
                node = maximum.unwrap_or(input);
            }
            let Node { dtype: own_dtype, shape: own_shape, .. } = self.nodes[node].clone();
            let is_stretched = broadcasts(&own_shape, &shape) && (!reduces || self.chance(0.2));
            let target = if is_stretched { &shape } else { &own_shape }.clone();
            let (dtype, shape) = match old {
                _ if call.allocates() => (own_dtype, own_shape),
                Some(old) => (old.dtype, old.shape),
                None if self.chance(0.7) => (own_dtype, target),
                None => (self.dtype(), target),
            };
            if kind(dtype) < kind(own_dtype) {
                node = self.cast(node, dtype);
            }
            outputs.push(Output { node, dtype, buffer: self.buffer(shape.len(), false), shape });
        }
        Case { call, nodes: self.nodes, outputs }.pruned()
    }

    /// The last step that would be lost, or else any node: later steps hide bits of earlier ones.
    /// It broadcasts to `target`, which must be some node's shape.
    fn result(&mut self, outputs: &[Output], target: Option<&[usize]>) -> usize {
        let fits = |&node: &usize| target.is_none_or(|to| broadcasts(&self.nodes[node].shape, to));
        let fitting = Vec::from_iter((0..self.nodes.len()).filter(fits));
        let operands = self.nodes.iter().flat_map(|node| node.step.operands());
        let used = Vec::from_iter(operands.chain(outputs.iter().map(|output| output.node)));
        let is_step = |node: usize| !self.nodes[node].step.operands().is_empty();
        let unused = fitting.iter().rfind(|&&node| is_step(node) && !used.contains(&node));
        *unused.or_else(|| self.rng.choice(&fitting)).unwrap()
    }

    fn reads_memory(&self, node: usize) -> bool {
        let step = &self.nodes[node].step;
        matches!(step, Step::Input(_)) || step.operands().into_iter().any(|n| self.reads_memory(n))
    }

    fn chance(&mut self, probability: f32) -> bool {
        self.rng.f32() < probability
    }

    fn dtype(&mut self) -> DType {
        if self.chance(self.mixing) {
            *self.rng.choice(DType::ALL).unwrap()
        } else {
            self.usual_dtype
        }
    }

    fn buffer(&mut self, rank: usize, may_repeat: bool) -> Buffer {
        let placement = if self.interleaves && rank == 3 && self.chance(0.9) {
            Placement {
                offset: self.rng.usize(..16),
                order: vec![0, 2, 1],
                ..Placement::dense(rank)
            }
        } else if self.chance(self.scrambling) {
            Placement::random(&mut self.rng, rank, may_repeat)
        } else {
            Placement::dense(rank)
        };
        let data =
            if self.usual_axes.is_some() && self.chance(0.9) { Data::Tame } else { Data::Random };
        Buffer { placement, data: data(self.rng.u64(..)) }
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn input(&mut self, shape: Vec<usize>) -> usize {
        let (step, dtype) = (Step::Input(self.buffer(shape.len(), true)), self.dtype());
        self.push(Node { step, dtype, shape })
    }

    fn leaf(&mut self, beside: usize) -> usize {
        let mut shape = self.nodes[beside].shape.clone();
        if broadcasts(&shape, &self.shape) && (self.usual_axes.is_none() || self.rng.bool()) {
            shape = self.shape.clone();
        }
        if self.chance(0.25) {
            shape.drain(..self.rng.usize(..=shape.len()) / 2);
            shape.iter_mut().filter(|_| self.rng.bool()).for_each(|size| *size = 1);
        }
        if self.chance(if self.usual_axes.is_some() { 0.08 } else { 0.2 }) {
            let (fill, dtype) = (self.fill(&shape), self.dtype());
            if fill.expr(&shape, dtype).dtype().is_ok() {
                return self.push(Node { step: Step::Fill(fill), dtype, shape });
            }
        }
        if self.chance(0.06) { self.gathered(shape) } else { self.input(shape) }
    }

    fn fill(&mut self, shape: &[usize]) -> Fill {
        let rng = &mut self.rng;
        let key = Generator::new(rng.u64(..)).next_key();
        let fill = match rng.u8(..9) {
            0 => Fill::constant(rng.i8(-1..3)),
            1 => Fill::range(rng.i8(-9..9), rng.i8(-1..3)),
            2 => Fill::range(rng.f64(), rng.f64() - 0.5),
            3 => Fill::diagonal(rng.i8(1..4)),
            4 => Fill::uniform(-rng.f64(), 4.0 * rng.f64(), key),
            5 => Fill::uniform_int(0..=rng.u64(..) >> rng.u8(..64), key),
            6 => Fill::uniform_int::<i64>(.., key),
            7 => Fill::gaussian(rng.f64(), 3.0 * rng.f64(), key),
            _ => Fill::bernoulli(rng.choice([0.0, 0.3, 0.5, 1.0]).unwrap(), key),
        };
        if rng.u8(..4) != 0 {
            return fill;
        }
        let offsets = Vec::from_iter(shape.iter().map(|_| rng.usize(..4)));
        let whole = shape.iter().zip(&offsets).map(|(size, offset)| size + offset + rng.usize(..2));
        fill.shard(Vec::from_iter(whole), offsets)
    }

    fn scalar(&mut self) -> Scalar {
        let dtype = self.dtype();
        let value = match self.rng.u8(..4) {
            0 => random(&mut self.rng, dtype),
            1 => self.rng.choice(edges(dtype)).unwrap(),
            _ => Value::Int(self.rng.i128(-2..9)),
        };
        match value {
            Value::Float(x) => Scalar::F64(x),
            Value::Int(x) if dtype == DType::Bool => Scalar::Bool(x > 0),
            Value::Int(x) => i64::try_from(x).map_or(Scalar::U64(x as u64), Scalar::I64),
        }
    }

    /// Special functions are rare, because they take longest to compile.
    fn op(&mut self) -> Op {
        if self.chance(self.cheapness) {
            return self.rng.choice(CHEAP).unwrap();
        }
        loop {
            let op = *self.rng.choice(Op::ALL).unwrap();
            if self.chance(match allowance(op) {
                Allowance::Exact => 1.0,
                Allowance::Ulps(..) => 0.25,
                Allowance::Special => 0.04,
            }) {
                return op;
            }
        }
    }

    fn any_node(&mut self) -> usize {
        self.rng.usize(..self.nodes.len())
    }

    /// An operand to go beside the one that continues a chain.
    fn partner(&mut self, beside: usize) -> Operand {
        Operand::Node(match self.rng.u8(..10) {
            0 | 1 => return Operand::Scalar(self.scalar()),
            2..5 => self.leaf(beside),
            5 => {
                let (op, twice) = (self.rng.choice(FOLDABLE).unwrap(), self.any_node());
                self.apply(op, vec![Operand::Node(twice); 2]).unwrap_or(twice)
            }
            _ => self.any_node(),
        })
    }

    /// A step that the library refuses, such as a shift of floats, leaves no node.
    fn try_step(&mut self) {
        let (before, last) = (self.nodes.len(), self.nodes.len() - 1);
        let from = if self.chance(0.8) { last } else { self.any_node() };
        let is_bool = self.nodes[from].dtype == DType::Bool;
        let has_reduced = self.nodes.iter().any(|node| node.step.reduces());
        let made = if self.usual_axes.is_some() && self.chance(if has_reduced { 0.15 } else { 0.5 })
        {
            self.reduce(from)
        } else if self.chance(if self.is_place(from) { 0.5 } else { 0.03 }) {
            self.gather_at(from)
        } else if self.chance(if is_bool { 0.4 } else { 0.12 }) {
            let dtype =
                if self.rng.bool() { self.dtype() } else { *self.rng.choice(DType::ALL).unwrap() };
            Some(self.cast(from, dtype))
        } else if self.chance(0.04) {
            self.bitcast(from)
        } else if self.chance(if is_bool { 0.15 } else { 0.01 }) {
            self.choose(from)
        } else {
            let op = self.op();
            let mut operands = Vec::from_iter((1..op.arity()).map(|_| self.partner(from)));
            operands.insert(self.rng.usize(..op.arity()), Operand::Node(from));
            match (op, &operands[..]) {
                (Op::Select, [_, Operand::Scalar(_), Operand::Scalar(_)]) => self.choose(from),
                _ => self.apply(op, operands),
            }
        };
        if made.is_none() {
            self.nodes.truncate(before);
        }
    }

    fn bitcast(&mut self, from: usize) -> Option<usize> {
        let Node { step, dtype, shape } = self.nodes[from].clone();
        let are_bits_known = !dtype.is_float() || matches!(step, Step::Input(_));
        let fitting = DType::ALL.iter().filter(|to| are_bits_known && to.size() == dtype.size());
        let dtype = *self.rng.choice(Vec::from_iter(fitting))?;
        self.push_if_taken(Node { step: Step::Bitcast(from), dtype, shape })
    }

    /// Derives the last step by memory that it reads, unless the library refuses to.
    fn try_gradient(&mut self) {
        let (of, by) = (self.nodes.len() - 1, self.any_node());
        let Node { step: Step::Input(_) | Step::Old(_), dtype, shape } = self.nodes[by].clone()
        else {
            return;
        };
        let incoming = if self.chance(0.2) { of } else { self.input(self.nodes[of].shape.clone()) };
        self.push(Node { step: Step::Gradient([of, incoming, by]), dtype, shape });
        let zeros = |node: &Node| Tensor::zeros([], node.dtype, &Device::cpu()).unwrap();
        let memory = Vec::from_iter(self.nodes.iter().map(zeros));
        let stand_in = |n: usize| memory[n].broadcast_to(&self.nodes[n].shape).unwrap().into();
        if whole(&self.nodes, stand_in).explain().is_err() {
            self.nodes.truncate(of + 1);
        }
    }

    /// Reduces `from`, or if that has lost its rows, often an earlier node.
    fn reduce(&mut self, mut from: usize) -> Option<usize> {
        if self.nodes[from].shape != self.shape && self.rng.bool() {
            from = self.any_node();
        }
        let shape = self.nodes[from].shape.clone();
        let mut axes = self.usual_axes.clone()?;
        if shape != self.shape || self.chance(0.1) {
            axes = (0..shape.len()).filter(|_| self.rng.u8(..3) != 0).collect();
        }
        let (are_kept, dtype) = (self.chance(0.6), self.usual_dtype);
        if self.chance(0.06) {
            let mut shape = reduced(&shape, &axes, true);
            shape.drain(..shape.iter().take_while(|&&size| size == 1 && !are_kept).count());
            return self.push_if_taken(Node { step: Step::SumTo(from), dtype, shape });
        }

        if axes.last().is_some_and(|last| last + 1 == shape.len()) && self.chance(0.06) {
            return self.cross_entropy(from);
        }

        if let Some(&axis) = self.rng.choice(&axes)
            && self.chance(0.2)
        {
            let reduction = if self.rng.bool() {
                Reduction::Sum
            } else {
                self.rng.choice(Reduction::RUNNING)?
            };
            let step = Step::Scan(reduction, from, axis as isize);
            return self.push_if_taken(Node { step, dtype, shape });
        }

        let reduction = self.reduction();
        let mut operands = vec![Operand::Node(from)];
        let weights = match reduction {
            Reduction::RmsNorm => 1,
            Reduction::LayerNorm => 2,
            _ => 0,
        };
        for _ in 0..weights {
            let row = shape[axes.first().map_or(0, |&first| first)..].to_vec();
            operands.push(match self.rng.bool() {
                true => Operand::Node(self.input(row)),
                false => Operand::Scalar(self.scalar()),
            });
        }
        let rank = shape.len() as isize;
        let shape = if reduction.keeps_shape() { shape } else { reduced(&shape, &axes, are_kept) };
        self.rng.shuffle(&mut axes);
        let axes = axes.iter().map(|&axis| axis as isize - rank * self.rng.isize(0..2)).collect();
        let step = Step::Reduce(reduction, Over { axes, are_kept }, operands);
        self.push_if_taken(Node { step, dtype, shape })
    }

    /// Those with long formulas are rarer, because they take longest to compile.
    fn reduction(&mut self) -> Reduction {
        use Reduction::*;
        loop {
            let reduction = *self.rng.choice(Reduction::ALL).unwrap();
            if self.chance(match reduction {
                Sum => 1.0,
                Var | SampleVar | Std | SampleStd => 0.1,
                Logsumexp | LogSoftmax | Norm => 0.15,
                _ => 0.3,
            }) {
                return reduction;
            }
        }
    }

    fn cast(&mut self, from: usize, dtype: DType) -> usize {
        self.push(Node { step: Step::Cast(from), dtype, shape: self.nodes[from].shape.clone() })
    }

    fn choose(&mut self, condition: usize) -> Option<usize> {
        let (step, dtype) = (Step::Choose(condition, [self.scalar(), self.scalar()]), self.dtype());
        self.push_if_taken(Node { step, dtype, shape: self.nodes[condition].shape.clone() })
    }

    fn apply(&mut self, op: Op, operands: Vec<Operand>) -> Option<usize> {
        let (step, mut shape) = (Step::Apply(op, operands), Vec::new());
        for own in step.operands().into_iter().map(|operand| &self.nodes[operand].shape) {
            shape.resize(shape.len().max(own.len()), 1);
            shape.iter_mut().zip(own.iter().rev()).for_each(|(size, &own)| *size = own.max(*size));
        }
        shape.reverse();
        // Beside a node that has dropped axes, a shape may not fit, or may grow far too large.
        let fits = |&operand: &usize| broadcasts(&self.nodes[operand].shape, &shape);
        let [len, most] = [&shape, &self.shape].map(|shape| shape.iter().product::<usize>());
        if !step.operands().iter().all(fits) || len > most {
            return None;
        }
        self.push_if_taken(Node { step, dtype: self.usual_dtype, shape })
    }

    /// Tries the step on single elements, and gives it the dtype of that result.
    fn push_if_taken(&mut self, node: Node) -> Option<usize> {
        let stand_in = |operand: usize| {
            let Node { dtype, ref shape, .. } = self.nodes[operand];
            Tensor::zeros(vec![1; shape.len()], dtype, &Device::cpu()).unwrap().into()
        };
        let single = Node { shape: vec![1; node.shape.len()], ..node.clone() };
        let dtype = single.expr(stand_in, Scalar::expr).eval().ok()?.dtype();
        Some(self.push(Node { dtype, ..node }))
    }
}
