//! Host memory for copies that the host does not wait for.

use std::fmt;
use std::marker::PhantomData;

use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, checked_len};
use crate::base::memory::pointer_to;
use crate::device::Device;
use crate::device::event::Event;
use crate::device::region::Region;
use crate::device::storage::{self, Storage};
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::{View, ViewMut};

/// Page-locked host memory. Copies to and from it are queued like kernels, and its elements are
/// handed out only once they are done. For the CPU it is ordinary memory.
///
/// ```
/// # use stridewise::{DType, Device, PinnedBuffer, Tensor};
/// let device = Device::best();
/// let mut staging = PinnedBuffer::<f32>::new(3, &device)?;
/// let mut x = Tensor::zeros([3], DType::F32, &device)?;
///
/// staging.as_mut_slice()?.copy_from_slice(&[1.0, 2.0, 3.0]);
/// staging.copy_to(&mut x)?;
/// x.update(|x| x * 2.0)?;
/// staging.copy_from(&x)?;
/// assert_eq!(staging.as_slice()?, [2.0, 4.0, 6.0]); // the only wait after the first line
/// # Ok::<(), stridewise::Error>(())
/// ```
pub struct PinnedBuffer<T> {
    storage: Storage,
    len: usize,
    /// The end of the latest copy. Each copy comes after the one before.
    pending: Option<Event>,
    elements: PhantomData<T>,
}

impl<T: Element> PinnedBuffer<T> {
    /// `len` zeros. They are pinned if `device` is a GPU, and then serve every GPU.
    pub fn new(len: usize, device: &Device) -> Result<Self> {
        let bytes = checked_len(&[len])? * size_of::<T>();
        let storage = Storage::pinned(bytes, device)?;
        // SAFETY: the storage is new host memory of this size.
        unsafe { pointer_to(storage.address()).write_bytes(0, bytes) };
        Ok(Self { storage, len, pending: None, elements: PhantomData })
    }

    /// Waits for queued copies, and gives the elements.
    pub fn as_slice(&self) -> Result<&[T]> {
        // SAFETY: the elements are valid, and no copy can start while they are borrowed.
        Ok(unsafe { std::slice::from_raw_parts(self.settled()?, self.len) })
    }

    /// Waits for queued copies, and gives the elements to be written.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        // SAFETY: as in `as_slice`, with an exclusive borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.settled()?, self.len) })
    }

    fn settled(&self) -> Result<*mut T> {
        self.pending.as_ref().map_or(Ok(()), Event::synchronize)?;
        Ok(pointer_to(self.storage.address()).cast())
    }

    /// Queues a copy of this buffer, taken in row-major order, into `target`.
    pub fn copy_to<'a>(&mut self, target: impl Into<ViewMut<'a>>) -> Result<()> {
        let mut target = target.into();
        self.check("copy_to", &target.region)?;
        if target.is_row_major() {
            return self.queue(target.device(), self.storage.address(), target.address());
        }
        let mut packed =
            Tensor::uninitialised(Layout::row_major(target.shape())?, T::DTYPE, target.device())?;
        self.copy_to(packed.view_mut())?;
        target.assign(packed)
    }

    /// Queues a copy of `source`, in row-major order, into this buffer.
    pub fn copy_from<'a>(&mut self, source: impl Into<View<'a>>) -> Result<()> {
        let source = source.into();
        self.check("copy_from", &source.region)?;
        if source.is_row_major() {
            return self.queue(source.device(), source.address(), self.storage.address());
        }
        self.copy_from(Expr::from(source).eval_row_major()?.view())
    }

    fn check(&self, call: &str, Region { device, dtype, layout, .. }: &Region) -> Result<()> {
        let (own, len, shape) = (T::DTYPE, self.len, &layout.shape);
        ensure!(*dtype == own, DType, "{call}: the buffer holds {own}, but the tensor {dtype}");
        ensure!(
            layout.len() == len,
            Shape,
            "{call}: the buffer's {len} elements do not fill shape {shape:?}"
        );
        device.check_can_copy()
    }

    fn queue(&mut self, device: &Device, from: u64, to: u64) -> Result<()> {
        self.pending.as_ref().map_or(Ok(()), |event| device.wait(event))?;
        // SAFETY: one side is a dense view of this length, which its device keeps in order. The
        // other is this buffer, which is not used or freed before the event below.
        unsafe { storage::queue_copy(device, from, to, self.len * size_of::<T>())? };
        self.pending = Some(device.record().inspect_err(|_| _ = device.synchronize())?);
        Ok(())
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        let _ = self.pending.as_ref().map(Event::wait);
    }
}

impl<T: Element> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PinnedBuffer({} [{}])", T::DTYPE, self.len)
    }
}
