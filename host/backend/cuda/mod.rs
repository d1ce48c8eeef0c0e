//! The NVIDIA driver: contexts, streams, memory and compiled kernels.

mod cache;
mod capture;
mod cells;
mod compile;
mod context;
mod driver;
mod event;
mod gpu;
mod launch;
#[cfg(has_loader)]
mod loader;
mod lock;
mod memory;
mod pending;
mod reclaim;
mod run;
mod spare;
mod stream;

pub(crate) use self::event::Event;
pub(crate) use self::gpu::{device_count, supported_ordinals};
pub(crate) use self::memory::{Buffer, Pinned};
pub(crate) use self::stream::Stream;
