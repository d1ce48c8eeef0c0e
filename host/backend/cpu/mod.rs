//! The CPU back end. It runs each step over a block that stays in a core's own caches, and spreads
//! the work, as tasks, over `rayon`'s threads.

mod cost;
mod interp;
mod map;
mod memory;
mod reduce;
mod scan;
mod scatter;
mod simd;
mod sort;
mod threads;

use smallvec::SmallVec;

use self::cost::COSTS;
use crate::base::error::Result;
use crate::job::Job;
use crate::job::backend::Backend;
use crate::job::cost::Costs;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;
use crate::job::plan::{Arguments, Describe, Launch, PlanBuilder};
use crate::job::reduce::rows::RowMatrix;
use crate::job::scan::sweep::Sweep;
use crate::job::scatter::{PutJob, ScatterJob};
use crate::job::sort::SortJob;

/// What plans depend on of the CPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cpu {
    /// The threads of the pool in which the call is made. None for the global pool, which a small
    /// call must not start.
    pool: Option<usize>,
}

/// One pass over a job's memory.
pub(crate) enum Pass {
    Map(Graph),
    Reduce { graph: Graph, matrix: RowMatrix, chunk: usize },
    Scan { graph: Graph, matrix: RowMatrix, sweep: Sweep, chunk: usize },
    Sort(sort::SortPass),
    Scatter(Graph, ScatterJob),
    Put(Graph, PutJob),
}

impl Cpu {
    pub fn current() -> Self {
        Self { pool: rayon::current_thread_index().map(|_| rayon::current_num_threads()) }
    }
}

impl Backend for Cpu {
    type Config = Pass;
    /// The length of a chunk.
    type Strategy = usize;
    type ScanStrategy = usize;

    fn costs(&self) -> Costs {
        COSTS
    }

    fn cost_of_lookup(&self, job: &Job) -> Option<usize> {
        const OF_AN_OUTPUT: usize = 24;
        Some(OF_AN_OUTPUT * job.graph.outputs.len())
    }

    fn plan_map(&self, job: Job, plan: &mut PlanBuilder<Pass>) -> Result<()> {
        let (config, space) = (Pass::Map(job.graph), IterSpace::new(&job.shape, job.operands));
        plan.launches.push(Launch { config, space, scalars: job.scalars });
        Ok(())
    }

    fn for_rows(&self, graph: &Graph, matrix: &RowMatrix) -> Option<usize> {
        reduce::takes_whole_rows(graph, matrix).then(|| matrix.row_len())
    }

    fn for_chunks(
        &self,
        graph: &Graph,
        matrix: &RowMatrix,
        limit: usize,
    ) -> Option<(usize, usize)> {
        let chunk = reduce::chunk(graph, matrix).min(limit);
        Some((chunk, chunk))
    }

    fn plan_sort(&self, job: SortJob, plan: &mut PlanBuilder<Pass>) {
        let (pass, space) = sort::plan(job);
        plan.launches.push(Launch { config: Pass::Sort(pass), space, scalars: Vec::new() });
    }

    fn plan_reduce(&self, chunk: usize, job: Job, matrix: RowMatrix, plan: &mut PlanBuilder<Pass>) {
        let (space, matrix) = matrix.split_off_space();
        let config = Pass::Reduce { graph: job.graph, matrix, chunk };
        plan.launches.push(Launch { config, space, scalars: job.scalars });
    }

    fn for_scan(&self, graph: &Graph, matrix: &RowMatrix) -> Option<(usize, usize)> {
        let chunk = scan::chunk(graph, matrix);
        Some((chunk, chunk))
    }

    fn plan_scan(
        &self,
        chunk: usize,
        sweep: Sweep,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Pass>,
    ) {
        let (space, matrix) = matrix.split_off_space();
        let config = Pass::Scan { graph: job.graph, matrix, sweep, chunk };
        plan.launches.push(Launch { config, space, scalars: job.scalars });
    }

    fn plan_scatter(&self, job: ScatterJob, operands: Vec<Operand>, plan: &mut PlanBuilder<Pass>) {
        let config = Pass::Scatter(Graph::without_steps(1, operands.len() - 1), job);
        let space = IterSpace { sizes: [job.inner, job.len, job.outer][..].into(), operands };
        plan.launches.push(Launch { config, space, scalars: Vec::new() });
    }

    fn plan_put(&self, job: PutJob, space: IterSpace, plan: &mut PlanBuilder<Pass>) {
        let config = Pass::Put(Graph::without_steps(1, 2), job);
        plan.launches.push(Launch { config, space, scalars: Vec::new() });
    }
}

impl Describe for Pass {
    fn graph(&self) -> &Graph {
        match self {
            Self::Map(graph) | Self::Reduce { graph, .. } | Self::Scan { graph, .. } => graph,
            Self::Scatter(graph, _) | Self::Put(graph, _) => graph,
            Self::Sort(pass) => &pass.graph,
        }
    }

    fn strategy(&self) -> &'static str {
        match self {
            Self::Map(_) => "map",
            Self::Reduce { .. } => "reduce",
            Self::Scan { .. } => "scan",
            Self::Sort(_) => "sort",
            Self::Scatter(..) => "scatter",
            Self::Put(..) => "put",
        }
    }
}

/// # Safety
/// The arguments must make the launch's job [sound](Job) for the CPU.
pub(crate) unsafe fn run(launch: &Launch<Pass>, arguments: &Arguments) -> Result<()> {
    let mut space = launch.space.clone();
    for operand in &mut space.operands {
        (operand.address, operand.settings) =
            (arguments.address(operand), arguments.settings(operand));
    }
    let scalars: SmallVec<[u64; 16]> =
        launch.scalars.iter().map(|&index| arguments.scalars[index]).collect();
    // SAFETY: the iteration space now has the addresses that the caller vouches for.
    unsafe {
        match &launch.config {
            Pass::Map(graph) => map::run(graph, &scalars, &space),
            Pass::Sort(pass) => sort::run(pass, &space),
            Pass::Reduce { graph, matrix, chunk } => {
                reduce::run(graph, &scalars, &matrix.over(space), *chunk)
            }
            Pass::Scan { graph, matrix, sweep, chunk } => {
                scan::run(graph, &scalars, &matrix.over(space), *sweep, *chunk)
            }
            Pass::Scatter(_, job) => scatter::run(job, &space),
            Pass::Put(_, job) => scatter::put(job, &space),
        }
    }
}
