//! The values that no job writes yet, and which of them the next job takes together.

use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::dag::{Dag, Id};
use super::domain::{Domain, row_major};
use super::maps::{MapId, Maps};
use crate::base::layout::{Layout, Shape};
use crate::expr::term::Term;
use crate::job::unfused::Unfused;

/// A job with this many roots takes no more, unless they share values with one of them. Unrelated
/// roots save only launches, and too many would not fit one kernel.
const UNRELATED_ROOTS: usize = 8;

/// A value that some job must write.
#[derive(Clone)]
pub(super) struct Root {
    pub vertex: Id,
    pub dtype: DType,
    pub target: Target,
    /// All that the target holds. The root is this vertex, or a region of it.
    pub whole: Id,
    /// For a region: each element's row-major index in the whole.
    pub region: Option<Layout>,
    /// For what is stored for one slab: the value that it is a part of, and how many slabs it is within.
    pub part_of: Option<Id>,
    pub nesting: u32,
}

/// Each is known by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Output(usize),
    Temporary(usize),
}

impl Root {
    pub fn new(vertex: Id, dtype: DType, target: Target) -> Self {
        Self { vertex, dtype, target, whole: vertex, region: None, part_of: None, nesting: 0 }
    }
}

/// What the next job is to write.
pub(super) enum Next {
    Fused(Group),
    /// Results of one unfused job, or reshapes of them.
    Unfused(Vec<Root>),
}

/// What a job does along its rows.
pub(super) enum Rows {
    None,
    /// Reductions of this domain. The map numbers their rows.
    Reduced(Domain, MapId),
    /// Scans of this [level](super::scan::Scan::level).
    Scanned {
        level: u32,
    },
}

/// The roots of one job that has a graph.
pub(super) struct Group {
    pub maps: Maps,
    pub rows: Rows,
    /// Each with the map of its row-major indices.
    pub roots: Vec<(Root, MapId)>,
}

/// The roots that one job can write.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Class {
    /// Those without a reduction that have these sizes, none of which is 1. A temporary's number keeps
    /// it apart: written by a later job than it must be, it would be needed before that one again.
    /// Those that cost far less than a launch all have one number.
    Map(Shape, Option<usize>),
    /// Those above reductions of this merged domain, that take its rows in this order.
    Reduce(Domain, Layout),
    /// Those above scans of this level, with so many elements in all and in a row.
    Scan { level: u32, len: usize, row_len: usize },
    /// The results of this work on these arguments.
    Unfused(Unfused, SmallVec<[Id; 3]>),
}

/// How a root's elements lie among the points of a job that suits it.
struct Placement {
    class: Class,
    /// The root's row-major index at each point. The axes of a row come last.
    layout: Layout,
    row_rank: usize,
}

impl Placement {
    fn new(dag: &Dag, &Root { vertex, target, dtype, ref region, .. }: &Root) -> Self {
        let result = &dag[dag.unshaped(vertex)];
        if let Term::Unfused(work, _) = result.term
            && (region.is_none() && dtype == result.dtype)
            // A put's target may have strides that no reshape follows.
            && (result.shape == dag[vertex].shape || !matches!(work, Unfused::Put(_)))
        {
            let class = Class::Unfused(work, result.args.clone());
            return Self { class, layout: Layout::default(), row_rank: 0 };
        }
        if let Some(scan) = &dag.facts[vertex].scan {
            let (layout, row_rank) = scan.points();
            let class = Class::Scan { level: scan.level, len: layout.len(), row_len: scan.row_len };
            return Self { class, layout, row_rank };
        }
        let reduction = dag.facts[vertex].reduction.as_ref();
        let Some((domain, rows)) =
            reduction.and_then(|own| Some((&own.domain, own.rows.as_ref()?)))
        else {
            let sizes = Domain::new(&dag[vertex].shape, |_| false).sizes;
            let cost = dag.facts[vertex].cost.saturating_mul(dag[vertex].len());
            let temporary = match target {
                Target::Temporary(number) if cost > dag.costs.launch / 8 => Some(number),
                Target::Temporary(_) => Some(usize::MAX),
                Target::Output(_) => None,
            };
            return Self {
                layout: row_major(&sizes),
                class: Class::Map(sizes, temporary),
                row_rank: 0,
            };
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

/// Each root is known by its number.
#[derive(Default)]
pub(super) struct Queue {
    roots: Vec<Option<(Root, Placement)>>,
    /// Each root comes after those that it needs. It has its component beside its number.
    /// What a slab needs comes straight before it, so that the next slab can use the same memory.
    by_lateness: BinaryHeap<([u32; 5], usize, Id)>,
    /// The components and numbers of the roots, by the checkpoints below them and their class.
    by_class: FxHashMap<(u32, Class), BTreeSet<(Id, usize)>>,
}

impl Queue {
    pub fn push(&mut self, dag: &Dag, root: Root) {
        let (placement, facts) = (Placement::new(dag, &root), &dag.facts[root.vertex]);
        let (checkpoints, number) = (facts.checkpoints(), self.roots.len());
        let lateness = [
            root.nesting,
            checkpoints,
            facts.level,
            u32::from(placement.row_rank > 0),
            facts.depth,
        ];
        let (component, class) = (dag.component(root.vertex), placement.class.clone());
        self.by_lateness.push((lateness, number, component));
        self.by_class.entry((checkpoints, class)).or_default().insert((component, number));
        self.roots.push(Some((root, placement)));
    }

    /// The latest root, and those that can share its job.
    pub fn pop(&mut self, dag: &Dag) -> Option<Next> {
        let mut latest = std::iter::from_fn(|| self.by_lateness.pop());
        let ([_, checkpoints, ..], first, own) = latest.find(|one| self.roots[one.1].is_some())?;
        let (root, Placement { class, layout, row_rank }) = self.roots[first].as_ref()?;
        if let Class::Unfused(..) = class {
            let waiting = self.by_class.remove(&(checkpoints, class.clone()))?;
            let numbers = BTreeSet::from_iter(waiting.into_iter().map(|(_, number)| number));
            let roots = numbers.into_iter().filter_map(|number| Some(self.roots[number].take()?.0));
            return Some(Next::Unfused(roots.collect()));
        }
        let mut maps = Maps::new(&layout.shape, *row_rank);
        let (mut classes, mut rows) = (vec![class.clone()], Rows::None);
        if let Class::Scan { level, .. } = *class {
            rows = Rows::Scanned { level };
        }
        if let (Class::Reduce(_, order), Some(reduction)) =
            (class, &dag.facts[root.vertex].reduction)
        {
            let (mut order, domain) = (order.clone(), &reduction.domain);
            order.push(domain.row_len(), 0);
            rows = maps
                .through(Maps::IDENTITY, &order)
                .map_or(Rows::None, |map| Rows::Reduced(domain.clone(), map));
            classes.extend(
                (domain.len() == maps.len()).then(|| Class::Map(domain.sizes.clone(), None)),
            );
        }
        let mut taken = Vec::<(Id, usize, MapId)>::new();
        for class in classes {
            let Some(waiting) = self.by_class.get_mut(&(checkpoints, class)) else { continue };
            let before = taken.len();
            for &(component, number) in
                waiting.range((own, 0)..).chain(waiting.range(..(own, 0)).rev())
            {
                let is_related =
                    component == own || taken.last().is_some_and(|last| last.0 == component);
                if taken.len() >= UNRELATED_ROOTS && !is_related {
                    break;
                }
                let (_, placement) = self.roots[number].as_ref()?;
                let layout = match &rows {
                    Rows::Reduced(domain, _) if placement.row_rank == 0 => &domain.by_rows(),
                    _ => &placement.layout,
                };
                taken.extend(
                    maps.through(Maps::IDENTITY, layout).map(|map| (component, number, map)),
                );
            }
            taken[before..]
                .iter()
                .for_each(|&(component, number, _)| _ = waiting.remove(&(component, number)));
        }
        taken.sort_by_key(|one| one.1);
        let take = |(_, number, map): (Id, usize, MapId)| Some((self.roots[number].take()?.0, map));
        Some(Next::Fused(Group { maps, rows, roots: taken.into_iter().filter_map(take).collect() }))
    }
}
