//! Hands each job to the planner of its kind.

use super::backend::Backend;
use super::map::add_map;
use super::plan::{Plan, PlanBuilder, Temporaries};
use super::reduce::passes::add_reduction;
use super::scan::passes::add_scan;
use super::scatter_plan::{add_put, add_scatter};
use super::unfused::Unfused;
use super::{AnyJob, Kind};
use crate::base::error::Result;

/// The launches that run `jobs` one after another.
pub(crate) fn plan<B: Backend>(
    backend: &B,
    jobs: Vec<AnyJob>,
    temporaries: Temporaries,
) -> Result<Plan<B::Config>> {
    let mut plan = PlanBuilder { launches: Vec::new(), temporaries };
    for job in jobs {
        match job {
            AnyJob::Fused(job) => match job.kind {
                Kind::Map => add_map(backend, *job, &mut plan)?,
                Kind::Reduce { .. } => {
                    add_reduction(backend, job.without_idle_reductions(), &mut plan)?
                }
                Kind::Scan { .. } => add_scan(backend, *job, &mut plan)?,
            },
            AnyJob::Unfused(job) => match job.work {
                Unfused::Sort(sort) => backend.plan_sort(job.as_sort(sort), &mut plan),

                Unfused::Scatter(scatter) => add_scatter(backend, scatter, *job, &mut plan),
                Unfused::Put(put) => add_put(backend, put, *job, &mut plan),
            },
        }
    }
    Ok(plan.finish())
}
