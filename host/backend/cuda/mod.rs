//! The NVIDIA driver: contexts, streams, memory and compiled kernels.

mod cache;
mod context;
mod driver;
mod event;
mod memory;
mod stream;

pub(crate) use self::context::device_count;
pub(crate) use self::event::Event;
pub(crate) use self::memory::{Buffer, Pinned};
pub(crate) use self::stream::Stream;
