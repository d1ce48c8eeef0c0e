//! Chooses the kernels of a job, and cuts it into launches whose indices fit 32 bits.

use stridewise_kernels::function::Function;

use super::kernels::reduce::{self, ReducePlan, ThreadLayout};
use super::kernels::scan::{self, ScanLayout, ScanPlan};
use super::kernels::vectors::Vectorizer;
use super::kernels::{map, transpose};
use super::key::{KernelKey, KernelPlan, SharedKey};
use super::launch::Config;
use super::properties::DeviceProperties;
use super::scatter;
use super::snippets::{SnippetText, weight_of};
use super::split;
use super::tuning::COST_OF_A_BYTE;
use crate::base::error::Result;
use crate::job::Job;
use crate::job::backend::Backend;
use crate::job::cost::Costs;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;
use crate::job::plan::{Launch, PlanBuilder};
use crate::job::reduce::rows::RowMatrix;
use crate::job::scan::sweep::Sweep;
use crate::job::scatter::{PutJob, ScatterJob};
use crate::job::sort::SortJob;

/// Indices must stay below 2^31, even those a little past the end.
const MAX_MAP_LEN: usize = (1 << 31) - (1 << 20);

impl Backend for DeviceProperties {
    type Config = Config;
    type Strategy = ThreadLayout;
    type ScanStrategy = ScanLayout;

    fn costs(&self) -> Costs {
        let function = |function: &Function| SnippetText::named(function.name).cost;
        Costs {
            function,
            byte: COST_OF_A_BYTE,
            launch: self.cost_of_a_launch,
            slab_bytes: self.slab_bytes,
        }
    }

    /// A table stays in the caches, so a lookup takes as long as the job's own memory does.
    fn cost_of_lookup(&self, job: &Job) -> Option<usize> {
        let bytes: usize = job.operands.iter().map(|operand| operand.width).sum();
        self.has_free_scratch.then_some(COST_OF_A_BYTE * bytes)
    }

    fn plan_map(&self, job: Job, plan: &mut PlanBuilder<Config>) -> Result<()> {
        let space = IterSpace::new(&job.shape, job.operands);
        if split::fits_one_kernel(&job.graph, &space) {
            self.add_map(job.graph, job.scalars, space, plan);
            return Ok(());
        }
        let job = Job { shape: space.sizes, operands: space.operands, ..job };
        for job in split::into_kernels(job, &mut plan.temporaries)? {
            self.add_map(job.graph, job.scalars, IterSpace::new(&job.shape, job.operands), plan);
        }
        Ok(())
    }

    fn plan_sort(&self, job: SortJob, plan: &mut PlanBuilder<Config>) {
        super::sort::add(plan, job);
    }

    fn for_rows(&self, graph: &Graph, matrix: &RowMatrix) -> Option<ThreadLayout> {
        let fits = matrix.row_len() <= self.window && split::fits_one_kernel(graph, &matrix.space);
        fits.then(|| reduce::for_rows(graph, matrix))?
    }

    fn for_chunks(
        &self,
        graph: &Graph,
        matrix: &RowMatrix,
        limit: usize,
    ) -> Option<(ThreadLayout, usize)> {
        let outermost = matrix.space.sizes[matrix.along().end - 1];
        let is_reachable = matrix.row_len() / outermost <= self.window;
        let fits = is_reachable && split::fits_one_kernel(graph, &matrix.space);
        let is_one_launch = matrix.row_len() * matrix.rows() <= self.window;
        let layout = fits.then(|| reduce::for_chunks(graph, matrix, limit, is_one_launch))??;
        Some((layout, layout.chunk()))
    }

    fn plan_reduce(
        &self,
        layout: ThreadLayout,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Config>,
    ) {
        let (row_len, rows, window) = (matrix.row_len(), matrix.rows(), self.window);
        let blocks = row_len.min(window).div_ceil(layout.chunk()) * rows.div_ceil(layout.rows());
        if rows > window || blocks > window {
            let halves = matrix.halves().into_iter();
            return halves.for_each(|half| self.plan_reduce(layout, job.clone(), half, plan));
        }
        let own = Box::new(ReducePlan::new(layout, &job.graph, &matrix, self.cache_bytes));
        let key = SharedKey::new(KernelKey { graph: job.graph, plan: KernelPlan::Reduce(own) });
        for start in (0..row_len).step_by(window) {
            let (grid, space) = reduce::launch(layout, &matrix, start..row_len.min(start + window));
            let config = Config { key: key.clone(), grid };
            plan.launches.push(Launch { config, space, scalars: job.scalars.clone() });
        }
    }

    fn for_scan(&self, graph: &Graph, matrix: &RowMatrix) -> Option<(ScanLayout, usize)> {
        let operands = matrix.space.operands.len() + graph.scanned_values();
        let fits =
            split::fits(matrix.space.rank(), graph.steps.len(), operands, graph.scalars.len());
        let layout = fits.then(|| scan::choose(graph, matrix, self))??;
        Some((
            layout,
            if layout.is_serial { matrix.row_len().next_power_of_two() } else { layout.chunk() },
        ))
    }

    fn plan_scan(
        &self,
        layout: ScanLayout,
        sweep: Sweep,
        job: Job,
        matrix: RowMatrix,
        plan: &mut PlanBuilder<Config>,
    ) {
        let (row_len, rows, window) = (matrix.row_len(), matrix.rows(), self.window);
        let blocks = row_len.min(window).div_ceil(layout.chunk()) * rows.div_ceil(layout.rows());
        if rows > window || blocks > window {
            let halves = matrix.halves().into_iter();
            return halves.for_each(|half| self.plan_scan(layout, sweep, job.clone(), half, plan));
        }
        let own = Box::new(ScanPlan::new(layout, sweep, &matrix));
        let key = SharedKey::new(KernelKey { graph: job.graph, plan: KernelPlan::Scan(own) });
        for start in (0..row_len).step_by(window) {
            let (grid, space) = scan::launch(layout, &matrix, start..row_len.min(start + window));
            let config = Config { key: key.clone(), grid };
            plan.launches.push(Launch { config, space, scalars: job.scalars.clone() });
        }
    }

    fn plan_scatter(
        &self,
        job: ScatterJob,
        operands: Vec<Operand>,
        plan: &mut PlanBuilder<Config>,
    ) {
        scatter::add_scatter(plan, &job, &operands);
    }

    fn plan_put(&self, job: PutJob, space: IterSpace, plan: &mut PlanBuilder<Config>) {
        scatter::add_put(plan, &job, space);
    }
}

impl DeviceProperties {
    /// Adds the launches of a map that fits one kernel.
    fn add_map(
        &self,
        graph: Graph,
        scalars: Vec<usize>,
        space: IterSpace,
        plan: &mut PlanBuilder<Config>,
    ) {
        if space.len() > MAX_MAP_LEN {
            let halves = space.halves(space.rank() - 1).into_iter();
            return halves
                .for_each(|half| self.add_map(graph.clone(), scalars.clone(), half, plan));
        }
        let vectorizer = Vectorizer::new(&graph, &space, weight_of(&graph));
        let (grid, own) = match transpose::choose(&vectorizer) {
            Some(own) => (transpose::launch(&own, &space), KernelPlan::Transpose(Box::new(own))),
            None => {
                let own = map::choose(&vectorizer, self.bytes_in_flight);
                (map::launch(&own, &space), KernelPlan::Map(own))
            }
        };
        let config = Config { key: SharedKey::new(KernelKey { graph, plan: own }), grid };
        plan.launches.push(Launch { config, space, scalars });
    }
}
