//! Scatters whose result does not depend on the order: each value goes straight into its target.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use stridewise_kernels::scatter::rules::Rule;

use super::indices::Indices;
use crate::backend::cpu::threads::{self, TASK_WORK};
use crate::base::error::Result;
use crate::base::memory::reserve;

/// Memory for the results of some targets.
pub(super) type Table<'a, T> = &'a mut [MaybeUninit<T>];

/// How many threads `work` elements are worth.
pub(super) fn tasks_for(work: usize) -> usize {
    if work < 2 * TASK_WORK { 1 } else { threads::count().min(work / TASK_WORK) }
}

pub(super) fn filled<T: Copy>(table: Table<'_, T>, value: T) -> &mut [T] {
    table.fill(MaybeUninit::new(value));
    // SAFETY: every element has just been written.
    unsafe { written(table) }
}

/// # Safety
/// Every element must have been written.
unsafe fn written<T>(table: Table<'_, T>) -> &mut [T] {
    // SAFETY: as the caller vouches.
    unsafe { &mut *(std::ptr::from_mut(table) as *mut [T]) }
}

/// `values` has the shape `[outer, indices, inner]`.
pub(super) fn reduce<R: Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    let outer = values.len() / (indices.len * inner);
    if outer > 1 {
        let (values_a, values_b) = values.split_at(values.len() / outer * (outer / 2));
        let (result_a, result_b) = result.split_at_mut(result.len() / outer * (outer / 2));
        let mut first = || reduce::<R>(indices, values_a, inner, result_a);
        let mut second = || reduce::<R>(indices, values_b, inner, result_b);
        if tasks_for(values.len()) == 1 {
            return first().and_then(|()| second());
        }
        let (first, second) = threads::join(first, second);
        return first.and(second);
    }
    let merge = |a, b| R::finish(R::merge(R::start(a), R::start(b)), 1);
    let value = |at: usize| values[at];
    Accumulator { indices, inner, nothing: R::of_nothing(), value, merge }.run(result)
}

/// How many indices name each target.
pub(super) fn count<T>(indices: Indices, result: Table<'_, T>) -> Result<()>
where
    T: Copy + Send + Sync + From<bool> + Add<Output = T>,
{
    let (nothing, value) = (false.into(), |_| true.into());
    Accumulator { indices, inner: 1, nothing, value, merge: T::add }.run(result)
}

struct Accumulator<T, Value, Merge> {
    indices: Indices,
    /// The elements of each target.
    inner: usize,
    nothing: T,
    /// By the element's row-major index.
    value: Value,
    merge: Merge,
}

impl<T, Value, Merge> Accumulator<T, Value, Merge>
where
    T: Copy + Send + Sync,
    Value: Fn(usize) -> T + Sync,
    Merge: Fn(T, T) -> T + Sync,
{
    fn run(&self, table: Table<'_, T>) -> Result<()> {
        let tasks = tasks_for(self.indices.len * self.inner + table.len());
        self.divide(0..self.indices.len, 0..self.indices.size(), table, tasks)
    }

    /// Where there are many more values than targets, each thread takes some of the values into a table
    /// of its own. Otherwise each reads all the indices, and takes some of the targets.
    fn divide(
        &self,
        positions: Range<usize>,
        targets: Range<usize>,
        table: Table<'_, T>,
        tasks: usize,
    ) -> Result<()> {
        const VALUES_FOR_EACH_TARGET: usize = 8;
        if tasks == 1 || targets.is_empty() {
            return self.task(positions, targets, filled(table, self.nothing));
        }
        let (few, more) = (tasks / 2, tasks.div_ceil(2));
        let halves = |range: &Range<usize>| {
            let cut = range.start + range.len() * few / tasks;
            (range.start..cut, cut..range.end)
        };
        if positions.len() >= VALUES_FOR_EACH_TARGET * targets.len() {
            let ((early, late), len) = (halves(&positions), table.len());
            let mut memory = reserve(len)?;
            let own = &mut memory.spare_capacity_mut()[..len];
            let (early, late) = threads::join(
                || self.divide(early, targets.clone(), table, few),
                || self.divide(late, targets.clone(), own, more),
            );
            early.and(late)?;
            // SAFETY: both tables have been filled.
            let (table, own) = unsafe { (written(table), written(own)) };
            table.iter_mut().zip(own).for_each(|(a, b)| *a = (self.merge)(*a, *b));
            return Ok(());
        }
        let (low, high) = halves(&targets);
        let (table_a, table_b) = table.split_at_mut(low.len() * self.inner);
        let (low, high) = threads::join(
            || self.divide(positions.clone(), low, table_a, few),
            || self.divide(positions.clone(), high, table_b, more),
        );
        low.and(high)
    }

    fn task(&self, positions: Range<usize>, targets: Range<usize>, table: &mut [T]) -> Result<()> {
        let (first, inner) = (targets.start, self.inner);
        let add = |slot: &mut T, at| *slot = (self.merge)(*slot, (self.value)(at));
        if inner == 1 {
            self.indices.for_each(positions, targets, |at, to| add(&mut table[to - first], at))
        } else {
            self.indices.for_each(positions, targets, |at, to| {
                let row = &mut table[(to - first) * inner..][..inner];
                row.iter_mut().zip(at * inner..).for_each(|(slot, at)| add(slot, at));
            })
        }
    }
}
