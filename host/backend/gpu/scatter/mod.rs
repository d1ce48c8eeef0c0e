//! Plans the launches of scatters and puts. The kernels, with their diagrams, are in
//! `kernels-gpu/src/scatter`.

mod compact;
mod histogram;
mod launch;
mod put;
mod sorted;

pub(super) use self::put::add_put;
use super::launch::Config;
use super::whole_launch::Array;
use crate::job::operand::Operand;
use crate::job::plan::PlanBuilder;
use crate::job::scatter::{Rule, ScatterJob};

pub(super) fn add_scatter(plan: &mut PlanBuilder<Config>, job: &ScatterJob, operands: &[Operand]) {
    let ScatterJob { outer, len, inner, .. } = *job;
    let result = Array::of(&operands[0], outer * job.indexing.size * inner);
    let indices = Array::of(&operands[1], len);
    match job.rule {
        Rule::Position => compact::add(plan, result, indices),
        Rule::Count => histogram::add(plan, job, result, indices),
        Rule::Sum | Rule::Mean | Rule::Min | Rule::Max => {
            sorted::add(plan, job, result, indices, Array::of(&operands[2], outer * len * inner))
        }
    }
}
