//! One launch: its kernel, its grid, and the value of each of the kernel's parameters.

use stridewise_kernels::quotient::INVERSE;
use stridewise_kernels::snippets::index::Divisor;

use super::ir::kernel::{Count, Param};
use super::kernels::Grid;
use super::key::{KernelPlan, SharedKey};
use crate::job::graph::Graph;
use crate::job::plan::{Arguments, Describe, Launch};

pub(crate) struct Config {
    pub key: SharedKey,
    pub grid: Grid,
}

impl Describe for Config {
    fn graph(&self) -> &Graph {
        &self.key.graph
    }

    fn strategy(&self) -> &'static str {
        match &self.key.plan {
            KernelPlan::Map(_) => "map",
            KernelPlan::Transpose(_) => "transpose",
            KernelPlan::Reduce(plan) => plan.layout.strategy.name(),
            KernelPlan::Scan(plan) => plan.layout.name(),
            KernelPlan::Whole(plan) => plan.strategy,
        }
    }

    fn can_be_batched(&self) -> bool {
        matches!(
            self.key.plan,
            KernelPlan::Map(_) | KernelPlan::Transpose(_) | KernelPlan::Reduce(_)
        )
    }
}

impl Launch<Config> {
    /// The value of a kernel's parameter. `error_record` is where it may report a bad index.
    #[inline]
    pub fn argument(&self, param: Param, arguments: &Arguments, error_record: u64) -> u64 {
        let (operands, scalar) =
            (&self.space.operands, |at: usize| arguments.scalars[self.scalars[at]]);
        match param {
            Param::Address { operand } => arguments.address(&operands[operand]),
            Param::Stride { operand, axis } => operands[operand].strides[axis].cast_unsigned(),
            Param::ExtraStride { operand } => operands[operand].extra.stride().cast_unsigned(),
            Param::Setting { operand, index } => arguments.settings(&operands[operand])[index],
            Param::Scalar(at) => scalar(at),
            Param::Inverse(at, dtype) => INVERSE.function(dtype).call(&[scalar(at)]),
            Param::ErrorRecord => error_record,
            Param::Count(count) => self.count(count).into(),
            Param::Wide(count) => self.config.grid.value_of(count) as u64,
            Param::Multiplier(count) => Divisor::new(self.count(count)).multiplier.into(),
            Param::Shift(count) => Divisor::new(self.count(count)).shift.into(),
        }
    }

    fn count(&self, count: Count) -> u32 {
        let value = match count {
            Count::AxisSize(axis) => self.space.sizes[axis],
            Count::Own(_) => self.config.grid.value_of(count),
        };
        u32::try_from(value).expect("a launch has fewer than 2^31 elements")
    }
}
