//! One call: what its plan depends on, and the tensors, scalars and keys that it runs with.

use std::rc::Rc;
use std::sync::Arc;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::cache::{self, Planned};
use super::verify::{self, Repeat};
use crate::base::element::Scalar;
use crate::base::error::{Error, Result, ensure, error};
use crate::base::hashed::Hashed;
use crate::base::layout::Layout;
use crate::base::memory::SECTOR_BYTES;
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
use crate::expr::key::{Key, KeyKind, Scope};
use crate::expr::node::{Binding, Node, Slot, same_device};
use crate::expr::signature::Signature;
use crate::job::Action;
use crate::job::graph::KeyIn;
use crate::job::plan::Arguments;
use crate::schedule::call::{Call, Input, Output, TensorType};
use crate::tensor::Tensor;

/// What the slots of one update or program stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlotValues<'a> {
    pub scope: Option<Scope>,
    pub inputs: &'a [&'a Region],
    pub scalars: &'a [f64],
    pub integers: &'a [i64],
    pub keys: &'a [Key],
    /// Empty for a call that makes its outputs.
    pub outputs: &'a [&'a Region],
}

pub(crate) struct Invocation<'a> {
    /// What errors call it.
    name: &'a str,
    device: &'a Device,
    call: Call,
    outputs: &'a [&'a Region],
    inputs: SmallVec<[&'a Region; 8]>,
    scalars: SmallVec<[Scalar; 8]>,
    keys: SmallVec<[[u64; 2]; 2]>,
}

impl<'a> Invocation<'a> {
    /// Writes `values` to the outputs of `slots`, or else to tensors that are `new`.
    #[inline(always)]
    pub fn of(
        name: &'a str,
        values: &'a [Expr<'_>],
        slots: SlotValues<'a>,
        new: Output,
        device: &'a Device,
    ) -> Result<Self> {
        let mut roots = SmallVec::<[_; 4]>::new();
        for value in values {
            roots.push(value.node()?);
        }
        let mut devices = roots.iter().filter_map(|root| root.device.as_ref());
        devices.try_for_each(|own| same_device(name, device, own))?;
        let (signature, leaves) = Signature::new(&roots);
        Self::new(name, Hashed::new(signature), leaves, slots, new, device)
    }

    /// `leaves` must be those of the signature, and their tensors on `device`.
    #[inline(always)]
    pub fn new(
        name: &'a str,
        signature: Hashed<Signature>,
        leaves: impl IntoIterator<Item = &'a Arc<Node>>,
        slots: SlotValues<'a>,
        new: Output,
        device: &'a Device,
    ) -> Result<Self> {
        let mut regions = slots.outputs.iter().chain(slots.inputs);
        regions.try_for_each(|region| same_device(name, device, &region.device))?;
        let count = signature.roots.len();
        let mut invocation = Self {
            name,
            device,
            call: Call {
                signature,
                outputs: SmallVec::new(),
                inputs: SmallVec::new(),
                keys: SmallVec::new(),
                processor: device.processor(),
            },
            outputs: slots.outputs,
            inputs: SmallVec::new(),
            scalars: SmallVec::new(),
            keys: SmallVec::new(),
        };
        for at in 0..count {
            let existing = slots.outputs.get(at).map(|output| Output::Existing(type_of(output)));
            invocation.call.outputs.push(existing.unwrap_or_else(|| new.clone()));
        }
        leaves.into_iter().try_for_each(|leaf| invocation.bind(leaf, &slots))?;
        Ok(invocation)
    }

    fn bind(&mut self, leaf: &'a Node, slots: &SlotValues<'a>) -> Result<()> {
        let mut tensor = |region, input| {
            self.inputs.push(region);
            self.call.inputs.push(input);
        };
        match leaf.binding {
            Some(Binding::Memory { ref region, .. }) => {
                tensor(region, Input::Tensor(type_of(region)))
            }
            Some(Binding::Word(word)) => self.scalars.push(Scalar { dtype: leaf.dtype, word }),
            Some(Binding::Key(Key(KeyKind::Slot(scope, key)))) if Some(scope) == slots.scope => {
                self.bind_key(slots.keys[key])?
            }
            Some(Binding::Key(key)) => self.bind_key(key)?,
            Some(Binding::Slot(scope, slot)) if Some(scope) == slots.scope => match slot {
                Slot::Input(own) => {
                    tensor(slots.inputs[own], Input::Tensor(type_of(slots.inputs[own])))
                }
                Slot::Output(own) => tensor(slots.outputs[own], Input::Output(own)),
                Slot::Scalar(own) => self.scalars.push(Scalar::new(slots.scalars[own])),
                Slot::Integer(own) => self.scalars.push(Scalar::new(slots.integers[own])),
            },
            Some(Binding::Slot(..) | Binding::Parameter(_)) | None => return Err(stray_slot()),
        }
        Ok(())
    }

    fn bind_key(&mut self, Key(kind): Key) -> Result<()> {
        let (words, key_in) = match kind {
            KeyKind::Host { seed, position } => ([seed, position], KeyIn::Arguments),
            KeyKind::Device { context, address } => {
                let Self { name, device, .. } = self;
                ensure!(
                    device.context_number() == Some(context),
                    Device,
                    "{name}: the key was taken in the graph of another GPU or context than {device}"
                );
                ([address, 0], KeyIn::Memory)
            }
            KeyKind::Slot(..) => return Err(stray_slot()),
        };
        self.keys.push(words);
        self.call.keys.push(key_in);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn plan(&self) -> Result<(Rc<Planned>, SmallVec<[u64; 16]>)> {
        cache::plan(self.name, &self.call, &self.scalars)
    }

    /// Gives the tensors that the call makes.
    ///
    /// # Safety
    /// The outputs must come from mutable views, and all that the call reads must still be borrowed.
    pub unsafe fn run(&self, action: Action) -> Result<SmallVec<[Tensor; 1]>> {
        let (planned, mut arguments) = self.prepare(action)?;
        let mut new = SmallVec::<[Tensor; 1]>::new();
        for (dtype, layout) in &planned.outputs[self.outputs.len()..] {
            new.push(Tensor::uninitialised(layout.clone(), *dtype, self.device)?);
        }
        let regions = new.iter().map(|tensor| &tensor.region).chain(self.regions());
        regions.clone().for_each(|region| arguments.tensors.push(start_of(region)));
        // SAFETY: the plan was made for these layouts and alignments, which are all in `self.call`.
        // It writes only the outputs, which the caller vouches for, as for the inputs.
        unsafe {
            let repeat = verify::is_wanted(self.device, action)?.then(|| self.repeat(regions));
            let repeat = repeat.transpose()?;
            self.device.execute(&mut [(&planned.plan, slice::from_mut(&mut arguments))], action)?;
            repeat.map_or(Ok(()), |repeat| repeat.compare())?;
        }
        Ok(new)
    }

    /// Runs each call once for each of its groups. A group has the regions of the output slots and then
    /// of the input slots, and the call must have been made for the first.
    ///
    /// # Safety
    /// As for [`run`](Self::run), for every group. A call's groups must be laid out and aligned alike.
    pub unsafe fn run_for_each(device: &Device, calls: &[(Self, &[&[&'a Region]])]) -> Result<()> {
        let is_verified = verify::is_wanted(device, Action::Run)?;
        let (mut plans, mut repeats) = (Vec::new(), Vec::new());
        for (call, groups) in calls {
            let (planned, shared) = call.prepare(Action::Run)?;
            // Any other tensor is one that the expressions borrow, which is the same for every group.
            let place_of = |region| groups[0].iter().position(|&own| ptr::eq(own, region));
            let places = Vec::from_iter(call.regions().map(|region| (place_of(region), region)));
            let mut runs = vec![shared; groups.len()];
            for (group, arguments) in groups.iter().zip(&mut runs) {
                let regions = places.iter().map(|&(at, other)| at.map_or(other, |at| group[at]));
                arguments.tensors.extend(regions.clone().map(start_of));
                if is_verified {
                    // SAFETY: passed on from the caller.
                    repeats.push(unsafe { call.repeat(regions)? });
                }
            }
            plans.push((planned, runs));
        }
        let runs = plans.iter_mut().map(|(planned, runs)| (&planned.plan, &mut runs[..]));
        // SAFETY: each plan suits all its groups, and an output is shared with no other group.
        unsafe {
            device.execute(&mut Vec::from_iter(runs), Action::Run)?;
            repeats.into_iter().try_for_each(|repeat| repeat.compare())
        }
    }

    /// The plan, and its arguments but for the tensors.
    #[inline(always)]
    fn prepare(&self, action: Action) -> Result<(Rc<Planned>, Arguments)> {
        let Self { name, device, .. } = *self;
        let (planned, scalars) = self.plan()?;
        ensure!(
            action != Action::Run
                || !self.call.keys.contains(&KeyIn::Arguments)
                || !device.is_capturing()?,
            Device,
            "{name}: a random fill with a host key cannot be captured into a graph, whose every replay \
             would repeat its values; take the key from a DeviceGenerator during the capture"
        );
        Ok((
            planned,
            Arguments { scalars, keys: SmallVec::from_slice(&self.keys), ..Arguments::default() },
        ))
    }

    /// The outputs that exist, and then the inputs.
    fn regions(&self) -> impl Iterator<Item = &Region> + Clone {
        self.outputs.iter().chain(&self.inputs).copied()
    }

    /// # Safety
    /// `regions` must be live outputs and inputs for this call.
    unsafe fn repeat<'b>(
        &self,
        regions: impl Iterator<Item = &'b Region>,
    ) -> Result<Box<Repeat<'b>>> {
        // SAFETY: passed on from the caller, and a key's memory lasts as long as its context.
        unsafe {
            Repeat::before(self.name, &self.call, regions.collect(), &self.scalars, &self.keys)
        }
    }
}

/// How far a region's first element is into its sector. The CPU's plans do not depend on that.
pub(super) fn misalignment(region: &Region) -> u64 {
    if region.device == Device::cpu() { 0 } else { region.address() % SECTOR_BYTES as u64 }
}

/// The address from which a plan counts the region's operands.
fn start_of(region: &Region) -> u64 {
    region.address() - misalignment(region)
}

#[inline(always)]
fn type_of(region: &Region) -> TensorType {
    let offset = (misalignment(region) as usize / region.dtype.size()) as isize;
    TensorType { dtype: region.dtype, layout: Layout { offset, ..region.layout.clone() } }
}

fn stray_slot() -> Error {
    error!(
        Argument,
        "an update's argument or a program's slot was used outside that update or program"
    )
}

/// Writes `values` to the outputs of `slots`.
///
/// # Safety
/// As for [`Invocation::run`].
pub(crate) unsafe fn write(name: &str, values: &[Expr<'_>], slots: SlotValues<'_>) -> Result<()> {
    let Some(Region { device, .. }) = slots.outputs.first() else { return Ok(()) };
    // An invocation is large, so it is used where it lies.
    let invocation = Invocation::of(name, values, slots, Output::New, device);
    // SAFETY: the caller vouches for the outputs, and the expressions borrow their inputs.
    unsafe { invocation.as_ref().map_err(Error::clone)?.run(Action::Run).map(drop) }
}
