//! The launches of a job, kept so that they can be made again with other addresses and values.

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::{Chip, Gpu, Launch, Launcher, SharedRecipe};
use crate::base::error::Result;
use crate::job::{Action, Filling, Job, passes};

/// A recording holds all its scratch memory at once. Beside more, planning takes no time anyway.
const MAX_SCRATCH_BYTES: usize = 64 << 20;
const SCRATCH_ALIGNMENT: usize = 256;

pub(crate) struct Recording {
    /// Their scalars are places among the job's, and addresses in scratch memory are offsets.
    launches: Vec<(SharedRecipe, Launch<'static>)>,
    /// Those of the job's operands.
    addresses: Vec<u64>,
    scratch_bytes: usize,
}

struct Recorder<'a, L> {
    launcher: &'a L,
    launches: RefCell<Vec<(SharedRecipe, Launch<'static>)>>,
    scratch_bytes: Cell<usize>,
    /// Whether the launches would depend on the state of the stream.
    is_void: Cell<bool>,
}

impl<L: Launcher> Launcher for Recorder<'_, L> {
    type Scratch = ();

    const WINDOW: usize = L::WINDOW;
    const COST_OF_A_TABLE: usize = L::COST_OF_A_TABLE;

    fn chip(&self) -> Chip {
        self.launcher.chip()
    }

    fn has_free_scratch(&self) -> bool {
        self.is_void.set(true);
        false
    }

    fn scratch(&self, bytes: usize) -> Result<((), u64)> {
        let start = self.scratch_bytes.get();
        self.scratch_bytes.set(start.saturating_add(bytes.next_multiple_of(SCRATCH_ALIGNMENT)));
        Ok(((), start as u64))
    }

    unsafe fn launch(&self, recipe: &SharedRecipe, launch: Launch<'_>, _: Action) -> Result<()> {
        let kept = launch.over((*launch.walk).clone(), launch.scalars.to_vec().into());
        self.launches.borrow_mut().push((self.launcher.interned(recipe), kept));
        Ok(())
    }
}

impl Recording {
    /// None for a large job that is better planned in each run.
    pub fn new(launcher: &impl Launcher, mut job: Job) -> Option<Self> {
        let addresses = job.operands.iter().map(|operand| operand.address).collect();
        job.scalars = (0..job.scalars.len() as u64).collect();
        for (place, operand) in (0..).zip(&mut job.operands) {
            operand.ancestor = Some(place);
        }
        let (launches, scratch_bytes, is_void) = Default::default();
        let recorder = Recorder { launcher, launches, scratch_bytes, is_void };
        // SAFETY: the recorder launches nothing.
        unsafe { passes::run(&Gpu(&recorder, Action::CompileOnly), job).ok()? };
        let (launches, scratch_bytes) = (recorder.launches.take(), recorder.scratch_bytes.get());
        let is_kept = !recorder.is_void.get() && scratch_bytes <= MAX_SCRATCH_BYTES;
        is_kept.then_some(Self { launches, addresses, scratch_bytes })
    }

    /// # Safety
    /// The filling must make the recorded job [sound](Job), and keep each address's place within its
    /// sector.
    pub unsafe fn replay(
        &self,
        launcher: &impl Launcher,
        filling: &Filling,
        action: Action,
    ) -> Result<()> {
        let scratch = (self.scratch_bytes > 0).then(|| launcher.scratch(self.scratch_bytes));
        let scratch = scratch.transpose()?;
        for (recipe, launch) in &self.launches {
            let mut walk = (*launch.walk).clone();
            for operand in &mut walk.operands {
                let shift = match operand.ancestor.map(|place| place as usize) {
                    Some(place) => {
                        let address;
                        (address, operand.settings) = filling.operands[place];
                        address.wrapping_sub(self.addresses[place])
                    }
                    None => scratch.as_ref().map_or(0, |scratch| scratch.1),
                };
                operand.address = operand.address.wrapping_add(shift);
            }
            let scalars: SmallVec<[u64; 32]> =
                launch.scalars.iter().map(|&place| filling.scalars[place as usize]).collect();
            // SAFETY: no choice depends on more of an address than the caller has kept.
            unsafe { launcher.launch(recipe, launch.over(walk, scalars[..].into()), action)? };
        }
        Ok(())
    }
}
