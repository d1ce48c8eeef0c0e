//! Reductions and row programs.

mod order;
mod shapes;
