//! Reductions and row programs.

mod accuracy;
mod edges;
mod faults;
mod fusion;
mod in_place;
mod interleaved;
mod many;
mod nested;
mod order;
mod range;
mod reference;
mod refusals;
pub mod samples;
pub mod shapes;
pub mod table;
mod whole_range;
mod written_rows;
