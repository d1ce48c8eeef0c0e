//! Running expressions, and moving their results.

mod assign;
mod display;
pub(crate) mod eval;
mod habits;
mod indices;
mod jobs;
pub(crate) mod join;
pub(crate) mod lower;
mod pad;
pub(crate) mod pinned;
mod plan;
pub(crate) mod program;
mod script;
mod steps;
mod tape;
mod transfer;
pub(crate) mod update;
mod verify;
mod weave;
