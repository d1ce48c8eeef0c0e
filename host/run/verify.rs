//! The verifying mode: each call of a GPU is repeated on the CPU, and the results compared.

use std::rc::Rc;
use std::slice;
use std::sync::LazyLock;

use super::cache::{self, Planned};
use crate::base::element::Scalar;
use crate::base::error::{Result, error};
use crate::base::layout::Layout;
use crate::base::memory::{HostBuffer, address_of, pointer_to};
use crate::device::plan::DevicePlan;
use crate::device::region::Region;
use crate::device::{Device, storage};
use crate::job::Action;
use crate::job::graph::KeyIn;
use crate::job::operand::Buffer;
use crate::job::plan::Arguments;
use crate::schedule::call::{Call, Input, Output, TensorType};

static IS_ON: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("STRIDEWISE_VERIFY").is_some_and(|value| !value.is_empty() && value != "0")
});

/// A region of a device, as it was when it was copied to the host.
struct Snapshot {
    _memory: HostBuffer,
    region: Region,
}

/// A call as the CPU will repeat it, on copies of what the device had before it.
pub(super) struct Repeat<'a> {
    /// The outputs, then the inputs.
    regions: Vec<&'a Region>,
    copies: Vec<Snapshot>,
    planned: Rc<Planned>,
    arguments: Arguments,
}

pub(super) fn is_wanted(device: &Device, action: Action) -> Result<bool> {
    // During a capture nothing runs yet.
    Ok(*IS_ON && action == Action::Run && *device != Device::cpu() && !device.is_capturing()?)
}

impl<'a> Repeat<'a> {
    /// `regions` are the call's outputs, then its inputs.
    ///
    /// # Safety
    /// The regions, and the keys that are in memory, must be live memory of one device.
    #[cold]
    pub unsafe fn before(
        name: &str,
        call: &Call,
        regions: Vec<&'a Region>,
        scalars: &[Scalar],
        keys: &[[u64; 2]],
    ) -> Result<Box<Self>> {
        let (device, cpu, outputs) = (&regions[0].device, Device::cpu(), call.outputs.len());
        let type_of = |region: &&Region| TensorType {
            dtype: region.dtype,
            layout: Layout { offset: 0, ..region.layout.clone() },
        };
        let repeat = Call {
            signature: call.signature.clone(),
            outputs: regions[..outputs].iter().map(type_of).map(Output::Existing).collect(),
            inputs: regions[outputs..].iter().map(type_of).map(Input::Tensor).collect(),
            keys: call.keys.iter().map(|_| KeyIn::Arguments).collect(),
            processor: cpu.processor(),
        };
        let (planned, scalars) = cache::plan(name, &repeat, scalars)?;
        // SAFETY: the caller vouches for the device's memory. The repeat has a copy of each region.
        unsafe {
            let copies =
                regions.iter().map(|region| Snapshot::of(region)).collect::<Result<Vec<_>>>()?;
            let tensors = copies.iter().map(|copy| copy.region.address()).collect();
            let mut arguments = Arguments { tensors, scalars, keys: keys.into(), scratch: 0 };
            for (key, _) in
                arguments.keys.iter_mut().zip(&call.keys).filter(|key| *key.1 == KeyIn::Memory)
            {
                storage::copy(
                    (device, key[0]),
                    (&cpu, address_of(key.as_mut_ptr())),
                    size_of_val(key),
                )?;
            }
            Ok(Box::new(Self { regions, copies, planned, arguments }))
        }
    }

    /// Waits for the device to end the call, and compares its outputs with the CPU's.
    ///
    /// # Safety
    /// The regions must still be live.
    #[cold]
    pub unsafe fn compare(self: Box<Self>) -> Result<()> {
        let Self { regions, copies, planned, mut arguments } = *self;
        let (device, outputs) = (&regions[0].device, planned.outputs.len());
        device.synchronize()?;
        // SAFETY: the caller vouches for the device's memory. The repeat has a copy of each region.
        unsafe {
            Device::cpu()
                .execute(&mut [(&planned.plan, slice::from_mut(&mut arguments))], Action::Run)?;
            for (output, (region, expected)) in
                regions.iter().zip(&copies).enumerate().take(outputs)
            {
                let found = Snapshot::of(region)?;
                let pair = |index| [&found, expected].map(|copy| copy.element(index));
                let differ =
                    |[a, b]: [Scalar; 2]| a != b && !(a.to_f64().is_nan() && b.to_f64().is_nan());
                if let Some(index) = (0..region.layout.len()).find(|&index| differ(pair(index))) {
                    let [found, expected] =
                        pair(index).map(|one| format!("{one} ({:#x})", one.word));
                    return Err(error!(
                        Driver,
                        "verification failed on {}: element {:?} is {found}, but the CPU gives {expected}, in {}",
                        device.description(),
                        region.layout.indices_at(index),
                        steps_of(output, &planned.plan, &arguments.scalars)
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// Copies all the memory that the region spans. No kernel takes part, since none is trusted.
    ///
    /// # Safety
    /// The region must be live.
    unsafe fn of(region: &Region) -> Result<Self> {
        let extent = if region.bytes() == 0 { 0..0 } else { region.extent() };
        let (bytes, cpu) = ((extent.end - extent.start) as usize, Device::cpu());
        let memory = HostBuffer::new(bytes)?;
        // SAFETY: a region lies in one allocation, and the buffer is new.
        unsafe { storage::copy((&region.device, extent.start), (&cpu, memory.address()), bytes)? };
        let origin = memory.address().wrapping_add(region.origin.wrapping_sub(extent.start));
        Ok(Self { _memory: memory, region: Region { device: cpu, origin, ..region.clone() } })
    }

    /// # Safety
    /// The region must have an element with this row-major index.
    unsafe fn element(&self, index: usize) -> Scalar {
        let Region { origin, dtype, ref layout, .. } = self.region;
        let mut bytes = [0; 8];
        let address =
            origin.wrapping_add_signed(layout.offset_at(index) as i64 * dtype.size() as i64);
        // SAFETY: the copy holds the element.
        unsafe { pointer_to(address).copy_to(bytes.as_mut_ptr(), dtype.size()) };
        Scalar { dtype, word: u64::from_le_bytes(bytes) }
    }
}

/// The last steps that lead to an output.
fn steps_of(output: usize, plan: &DevicePlan, words: &[u64]) -> String {
    let listing = plan.launches().into_iter().find_map(|(launch, space, scalars)| {
        let graph = launch.graph();
        let mut outputs = graph.outputs.iter().zip(&space.operands);
        let (&result, _) = outputs.find(|(_, operand)| operand.buffer == Buffer::Tensor(output))?;
        Some(graph.listing(result, |scalar| words[scalars[scalar]]))
    });
    listing.unwrap_or_default()
}
