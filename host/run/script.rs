//! The jobs of a call, kept for later ones whose operands are laid out alike.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::jobs::{Jobs, Planned};
use super::lower::{Bindings, Home};
use super::tape::Tape;
use crate::base::error::Result;
use crate::base::memory::SECTOR_BYTES;
use crate::device::Device;
use crate::device::kept::KeptJob;
use crate::device::region::Region;
use crate::device::storage::Storage;
use crate::job::{Action, Filling};

/// Scripts kept for each program, and for each thread's other calls. One more starts them again.
pub(super) const CAPACITY: usize = 256;

/// All that planning takes from the operands.
pub(super) type Layouts = SmallVec<[isize; 128]>;

pub(super) fn layouts_of(bindings: Bindings<'_>) -> Layouts {
    let mut layouts = Layouts::new();
    bindings
        .inputs
        .iter()
        .chain(bindings.outputs)
        .for_each(|region| describe(region, &mut layouts));
    layouts
}

pub(super) fn describe(region: &Region, layouts: &mut Layouts) {
    // The CPU plans for its addresses in each run.
    let is_recorded = region.device != Device::cpu();
    let in_sector = if is_recorded { region.address() % SECTOR_BYTES as u64 } else { u64::MAX };
    let layout = &region.layout;
    layouts.extend_from_slice(&[region.dtype as _, in_sector as _, layout.rank() as _]);
    layouts.extend(layout.shape.iter().map(|size| size.cast_signed()));
    layouts.extend_from_slice(&layout.strides);
}

#[derive(Default)]
pub(super) struct Scripts(RwLock<FxHashMap<Box<[isize]>, Arc<Script>>>);

impl Scripts {
    pub fn get(&self, layouts: &Layouts) -> Option<Arc<Script>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&layouts[..]).cloned()
    }

    /// Keeps the jobs, unless they hold only for the values that the slots have now.
    pub fn keep(&self, layouts: &Layouts, jobs: &Jobs<'_>) {
        if jobs.list.iter().any(|planned| planned.tape.is_particular) {
            return;
        }
        let script = Arc::new(Script::new(jobs, &[]));
        let mut scripts = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if scripts.len() == CAPACITY {
            scripts.clear();
        }
        scripts.insert(layouts[..].into(), script);
    }
}

impl fmt::Debug for Scripts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scripts").finish_non_exhaustive()
    }
}

pub(super) struct Script {
    parts: Vec<Part>,
    /// The bytes of each temporary.
    temporaries: Vec<usize>,
}

struct Part {
    kept: KeptJob,
    homes: Vec<Home>,
    tape: Tape,
}

impl Script {
    /// Tensors of the expression itself that start where one of `inputs` does become that input.
    pub fn new(jobs: &Jobs<'_>, inputs: &[&Region]) -> Self {
        let part = |Planned { job, homes, tape, .. }: &Planned<'_>| {
            let mut homes = homes.to_vec();
            for (place, input) in (job.graph.outputs.len()..).zip(&job.graph.inputs) {
                let starts_there = |own: &&Region| own.address() == job.operands[place].address;
                if homes[place] == Home::Fixed && input.is_memory() {
                    homes[place] =
                        inputs.iter().position(starts_there).map_or(Home::Fixed, Home::Input);
                }
            }
            Part { kept: KeptJob::new(job.clone()), homes, tape: tape.clone() }
        };
        let temporaries = jobs.temporaries.iter().flatten().map(|(_, region)| region.bytes());
        Self { parts: jobs.list.iter().map(part).collect(), temporaries: temporaries.collect() }
    }

    /// Says whether it ran. It does not if the slots' values need other jobs, or an error.
    ///
    /// # Safety
    /// The bindings must have the script's layouts. Their outputs must come from mutable views and
    /// their inputs from views, all of `device` and still borrowed.
    pub unsafe fn run(
        &self,
        bindings: Bindings<'_>,
        device: &Device,
        action: Action,
    ) -> Result<bool> {
        let temporaries = self.temporaries.iter().map(|&bytes| Storage::scratch(bytes, device));
        let temporaries = temporaries.collect::<Result<Vec<_>>>()?;
        let mut fillings = SmallVec::<[Filling; 2]>::new();
        for part in &self.parts {
            let Some(filling) = part.filling(bindings, &temporaries) else { return Ok(false) };
            fillings.push(filling);
        }
        for (Part { kept, .. }, filling) in self.parts.iter().zip(&fillings) {
            if !kept.job.shape.contains(&0) {
                // SAFETY: the caller vouches for the bindings. Temporaries are new, and start a sector.
                unsafe { kept.run(device, filling, action)? };
            }
        }
        Ok(true)
    }
}

impl Part {
    fn filling(&self, bindings: Bindings<'_>, temporaries: &[Storage]) -> Option<Filling> {
        let job = &self.kept.job;
        let mut filling = Filling { scalars: job.scalars[..].into(), operands: SmallVec::new() };
        self.tape.replay(bindings.scalars, bindings.integers, &mut filling.scalars)?;
        for (operand, &home) in job.operands.iter().zip(&self.homes) {
            let (mut address, mut settings) = (operand.address, operand.settings);
            match home {
                Home::Fixed => {}
                Home::Input(place) => address = bindings.inputs[place].address(),
                Home::Output(place) => address = bindings.outputs[place].address(),
                Home::Temporary(number) => address = temporaries[number].address(),
                Home::Key(draw) => {
                    settings = draw.filled(bindings.ticket, bindings.keys).settings()?
                }
            }
            filling.operands.push((address, settings));
        }
        Some(filling)
    }
}
