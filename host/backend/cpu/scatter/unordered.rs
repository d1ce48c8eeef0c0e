//! Scatters whose result does not depend on the order: each value goes straight into its target.

use std::ops::{Add, Range};

use stridewise_kernels::scatter::rules::Rule;

use super::indices::Indices;
use super::tasks::{Table, filled, share_out, tasks_for, with_wide_vectors};
use crate::backend::cpu::threads;
use crate::base::error::Result;
use crate::base::memory::reserve;

/// With this many values for each target, a thread may have a table of its own.
const VALUES_FOR_EACH_TARGET: usize = 8;

/// `values` has the shape `[indices, inner]`.
pub(super) fn reduce<R: Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    let merge = |a, b| R::finish(R::merge(R::start(a), R::start(b)), 1);
    let task = |positions, targets: Range<usize>, table: Table<'_, R::Value>| {
        let (first, table) = (targets.start, filled(table, R::of_nothing()));
        if inner == 1 {
            return indices.for_each(positions, targets, move |position, target| {
                table[target - first] = merge(table[target - first], values[position]);
            });
        }
        with_wide_vectors(
            #[inline(always)]
            move || {
                indices.for_each(
                    positions,
                    targets,
                    #[inline(always)]
                    move |position, target| {
                        let slots = table[(target - first) * inner..][..inner].iter_mut();
                        for (slot, &value) in slots.zip(&values[position * inner..][..inner]) {
                            *slot = merge(*slot, value);
                        }
                    },
                )
            },
        )
    };
    Accumulator { size: indices.size(), task: &task, merge: &merge }.run(indices.len, result)
}

/// How many indices name each target.
pub(super) fn count<T>(indices: Indices, result: Table<'_, T>) -> Result<()>
where
    T: Copy + Send + Sync + From<bool> + Add<Output = T>,
{
    let task = |positions, targets: Range<usize>, table: Table<'_, T>| {
        let (first, table) = (targets.start, filled(table, false.into()));
        indices.for_each(positions, targets, move |_, target| {
            // SAFETY: the table has an element for each of the targets.
            let slot = unsafe { table.get_unchecked_mut(target - first) };
            *slot = *slot + true.into();
        })
    };
    Accumulator { size: indices.size(), task: &task, merge: &T::add }.run(indices.len, result)
}

struct Accumulator<'a, T, Task> {
    size: usize,
    /// Fills a table from the indices at some positions, for some targets.
    task: &'a Task,
    merge: &'a (dyn Fn(T, T) -> T + Sync),
}

impl<T, Task> Accumulator<'_, T, Task>
where
    T: Copy + Send + Sync,
    Task: Fn(Range<usize>, Range<usize>, Table<'_, T>) -> Result<()> + Sync,
{
    fn run(&self, len: usize, table: Table<'_, T>) -> Result<()> {
        let tasks = tasks_for((len + self.size) * (table.len() / self.size));
        self.divide(0..len, table, tasks)
    }

    /// Where there are many more values than targets, each thread takes some of the values. Otherwise each
    /// reads all the indices, and takes some of the targets.
    fn divide(&self, positions: Range<usize>, table: Table<'_, T>, tasks: usize) -> Result<()> {
        if tasks == 1 || positions.len() < VALUES_FOR_EACH_TARGET * self.size {
            let task =
                |targets, table: Table<'_, T>| (self.task)(positions.clone(), targets, table);
            return share_out(0..self.size, table, tasks, &task);
        }
        let (cut, len) = (positions.start + positions.len() * (tasks / 2) / tasks, table.len());
        let mut memory = reserve(len)?;
        let own = &mut memory.spare_capacity_mut()[..len];
        let (early, late) = threads::join(
            || self.divide(positions.start..cut, table, tasks / 2),
            || self.divide(cut..positions.end, own, tasks.div_ceil(2)),
        );
        early.and(late)?;
        // SAFETY: both tables have been filled.
        let (table, own) = unsafe { (table.assume_init_mut(), own.assume_init_mut()) };
        table.iter_mut().zip(own).for_each(|(a, b)| *a = (self.merge)(*a, *b));
        Ok(())
    }
}
