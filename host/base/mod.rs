//! What needs no device: errors, elements, layouts and host memory.

pub(crate) mod compose;
pub(crate) mod element;
pub(crate) mod error;
pub(crate) mod fp8;
pub(crate) mod hashed;
pub(crate) mod integer;
pub(crate) mod layout;
pub(crate) mod list;
pub(crate) mod memo;
pub(crate) mod memory;
pub(crate) mod method;
