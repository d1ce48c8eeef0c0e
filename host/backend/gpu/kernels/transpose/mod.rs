//! The kernel for a map whose inputs lie across its output in memory.
//!
//! It sees the points as a matrix: x goes along the output's nearest axes, and y along those of the
//! transposed inputs. A block takes one tile. It copies those inputs into shared memory in runs along
//! y, and after a barrier computes in runs along x. With 4 threads, and vectors of 2 elements:
//!
//! ```text
//!    copy, along y      compute, along x
//!    x ->               x ->
//! y  0 2 0 2         y  0 0 1 1
//! |  0 2 0 2         |  2 2 3 3
//! v  1 3 1 3         v  0 0 1 1
//!    1 3 1 3            2 2 3 3
//! ```

mod args;
mod choose;
mod emit;
mod plan;
mod shared;

pub(crate) use self::args::launch;
pub(crate) use self::choose::choose;
pub(crate) use self::emit::emit;
pub(crate) use self::plan::TransposePlan;
