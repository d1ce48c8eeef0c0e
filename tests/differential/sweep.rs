//! Every two-step chain of exact operations and casts, and three-step chains of cheap integer ones.

use std::collections::BTreeSet;

use stridewise::{DType, Op};

use crate::case::{Buffer, Call, Case, Node, Operand, Output, Step};
use crate::data::{Data, EDGE_ROWS};
use crate::operations::allowance::{Allowance, allowance};
use crate::operations::signature::{gives_bool, taken_as};
use crate::placement::Placement;

/// An instruction or two each, so a compiler may merge several of them into one.
pub const CHEAP: [Op; 12] = {
    use Op::*;
    [
        Negative,
        Abs,
        Sign,
        BitwiseInvert,
        Add,
        Subtract,
        Multiply,
        Maximum,
        Minimum,
        BitwiseAnd,
        BitwiseXor,
        BitwiseRightShift,
    ]
};
/// A call with more is cut into several kernels.
const MAX_TENSORS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Cast(DType),
    /// The chain so far is the operand in this place.
    Apply(Op, usize),
}

#[derive(Clone, PartialEq)]
pub struct Chain {
    dtype: DType,
    links: Vec<Link>,
}

impl Link {
    /// An operation that converts its operands first is left to the chains that start with a cast.
    fn all(dtype: DType) -> impl Iterator<Item = Self> {
        let is_swept = move |&&op: &&Op| {
            allowance(op) == Allowance::Exact && taken_as(op, dtype) == Some(dtype)
        };
        let places = |&op: &Op| (0..op.arity()).map(move |place| Self::Apply(op, place));
        let casts = DType::ALL.iter().filter(move |&&to| to != dtype).map(|&to| Self::Cast(to));
        Op::ALL.iter().filter(is_swept).flat_map(places).chain(casts)
    }

    fn result(self, dtype: DType) -> DType {
        match self {
            Self::Cast(to) => to,
            Self::Apply(op, _) if gives_bool(op) => DType::Bool,
            Self::Apply(..) => dtype,
        }
    }
}

fn chains() -> Vec<Chain> {
    let mut chains = Vec::new();
    for &dtype in DType::ALL {
        // All operands of a first step are inputs, so one place stands for the others.
        for first in Link::all(dtype).filter(|link| !matches!(link, Link::Apply(_, 1..))) {
            let seconds = Link::all(first.result(dtype));
            chains.extend(seconds.map(|second| Chain { dtype, links: vec![first, second] }));
        }
        if dtype.is_integer() {
            let count = CHEAP.len();
            chains.extend((0..count.pow(3)).map(|number| {
                let link = |place| Link::Apply(CHEAP[number / count.pow(place) % count], 0);
                Chain { dtype, links: [2, 1, 0].map(link).into() }
            }));
        }
    }
    chains
}

impl Chain {
    /// For each link, the dtypes and columns of its other operands.
    fn partners(&self) -> Vec<Vec<(usize, DType)>> {
        let (mut dtype, mut columns) = (self.dtype, 1..);
        Vec::from_iter(self.links.iter().map(|&link| {
            let dtypes = match link {
                Link::Cast(_) => Vec::new(),
                Link::Apply(Op::Select, 1..) => vec![DType::Bool, dtype],
                Link::Apply(op, _) => vec![dtype; op.arity() - 1],
            };
            dtype = link.result(dtype);
            dtypes.into_iter().map(|dtype| (columns.next().unwrap(), dtype)).collect()
        }))
    }
}

/// The chains, in groups that each fill one kernel.
pub fn kernels() -> Vec<Vec<Chain>> {
    let (mut kernels, mut shared) = (vec![Vec::new()], BTreeSet::new());
    for chain in chains() {
        let own = Vec::from_iter(chain.partners().concat().iter().map(|&(c, d)| (c, d.name())));
        shared.extend(own.iter().copied());
        if 2 * (kernels.last().unwrap().len() + 1) + shared.len() > MAX_TENSORS {
            kernels.push(Vec::new());
            shared = BTreeSet::from_iter(own);
        }
        kernels.last_mut().unwrap().push(chain);
    }
    kernels
}

/// Each chain starts from a tensor of its own. A step that two chains shared would have two users,
/// and a compiler would not merge it into either.
pub fn case(chains: &[Chain]) -> Case {
    let (mut nodes, mut outputs) = (Vec::new(), Vec::new());
    let mut push = |step, dtype| {
        nodes.push(Node { step, dtype, shape: vec![EDGE_ROWS] });
        nodes.len() - 1
    };
    let buffer = |data| Buffer { placement: Placement::dense(1), data };
    let mut shared = std::collections::HashMap::new();
    for chain in chains {
        let mut dtype = chain.dtype;
        let mut node = push(Step::Input(buffer(Data::Edges(0))), dtype);
        for (&link, partners) in chain.links.iter().zip(chain.partners()) {
            let mut operands = Vec::from_iter(partners.into_iter().map(|key @ (column, dtype)| {
                let input = || push(Step::Input(buffer(Data::Edges(column))), dtype);
                Operand::Node(*shared.entry(key).or_insert_with(input))
            }));
            let step = match link {
                Link::Cast(_) => Step::Cast(node),
                Link::Apply(op, place) => {
                    operands.insert(place, Operand::Node(node));
                    Step::Apply(op, operands)
                }
            };
            dtype = link.result(dtype);
            node = push(step, dtype);
        }
        outputs.push(Output {
            node,
            dtype,
            shape: vec![EDGE_ROWS],
            buffer: buffer(Data::Random(0)),
        });
    }
    Case { call: Call::Program, nodes, outputs }
}

#[test]
fn it_has_the_chains_that_a_compiler_got_wrong() {
    let swept = kernels().concat();
    for ops in [&[Op::Negative, Op::Maximum, Op::Maximum][..], &[Op::Abs, Op::Sign]] {
        let links = ops.iter().map(|&op| Link::Apply(op, 0)).collect();
        assert!(swept.contains(&Chain { dtype: DType::I32, links }), "{ops:?}");
    }
}
