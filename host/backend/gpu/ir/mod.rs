//! The form in which a kernel is put together: a loop, and straight-line calls for its bodies.

pub(super) mod builder;
pub(crate) mod kernel;
pub(super) mod reorder;
#[cfg(test)]
mod tests;
