//! Runs a job that scans rows: `split` cuts it into blocks, `levels` says what to merge in each, and
//! `merge` does that.

mod levels;
mod merge;
mod split;

pub(super) use self::split::{chunk, run};
