//! Chooses which values one job computes, and which it reads from earlier jobs. Either way they have
//! the same bits, so the choice is one of cost.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use stridewise_kernels::dtype::DType;

use super::call::Call;
use super::concat::{Cut, Parts};
use super::dag::{COST_OF_A_CACHED_LOAD, Dag, Id, SHORT_AXIS, Value, stretched};
use super::domain::row_major;
use super::maps::{Gathers, MapId, Maps};
use super::queue::{Group, Rows};
use super::scan;
use crate::base::layout::{Layout, Shape};
use crate::expr::term::Term;

/// A value at the indices that a map gives.
pub(super) type Use = (Id, MapId);

/// How a job gets a value.
pub(super) enum Way {
    /// From these arguments. A reduction that is unrolled has those of each element of its row in turn.
    Computed(SmallVec<[Use; 3]>),
    /// From a tensor, a source or an index, at the offsets that this map gives.
    Leaf(MapId),
    /// From a temporary that an earlier job writes.
    Stored,
}

pub(super) type Ways = FxHashMap<Use, Way>;

/// The steps that are worth copying for a value's further maps, however little they cost to run.
const MAX_COPIED_SIZE: usize = 512;

struct Fusion<'a> {
    /// Those of the call's inputs and outputs.
    own_bytes: usize,
    call: &'a Call,
    dag: &'a Dag,
    maps: &'a mut Maps,
    rows: &'a Rows,
    /// What the job's targets hold.
    wholes: FxHashSet<Id>,
    has_one_target: bool,
    /// How many roots are regions. Each may need a value at indices of its own.
    regions: usize,
    /// The longest row that has been unrolled, which needs values at so many indices.
    unrolled: usize,
    /// The concats of which the job reads several parts, each with the map of its coordinates.
    straddled: Vec<Use>,
}

/// The way to each use that the group's roots lead to, and a cut of the job that would save storing a
/// concat.
pub(super) fn choose(
    call: &Call,
    dag: &Dag,
    own_bytes: usize,
    Group { maps, rows, roots }: &mut Group,
) -> (Ways, Option<Cut>) {
    let mut fusion = Fusion {
        call,
        dag,
        maps,
        rows,
        wholes: roots
            .iter()
            .flat_map(|(root, _)| root.part_of.into_iter().chain([root.whole]))
            .collect(),
        has_one_target: roots.iter().all(|(root, _)| root.target == roots[0].0.target),
        regions: roots.iter().filter(|(root, _)| root.region.is_some()).count(),
        own_bytes,
        unrolled: 1,
        straddled: Vec::new(),
    };
    fusion.choose(&Vec::from_iter(roots.iter().map(|(root, map)| (root.vertex, *map))))
}

impl Fusion<'_> {
    fn choose(&mut self, roots: &[Use]) -> (Ways, Option<Cut>) {
        let mut must_store = FxHashSet::default();
        loop {
            self.straddled.clear();
            let (ways, blocked) = self.attempt(roots, &must_store);
            if blocked.is_empty() {
                return (ways, self.cut());
            }
            let before = must_store.len();
            must_store.extend(blocked);
            assert!(
                must_store.len() > before,
                "a stored value is row-major, which any map follows"
            );
        }
    }

    /// Goes from users to their arguments. Also gives the operands of the views and gathers that
    /// something below them cannot follow.
    fn attempt(&mut self, roots: &[Use], must_store: &FxHashSet<Id>) -> (Ways, Vec<Id>) {
        let (mut ways, mut blocked) = (FxHashMap::default(), Vec::new());
        // Each use comes with the operand of the nearest view or gather above it.
        let mut waiting = BinaryHeap::from_iter(roots.iter().map(|&(id, map)| (id, map, id)));
        let checkpoints = roots.iter().map(|root| self.dag.facts[root.0].checkpoints()).max();
        while let Some(&(id, ..)) = waiting.peek() {
            let mut uses = SmallVec::<[(MapId, Id); 2]>::new();
            while let Some(&(_, map, viewed)) = waiting.peek().filter(|next| next.0 == id) {
                uses.extend(uses.last().is_none_or(|last| last.0 != map).then_some((map, viewed)));
                waiting.pop();
            }
            // Storing what the job is for would only put it off.
            let is_whole = self.wholes.contains(&id);
            let is_stored = self.maps.len() > 0
                && !self.dag.is_of_scalars(id)
                && (must_store.contains(&id) && !(is_whole && self.has_one_target)
                    || !is_whole && self.is_better_stored(id, &uses, checkpoints));
            for (map, viewed) in uses {
                let Some(way) = (if is_stored { Some(Way::Stored) } else { self.way(id, map) })
                else {
                    blocked.push(viewed);
                    continue;
                };
                if let Way::Computed(args) = &way {
                    let is_view = matches!(self.dag[id].term, Term::View(_) | Term::Gather(_));
                    for &(arg, map) in args {
                        let is_viewed = is_view && !self.dag.is_of_scalars(arg);
                        waiting.push((arg, map, if is_viewed { arg } else { viewed }));
                    }
                }
                ways.insert((id, map), way);
            }
        }
        (ways, blocked)
    }

    fn is_better_stored(&self, id: Id, uses: &[(MapId, Id)], checkpoints: Option<u32>) -> bool {
        let (vertex, facts) = (&self.dag[id], &self.dag.facts[id]);
        let is_distant = facts.stages > 0 && Some(facts.checkpoints()) < checkpoints;
        let copies = uses.len().saturating_sub(self.regions.max(1) * self.unrolled);
        match vertex.term {
            Term::Tensor | Term::Scalar | Term::Literal(_) | Term::Index(_) | Term::View(_) => {
                false
            }
            _ if facts.is_always_stored => true,
            Term::Reduce { .. } if facts.is_always_unrolled => is_distant || copies > 0,
            Term::Reduce { .. } | Term::Scan { .. } => is_distant || uses.len() > 1,
            Term::CheckIndex if self.call.checks_before_writing() => true,
            Term::Operation { .. } | Term::Function(_) if is_distant => true,
            _ if copies.saturating_mul(facts.size) > MAX_COPIED_SIZE => true,
            // Its operand takes less memory.
            Term::Cast
                if self.dag[vertex.args[0]].dtype.size() < vertex.dtype.size()
                    && !self.dag.is_of_scalars(vertex.args[0]) =>
            {
                false
            }
            _ => {
                let is_costly = |cost| self.is_costly(id, cost, uses.iter().map(|one| one.0));
                is_costly(facts.cost) && is_costly(self.dag.cost_with_sharing(id))
            }
        }
    }

    /// Whether computing a vertex for each of these maps, at `cost` an element, takes longer than
    /// storing it once.
    fn is_costly(&self, id: Id, cost: usize, uses: impl Iterator<Item = MapId>) -> bool {
        let (vertex, maps, costs) = (&self.dag[id], &*self.maps, self.dag.costs);
        let count = |map| maps.len() / if maps.is_per_row(map) { maps.row_len() } else { 1 };
        let (count, len) = (uses.map(count).sum::<usize>(), vertex.len());
        // The value is written and read once. About half as much arithmetic as the job's own memory
        // traffic could hide is taken to be free.
        let width = vertex.dtype.size();
        let free = (count / 2).saturating_mul(if vertex.dtype == DType::Bool { 4 } else { width });
        let bytes = (2 * len).saturating_mul(width).saturating_add(free);
        // A stored value would have to be loaded too.
        let saving = cost.saturating_sub(COST_OF_A_CACHED_LOAD);
        let repeated = count.saturating_sub(len).saturating_mul(saving);
        repeated > bytes.saturating_mul(costs.byte).saturating_add(costs.launch)
    }

    /// None if the value cannot follow the map.
    fn way(&mut self, id: Id, map: MapId) -> Option<Way> {
        let (dag, is_gathered) = (self.dag, self.maps.is_gathered(map));
        let vertex = &dag[id];
        let mut leaf = |layout: &Layout| self.maps.through(map, &layout.merged()).map(Way::Leaf);
        match (&vertex.term, vertex.value) {
            (Term::Tensor, Some(Value::Parameter(input))) => leaf(&self.call.input(input).layout),
            (Term::Index(_) | Term::Source(..), _) if is_gathered => None,
            (Term::Index(layout) | Term::Source(.., layout), _) => leaf(layout),
            (Term::Reduce { .. }, _) => {
                let args = self.reduce(id, map).or_else(|| self.unroll(id, map));
                Some(args.map_or(Way::Stored, Way::Computed))
            }
            (Term::Unfused(..), _) => Some(Way::Stored),
            (&Term::Scan { axis, .. }, _) if !self.holds_scan(id, axis, map) => Some(Way::Stored),
            (Term::Concat(_), _) if self.maps.len() == 0 => {
                Some(Way::Computed(smallvec![(vertex.args[0], map)]))
            }
            (Term::Concat(_), _) => {
                Some(self.part(id, map).map_or(Way::Stored, |part| Way::Computed(smallvec![part])))
            }
            (Term::Gather(layout), _) => {
                let ([index, source], last) =
                    ([0, 1].map(|arg| vertex.args[arg]), layout.rank() - 1);
                let of_index = self.maps.through(map, &vertex.indices_in(&dag[index]).merged())?;
                let starts = self.maps.through(map, &layout.with_axes(0..last).merged())?;
                // An empty job can store nothing, so its source must not be one that needs to be.
                let stride = if self.maps.len() == 0 { 0 } else { layout.strides[last] };
                let axis = (layout.shape[last], stride);
                let of_source = self.maps.gathered(starts, (index, of_index), axis)?;
                Some(Way::Computed(smallvec![(index, of_index), (source, of_source)]))
            }
            _ => {
                let of_arg = |&arg: &Id| match vertex.is_aligned_with(&dag[arg]) {
                    true => Some((arg, map)),
                    false => {
                        Some((arg, self.maps.through(map, &vertex.indices_in(&dag[arg]).merged())?))
                    }
                };
                vertex.args.iter().map(of_arg).collect::<Option<_>>().map(Way::Computed)
            }
        }
    }

    /// The part of a concat that holds all that the job reads of it, if there is one.
    fn part(&mut self, id: Id, map: MapId) -> Option<Use> {
        let parts = self.dag.facts[id].parts.as_deref()?;
        let coordinates = self.maps.through(map, &parts.coordinates())?;
        let Some((part, indices)) = parts.holding(&self.maps[coordinates].layout) else {
            let Layout { shape, strides, .. } = &self.maps[map].layout;
            // A cut for the sake of a small concat would break up the rows of a large job.
            let is_repeated = self.dag[id].len() < self.maps.len()
                && (0..self.maps.row_start()).any(|axis| shape[axis] > 1 && strides[axis] == 0);
            self.straddled
                .extend((!is_repeated && !self.maps.is_gathered(map)).then_some((id, coordinates)));
            return None;
        };
        Some((self.dag[id].args[part], self.maps.through(map, &indices)?))
    }

    /// The cut that the latest concat asks for, with the borders of all others on the same axis.
    fn cut(&self) -> Option<Cut> {
        // A region would have only a part of the scan.
        if let Rows::Scanned { .. } = self.rows {
            return None;
        }
        let mut cuts = self.straddled.iter().filter_map(|&(id, coordinates)| {
            let parts: &Parts = self.dag.facts[id].parts.as_ref()?;
            parts.cut(&self.maps[coordinates].layout, self.maps.row_start())
        });
        let Cut { axis, mut borders } = cuts.next()?;
        borders.extend(cuts.filter(|other| other.axis == axis).flat_map(|other| other.borders));
        Some(Cut { axis, borders })
    }

    /// Whether the job goes along each row of the scan, in its order.
    fn holds_scan(&mut self, id: Id, axis: usize, map: MapId) -> bool {
        let (shape, own) = (&self.dag[id].shape, self.dag.facts[id].level);
        self.maps.len() == 0
            || matches!(*self.rows, Rows::Scanned { level } if level == own)
                && (self.maps.len(), self.maps.row_len()) == (self.dag[id].len(), shape[axis])
                && self.maps.through(map, &scan::positions(shape, axis).merged())
                    == Some(Maps::IDENTITY)
    }

    /// The arguments of a reduction, if its rows are the job's.
    fn reduce(&mut self, id: Id, map: MapId) -> Option<SmallVec<[Use; 3]>> {
        let (dag, maps) = (self.dag, &mut *self.maps);
        let (args, domain) = (&dag[id].args, dag[id].domain(dag)?);
        if maps.len() == 0 {
            return Some(args.iter().map(|&arg| (arg, map)).collect());
        }
        matches!(self.rows, Rows::Reduced(own, rows) if *rows == map && own.is_like(&domain))
            .then_some(())?;
        // Each point's row-major index among the rows, laid end to end.
        let (mut points, start, len) = (maps[map].layout.clone(), maps.row_start(), maps.row_len());
        points.offset *= len as isize;
        points.strides[..start].iter_mut().for_each(|stride| *stride *= len as isize);
        points.strides[start..].copy_from_slice(&row_major(&maps.shape[start..]).strides);
        let points = maps.add(points, Gathers::default());
        let (points, shape) = (maps.through(points, &domain.by_rows())?, &dag[args[0]].shape);
        let of_arg =
            |&arg: &Id| Some((arg, maps.through(points, &stretched(&dag[arg].shape, shape))?));
        args.iter().map(of_arg).collect()
    }

    /// The arguments of each element of a reduction's row, if the job is quicker with those than with
    /// the stored result.
    fn unroll(&mut self, id: Id, map: MapId) -> Option<SmallVec<[Use; 3]>> {
        let (dag, vertex) = (self.dag, &self.dag[id]);
        let (len, shape) = (vertex.domain(dag)?.row_len(), &dag[vertex.args[0]].shape);
        // A result larger than all tensors is made from small ones, which stay in the caches.
        let is_large = vertex.len() * vertex.dtype.size() > self.own_bytes;
        let facts = &dag.facts[id];
        let is_wanted = facts.is_always_unrolled
            || facts.joins == 0 && (len <= SHORT_AXIS || is_large) && dag.can_be_unrolled(vertex);
        if !is_wanted || self.is_costly(id, dag.of_row(vertex, |arg| arg.cost), [map].into_iter()) {
            return None;
        }
        let row = Shape::from_iter(shape.iter().zip(&vertex.shape).map(|(all, kept)| all / kept));
        let mut uses = SmallVec::new();
        for position in 0..len {
            for &arg in &vertex.args {
                let mut indices = stretched(&dag[arg].shape, shape);
                for (axis, index) in row_major(&row).indices_at(position).into_iter().enumerate() {
                    indices.slice(axis, index..index + vertex.shape[axis], 1);
                }
                uses.push((arg, self.maps.through(map, &indices.merged())?));
            }
        }
        self.unrolled = self.unrolled.max(len);
        Some(uses)
    }
}
