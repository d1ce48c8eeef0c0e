//! From a job to kernel launches, for the GPU and for its simulator alike.
//!
//! A job too large for one kernel is cut into `segments`, and one too long for 32-bit indices into
//! pieces. For each, `tuning` or `teams` picks a [`KernelKey`], `compose` turns that into calls
//! of parts, and `launch` supplies the sizes and addresses that the kernel key leaves open.

mod access;
mod arithmetic;
mod compose;
mod exchange;
mod folding;
pub(crate) mod kernel;
mod launch;
mod lifetimes;
mod order;
pub(crate) mod ptx;
mod recipe;
mod row_plan;
mod seat;
mod segments;
mod shared;
mod shifting;
#[cfg(feature = "simulator")]
pub(crate) mod simulator;
mod teams;
mod tiling;
mod tree;
mod tuning;

use stridewise_kernels::function::Function;
use stridewise_kernels::parts::Part;

pub(crate) use self::compose::compose;
pub(crate) use self::launch::Config;
use self::ptx::PartText;
use self::recipe::{Folding, Form, Teams};
pub(crate) use self::recipe::{KernelKey, SharedKey};
use crate::base::error::Result;
use crate::job::Job;
use crate::job::backend::Backend;
use crate::job::cost::Costs;
use crate::job::graph::{Graph, Work};
use crate::job::iter_space::IterSpace;
use crate::job::plan::{Launch, PlanBuilder};
use crate::job::reduce::rows::RowMatrix;

/// Indices must stay below 2^31, even those a little past the end.
const MAX_PIECE_LEN: usize = (1 << 31) - (1 << 20);

/// The instructions that an H100 runs while it moves one byte.
const COST_OF_A_BYTE: usize = 9;

/// What plans depend on of a GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DeviceProperties {
    /// The size of the cache that all multiprocessors share.
    pub cache_bytes: usize,
    /// Whether scratch memory can be had without a wait, even during a graph capture.
    pub has_free_scratch: bool,
    /// The most of a row that one launch takes, and the most blocks.
    pub window: usize,
    /// The instructions that it runs in the time of a launch.
    pub cost_of_a_launch: usize,
}

impl DeviceProperties {
    #[cfg(feature = "cuda")]
    pub fn new(cache_bytes: usize, has_free_scratch: bool) -> Self {
        // Half the indices are left for the distance from the start of the row's outermost axis.
        let window = 1 << 29;
        // About 2.5 µs of an H100.
        Self { cache_bytes, has_free_scratch, window, cost_of_a_launch: 1 << 26 }
    }
}

impl Backend for DeviceProperties {
    type Config = Config;
    type Strategy = Teams;

    fn costs(&self) -> Costs {
        let function = |function: &Function| PartText::named(function.name).cost;
        Costs { function, byte: COST_OF_A_BYTE, launch: self.cost_of_a_launch }
    }

    /// A table stays in the caches, so a lookup takes as long as the job's own memory does.
    fn cost_of_lookup(&self, job: &Job) -> Option<usize> {
        let bytes: usize = job.operands.iter().map(|operand| operand.width).sum();
        self.has_free_scratch.then_some(COST_OF_A_BYTE * bytes)
    }

    fn plan_map(&self, job: Job, plan: &mut PlanBuilder<Config>) -> Result<()> {
        let space = IterSpace::new(&job.shape, job.operands);
        if segments::fits_one_kernel(&job.graph, &space) {
            pieces(job.graph, job.scalars, space, plan);
            return Ok(());
        }
        let job = Job { shape: space.sizes, operands: space.operands, ..job };
        for part in segments::cut(job, &mut plan.temporaries)? {
            pieces(part.graph, part.scalars, IterSpace::new(&part.shape, part.operands), plan);
        }
        Ok(())
    }

    fn for_rows(&self, graph: &Graph, matrix: &RowMatrix) -> Option<Teams> {
        let fits =
            matrix.row_len() <= self.window && segments::fits_one_kernel(graph, &matrix.space);
        fits.then(|| teams::for_rows(graph, matrix))?
    }

    fn for_chunks(
        &self,
        graph: &Graph,
        matrix: &RowMatrix,
        limit: usize,
    ) -> Option<(Teams, usize)> {
        let is_reachable =
            matrix.row_len() / matrix.space.sizes[matrix.along().end - 1] <= self.window;
        let fits = is_reachable && segments::fits_one_kernel(graph, &matrix.space);
        let is_one_launch = matrix.row_len() * matrix.rows() <= self.window;
        let teams = fits.then(|| teams::for_chunks(graph, matrix, limit, is_one_launch))??;
        Some((teams, teams.chunk()))
    }

    fn plan_reduce(
        &self,
        teams: Teams,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Config>,
    ) {
        let (row_len, rows, window) = (matrix.row_len(), matrix.rows(), self.window);
        let blocks = row_len.min(window).div_ceil(teams.chunk()) * rows.div_ceil(teams.rows());
        if rows > window || blocks > window {
            let halves = matrix.halves().into_iter();
            return halves.for_each(|half| self.plan_reduce(teams, job.clone(), half, plan));
        }
        let form =
            Form::Folding(Box::new(Folding::new(teams, &job.graph, &matrix, self.cache_bytes)));
        let key = SharedKey::new(KernelKey { graph: job.graph, form });
        for start in (0..row_len).step_by(window) {
            let range = start..row_len.min(start + window);
            let (config, space) = Config::window(key.clone(), teams, &matrix, range);
            plan.launches.push(Launch { config, space, scalars: job.scalars.clone() });
        }
    }
}

/// Adds the launches of a graph without folds that fits one kernel.
fn pieces(graph: Graph, scalars: Vec<usize>, space: IterSpace, plan: &mut PlanBuilder<Config>) {
    if space.len() > MAX_PIECE_LEN {
        let halves = space.halves(space.rank() - 1).into_iter();
        return halves.for_each(|half| pieces(graph.clone(), scalars.clone(), half, plan));
    }
    let weight = weight(&graph);
    let config = Config::new(SharedKey::new(tuning::choose(graph, &space, weight)), &space);
    plan.launches.push(Launch { config, space, scalars });
}

/// About how many instructions one copy of the graph's arithmetic adds to a kernel.
fn weight(graph: &Graph) -> usize {
    let mut weight = 0;
    let mut add = |name| weight += PartText::named(name).weight;
    for step in &graph.steps {
        match step.work {
            Work::Call(function) => add(function.name),
            Work::Reduce(reducer, 0) => {
                let state = vec![(); reducer.components()];
                _ = reducer.merge(&state, &state, |function, _| add(function.name))
            }
            Work::Reduce(..) => {}
            Work::Gather => add(Part::Load4.name()),
            Work::CheckIndex => add(Part::Store16.name()),
        }
    }
    weight
}
