//! A generator whose state is in a GPU's memory, so that a CUDA graph can advance it.

use stridewise_kernels::dtype::DType;

use super::generator::Generator;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::expr::Expr;
use crate::expr::key::{Key, KeyKind};
use crate::run::update::update_all;
use crate::tensor::Tensor;
use crate::tensor::view::ViewMut;

/// A [`Generator`] for random fills in a CUDA graph. Each replay takes the next keys, and so has the
/// values that the same calls would have without a graph. Made by [`Generator::to_device`].
///
/// Keep it alive for as long as a graph that took a key from it, as you do that graph's tensors.
///
/// ```
/// # use stridewise::{Device, Generator};
/// let mut on_host = Generator::new(42);
/// let mut on_device = on_host.to_device(&Device::best())?;
/// assert_eq!(on_device.next_key()?, on_host.next_key());
/// assert_eq!(on_device.to_host()?, on_host);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceGenerator {
    /// The seed, and the number of keys taken.
    state: Tensor,
    /// A copy of `state` on the host, until a graph can change it unseen.
    known: Option<Generator>,
}

impl Generator {
    /// A generator on `device` that goes on from this one's state. Waits for the device.
    pub fn to_device(&self, device: &Device) -> Result<DeviceGenerator> {
        let state = Tensor::from_slice(&[self.seed, self.position], [2], device)?;
        Ok(DeviceGenerator { state, known: Some(self.clone()) })
    }
}

impl DeviceGenerator {
    /// Takes the next key. One that is taken during a capture of this generator's device changes with
    /// every replay of that graph, and later calls on that GPU see its latest value.
    ///
    /// Once it has been captured, a key that is taken outside a capture waits for the device.
    pub fn next_key(&mut self) -> Result<Key> {
        let (device, step) = (self.state.device().clone(), Expr::offsets(Layout::row_major(&[2])?));
        let Some((context, address)) = device.cell_for_capture()? else {
            let mut next = self.to_host()?;
            self.state.update(|state| state + step)?;
            let key = next.next_key();
            self.known = self.known.take().and(Some(next));
            return Ok(key);
        };
        // SAFETY: the cell has two words, lasts as long as the device's context, and is new.
        let cell = unsafe { ViewMut::from_raw_parts(address, DType::U64, [2], [1], &device)? };
        update_all((cell, &mut self.state), |(_, state)| (state.clone(), state + step))?;
        self.known = None;
        Ok(Key(KeyKind::Device { context, address }))
    }

    /// The state after all the work queued so far, as for saving it. Once this generator has been
    /// captured, that waits for the device.
    pub fn to_host(&self) -> Result<Generator> {
        let read =
            || self.state.to_vec().map(|state| Generator { seed: state[0], position: state[1] });
        self.known.clone().map_or_else(read, Ok)
    }
}
