//! The kernel that visits the points in the output's order.
//!
//! Most blocks give each thread a few vectors, and check no bounds. The last blocks take the head,
//! which comes before the output's first aligned vector, and the tail, one element for each thread.
//! With 3 threads, and 2 vectors of 4 elements for each:
//!
//! ```text
//!           head | block 0                       | block 1                       | tail
//! thread    0 1  | 0000 1111 2222 0000 1111 2222 | 0000 1111 2222 0000 1111 2222 | 2 0 1
//! ```

mod args;
mod emit;
mod plan;

pub(crate) use self::args::launch;
pub(crate) use self::emit::emit;
pub(crate) use self::plan::{MapPlan, choose};
