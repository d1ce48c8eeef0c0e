//! Works out what follows for a vertex from all that is below it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::concat::Parts;
use super::dag::{COST_OF_A_CACHED_LOAD, Dag, Facts, Id, Reduction, SHORT_AXIS, Vertex, stretched};
use super::domain::{Domain, row_major};
use super::scan::{self, Scan};
use crate::base::layout::Layout;
use crate::expr::term::Term;
use crate::job::cost::Costs;

const COST_OF_A_RANDOM_ELEMENT: usize = 48;
const SIZE_OF_A_VIEW: usize = 32;

impl Dag {
    pub(super) fn facts_of(&self, vertex: &Vertex) -> Facts {
        let args = || vertex.args.iter().map(|&arg| &self.facts[arg]);
        let most = |of: fn(&Facts) -> u32| args().map(of).max().unwrap_or(0);
        let sum = |of: fn(&Facts) -> usize, own| args().map(of).fold(own, usize::saturating_add);
        let (cost, size) = match vertex.term {
            Term::Operation { function, .. } | Term::Function(function) if !vertex.is_weak => {
                ((self.costs.function)(function), 1)
            }
            Term::Tensor | Term::Index(_) | Term::Gather(_) => (COST_OF_A_CACHED_LOAD, 1),
            Term::Source(..) => (COST_OF_A_RANDOM_ELEMENT, 1),
            Term::View(_) if vertex.len() > 1 => (0, SIZE_OF_A_VIEW),
            Term::Cast | Term::CheckedCast(_) if !self[vertex.args[0]].is_weak => (1, 1),
            _ => (0, 0),
        };
        let mut facts = Facts {
            depth: most(|arg| arg.depth) + 1,
            reduction: self.reduction_below(vertex),
            scan: self.scan_below(vertex, most(|arg| arg.level)),
            level: most(|arg| arg.level),
            stages: most(|arg| arg.stages),
            joins: most(|arg| arg.joins),
            is_always_stored: false,
            is_always_unrolled: false,
            parts: None,
            cost: self.beside(vertex, |arg| arg.cost, COST_OF_A_CACHED_LOAD).saturating_add(cost),
            size: self.beside(vertex, |arg| arg.size, SIZE_OF_A_VIEW).saturating_add(size),
            loads: sum(|arg| arg.loads, usize::from(args().len() == 0 && size > 0)),
        };
        if let Term::Concat(axis) = vertex.term {
            let sizes = vertex.args.iter().map(|&part| self[part].shape[axis]);
            facts.parts = Some(Box::new(Parts::new(&vertex.shape, axis, sizes)));
            // Each element comes from one part.
            facts.cost = args().map(|part| part.cost).max().unwrap_or(0);
            facts.size = args().map(|part| part.size).max().unwrap_or(0);
            facts.loads = args().map(|part| part.loads).max().unwrap_or(0);
            facts.joins += 1;
        }
        if let Some(domain) = vertex.domain(self) {
            let is_alike = facts.reduction.as_ref().is_some_and(|own| own.domain.is_like(&domain));
            facts.is_always_unrolled = self.is_window_over_concat(vertex);
            let has_job = vertex.len() > 0 && !facts.is_always_unrolled;
            let rows = has_job.then(|| row_major(&vertex.shape));
            facts.reduction = Some(Rc::new(Reduction { domain, rows }));
            (facts.level, facts.stages) = (facts.level + u32::from(!is_alike), facts.stages + 1);
            facts.count_as_loaded();
        }
        if let Term::Scan { .. } | Term::Unfused(..) = vertex.term {
            (facts.level, facts.stages) = (facts.level + 1, facts.stages + 1);
            (facts.reduction, facts.joins) = (None, 0);
            facts.count_as_loaded();
        }
        facts
    }

    /// `level` is the highest among the vertex's arguments.
    fn scan_below(&self, vertex: &Vertex, level: u32) -> Option<Rc<Scan>> {
        match vertex.term {
            _ if vertex.len() == 0 => return None,
            Term::Reduce { .. } | Term::Unfused(..) => return None,
            Term::Scan { axis, .. } => {
                let (row_len, positions) =
                    (vertex.shape[axis], scan::positions(&vertex.shape, axis));
                return Some(Rc::new(Scan { level: level + 1, row_len, positions }));
            }
            _ => {}
        }
        vertex.followed_args().iter().find_map(|&id| {
            let scan = self.facts[id].scan.as_ref().filter(|scan| scan.level == level)?;
            match vertex.is_aligned_with(&self[id]) {
                true => Some(scan.clone()),
                false => scan.through(vertex.indices_in(&self[id])).map(Rc::new),
            }
        })
    }

    fn reduction_below(&self, vertex: &Vertex) -> Option<Rc<Reduction>> {
        let below = vertex.followed_args().iter().filter_map(|&arg| {
            Some((arg, self.facts[arg].reduction.as_deref()?, self.facts[arg].level))
        });
        // Sharing a reduction's job saves reading its operand only if the vertex is as large. Otherwise
        // the latest one is best, since its own job needs the others to be stored anyway.
        let (arg, reduction, _) = below.max_by_key(|(_, Reduction { domain, rows }, level)| {
            (domain.len().min(vertex.len()), *level, domain.len(), rows.is_some())
        })?;
        if vertex.is_aligned_with(&self[arg]) {
            return self.facts[arg].reduction.clone();
        }
        let (Reduction { domain, rows }, arg) = (reduction, &self[arg]);
        let seen = |rows: &Layout| {
            let seen = vertex.indices_in(arg).split_through(&rows.merged())?;
            let (before, after) = (Domain::of_repeats(rows), Domain::of_repeats(&seen));
            // Rows that are repeated along other axes than their own would be read across memory.
            let is_suited = after.row_len() == before.row_len() || after.is_like(domain);
            let is_once_each =
                seen.len() / after.row_len().max(1) <= domain.len() / domain.row_len();
            (is_suited && is_once_each && seen.len() > 0).then_some(seen)
        };
        Some(Rc::new(Reduction { domain: domain.clone(), rows: rows.as_ref().and_then(seen) }))
    }

    /// The sum of a fact over the vertex's arguments. A small one counts no more than `if_stored`.
    fn beside(&self, vertex: &Vertex, of: fn(&Facts) -> usize, if_stored: usize) -> usize {
        let most = |arg: Id| if self.is_small_beside(arg, vertex) { if_stored } else { usize::MAX };
        let terms = vertex.args.iter().map(|&arg| of(&self.facts[arg]).min(most(arg)));
        terms.fold(0, usize::saturating_add)
    }

    /// Whether the user takes each element of `arg` so often that storing those would cost it little.
    fn is_small_beside(&self, arg: Id, user: &Vertex) -> bool {
        self[arg].len() <= user.len() / 64
    }

    /// Like [`Facts::cost`], but a step counts once however many of the others take it.
    pub(super) fn cost_with_sharing(&self, id: Id) -> usize {
        const MAX_VISITS: usize = 64;
        let (mut waiting, mut total) = (BTreeSet::from([id]), 0usize);
        for _ in 0..MAX_VISITS {
            let Some(id) = waiting.pop_last() else { break };
            let (vertex, mut own) = (&self[id], self.facts[id].cost);
            if let Term::Operation { .. } | Term::Function(_) | Term::Cast | Term::CheckIndex =
                vertex.term
                && !self.facts[id].is_always_stored
            {
                for &arg in vertex.args.iter().filter(|&&arg| !self.is_small_beside(arg, vertex)) {
                    own = own.saturating_sub(self.facts[arg].cost);
                    waiting.insert(arg);
                }
            }
            total = total.saturating_add(own);
        }
        waiting.into_iter().map(|id| self.facts[id].cost).fold(total, usize::saturating_add)
    }

    /// The sum of a fact over the elements of a reduction's row.
    pub(super) fn of_row(&self, reduction: &Vertex, of: fn(&Facts) -> usize) -> usize {
        let of_args = reduction.args.iter().map(|&arg| of(&self.facts[arg]).max(1));
        let len = self[reduction.args[0]].len() / reduction.len().max(1);
        of_args.fold(0, usize::saturating_add).saturating_mul(len)
    }

    /// Whether a reduction's row, as plain steps, leaves a kernel room for the rest.
    pub(super) fn can_be_unrolled(&self, reduction: &Vertex) -> bool {
        const MAX_LOADS: usize = 24;
        const MAX_SIZE: usize = 2048;
        self.of_row(reduction, |arg| arg.loads) <= MAX_LOADS
            && self.of_row(reduction, |arg| arg.size) <= MAX_SIZE
    }

    /// Whether a reduction has short rows in a large concat, as the pooling of a padded image has. It is
    /// then always unrolled, since a job can be cut at a concat's borders only across its rows.
    fn is_window_over_concat(&self, reduction: &Vertex) -> bool {
        let operand = &self[reduction.args[0]];
        let Costs { byte, launch, .. } = self.costs;
        let reads_concat = |mut id: Id| loop {
            match &self[id].term {
                Term::Concat(_) => return !self.facts[id].is_always_stored,
                Term::Cast | Term::View(_) | Term::Operation { .. } => id = self[id].args[0],
                _ => return false,
            }
        };
        // Storing the concat would then cost more than the launches for the borders.
        (operand.len() * operand.dtype.size()).saturating_mul(byte) > 4 * launch
            && self.can_be_unrolled(reduction)
            && reads_concat(reduction.args[0])
    }

    /// A short axis that a reduction keeps, and along which its large operand repeats a value that is
    /// itself reduced. Each index of that axis is better reduced apart, so that one thread computes
    /// that value once for all of them, as the distance for each component of a force.
    pub(super) fn axis_to_split(&self, operand: Id, reduced: u64) -> Option<usize> {
        let (shape, len) = (&self[operand].shape, self[operand].len());
        let mut short = (0..shape.len())
            .filter(|&axis| reduced >> axis & 1 == 0 && (2..=SHORT_AXIS).contains(&shape[axis]));
        let axis = short.next_back().filter(|_| len > self.costs.launch / self.costs.byte / 8)?;
        let mut waiting = BTreeSet::from([operand]);
        while let Some(id) = waiting.pop_last() {
            let (own, is_reduced) = (&self[id], self.facts[id].stages > 0);
            let is_repeated = stretched(&own.shape, shape).strides[axis] == 0;
            if is_reduced && is_repeated && own.len() * shape[axis] == len {
                return Some(axis);
            }
            if let Term::Operation { .. } | Term::Function(_) | Term::Cast = own.term
                && (is_reduced && own.len() == len)
            {
                waiting.extend(&own.args);
            }
        }
        None
    }
}
