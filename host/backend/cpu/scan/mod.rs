//! Runs a job that scans rows. `split` cuts it into blocks, and `levels` scans each: by a loop of
//! `direct` if there is one, and else level by level with `merge`.

mod direct;
mod levels;
mod merge;
mod split;
mod tile;

pub(super) use self::split::{chunk, run};
