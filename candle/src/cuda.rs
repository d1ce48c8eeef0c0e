//! candle's GPUs and their memory.

use std::sync::{Arc, Mutex};

use candle_core::cuda::cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};
use candle_core::cuda::{CudaStorage, CudaStorageSlice};
use candle_core::{CudaDevice, Error, Result};
use stridewise::Device;

use crate::support::lock;
use crate::vector::{Vector, vector};

/// A stream of candle's, and the same as a device of ours.
#[derive(Clone)]
pub struct Queue {
    /// It comes first, to be dropped before the stream.
    pub device: Device,
    stream: Arc<CudaStream>,
}

impl Queue {
    pub fn of(device: &CudaDevice) -> Result<Self> {
        static KNOWN: Mutex<Vec<Queue>> = Mutex::new(Vec::new());
        let (stream, mut known) = (device.cuda_stream(), lock(&KNOWN));
        if let Some(queue) = known.iter().find(|queue| Arc::ptr_eq(&queue.stream, &stream)) {
            return Ok(queue.clone());
        }
        known.retain(|queue| Arc::strong_count(&queue.stream) > 1);
        // Once the GPU is open, its kernels outlast any one of candle's devices.
        Device::cuda(stream.context().ordinal()).map_err(Error::wrap)?;
        let (context, raw) = (stream.context().cu_ctx().cast(), stream.cu_stream().cast());
        // SAFETY: the queue holds the stream, and that its context. The device owns no tensor, so
        // each thread's work on candle's is ordered as candle's own is.
        let device = unsafe { stridewise::cuda::device_from_raw(context, raw) };
        let queue = Self { device: device.map_err(Error::wrap)?, stream };
        known.push(queue.clone());
        Ok(queue)
    }

    /// The guard tells other streams when our work is done, so it must outlive the launch.
    pub fn read<'a>(&'a self, storage: &'a CudaStorage) -> Result<(Vector, SyncOnDrop<'a>)> {
        vector!(CudaStorageSlice, &storage.slice, |values| values.device_ptr(&self.stream))
    }

    /// As [`read`](Self::read).
    pub fn write<'a>(&'a self, storage: &'a mut CudaStorage) -> Result<(Vector, SyncOnDrop<'a>)> {
        vector!(CudaStorageSlice, &mut storage.slice, |values| values.device_ptr_mut(&self.stream))
    }
}
