//! Running expressions, and moving their results.

mod assign;
mod display;
pub(crate) mod eval;
pub(crate) mod lower;
pub(crate) mod pinned;
pub(crate) mod program;
mod transfer;
pub(crate) mod update;
