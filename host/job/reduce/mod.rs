//! Jobs that reduce their rows: how states merge, and how long rows are cut into passes.

pub(crate) mod extract;
pub(crate) mod op;
pub(crate) mod passes;
pub(crate) mod rows;
mod stages;
pub(crate) mod wide;
