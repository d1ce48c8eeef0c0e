//! Whole tensors: copying, joining, checking and printing them.

mod display;
mod indices;
pub(crate) mod join;
mod pad;
pub(crate) mod pinned;
mod transfer;
mod weave;
