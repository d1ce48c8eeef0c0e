//! Plans a list of jobs for a device, and runs the plan.

use super::storage::Storage;
use super::{Backend, Device};
use crate::backend::cpu::{self, Cpu};
#[cfg(any(feature = "cuda", feature = "simulator"))]
use crate::backend::gpu::{self, DeviceProperties, batch::for_each_batch};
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

    fn for_cpu(&self) -> &Plan<cpu::Pass> {
        match self {
            Self::Cpu(plan) => plan,
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(_) => unreachable!("the plan is another device's"),
        }
    }

    /// For each kernel that a run takes: what it does, and over how many elements.
    pub fn kernels(&self) -> Result<Vec<(&dyn Describe, usize)>> {
        let mut kernels = Vec::<(&dyn Describe, usize)>::new();
        match self {
            Self::Cpu(plan) => {
                plan.launches.iter().for_each(|one| kernels.push((&one.config, one.space.len())))
            }
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            Self::Gpu(plan) => for_each_batch(&[(plan, &[Arguments::default()])], |batch| {
                kernels.push((&batch[0].0.config, batch.iter().map(|one| one.0.space.len()).sum()));
                Ok(())
            })?,
        }
        Ok(kernels)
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

    /// Runs each plan once with each of its arguments. All scratch memory is taken first, so that running
    /// out of it leaves the outputs as they were.
    ///
    /// # Safety
    /// The plans must be for this device's processor. The arguments' tensors must be laid out and
    /// aligned as those that their plan was made for, and make each of its jobs
    /// [sound](crate::job::Job). No run may touch what another writes.
    pub(crate) unsafe fn execute(
        &self,
        plans: &mut [(&DevicePlan, &mut [Arguments])],
        action: Action,
    ) -> Result<()> {
        // The CPU does one run after another, so they can all use the same scratch memory.
        let (is_shared, mut bytes) = (self.0 == Backend::Cpu, 0usize);
        for (plan, runs) in plans.iter_mut().filter(|_| action == Action::Run) {
            for arguments in runs.iter_mut() {
                let start = if is_shared { 0 } else { bytes };
                bytes = bytes.max(start.saturating_add(plan.scratch_bytes()));
                arguments.scratch = start as u64;
            }
        }
        let scratch = (bytes > 0).then(|| Storage::scratch(bytes, self)).transpose()?;
        if let Some(scratch) = &scratch {
            let runs = plans.iter_mut().flat_map(|(_, runs)| runs.iter_mut());
            runs.for_each(|arguments| arguments.scratch += scratch.address());
        }
        // SAFETY: the caller vouches for the tensors, and the scratch memory outlasts the launches.
        unsafe {
            match &self.0 {
                Backend::Cpu if action == Action::CompileOnly => Ok(()),
                Backend::Cpu => plans.iter().try_for_each(|(plan, runs)| {
                    let launches = &plan.for_cpu().launches;
                    runs.iter()
                        .try_for_each(|own| launches.iter().try_for_each(|one| cpu::run(one, own)))
                }),
                #[cfg(feature = "cuda")]
                Backend::Cuda(stream) => stream.run(&for_gpu(plans), action),
                // A GPU runs a batch in no promised order, so the simulator takes the least expected.
                #[cfg(feature = "simulator")]
                Backend::Simulator => for_each_batch(&for_gpu(plans), |batch| {
                    batch
                        .iter()
                        .rev()
                        .try_for_each(|(one, own)| gpu::simulator::run(one, own, action))
                }),
            }
        }
    }
}

#[cfg(any(feature = "cuda", feature = "simulator"))]
fn for_gpu<'a>(
    plans: &'a [(&DevicePlan, &mut [Arguments])],
) -> smallvec::SmallVec<[(&'a Plan<gpu::Config>, &'a [Arguments]); 1]> {
    let own = |(plan, runs): &'a (&DevicePlan, &mut [Arguments])| match plan {
        DevicePlan::Gpu(plan) => (plan, &**runs),
        DevicePlan::Cpu(_) => unreachable!("the plan is another device's"),
    };
    plans.iter().map(own).collect()
}
