//! Shares out the values of one call among jobs.
//!
//! Jobs are drafted last first, since lowering one shows which values it needs from earlier ones.

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::{Call, Input, Output};
use super::concat::Cut;
use super::dag::{Dag, Id, Value};
use super::domain::{Domain, row_major};
use super::fusion::{self, Ways};
use super::lower::{Leaf, Lowering};
use super::maps::{MapId, Maps};
use super::queue::{Group, Next, Queue, Root, Rows, Target};
use super::scalars::ScalarBuilder;
use super::simplify::Steps;
use super::slabs::{Budget, Remedy};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::expr::term::Term;
use crate::job::Kind;
use crate::job::graph::{Graph, Work};
use crate::job::unfused::Unfused;

/// The regions that a target may gain after its first cut, beside as many as that made. Concats along
/// several axes multiply them, while storing each concat only adds up their parts.
const FURTHER_REGIONS: usize = 32;

/// A job whose memory is still to be laid out.
pub(super) enum Draft {
    Fused(Box<FusedDraft>),
    Unfused(UnfusedDraft),
}

pub(super) struct FusedDraft {
    pub kind: Kind,
    pub maps: Maps,
    pub graph: Graph,
    pub scalars: Vec<usize>,
    /// Each with the map of its row-major indices in the whole of its target.
    pub outputs: Vec<(Root, MapId)>,
    pub leaves: Vec<Leaf>,
    /// For each stored leaf, in order, the temporary that holds it.
    pub temporaries: Vec<usize>,
}

pub(super) struct UnfusedDraft {
    pub work: Unfused,
    pub inputs: Vec<(Id, Dense)>,
    pub outputs: Vec<Root>,
}

/// Where a value lies in row-major order.
pub(super) enum Dense {
    /// In the call's input with this number, from this offset on.
    Input(usize, isize),
    Temporary(usize),
}

#[derive(Default)]
pub(super) struct Partition {
    /// The last job comes first.
    pub drafts: Vec<Draft>,
    /// For each temporary, whether some reader can follow no other layout than the row-major one.
    pub are_row_major: Vec<bool>,
    /// The outputs that go to a temporary first, and are copied once every job has run.
    pub deferred: FxHashSet<usize>,
    /// The merged domains whose rows are too long for a slab. The call is better scheduled again,
    /// with those in chunks.
    pub too_long: FxHashSet<Domain>,
}

struct Partitioner<'a> {
    call: &'a Call,
    dag: &'a mut Dag,
    budget: Budget,
    partition: Partition,
    queue: Queue,
    /// The temporary in which each vertex of the queue is wanted.
    temporaries: FxHashMap<Id, usize>,
    /// How many more regions each target that has been cut may gain.
    allowances: FxHashMap<Target, usize>,
    /// The outputs whose old values a job so far needs, beyond the points that it writes itself.
    read_later: FxHashSet<usize>,
    /// Whether a job so far may fail on a bad index, after which no output may have changed.
    is_checked_later: bool,
}

/// Errors name `name`.
pub(super) fn partition(
    name: &str,
    call: &Call,
    dag: &mut Dag,
    roots: &[Root],
    scalars: &mut ScalarBuilder,
) -> Result<Partition> {
    let (partition, queue, temporaries, allowances, read_later, is_checked_later) =
        Default::default();
    let mut this = Partitioner {
        call,
        budget: Budget::new(call, dag, roots),
        dag,
        partition,
        queue,
        temporaries,
        allowances,
        read_later,
        is_checked_later,
    };
    roots.iter().for_each(|root| this.queue.push(this.dag, root.clone()));
    while let Some(next) = this.queue.pop(this.dag) {
        match next {
            Next::Fused(mut group) => {
                group.roots.iter().for_each(|(root, _)| this.close(root));
                let (ways, cut) = fusion::choose(call, this.dag, this.budget.own_bytes, &mut group);
                let cut = cut.filter(|cut| this.allows(&group, cut));
                match cut.or_else(|| this.slabs(&group, &ways)) {
                    Some(cut) => this.cut(group, &cut),
                    None => this.draft(name, group, &ways, scalars)?,
                }
            }
            Next::Unfused(roots) => {
                roots.iter().for_each(|root| this.close(root));
                this.draft_unfused(roots);
            }
        }
    }
    Ok(this.partition)
}

impl Partitioner<'_> {
    /// A job that is drafted from now on runs too early to read the root's temporary.
    fn close(&mut self, root: &Root) {
        if let (Target::Temporary(_), None) = (root.target, &root.region) {
            self.temporaries.remove(&root.vertex);
        }
    }

    /// Whether each of the group's targets may gain the cut's regions. If so, it is charged for them.
    fn allows(&mut self, group: &Group, cut: &Cut) -> bool {
        let (gained, targets) =
            (cut.borders.len(), group.roots.iter().map(|(root, _)| root.target));
        let may_gain = |target| self.allowances.get(&target).is_none_or(|&left| gained <= left);
        let is_allowed = targets.clone().all(may_gain);
        for target in targets.filter(|_| is_allowed) {
            let left = self.allowances.entry(target).or_insert(2 * gained + FURTHER_REGIONS);
            *left = left.saturating_sub(gained);
        }
        is_allowed
    }

    /// The cut that keeps what the group's job stores within the budget.
    fn slabs(&mut self, group: &Group, ways: &Ways) -> Option<Cut> {
        let Rows::Reduced(domain, _) = &group.rows else { return None };
        match self.budget.remedy(self.dag, group, ways)? {
            Remedy::Slabs(cut) => return Some(cut),
            Remedy::Chunks => self.partition.too_long.insert(domain.merged()),
        };
        None
    }

    /// Queues the regions of the group's roots in their place.
    fn cut(&mut self, Group { mut maps, roots, .. }: Group, Cut { axis, borders }: &Cut) {
        let (roots, size) = (in_their_wholes(roots, &mut maps), maps.shape[*axis]);
        for (root, map) in roots {
            let rank = if maps.is_per_row(map) { maps.row_start() } else { maps.shape.len() };
            let (mut start, indices) = (0, maps[map].layout.with_axes(0..rank));
            for &end in borders.iter().chain([&size]) {
                let mut region = indices.clone();
                region.slice(*axis, std::mem::replace(&mut start, end)..end, 1);
                let vertex = self.dag.view(root.whole, region.clone());
                self.queue.push(self.dag, Root { vertex, region: Some(region), ..root });
            }
        }
    }

    fn draft(
        &mut self,
        name: &str,
        group: Group,
        ways: &Ways,
        scalars: &mut ScalarBuilder,
    ) -> Result<()> {
        let Group { mut maps, roots, rows } = group;
        let mut lowering = Lowering::new(self.call, self.dag, &maps, ways, Steps::new(scalars));
        for (root, map) in &roots {
            lowering.output(name, (root.vertex, *map), root.dtype)?;
        }
        let Lowering { steps: Steps { graph, indices, .. }, mut leaves, outputs_read, .. } =
            lowering;
        let outputs = in_their_wholes(roots, &mut maps);
        self.is_checked_later |= self.call.checks_before_writing()
            && graph.steps.iter().any(|step| step.work == Work::CheckIndex);
        self.protect_old_values(&maps, &outputs, outputs_read);
        let nesting = outputs.iter().map(|(root, _)| root.nesting + 1).max().unwrap_or(1);
        let mut temporaries = Vec::new();
        for leaf in &mut leaves {
            let Leaf::Stored(id, map) = leaf else { continue };
            // A job that is for a part of a value, and still cannot compute it, needs the whole.
            let may_divide = outputs.iter().all(|(root, _)| root.part_of != Some(*id));
            let part =
                may_divide.then(|| self.budget.part(self.dag, &mut maps, (*id, *map))).flatten();
            let within = part.map(|_| (*id, nesting));
            (*id, *map) = part.unwrap_or((*id, *map));
            temporaries.push(self.temporary(*id, &maps[*map].layout, within));
        }
        let axes = ((1 << maps.row_rank) - 1) << maps.row_start();
        let has_scan = || graph.steps.iter().any(|step| matches!(step.work, Work::Scan(..)));
        let kind = match rows {
            Rows::Scanned { .. } if has_scan() => Kind::Scan { axes },
            Rows::Scanned { .. } => Kind::Map,
            Rows::None | Rows::Reduced(..) => Kind::reducing(axes),
        };
        let draft =
            FusedDraft { kind, maps, graph, scalars: indices, outputs, leaves, temporaries };
        self.partition.drafts.push(Draft::Fused(Box::new(draft)));
        Ok(())
    }

    fn draft_unfused(&mut self, outputs: Vec<Root>) {
        let vertex = &self.dag[self.dag.unshaped(outputs[0].vertex)];
        let Term::Unfused(work, _) = vertex.term else { unreachable!("the queue found one") };
        let (mut args, is_put) = (vertex.args.clone(), matches!(work, Unfused::Put(_)));
        for root in &outputs {
            self.defer_if_needed(root.target);
            if let Target::Output(number) = root.target
                && let Output::Existing(tensor) = &self.call.outputs[number]
                && !(is_put || tensor.layout.is_row_major())
            {
                self.partition.deferred.insert(number);
            }
        }
        if is_put {
            // The other outputs are copied from the first.
            let (old, Root { dtype, target, .. }) = (args.remove(0), &outputs[0]);
            if !self.holds_already(*target, old) {
                self.queue.push(self.dag, Root::new(old, *dtype, *target));
            }
        }
        let inputs = args.into_iter().map(|arg| (arg, self.dense(arg))).collect();
        self.partition.drafts.push(Draft::Unfused(UnfusedDraft { work, inputs, outputs }));
    }

    /// Whether the vertex is the old values of a target that is written in place.
    fn holds_already(&self, target: Target, vertex: Id) -> bool {
        let (Target::Output(number), Some(input)) = (target, self.input_of(vertex)) else {
            return false;
        };
        self.call.inputs[input] == Input::Output(number)
            && !self.partition.deferred.contains(&number)
    }

    /// The number of the call's input that the vertex is.
    fn input_of(&self, vertex: Id) -> Option<usize> {
        match (&self.dag[vertex].term, self.dag[vertex].value) {
            (Term::Tensor, Some(Value::Parameter(input))) => Some(input),
            _ => None,
        }
    }

    /// Has the vertex stored, unless it is a row-major part of a tensor that the call does not write.
    fn dense(&mut self, vertex: Id) -> Dense {
        let own = &self.dag[vertex];
        let (viewed, indices) = match &own.term {
            Term::View(indices) => (own.args[0], Layout::clone(indices)),
            _ => (vertex, row_major(&own.shape)),
        };
        if let Some(input) = self.input_of(viewed)
            && let Input::Tensor(tensor) = &self.call.inputs[input]
            && let Some(offsets) = indices.split_through(&tensor.layout.merged())
            && offsets.is_row_major()
        {
            return Dense::Input(input, offsets.offset);
        }
        let number = self.temporary(self.dag.unshaped(vertex), &Layout::default(), None);
        self.partition.are_row_major[number] = true;
        Dense::Temporary(number)
    }

    /// A job may overwrite only what no later job reads, and what it reads point by point itself.
    fn protect_old_values(
        &mut self,
        maps: &Maps,
        outputs: &[(Root, MapId)],
        reads: Vec<(usize, MapId)>,
    ) {
        let written = outputs.iter().filter(|one| maps.row_rank == 0 || !maps.is_per_row(one.1));
        let written = FxHashSet::from_iter(written.map(|(root, map)| (root.target, *map)));
        let is_elsewhere = |&(output, map): &_| !written.contains(&(Target::Output(output), map));
        self.read_later.extend(reads.into_iter().filter(is_elsewhere).map(|read| read.0));
        outputs.iter().for_each(|(root, _)| self.defer_if_needed(root.target));
    }

    fn defer_if_needed(&mut self, target: Target) {
        if let Target::Output(output) = target
            && (self.is_checked_later || self.read_later.contains(&output))
        {
            self.partition.deferred.insert(output);
        }
    }

    /// The temporary into which a job that is still to be drafted will write a vertex, for a reader
    /// that takes it at these row-major `indices`. A part for one slab comes with its whole, and its nesting.
    fn temporary(&mut self, vertex: Id, indices: &Layout, within: Option<(Id, u32)>) -> usize {
        let (are_row_major, own) = (&mut self.partition.are_row_major, &self.dag[vertex]);
        let number = *self.temporaries.entry(vertex).or_insert_with(|| {
            let (part_of, nesting) = within.unzip();
            let root = Root::new(vertex, own.dtype, Target::Temporary(are_row_major.len()));
            self.queue.push(self.dag, Root { part_of, nesting: nesting.unwrap_or(0), ..root });
            are_row_major.push(false);
            are_row_major.len() - 1
        });
        are_row_major[number] |= indices.through(&row_major(&own.shape)).is_err();
        number
    }
}

/// Gives each root the map of its row-major indices in the whole of its target.
fn in_their_wholes(mut roots: Vec<(Root, MapId)>, maps: &mut Maps) -> Vec<(Root, MapId)> {
    for (root, map) in &mut roots {
        if let Some(region) = &root.region {
            *map = maps.through(*map, region).expect("a job's axes each follow one of its roots'");
        }
    }
    roots
}
