//! The kernel that reduces rows, and runs the steps before and after on the same registers.
//!
//! A block takes one chunk of a few rows. A *group* is the threads that share the same rows: see
//! `layout` for the ways to arrange them. They merge their states within each thread, then between
//! the lanes of a warp by shuffles, and then between warps through shared memory. Every thread of the
//! group gets the result.

mod args;
mod choose;
mod emit;
mod group;
mod layout;
mod liveness;
mod mapping;
mod memory;
mod plan;
mod shifted;
#[cfg(test)]
mod tests;
mod thread;

pub(crate) use self::args::launch;
pub(crate) use self::choose::{for_chunks, for_rows};
pub(crate) use self::emit::emit;
pub(crate) use self::layout::ThreadLayout;
pub(crate) use self::plan::ReducePlan;
pub(super) use self::thread::{Tree, constant};
