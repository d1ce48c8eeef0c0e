//! Runs a job that reduces rows: `order` rearranges its steps, `split` cuts it into blocks, `rows` runs
//! one, and `tree` merges.

mod guards;
mod order;
mod rows;
mod split;
mod tree;

pub(super) use self::split::{chunk, run, takes_whole_rows};
