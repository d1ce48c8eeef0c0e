//! Plans a list of jobs for a device, and runs the plan.

use super::storage::Storage;
use super::{Backend, Device};
use crate::backend::cpu::{self, Cpu};
#[cfg(any(feature = "cuda", feature = "simulator"))]
use crate::backend::gpu::{self, DeviceProperties};
use crate::base::error::Result;
use crate::job::backend::Backend as _;
use crate::job::cost::Costs;
use crate::job::iter_space::IterSpace;
use crate::job::plan::{Arguments, Describe, Launch, Plan, Temporaries};
use crate::job::planner;
use crate::job::{Action, AnyJob};

/// All that plans depend on of a device.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Processor {
    Cpu(Cpu),
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    Gpu(DeviceProperties),
}

/// A plan for one processor. It holds no device, so that it can outlive a caller's context.
pub(crate) enum DevicePlan {
    Cpu(Plan<cpu::Pass>),
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    Gpu(Plan<gpu::Config>),
}

impl Processor {
    pub fn costs(self) -> Costs {
        match self {
            Self::Cpu(cpu) => cpu.costs(),
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(properties) => properties.costs(),
        }
    }

    pub fn plan(self, jobs: Vec<AnyJob>, temporaries: Temporaries) -> Result<DevicePlan> {
        match self {
            Self::Cpu(cpu) => planner::plan(&cpu, jobs, temporaries).map(DevicePlan::Cpu),
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(properties) => {
                planner::plan(&properties, jobs, temporaries).map(DevicePlan::Gpu)
            }
        }
    }
}

impl DevicePlan {
    pub fn scratch_bytes(&self) -> usize {
        match self {
            Self::Cpu(plan) => plan.scratch_bytes,
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(plan) => plan.scratch_bytes,
        }
    }

    /// The launches, in the form that every back end shares.
    pub fn launches(&self) -> Vec<(&dyn Describe, &IterSpace, &[usize])> {
        fn erase<Config: Describe>(one: &Launch<Config>) -> (&dyn Describe, &IterSpace, &[usize]) {
            (&one.config, &one.space, &one.scalars)
        }
        match self {
            Self::Cpu(plan) => plan.launches.iter().map(erase).collect(),
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(plan) => plan.launches.iter().map(erase).collect(),
        }
    }
}

impl Device {
    pub(crate) fn processor(&self) -> Processor {
        match &self.0 {
            Backend::Cpu => Processor::Cpu(Cpu::current()),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Processor::Gpu(stream.properties()),
            #[cfg(feature = "simulator")]
            Backend::Simulator => Processor::Gpu(gpu::simulator::PROPERTIES),
        }
    }

    /// All scratch memory is taken first, so that running out of it leaves the outputs as they were.
    ///
    /// # Safety
    /// The plan must be one for this device's processor. The arguments' tensors must be laid out and
    /// aligned as those that it was made for, and make each of its jobs [sound](crate::job::Job).
    pub(crate) unsafe fn execute(
        &self,
        plan: &DevicePlan,
        arguments: &mut Arguments,
        action: Action,
    ) -> Result<()> {
        let bytes = if action == Action::Run { plan.scratch_bytes() } else { 0 };
        let scratch = (bytes > 0).then(|| Storage::scratch(bytes, self)).transpose()?;
        arguments.scratch = scratch.as_ref().map_or(0, Storage::address);
        // SAFETY: the caller vouches for the tensors, and the scratch memory outlasts the launches.
        unsafe {
            match (plan, &self.0) {
                (DevicePlan::Cpu(_), _) if action == Action::CompileOnly => Ok(()),
                (DevicePlan::Cpu(plan), _) => {
                    plan.launches.iter().try_for_each(|launch| cpu::run(launch, arguments))
                }
                #[cfg(feature = "cuda")]
                (DevicePlan::Gpu(plan), Backend::Cuda(stream)) => {
                    stream.run(&plan.launches, arguments, action)
                }
                #[cfg(feature = "simulator")]
                (DevicePlan::Gpu(plan), Backend::Simulator) => {
                    let run = |launch| gpu::simulator::run(launch, arguments, action);
                    plan.launches.iter().try_for_each(run)
                }
                #[cfg(any(feature = "cuda", feature = "simulator"))]
                (DevicePlan::Gpu(_), Backend::Cpu) => unreachable!("the plan is another device's"),
            }
        }
    }
}
