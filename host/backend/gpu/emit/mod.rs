//! The code that all kinds of kernel emit: loads, stores and the graph's arithmetic.

pub(super) mod elementwise;
pub(super) mod eval;
pub(super) mod global;
pub(super) mod realigned;
#[cfg(test)]
mod tests;
pub(super) mod words;
