//! Whole tensors: copying, checking and printing them.

mod display;
mod indices;
pub(crate) mod pinned;
mod transfer;
