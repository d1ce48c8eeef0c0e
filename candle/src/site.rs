//! The device on which a call works, as both libraries see it.

use candle_core::backend::BackendDevice;
use candle_core::cpu_backend::CpuDevice;
use candle_core::{CpuStorage, CudaStorage, DType, Error, Result, Shape, Storage, Tensor, bail};
use stridewise::Device;

#[cfg(feature = "cuda")]
use crate::cuda::Queue;
use crate::vector::{Vector, vector};

/// What must be kept until the work on a vector is queued.
#[cfg(feature = "cuda")]
pub type Guard<'a> = Option<candle_core::cuda::cudarc::driver::SyncOnDrop<'a>>;
#[cfg(not(feature = "cuda"))]
pub type Guard<'a> = Option<&'a ()>;

/// A storage to write. candle lends an in-place operation only the variant, not the `Storage`.
pub enum Writable<'a> {
    Cpu(&'a mut CpuStorage),
    Cuda(#[cfg_attr(not(feature = "cuda"), expect(dead_code))] &'a mut CudaStorage),
}

impl<'a> From<&'a mut Storage> for Writable<'a> {
    fn from(storage: &'a mut Storage) -> Self {
        match storage {
            Storage::Cpu(storage) => Self::Cpu(storage),
            Storage::Cuda(storage) => Self::Cuda(storage),
            Storage::Metal(_) => unreachable!("no site allocates it"),
        }
    }
}

pub enum Site {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda(candle_core::CudaDevice, Queue),
}

impl Site {
    /// The device of `tensors`, which the call `name` was given.
    pub fn of(name: &'static str, tensors: &[&Tensor]) -> Result<Self> {
        let Some(device) = tensors.first().map(|first| first.device()) else {
            bail!("{name}: the list is empty, so it has no device")
        };
        if let Some(other) = tensors.iter().find(|other| !other.device().same_device(device)) {
            let (lhs, rhs) = (device.location(), other.device().location());
            return Err(Error::DeviceMismatchBinaryOp { lhs, rhs, op: name });
        }
        Self::on(device)
    }

    pub fn on(device: &candle_core::Device) -> Result<Self> {
        match device {
            candle_core::Device::Cpu => Ok(Self::Cpu),
            #[cfg(feature = "cuda")]
            candle_core::Device::Cuda(gpu) => Ok(Self::Cuda(gpu.clone(), Queue::of(gpu)?)),
            _ => {
                bail!("{device:?} is not the CPU, nor a GPU under stridewise-candle's cuda feature")
            }
        }
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Cpu => Device::cpu(),
            #[cfg(feature = "cuda")]
            Self::Cuda(_, queue) => queue.device.clone(),
        }
    }

    /// Room for a contiguous tensor, whose values are to be written or never read.
    pub fn allocate(&self, shape: &Shape, dtype: DType) -> Result<Storage> {
        Ok(match self {
            Self::Cpu => Storage::Cpu(CpuDevice.zeros_impl(shape, dtype)?),
            #[cfg(feature = "cuda")]
            // SAFETY: any bits are a value of these dtypes, and the host holds no reference to them.
            Self::Cuda(gpu, _) => Storage::Cuda(unsafe { gpu.alloc_uninit(shape, dtype)? }),
        })
    }

    pub fn read<'a>(&'a self, storage: &'a Storage) -> Result<(Vector, Guard<'a>)> {
        match (self, storage) {
            (Self::Cpu, Storage::Cpu(storage)) => vector!(CpuStorage, storage, |values| {
                (values.as_ptr().expose_provenance() as u64, None)
            }),
            #[cfg(feature = "cuda")]
            (Self::Cuda(_, queue), Storage::Cuda(storage)) => {
                queue.read(storage).map(|(vector, guard)| (vector, Some(guard)))
            }
            _ => bail!("a tensor's storage is not on its device"),
        }
    }

    pub fn write<'a>(&'a self, storage: Writable<'a>) -> Result<(Vector, Guard<'a>)> {
        match (self, storage) {
            (Self::Cpu, Writable::Cpu(storage)) => vector!(CpuStorage, storage, |values| {
                (values.as_mut_ptr().expose_provenance() as u64, None)
            }),
            #[cfg(feature = "cuda")]
            (Self::Cuda(_, queue), Writable::Cuda(storage)) => {
                queue.write(storage).map(|(vector, guard)| (vector, Some(guard)))
            }
            _ => bail!("a tensor's storage is not on its device"),
        }
    }
}
