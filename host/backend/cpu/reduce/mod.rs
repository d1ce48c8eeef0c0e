//! Runs a job that reduces rows: `split` cuts it into blocks, `rows` runs one, and `tree` merges.

mod guards;
mod rows;
mod split;
mod tree;

pub(super) use self::split::{chunk, run, takes_whole_rows};
