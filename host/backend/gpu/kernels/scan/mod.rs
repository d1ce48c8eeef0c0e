//! The kernel that scans rows, and runs the steps before and after on the same registers.
//!
//! A block takes one chunk of a few rows, or all their chunks in turn. A *group* is the threads that
//! share the same rows: see `layout`. Each level of the scan is one bit of an element's index, so a
//! total comes from the same thread, from another lane by a shuffle, from another warp through shared
//! memory, or from an earlier chunk as a carry.

mod args;
mod choose;
mod emit;
mod layout;
mod levels;
mod mapping;
mod plan;

pub(crate) use self::args::launch;
pub(crate) use self::choose::choose;
pub(crate) use self::emit::emit;
pub(crate) use self::layout::ScanLayout;
pub(crate) use self::plan::ScanPlan;
