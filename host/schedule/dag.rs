//! The values of a call, with every request's formula written out and equal values made one.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Index;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use stridewise_kernels::dtype::DType;

use super::call::Call;
use super::concat::Parts;
use super::domain::{Domain, row_major};
use super::scan::Scan;
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::expr::node::{Binding, Node};
use crate::expr::states::{by_index, in_chunks};
use crate::expr::term::Term;
use crate::job::cost::Costs;

/// A vertex's number, which is above those of its arguments.
pub(super) type Id = usize;

/// A node of an expression whose arguments are numbers. No term stands for others, and no concat
/// has an empty part unless it is empty itself.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Vertex {
    pub term: Term,
    pub args: SmallVec<[Id; 3]>,
    pub dtype: DType,
    pub is_weak: bool,
    pub is_unrounded: bool,
    pub shape: Shape,
    pub value: Option<Value>,
}

/// What a leaf stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Constant(u64),
    Parameter(usize),
}

/// What follows for a vertex from all that is below it.
pub(super) struct Facts {
    /// The longest path down to a leaf.
    pub depth: u32,
    /// Of the reductions below it with no other between, the one whose job suits it best.
    pub reduction: Option<Rc<Reduction>>,
    /// A scan of its own level whose job can write it.
    pub scan: Option<Rc<Scan>>,
    /// The most times on a path down that the domain changes, or that a scan or unfused job runs.
    pub level: u32,
    /// The most reductions, scans and unfused jobs on a path down.
    pub stages: u32,
    /// The most concats on a path down, as far as the next value that is always stored.
    pub joins: u32,
    /// See [`Dag::limit_nesting`].
    pub is_always_stored: bool,
    /// For a reduction: whether it has no job of its own. Later joins must not change that.
    pub is_always_unrolled: bool,
    /// For a concat: where its parts lie.
    pub parts: Option<Box<Parts>>,
    /// Of computing one element from tensors and reductions, if nothing were shared.
    pub cost: usize,
    /// How many steps that takes. A view counts as many, since it needs operands of its own.
    pub size: usize,
    /// How many of those steps are loads.
    pub loads: usize,
}

/// A reduction, as one vertex above it sees it.
pub(super) struct Reduction {
    pub domain: Domain,
    /// For each of the vertex's elements in row-major order, the number of its row. None if a job of
    /// the reduction would not suit the vertex.
    pub rows: Option<Layout>,
}

pub(super) struct Dag {
    vertices: Vec<Vertex>,
    pub facts: Vec<Facts>,
    pub costs: Costs,
    checks_before_writing: bool,
    /// The merged domains whose reductions are written out as reductions of their chunks.
    chunked: FxHashSet<Domain>,
    /// A union-find forest of the vertices that share work: see [`component`](Self::component).
    parents: Vec<Cell<Id>>,
    /// By hash. Of two vertices with one hash, only the later is found again, which is harmless.
    ids: FxHashMap<u64, Id>,
    /// Each node is held, so that no other can get its address.
    of_nodes: FxHashMap<*const Node, (Arc<Node>, Id)>,
}

/// In bytes from memory, what a load costs that the caches serve.
pub(super) const COST_OF_A_CACHED_LOAD: usize = 4;
/// An axis up to this long, such as a point's coordinates, is better written out index by index.
pub(super) const SHORT_AXIS: usize = 4;

impl Index<Id> for Dag {
    type Output = Vertex;

    fn index(&self, id: Id) -> &Vertex {
        &self.vertices[id]
    }
}

impl Vertex {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn domain(&self, dag: &Dag) -> Option<Domain> {
        let Term::Reduce { reduced, .. } = self.term else { return None };
        Some(Domain::of_bits(&dag[self.args[0]].shape, reduced))
    }

    /// The arguments whose reductions or scans may decide the shape of its job.
    pub fn followed_args(&self) -> &[Id] {
        match self.term {
            // A gather's source is read at indices that no job runs over.
            Term::Gather(_) => &self.args[..1],
            // Each region of a concat finds its own.
            Term::Concat(_) | Term::Unfused(..) => &[],
            _ => &self.args,
        }
    }

    /// Whether each of its elements takes the one of `arg` that has the same indices.
    pub fn is_aligned_with(&self, arg: &Self) -> bool {
        arg.shape == self.shape && !matches!(self.term, Term::View(_))
    }

    /// For each of its elements, the row-major index of the one that it takes from `arg`. The vertex
    /// must be a view, or element-wise.
    pub fn indices_in(&self, arg: &Self) -> Layout {
        match &self.term {
            Term::View(indices) => Layout::clone(indices),
            _ => stretched(&arg.shape, &self.shape),
        }
    }
}

/// For each element of shape `to`, its row-major index in the shape that was broadcast to it.
pub(super) fn stretched(from: &[usize], to: &[usize]) -> Layout {
    let (own, rank) = (row_major(from), to.len());
    let strides = (0..rank).map(|axis| own.broadcast_stride(rank, axis)).collect();
    Layout { shape: to.into(), strides, offset: 0 }
}

impl Facts {
    pub fn count_as_loaded(&mut self) {
        (self.cost, self.size, self.loads) = (COST_OF_A_CACHED_LOAD, 1, 1);
    }

    /// Values are stored at each checkpoint for what comes after it. Each job of a long chain of
    /// reductions would otherwise compute all of that chain again.
    pub fn checkpoints(&self) -> u32 {
        const STAGES_APART: u32 = 16;
        self.stages / STAGES_APART
    }
}

impl Dag {
    /// With room for so many vertices.
    pub fn new(call: &Call, len: usize, chunked: FxHashSet<Domain>) -> Self {
        let (vertices, facts) = (Vec::with_capacity(len), Vec::with_capacity(len));
        let ids = FxHashMap::with_capacity_and_hasher(len, FxBuildHasher);
        let of_nodes = FxHashMap::with_capacity_and_hasher(len, FxBuildHasher);
        let (costs, checks_before_writing) = (call.processor.costs(), call.checks_before_writing());
        let parents = Vec::with_capacity(len);
        Self { vertices, facts, costs, checks_before_writing, chunked, parents, ids, of_nodes }
    }

    /// Adding each node after its arguments keeps the recursion within one formula.
    pub fn add(&mut self, node: &Arc<Node>) -> Result<Id> {
        if let Some(&(_, id)) = self.of_nodes.get(&Arc::as_ptr(node)) {
            return Ok(id);
        }
        let mut args: SmallVec<[Id; 3]> =
            node.args.iter().map(|arg| self.add(arg)).collect::<Result<_>>()?;
        let id = match &node.term {
            Term::Request(request) => {
                let mut rows = request.rows(&node.args)?;
                rows.checks_before_writing = self.checks_before_writing;
                let formula = self.add(rows.formula().node()?)?;
                debug_assert_eq!(
                    (self[formula].dtype, self[formula].len()),
                    (node.dtype, node.shape.iter().product())
                );
                self.view(formula, row_major(&node.shape))
            }
            Term::View(indices) => self.view(args[0], Layout::clone(indices)),
            &Term::Reduce { reducer, component, reduced }
                if self
                    .chunked
                    .contains(&Domain::of_bits(&node.args[0].shape, reduced).merged()) =>
            {
                let state = in_chunks(reducer, &node.args, reduced, self.costs.chunk_len())?;
                let merged = self.add(state[component].node()?)?;
                self.view(merged, row_major(&node.shape))
            }
            &Term::Reduce { reducer, component, reduced }
                if let Some(axis) = self.axis_to_split(args[0], reduced) =>
            {
                self.add(by_index(reducer, &node.args, reduced, axis)[component].node()?)?
            }
            Term::Detach => args[0],
            Term::Cast if self[args[0]].dtype == node.dtype && !self.is_of_scalars(args[0]) => {
                args[0]
            }
            term => {
                let Node { dtype, is_weak, is_unrounded, .. } = **node;
                let value = match node.binding {
                    Some(Binding::Parameter(number)) => Some(Value::Parameter(number)),
                    _ => node.scalar().map(|scalar| Value::Constant(scalar.word)),
                };
                let (term, shape) = (term.clone(), node.shape.clone());
                if matches!(term, Term::Literal(_)) {
                    args.clear();
                }
                if matches!(term, Term::Concat(_)) && !shape.contains(&0) {
                    args.retain(|part| self[*part].len() > 0);
                    args.iter().for_each(|&part| self.limit_nesting(part));
                }
                self.intern(Vertex { term, args, dtype, is_weak, is_unrounded, shape, value })
            }
        };
        self.of_nodes.insert(Arc::as_ptr(node), (node.clone(), id));
        Ok(id)
    }

    /// Has every job store a concat's part, if that is itself made of too many concats. The regions of
    /// nested ones multiply, and each would be traced through all that is below it.
    fn limit_nesting(&mut self, part: Id) {
        // A border on each of several axes nests concats with nothing between them.
        const MAX_ADJACENT: u32 = 8;
        const MAX_APART: u32 = 2;
        let below = |&id: &Id| matches!(self[id].term, Term::View(_)).then(|| self[id].args[0]);
        let path = SmallVec::<[Id; 4]>::from_iter(std::iter::successors(Some(part), below));
        let viewed = path[path.len() - 1];
        let facts = &mut self.facts[viewed];
        facts.is_always_stored |=
            facts.joins >= if facts.parts.is_some() { MAX_ADJACENT } else { MAX_APART };
        if facts.is_always_stored {
            for id in path {
                self.facts[id].joins = 0;
                self.facts[id].count_as_loaded();
            }
        }
    }

    /// Whether the vertex holds Rust scalars that have yet to be rounded. Such a one cannot be stored.
    pub fn is_of_scalars(&self, id: Id) -> bool {
        self[id].is_weak || self[id].is_unrounded
    }

    /// The vertex with the elements of `id` at the row-major indices that `layout` gives.
    pub fn view(&mut self, mut id: Id, mut indices: Layout) -> Id {
        // A view skips the views and concats below it, if it can. So a region of a join has the facts of
        // its own part.
        while let Some((below, composed)) = self.skipping(id, &indices) {
            (id, indices) = (below, composed);
        }
        let Vertex { dtype, is_weak, is_unrounded, ref shape, .. } = self[id];
        if indices.shape == *shape && indices.offset == 0 && indices.is_row_major() {
            return id;
        }
        let (shape, term, args) =
            (indices.shape.clone(), Term::View(indices.into()), smallvec![id]);
        self.intern(Vertex { term, args, dtype, is_weak, is_unrounded, shape, value: None })
    }

    /// The argument of `id` that has all the elements at `indices` as they are, and their indices in it.
    fn skipping(&self, id: Id, indices: &Layout) -> Option<(Id, Layout)> {
        let (arg, inner) = match (&self[id].term, &self.facts[id].parts) {
            _ if indices.len() == 0 || self.facts[id].is_always_stored => return None,
            (Term::View(inner), _) => (0, inner.merged()),
            (_, Some(parts)) => parts.holding(&indices.through(&parts.coordinates()).ok()?)?,
            _ => return None,
        };
        Some((self[id].args[arg], indices.through(&inner).ok()?))
    }

    /// The vertex of which `id` is only a reshape, or else `id`.
    pub fn unshaped(&self, id: Id) -> Id {
        let Vertex { term: Term::View(indices), args, .. } = &self[id] else { return id };
        if indices.is_row_major() && indices.len() == self[args[0]].len() { args[0] } else { id }
    }

    /// One number for all the vertices that are joined by values of their own size. Computing those
    /// in one job saves work or memory traffic.
    pub fn component(&self, mut id: Id) -> Id {
        while self.parents[id].get() != id {
            self.parents[id].set(self.parents[self.parents[id].get()].get());
            id = self.parents[id].get();
        }
        id
    }

    fn intern(&mut self, vertex: Vertex) -> Id {
        let (hash, id) = (FxBuildHasher.hash_one(&vertex), self.vertices.len());
        if let Some(&known) = self.ids.get(&hash).filter(|&&known| self[known] == vertex) {
            return known;
        }
        self.parents.push(Cell::new(id));
        let (len, is_reduction) = (vertex.len(), matches!(vertex.term, Term::Reduce { .. }));
        for &arg in &vertex.args {
            if self[arg].len() > 1 && (self[arg].len() == len || is_reduction) {
                // The older stays the root, so that a queued root's component keeps its number.
                let [a, b] = [id, arg].map(|id| self.component(id));
                self.parents[a.max(b)].set(a.min(b));
            }
        }
        self.facts.push(self.facts_of(&vertex));
        self.ids.insert(hash, id);
        self.vertices.push(vertex);
        id
    }
}
