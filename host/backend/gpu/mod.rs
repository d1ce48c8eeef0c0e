//! From a job to kernel launches, for the GPU and for its simulator alike.
//!
//! A job too large for one kernel is cut into `segments`, and a walk too long for 32-bit indices
//! into pieces. For each, `tuning` picks a [`Recipe`], `compose` turns that into calls of parts,
//! and `launch` supplies the sizes and addresses that the recipe leaves open.

mod access;
mod compose;
pub(crate) mod kernel;
mod launch;
pub(crate) mod ptx;
mod recipe;
mod segments;
mod shared;
#[cfg(feature = "simulator")]
mod simulator;
mod tiling;
mod tuning;

pub(crate) use self::compose::compose;
pub(crate) use self::launch::Launch;
use self::ptx::PartText;
pub(crate) use self::recipe::Recipe;
#[cfg(feature = "simulator")]
pub(crate) use self::simulator::Simulator;
use crate::base::error::Result;
use crate::job::graph::Graph;
use crate::job::walk::Walk;
use crate::job::{Action, Job};

/// Indices must stay below 2^31, even those a little past the end.
const MAX_PIECE_LEN: usize = (1 << 31) - (1 << 20);

pub(crate) trait Launcher {
    /// Memory that is freed, when dropped, after the launches so far.
    type Scratch;

    /// Uninitialised memory, and its address.
    fn scratch(&self, bytes: usize) -> Result<(Self::Scratch, u64)>;

    /// # Safety
    /// The recipe must have been chosen for the launch's walk, which must be that of a sound [`Job`].
    unsafe fn launch(&self, recipe: Recipe, launch: Launch<'_>, action: Action) -> Result<()>;
}

/// # Safety
/// The job must be [sound](Job) for the launcher.
pub(crate) unsafe fn execute(launcher: &impl Launcher, job: Job, action: Action) -> Result<()> {
    // SAFETY: passed on from the caller; segments and pieces visit only the job's elements.
    unsafe {
        if segments::fits_one_kernel(&job) {
            return pieces(launcher, job.graph, &job.scalars, &job.walk, action);
        }
        segments::run(&job, launcher, |part| {
            pieces(launcher, part.graph, &part.scalars, &part.walk, action)
        })
    }
}

/// # Safety
/// As for [`execute`].
unsafe fn pieces(
    launcher: &impl Launcher,
    graph: Graph,
    scalars: &[u64],
    walk: &Walk,
    action: Action,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        if walk.len() > MAX_PIECE_LEN {
            let [low, high] = walk.halves(walk.rank() - 1);
            pieces(launcher, graph.clone(), scalars, &low, action)?;
            return pieces(launcher, graph, scalars, &high, action);
        }
        let weight =
            graph.steps.iter().map(|step| PartText::named(step.function.name).weight).sum();
        let recipe = tuning::choose(graph, walk, weight);
        let launch = Launch::new(&recipe.form, walk, scalars);
        launcher.launch(recipe, launch, action)
    }
}
