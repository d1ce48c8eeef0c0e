//! Running expressions. Every way in comes to an `invocation`, which finds its plan in the `cache`.

mod assign;
mod cache;
pub(crate) mod each;
pub(crate) mod eval;
pub(crate) mod explain;
pub(crate) mod invocation;
pub(crate) mod program;
pub(crate) mod update;
mod verify;
