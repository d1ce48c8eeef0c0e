//! Everything that a kernel's text depends on. Equal keys share one compiled kernel.

use super::ir::kernel::Kernel;
use super::kernels::{map, reduce, scan, transpose, whole};
use crate::base::hashed::Hashed;
use crate::job::graph::Graph;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelKey {
    pub graph: Graph,
    pub(super) plan: KernelPlan,
}

pub(crate) type SharedKey = Hashed<KernelKey>;

/// The kind of kernel, with the choices that its folder made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum KernelPlan {
    Map(map::MapPlan),
    Transpose(Box<transpose::TransposePlan>),
    Reduce(Box<reduce::ReducePlan>),
    Scan(Box<scan::ScanPlan>),
    Whole(Box<whole::WholePlan>),
}

impl KernelKey {
    pub fn emit(&self) -> Kernel {
        match &self.plan {
            KernelPlan::Map(plan) => map::emit(&self.graph, plan),
            KernelPlan::Transpose(plan) => transpose::emit(&self.graph, plan),
            KernelPlan::Reduce(plan) => reduce::emit(&self.graph, plan),
            KernelPlan::Scan(plan) => scan::emit(&self.graph, plan),
            KernelPlan::Whole(plan) => whole::emit(plan),
        }
    }
}
