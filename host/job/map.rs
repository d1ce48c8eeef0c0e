//! Plans a job whose points are independent, through a lookup table where that is quicker.

use super::Job;
use super::backend::Backend;
use super::plan::PlanBuilder;
use crate::base::error::Result;

pub(super) fn add_map<B: Backend>(
    backend: &B,
    job: Job,
    plan: &mut PlanBuilder<B::Config>,
) -> Result<()> {
    let Some(len) = job.table_len(backend) else { return backend.plan_map(job, plan) };
    let jobs = job.by_table(len, &mut plan.temporaries)?;
    jobs.into_iter().try_for_each(|job| backend.plan_map(job, plan))
}
