//! How scatters share out their work and their results among threads.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::backend::cpu::simd::widely;
use crate::backend::cpu::threads::{self, TASK_WORK};
use crate::base::error::Result;

/// Memory for the results of some targets.
pub(super) type Table<'a, T> = &'a mut [MaybeUninit<T>];

/// How many threads `work` elements are worth.
pub(super) fn tasks_for(work: usize) -> usize {
    if work < 2 * TASK_WORK { 1 } else { threads::count().min(work / TASK_WORK) }
}

pub(super) fn filled<T: Copy>(table: Table<'_, T>, value: T) -> &mut [T] {
    table.fill(MaybeUninit::new(value));
    // SAFETY: every element has just been written.
    unsafe { table.assume_init_mut() }
}

/// Calls `task` on at most `tasks` ranges of the `rows` of `table`. There must be some rows.
pub(super) fn share_out<T: Send>(
    rows: Range<usize>,
    table: Table<'_, T>,
    tasks: usize,
    task: &(impl Fn(Range<usize>, Table<'_, T>) -> Result<()> + Sync),
) -> Result<()> {
    let tasks = tasks.min(rows.len());
    if tasks == 1 {
        return task(rows, table);
    }
    let cut = rows.start + rows.len() * (tasks / 2) / tasks;
    let (low, high) = table.split_at_mut(table.len() / rows.len() * (cut - rows.start));
    let (low, high) = threads::join(
        || share_out(rows.start..cut, low, tasks / 2, task),
        || share_out(cut..rows.end, high, tasks.div_ceil(2), task),
    );
    low.and(high)
}

/// [`widely`], for work that may fail. All that it calls for each row must be inlined.
#[inline(always)]
pub(super) fn with_wide_vectors(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    widely(
        #[inline(always)]
        || outcome = work(),
    );
    outcome
}
