//! Where tensors live and kernels run.

pub(crate) mod event;
pub(crate) mod plan;
pub(crate) mod region;
pub(crate) mod storage;

use std::fmt;
#[cfg(feature = "cuda")]
use std::sync::Arc;

#[cfg(feature = "cuda")]
use crate::backend::cuda;
use crate::base::error::{Error, Result, error};

/// The CPU, or one stream of one GPU. Clones are the same device.
///
/// Work on a GPU is queued: a call returns before its kernel has run, and the stream keeps every
/// later use in order. All operands of an expression must be on one device.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Device(pub(crate) Backend);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Backend {
    #[default]
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda(Arc<cuda::Stream>),
    #[cfg(feature = "simulator")]
    Simulator,
}

impl Device {
    /// The host's processors. Work runs on the current `rayon` pool and is done when a call returns.
    pub fn cpu() -> Self {
        Self(Backend::Cpu)
    }

    /// The GPU with this ordinal, in its primary context. Every call gives the same stream.
    ///
    /// Fails if the `cuda` feature is off, the driver does not start, or there is no such GPU, or it is
    /// too old or cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "cuda")]
        return Ok(Self(Backend::Cuda(cuda::Stream::default_for(ordinal)?)));
        #[cfg(not(feature = "cuda"))]
        Err(error!(
            Device,
            "cuda:{ordinal} is not available: stridewise was built without its `cuda` feature"
        ))
    }

    /// The first GPU that opens, else the CPU.
    pub fn best() -> Self {
        #[cfg(feature = "cuda")]
        if let Some(gpu) = cuda::supported_ordinals().find_map(|ordinal| Self::cuda(ordinal).ok()) {
            return gpu;
        }
        Self::cpu()
    }

    /// The number of GPUs that are new enough for [`cuda`](Self::cuda): 0 without the feature or a
    /// driver. Ordinals are the driver's, so an older GPU leaves a gap in them.
    pub fn cuda_count() -> usize {
        #[cfg(feature = "cuda")]
        return cuda::supported_ordinals().count();
        #[cfg(not(feature = "cuda"))]
        0
    }

    /// A device for a new stream of the same GPU, whose work may overlap this one's. Tensors pass
    /// between the two by [`Tensor::move_to`](crate::Tensor::move_to). The CPU has only
    /// one stream, so there this is the same device.
    pub fn new_stream(&self) -> Result<Self> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Ok(Self(Backend::Cuda(stream.sibling()?))),
            _ => Ok(self.clone()),
        }
    }

    /// Runs the GPU's kernels on the host, checking every access. For this project's tests only.
    #[cfg(feature = "simulator")]
    #[doc(hidden)]
    pub fn simulator() -> Self {
        Self(Backend::Simulator)
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        #[cfg(feature = "cuda")]
        return self.stream().is_some();
        #[cfg(not(feature = "cuda"))]
        false
    }

    /// The GPU's product name, or `"cpu"`.
    pub fn name(&self) -> String {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.context.name().to_owned(),
            _ => self.to_string(),
        }
    }

    /// Waits until all queued work is done. Fails if that work met an index out of range, as does any
    /// call that waits.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.synchronize().and_then(|()| stream.take_error()),
            _ => Ok(()),
        }
    }

    /// Waits for all the devices that share this one's context, and gives the memory of their
    /// dropped tensors back to the driver. Until then it is kept for new tensors, and other
    /// libraries cannot have it. A stream that is being captured into a graph is not waited for.
    pub fn release_unused_memory(&self) -> Result<()> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => {
                stream.context.release_unused_memory().and_then(|()| stream.take_error())
            }
            _ => Ok(()),
        }
    }

    /// The device's name, and for a GPU its driver.
    pub(crate) fn description(&self) -> String {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.context.description(),
            _ => self.to_string(),
        }
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.is_capturing(),
            _ => Ok(false),
        }
    }

    /// Fails during a graph capture, whose replays would copy when nothing guards the other side.
    pub(crate) fn check_can_copy(&self) -> Result<()> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.refuse_capture("a copy to or from another device"),
            _ => Ok(()),
        }
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn stream(&self) -> Option<&Arc<cuda::Stream>> {
        match &self.0 {
            Backend::Cuda(stream) => Some(stream),
            _ => None,
        }
    }

    /// A number that no other GPU context has had.
    pub(crate) fn context_number(&self) -> Option<u64> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => Some(stream.context.number),
            _ => None,
        }
    }

    /// During a capture: the context's number, and the address of two new words that last as long as it.
    pub(crate) fn cell_for_capture(&self) -> Result<Option<(u64, u64)>> {
        match &self.0 {
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) if stream.is_capturing()? => {
                Ok(Some((stream.context.number, stream.context.key_cell()?)))
            }
            _ => Ok(None),
        }
    }
}

/// Parses `cpu`, `cuda` or `cuda:N`, and opens that device.
impl std::str::FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(Self::cpu()),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(ordinal))) => Self::cuda(ordinal),
            _ => Err(error!(Device, "{text:?} is not cpu, cuda or cuda:N")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Cpu => formatter.write_str("cpu"),
            #[cfg(feature = "cuda")]
            Backend::Cuda(stream) => stream.fmt(formatter),
            #[cfg(feature = "simulator")]
            Backend::Simulator => formatter.write_str("simulator"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
