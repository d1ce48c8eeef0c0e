//! From a job to kernel launches, for the GPU and for its simulator alike.
//!
//! A job too large for one kernel is cut into `segments`, and one too long for 32-bit indices into
//! pieces. For each, `tuning`, `teams` or `streams` picks a [`Recipe`], `compose` turns that into calls
//! of parts, and `launch` supplies the sizes and addresses that the recipe leaves open.

mod access;
mod arithmetic;
mod compose;
mod exchange;
mod folding;
pub(crate) mod kernel;
mod launch;
mod lifetimes;
mod lookup;
mod order;
pub(crate) mod ptx;
mod recipe;
mod recording;
mod row_plan;
mod seat;
mod segments;
mod shared;
mod shifting;
#[cfg(feature = "simulator")]
mod simulator;
mod staging;
mod streaming;
mod streams;
mod teams;
mod tiling;
mod tree;
mod tuning;

use stridewise_kernels::parts::Part;

pub(crate) use self::compose::compose;
pub(crate) use self::launch::Launch;
use self::ptx::PartText;
#[cfg(feature = "cuda")]
pub(crate) use self::recipe::UNASKED_SHARED_BYTES;
use self::recipe::{Folding, Form, Streaming, Streams, Sweep, Teams};
pub(crate) use self::recipe::{Recipe, SharedRecipe};
pub(crate) use self::recording::Recording;
#[cfg(feature = "simulator")]
pub(crate) use self::simulator::Simulator;
use crate::base::error::Result;
use crate::job::graph::{Graph, Work};
use crate::job::grid::Grid;
use crate::job::passes::Backend;
use crate::job::walk::Walk;
use crate::job::{Action, Job};

/// Indices must stay below 2^31, even those a little past the end.
const MAX_PIECE_LEN: usize = (1 << 31) - (1 << 20);

/// What plans depend on of a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Chip {
    pub multiprocessors: usize,
    /// The size of the cache that they all share.
    pub cache_bytes: usize,
    /// The most shared memory that a block can have, or 0 if it cannot be filled past the registers.
    pub staging_bytes: usize,
}

impl Chip {
    /// How many blocks that each stage so many bytes fit on a multiprocessor.
    fn resident(self, shared_bytes: usize) -> usize {
        const RESERVED_FOR_A_BLOCK: usize = 1 << 10;
        (self.staging_bytes + RESERVED_FOR_A_BLOCK) / (shared_bytes + RESERVED_FOR_A_BLOCK)
    }
}

pub(crate) trait Launcher {
    /// Memory that is freed, when dropped, after the launches so far.
    type Scratch;

    /// The most of a row that one launch takes, and the most blocks. Half the indices are left for
    /// the distance from the start of the row's outermost axis.
    const WINDOW: usize = 1 << 29;

    /// The instructions that a GPU runs in the time that making a table takes, about 10 µs.
    const COST_OF_A_TABLE: usize = 1 << 28;

    fn chip(&self) -> Chip;

    /// Whether scratch memory can be had without a wait, and without changing a captured graph.
    fn has_free_scratch(&self) -> bool {
        true
    }

    /// An equal recipe, which is the quickest to find a kernel for.
    fn interned(&self, recipe: &SharedRecipe) -> SharedRecipe {
        recipe.clone()
    }

    /// Uninitialised memory, and its address.
    fn scratch(&self, bytes: usize) -> Result<(Self::Scratch, u64)>;

    /// # Safety
    /// The recipe must have been chosen for the launch's walk, which must be that of a sound [`Job`].
    unsafe fn launch(
        &self,
        recipe: &SharedRecipe,
        launch: Launch<'_>,
        action: Action,
    ) -> Result<()>;
}

pub(crate) struct Gpu<'a, L>(pub &'a L, pub Action);

pub(crate) enum Plan {
    Teams(Teams),
    Streams { streams: Streams, windows: usize },
}

impl<L: Launcher> Backend for Gpu<'_, L> {
    type Scratch = L::Scratch;
    type Plan = Plan;

    fn scratch(&self, bytes: usize) -> Result<(L::Scratch, u64)> {
        self.0.scratch(bytes)
    }

    unsafe fn map(&self, job: Job) -> Result<()> {
        // SAFETY: the tables have an entry for each key. The caller vouches for the rest.
        unsafe {
            // Without memory for the tables, the results can still be computed.
            if lookup::saving(&job) >= L::COST_OF_A_TABLE
                && self.0.has_free_scratch()
                && let Ok(tables) = job.tabulate(self)
            {
                // A capture of this call will compute them too, and must find that kernel ready.
                Gpu(self.0, Action::CompileOnly).compute(job.clone())?;
                return self.compute(lookup::from_tables(job, tables.iter().map(|table| table.1)));
            }
            self.compute(job)
        }
    }

    fn plan_rows(&self, graph: &Graph, grid: &Grid) -> Option<Plan> {
        let fits = grid.row_len() <= L::WINDOW && segments::fits_one_kernel(graph, &grid.walk);
        fits.then(|| teams::for_rows(graph, grid, self.0.chip()).map(Plan::Teams))?
    }

    fn plan_chunks(&self, graph: &Graph, grid: &Grid, limit: usize) -> Option<(Plan, usize)> {
        let is_reachable = grid.row_len() / grid.walk.sizes[grid.along().end - 1] <= L::WINDOW;
        let fits = is_reachable && segments::fits_one_kernel(graph, &grid.walk);
        let is_one_launch = grid.row_len() * grid.rows() <= L::WINDOW;
        let teams = fits.then(|| teams::for_chunks(graph, grid, limit, is_one_launch))??;
        Some((Plan::Teams(teams), teams.chunk()))
    }

    fn plan_pieces(&self, graph: &Graph, grid: &Grid) -> Option<(Plan, usize)> {
        let fits = grid.row_len() * grid.rows() <= L::WINDOW
            && segments::fits_one_kernel(graph, &grid.walk);
        let (streams, windows) = fits.then(|| streams::plan(graph, grid, self.0.chip()))??;
        Some((Plan::Streams { streams, windows }, 1 << streams.levels))
    }

    unsafe fn fold(&self, plan: Plan, graph: Graph, scalars: &[u64], grid: Grid) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match plan {
                Plan::Teams(teams) => self.fold_in_teams(teams, graph, scalars, grid),
                Plan::Streams { streams, windows } => {
                    let streaming = Streaming { streams, sweep: Sweep::of_grid(&grid, true, 1) };
                    let recipe = Recipe { graph, form: Form::Streaming(Box::new(streaming)) };
                    let launch = Launch::streamed(streams, windows, &grid, scalars);
                    self.0.launch(&recipe.shared(), launch, self.1)
                }
            }
        }
    }
}

impl<L: Launcher> Gpu<'_, L> {
    /// # Safety
    /// The grid must be that of a sound job, and the teams chosen for it.
    unsafe fn fold_in_teams(
        &self,
        teams: Teams,
        graph: Graph,
        scalars: &[u64],
        grid: Grid,
    ) -> Result<()> {
        let (row_len, rows) = (grid.row_len(), grid.rows());
        let blocks = row_len.min(L::WINDOW).div_ceil(teams.chunk()) * rows.div_ceil(teams.rows());
        // SAFETY: passed on from the caller; the halves and windows visit only the grid's elements.
        unsafe {
            if rows > L::WINDOW || blocks > L::WINDOW {
                let [low, high] = grid.halves();
                self.fold_in_teams(teams, graph.clone(), scalars, low)?;
                return self.fold_in_teams(teams, graph, scalars, high);
            }
            let form = Form::Folding(Box::new(Folding::new(
                teams,
                &graph,
                &grid,
                self.0.chip().cache_bytes,
            )));
            let recipe = Recipe { graph, form }.shared();
            for start in (0..row_len).step_by(L::WINDOW) {
                let window = start..row_len.min(start + L::WINDOW);
                self.0.launch(&recipe, Launch::window(teams, &grid, scalars, window), self.1)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The job must be sound, and have no folds.
    unsafe fn compute(&self, job: Job) -> Result<()> {
        let walk = Walk::new(&job.shape, job.operands);
        // SAFETY: passed on from the caller; segments and pieces visit only the job's elements.
        unsafe {
            if segments::fits_one_kernel(&job.graph, &walk) {
                return self.pieces(job.graph, &job.scalars, &walk);
            }
            let job = Job { shape: walk.sizes, operands: walk.operands, ..job };
            segments::run(job, self.0, |part| {
                self.pieces(part.graph, &part.scalars, &Walk::new(&part.shape, part.operands))
            })
        }
    }

    /// # Safety
    /// The walk must be that of a sound job without folds.
    unsafe fn pieces(&self, graph: Graph, scalars: &[u64], walk: &Walk) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            if walk.len() > MAX_PIECE_LEN {
                let [low, high] = walk.halves(walk.rank() - 1);
                self.pieces(graph.clone(), scalars, &low)?;
                return self.pieces(graph, scalars, &high);
            }
            let weight = weight(&graph);
            let recipe = tuning::choose(graph, walk, weight).shared();
            let launch = Launch::new(&recipe.form, walk, scalars);
            self.0.launch(&recipe, launch, self.1)
        }
    }
}

/// About how many instructions one copy of the graph's arithmetic adds to a kernel.
fn weight(graph: &Graph) -> usize {
    let mut weight = 0;
    let mut add = |name| weight += PartText::named(name).weight;
    for step in &graph.steps {
        match step.work {
            Work::Call(function) => add(function.name),
            Work::Fold(fold, 0) => {
                _ = fold.merge(&[(); 3], &[(); 3], |function, _| add(function.name))
            }
            Work::Fold(..) => {}
            Work::Gather => add(Part::Load4.name()),
        }
    }
    weight
}
