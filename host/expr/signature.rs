//! The expressions of a call, apart from its tensors, scalars and keys.
//!
//! A plan is made from a signature, never from the expressions themselves. So it cannot depend on
//! anything that the plan cache's key leaves out.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::Expr;
use super::gradient::derive;
use super::node::{Args, Binding, Identity, Node};
use super::term::Term;
use crate::base::error::Result;
use crate::base::memo::Memo;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    /// Each comes after its arguments.
    entries: Vec<Entry>,
    /// The numbers of each entry's arguments, end to end.
    args: SmallVec<[u32; 16]>,
    pub roots: SmallVec<[u32; 4]>,
}

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    term: Term,
    /// Where its arguments end in [`Signature::args`].
    args_end: u32,
    dtype: DType,
    is_weak: bool,
    is_unrounded: bool,
}

/// The nodes that have a binding, in the order of their entries.
pub(crate) type Leaves<'a> = SmallVec<[&'a Arc<Node>; 8]>;

impl Signature {
    pub fn new<'a>(roots: &[&'a Arc<Node>]) -> (Self, Leaves<'a>) {
        let (mut entries, mut leaves) = (Vec::with_capacity(8), Leaves::new());
        // The nodes on the way down, each with its next argument, and the entries that await a user.
        let (mut path, mut done) = (SmallVec::<[_; 16]>::new(), SmallVec::<[u32; 16]>::new());
        let (mut known, mut args) = (Memo::default(), SmallVec::new());
        let mut roots = roots.iter().map(|&root| (root, 0));
        let mut below = None;
        while let Some((node, next)) = below.take().or_else(|| path.pop()).or_else(|| roots.next())
        {
            // Any other node can be reached in only one way.
            let may_recur =
                Arc::strong_count(node) > 1 || matches!(node.term, Term::Tensor | Term::Source(..));
            if may_recur
                && next == 0
                && let Some(entry) = known.get(&Identity::of(node))
            {
                done.push(entry);
            } else if let Some(arg) = node.args.get(next) {
                path.push((node, next + 1));
                below = Some((arg, 0));
            } else {
                let Node { dtype, is_weak, is_unrounded, .. } = **node;
                let (entry, first) = (entries.len() as u32, done.len() - next);
                done[first..].iter().for_each(|&arg| args.push(arg));
                done.truncate(first);
                let (term, args_end) = (node.term.clone(), args.len() as u32);
                entries.push(Entry { term, args_end, dtype, is_weak, is_unrounded });
                if node.binding.is_some() {
                    leaves.push(node);
                }
                if may_recur {
                    known.insert(Identity::of(node), entry);
                }
                done.push(entry);
            }
        }
        (Self { entries, args, roots: SmallVec::from_slice(&done) }, leaves)
    }

    /// The roots as expressions over parameters, with their gradients derived. Tensors, scalars and
    /// keys are each numbered in order, and `shape_of` gives a tensor's shape from its number.
    pub fn expand<'a>(&self, shape_of: impl Fn(usize) -> &'a [usize]) -> Result<Vec<Arc<Node>>> {
        let (mut nodes, [mut tensors, mut scalars, mut keys]) =
            (Vec::<Arc<Node>>::new(), [0.., 0.., 0..]);
        // By the entry of their derivation.
        let mut gradients = FxHashMap::default();
        let mut args_start = 0;
        for Entry { term, args_end, dtype, is_weak, is_unrounded } in &self.entries {
            let entries = &self.args[args_start..*args_end as usize];
            args_start = *args_end as usize;
            let finished = |mut node: Node| {
                (node.is_weak, node.is_unrounded) = (*is_weak, *is_unrounded);
                Arc::new(node)
            };
            let leaf = |shape, number: Option<usize>| {
                finished(Node::leaf(term.clone(), *dtype, shape, number.map(Binding::Parameter)))
            };
            let args = Args::from_iter(entries.iter().map(|&arg| nodes[arg as usize].clone()));
            let node = match term {
                Term::Tensor => leaf(shape_of(tensors.start), tensors.next()),
                Term::Scalar => leaf(&[], scalars.next()),
                Term::Index(layout) => leaf(&layout.shape, None),
                Term::Source(.., layout) => leaf(&layout.shape, keys.next()),
                Term::Deferred(deferred) => {
                    Expr::deferred(deferred.clone(), args.iter().map(Expr::of).collect()).node?
                }
                Term::Derivation(derivation) => {
                    gradients.insert(nodes.len() as u32, derive(derivation, &args)?);
                    args[0].clone()
                }
                &Term::Gradient(variable) => gradients[&entries[0]][variable].node.clone()?,
                _ => finished(Node::new(term.clone(), *dtype, args)?),
            };
            nodes.push(node);
        }
        Ok(self.roots.iter().map(|&root| nodes[root as usize].clone()).collect())
    }
}
