//! Adds a launch of a whole kernel to a plan.

use smallvec::smallvec;
use stridewise_kernels::simt::{Argument, Arguments, WholeKernel};

use super::ir::kernel::{Arg, Count, Param};
use super::kernels::Grid;
use super::kernels::whole::{BlockSize, WholePlan};
use super::key::{KernelKey, KernelPlan, SharedKey};
use super::launch::Config;
use crate::base::layout::Layout;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::operand::{Buffer, ExtraAxis, Operand};
use crate::job::plan::{Launch, PlanBuilder};

/// Consecutive elements, of which there is at least one. The simulator allows no access outside them.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub buffer: Buffer,
    pub address: u64,
    pub width: usize,
    pub len: usize,
}

impl Array {
    /// The `len` elements from the operand's first one on.
    pub fn of(&Operand { buffer, address, width, .. }: &Operand, len: usize) -> Self {
        Self { buffer, address, width, len }
    }

    pub fn temporary(plan: &mut PlanBuilder<Config>, width: usize, len: usize) -> Self {
        let layout = Layout { shape: smallvec![len], strides: smallvec![1], offset: 0 };
        Self::of(&plan.temporaries.add(width, &layout), len)
    }

    /// As an operand of a launch with one axis, along which it does not move.
    fn operand(self) -> Operand {
        let Self { buffer, address, width, len } = self;
        let extra = ExtraAxis::Table { last: len - 1, stride: width as i64 };
        Operand { buffer, address, width, strides: smallvec![0], settings: [0; 3], extra }
    }
}

/// Where an `Address` argument comes from.
#[derive(Clone, Copy)]
pub(super) enum Address {
    Null,
    Read(Array),
    /// The kernel may read it too.
    Written(Array),
    /// Where a bad index is reported.
    ErrorRecord,
    /// No address, but a number of 64 bits that is given at launch.
    Wide(u64),
}

/// Where a `Number` argument comes from.
#[derive(Clone, Copy)]
pub(super) enum Number {
    /// Written into the PTX, so that the driver's compiler folds it. Each value makes a new kernel.
    Fixed(u32),
    /// Given at launch. It must fit a u32.
    Given(usize),
}

pub(super) struct WholeLaunch {
    pub kernel: &'static WholeKernel,
    pub blocks: usize,
    pub block: BlockSize,
    /// What `explain` calls it, and the elements that it reports.
    pub strategy: &'static str,
    pub elements: usize,
}

impl WholeLaunch {
    /// `arguments` is the kernel's own struct.
    pub fn add(self, plan: &mut PlanBuilder<Config>, arguments: impl Arguments<Address, Number>) {
        let Self { kernel, blocks, block, strategy, elements } = self;
        let arguments = Vec::from_iter(arguments.in_order());
        let is_written = |one: &&_| matches!(one, Argument::Address(Address::Written(_)));
        let written = arguments.iter().filter(is_written).count();
        let (mut outputs, mut inputs, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut args, mut params) = (Vec::new(), Vec::new());
        let mut param = |param| {
            params.push(param);
            Arg::Param(params.len() - 1)
        };
        for argument in arguments {
            args.push(match argument {
                Argument::Address(Address::Null) => Arg::Constant(0),
                Argument::Address(Address::Read(array)) => {
                    inputs.push(array.operand());
                    param(Param::Address { operand: written + inputs.len() - 1 })
                }
                Argument::Address(Address::Written(array)) => {
                    outputs.push(array.operand());
                    param(Param::Address { operand: outputs.len() - 1 })
                }
                Argument::Address(Address::ErrorRecord) => param(Param::ErrorRecord),
                Argument::Address(Address::Wide(value)) => {
                    let count = Count::Own(counts.len() as u8);
                    counts.push((count, value as usize));
                    param(Param::Wide(count))
                }
                Argument::Number(Number::Fixed(value)) => Arg::Constant(value.into()),
                Argument::Number(Number::Given(value)) => {
                    let count = Count::Own(counts.len() as u8);
                    counts.push((count, value));
                    param(Param::Count(count))
                }
            });
        }
        let graph = Graph::without_steps(outputs.len(), inputs.len());
        let own = KernelPlan::Whole(Box::new(WholePlan { kernel, block, strategy, args, params }));
        let key = SharedKey::new(KernelKey { graph, plan: own });
        let config = Config { key, grid: Grid::new(blocks, block.threads, counts) };
        let space = IterSpace { sizes: smallvec![elements], operands: [outputs, inputs].concat() };
        plan.launches.push(Launch { config, space, scalars: Vec::new() });
    }
}
