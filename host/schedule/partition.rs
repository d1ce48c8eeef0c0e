//! Shares out the values of one call among jobs.
//!
//! Jobs are drafted last first, since lowering one shows which values it needs from earlier ones.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use stridewise_kernels::dtype::DType;

use super::call::Call;
use super::dag::{Dag, Id};
use super::domain::{Domain, row_major};
use super::fusion::Fusion;
use super::lower::{Leaf, Lowering};
use super::maps::{MapId, Maps};
use super::scalars::ScalarBuilder;
use super::simplify::Steps;
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::job::graph::{Graph, Work};

/// A value that some job must write.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub vertex: Id,
    pub dtype: DType,
    pub target: Target,
}

/// Each is known by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Output(usize),
    Temporary(usize),
}

/// A job whose memory is still to be laid out.
pub(super) struct Draft {
    pub maps: Maps,
    pub graph: Graph,
    pub scalars: Vec<usize>,
    /// Each with the map of its row-major indices.
    pub outputs: Vec<(Root, MapId)>,
    pub leaves: Vec<Leaf>,
    /// For each stored leaf, in order, the temporary that holds it.
    pub temporaries: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Partition {
    /// The last job comes first.
    pub drafts: Vec<Draft>,
    /// For each temporary, whether some reader can follow no other layout than the row-major one.
    pub are_row_major: Vec<bool>,
    /// The outputs that go to a temporary first, and are copied once every job has run.
    pub deferred: FxHashSet<usize>,
}

/// The roots that one job can write.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Class {
    /// Those without a reduction that have these sizes, none of which is 1.
    Map(Shape),
    /// Those above reductions of this merged domain, that take its rows in this order.
    Reduce(Domain, Layout),
    /// A temporary without a reduction. Written by a later job than it must be, it would be needed
    /// before that one again.
    Alone(usize),
}

/// How a root's elements lie among the points of a job that suits it.
struct Placement {
    class: Class,
    /// The root's row-major index at each point. The axes of a row come last.
    layout: Layout,
    row_rank: usize,
}

impl Placement {
    fn new(dag: &Dag, Root { vertex, target, .. }: Root) -> Self {
        let reduction = dag.facts[vertex].reduction.as_ref();
        let Some((domain, rows)) =
            reduction.and_then(|own| Some((&own.domain, own.rows.as_ref()?)))
        else {
            let sizes = Domain::new(&dag[vertex].shape, |_| false).sizes;
            let class = match target {
                Target::Temporary(number) => Class::Alone(number),
                Target::Output(_) => Class::Map(sizes.clone()),
            };
            return Self { class, layout: row_major(&sizes), row_rank: 0 };
        };
        let repeats = Domain::of_repeats(rows);
        let (mut layout, mut row_rank) = (repeats.by_rows(), repeats.row_shape().len());
        if row_rank == 0 {
            domain.row_shape().into_iter().for_each(|size| layout.push(size, 0));
            row_rank = domain.row_shape().len();
        }
        let order = rows.with_axes((0..rows.rank()).filter(|&axis| rows.strides[axis] != 0));
        Self { class: Class::Reduce(domain.merged(), order.merged()), layout, row_rank }
    }
}

/// The roots that no job writes yet, each known by its number.
#[derive(Default)]
struct Queue {
    roots: Vec<Option<(Root, Placement)>>,
    /// Each root comes after those that it needs.
    by_lateness: BinaryHeap<([u32; 4], usize)>,
    /// By the checkpoints below them, and their class.
    by_class: FxHashMap<(u32, Class), Vec<usize>>,
    /// The temporary that each vertex among them is wanted in.
    temporaries: FxHashMap<Id, usize>,
}

impl Queue {
    fn push(&mut self, dag: &Dag, root: Root) {
        let (placement, facts) = (Placement::new(dag, root), &dag.facts[root.vertex]);
        let (checkpoints, number) = (facts.checkpoints(), self.roots.len());
        let lateness = [checkpoints, facts.level, u32::from(placement.row_rank > 0), facts.depth];
        self.by_lateness.push((lateness, number));
        self.by_class.entry((checkpoints, placement.class.clone())).or_default().push(number);
        self.roots.push(Some((root, placement)));
    }

    /// The next job's axes, its rows, and the roots that it writes.
    fn pop(&mut self, dag: &Dag) -> Option<(Maps, Option<(Domain, MapId)>, Vec<(Root, MapId)>)> {
        let mut latest = std::iter::from_fn(|| self.by_lateness.pop());
        let ([checkpoints, ..], first) = latest.find(|one| self.roots[one.1].is_some())?;
        let (root, Placement { class, layout, row_rank }) = self.roots[first].as_ref()?;
        let mut maps = Maps::new(&layout.shape, *row_rank);
        let (mut classes, mut rows) = (vec![class.clone()], None);
        if let (Class::Reduce(_, order), Some(own)) = (class, &dag.facts[root.vertex].reduction) {
            let mut order = order.clone();
            order.push(own.domain.row_len(), 0);
            rows = maps.through(Maps::IDENTITY, &order).map(|map| (own.domain.clone(), map));
            classes.extend(
                (own.domain.len() == maps.len()).then(|| Class::Map(own.domain.sizes.clone())),
            );
        }
        let mut taken = Vec::new();
        for class in classes {
            let Some(numbers) = self.by_class.get_mut(&(checkpoints, class)) else { continue };
            numbers.retain(|&number| {
                let Some((root, own)) = &self.roots[number] else { return false };
                let layout = match &rows {
                    Some((domain, _)) if own.row_rank == 0 => &domain.by_rows(),
                    _ => &own.layout,
                };
                let Some(map) = maps.through(Maps::IDENTITY, layout) else { return true };
                taken.push((number, *root, map));
                false
            });
        }
        taken.sort_by_key(|one| one.0);
        for (number, root, _) in &taken {
            self.roots[*number] = None;
            if let Target::Temporary(_) = root.target {
                self.temporaries.remove(&root.vertex);
            }
        }
        Some((maps, rows, taken.into_iter().map(|(_, root, map)| (root, map)).collect()))
    }
}

impl Partition {
    pub fn new(
        name: &str,
        call: &Call,
        dag: &Dag,
        roots: &[Root],
        scalars: &mut ScalarBuilder,
    ) -> Result<Self> {
        let (mut partition, mut queue) = (Self::default(), Queue::default());
        roots.iter().for_each(|&root| queue.push(dag, root));
        let (mut read_later, mut is_checked_later) = (FxHashSet::default(), false);
        while let Some((mut maps, rows, outputs)) = queue.pop(dag) {
            let uses = Vec::from_iter(outputs.iter().map(|(root, map)| (root.vertex, *map)));
            let rows = rows.as_ref().map(|(domain, map)| (domain, *map));
            let ways = Fusion { call, dag, maps: &mut maps, rows }.choose(&uses);
            let mut lowering = Lowering::new(call, dag, &maps, &ways, Steps::new(scalars));
            for (&(root, _), &used) in outputs.iter().zip(&uses) {
                lowering.output(name, used, root.dtype)?;
            }
            let Lowering { steps: Steps { graph, indices, .. }, leaves, outputs_read, .. } =
                lowering;

            // A job may overwrite only what no later job reads, and what it reads point by point itself.
            let written =
                outputs.iter().filter(|one| maps.row_rank == 0 || !maps.is_per_row(one.1));
            let written = FxHashSet::from_iter(written.map(|(root, map)| (root.target, *map)));
            let is_elsewhere =
                |&(output, map): &_| !written.contains(&(Target::Output(output), map));
            read_later.extend(outputs_read.into_iter().filter(is_elsewhere).map(|read| read.0));
            is_checked_later |= call.checks_before_writing()
                && graph.steps.iter().any(|step| step.work == Work::CheckIndex);
            for (root, _) in &outputs {
                if let Target::Output(output) = root.target
                    && (is_checked_later || read_later.contains(&output))
                {
                    partition.deferred.insert(output);
                }
            }

            let stored = leaves.iter().filter_map(|leaf| match *leaf {
                Leaf::Stored(id, map) => {
                    Some(partition.temporary(dag, &mut queue, id, &maps[map].layout))
                }
                Leaf::Laid { .. } => None,
            });
            let temporaries = stored.collect();
            partition.drafts.push(Draft {
                maps,
                graph,
                scalars: indices,
                outputs,
                leaves,
                temporaries,
            });
        }
        Ok(partition)
    }

    /// The temporary into which a job that is still to be drafted will write a vertex, for a reader
    /// that takes it at these row-major `indices`.
    fn temporary(&mut self, dag: &Dag, queue: &mut Queue, vertex: Id, indices: &Layout) -> usize {
        let next = self.are_row_major.len();
        let number = *queue.temporaries.entry(vertex).or_insert(next);
        if number == next {
            queue.push(
                dag,
                Root { vertex, dtype: dag[vertex].dtype, target: Target::Temporary(next) },
            );
            self.are_row_major.push(false);
        }
        self.are_row_major[number] |= indices.through(&row_major(&dag[vertex].shape)).is_err();
        number
    }
}
