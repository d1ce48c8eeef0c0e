//! What the planner asks of a back end. Each [kind](super::Kind) of job has a `plan_` method.

use super::Job;
use super::cost::Costs;
use super::graph::Graph;
use super::iter_space::IterSpace;
use super::operand::Operand;
use super::plan::{Describe, PlanBuilder};
use super::reduce::rows::RowMatrix;
use super::scan::sweep::Sweep;
use super::scatter::{PutJob, ScatterJob};
use super::sort::SortJob;
use crate::base::error::Result;

pub(crate) trait Backend {
    /// What the back end chooses for a launch.
    type Config: Describe;
    /// How the back end takes the rows of a job with reductions.
    type Strategy;
    /// The same, for a job with scans.
    type ScanStrategy;

    fn costs(&self) -> Costs;

    /// What it costs for each element to gather the job's outputs from tables. None if it cannot.
    fn cost_of_lookup(&self, job: &Job) -> Option<usize>;

    /// Adds the launches of a map.
    fn plan_map(&self, job: Job, plan: &mut PlanBuilder<Self::Config>) -> Result<()>;

    /// Adds the launches of a sort.
    fn plan_sort(&self, job: SortJob, plan: &mut PlanBuilder<Self::Config>);

    /// A way to take whole rows in one pass, if there is a good one.
    fn for_rows(&self, graph: &Graph, matrix: &RowMatrix) -> Option<Self::Strategy>;

    /// For a graph of one stage: a way to take its rows in chunks, and the chunk's
    /// length. That is a power of two up to `limit`. There is always a way for one reduction of a
    /// dense operand. The way does not depend on the outputs that are written once for each chunk.
    fn for_chunks(
        &self,
        graph: &Graph,
        matrix: &RowMatrix,
        limit: usize,
    ) -> Option<(Self::Strategy, usize)>;

    /// Adds the launches of a job with reductions. The strategy must have been chosen for its matrix.
    fn plan_reduce(
        &self,
        strategy: Self::Strategy,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Self::Config>,
    );

    /// A way to scan rows, and the elements of a row that it takes without carries: all, or a power of
    /// two above 1. There is always a way for one scan of operands in memory.
    fn for_scan(&self, graph: &Graph, matrix: &RowMatrix) -> Option<(Self::ScanStrategy, usize)>;

    /// Adds the launches of one sweep. The strategy must have been chosen for its rows.
    fn plan_scan(
        &self,
        strategy: Self::ScanStrategy,
        sweep: Sweep,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Self::Config>,
    );

    fn plan_scatter(
        &self,
        job: ScatterJob,
        operands: Vec<Operand>,
        plan: &mut PlanBuilder<Self::Config>,
    );

    fn plan_put(&self, job: PutJob, space: IterSpace, plan: &mut PlanBuilder<Self::Config>);
}
