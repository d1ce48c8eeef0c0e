//! Ordered scatters into a table of any size. A counting sort brings each target's values together, as a
//! *run*, which is then reduced in the tree of a sum.

use std::array::from_fn;
use std::ops::Range;

use stridewise_kernels::scatter::rules::{Rule, tree};

use super::indices::Indices;
use super::tasks::{Table, filled, tasks_for};
use super::unordered::count;
use crate::backend::cpu::memory::nontemporal::prefetch;
use crate::backend::cpu::simd::widely;
use crate::backend::cpu::threads::{self, TASK_WORK};
use crate::base::error::Result;
use crate::base::memory::reserve;

/// Rows shorter than this are reduced a column at a time.
const SHORT_ROW: usize = 8;
/// The columns that are reduced together. Their partial results stay in the nearest cache.
const TILE: usize = 1024;
/// How many rows of the sorted order are fetched ahead, and the bytes at the start of each.
const ROWS_AHEAD: usize = 24;
const BYTES_AHEAD: usize = 512;

/// `values` has the shape `[outer, indices, inner]`.
pub(super) fn reduce<R: Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    // Sorting lone values themselves saves fetching each from afar.
    if values.len() == indices.len {
        let runs = Runs::new(indices, move |at| values[at])?;
        runs.divide(0, 1, result, &|first, result| {
            for (target, slot) in (first..).zip(result) {
                let run = &runs.items[runs.run(target)];
                slot.write(finished::<R, _>(run, |value| value));
            }
        });
        return Ok(());
    }
    let runs = Runs::new(indices, |at| at as u32)?;
    runs.divide(0, inner, result, &|first, result| {
        let mut stack = Vec::new();
        for (row, result) in (first..).zip(result.chunks_exact_mut(inner)) {
            let (outer, target) = (row / indices.size(), row % indices.size());
            let rows = Rows::<R> {
                values: &values[outer * indices.len * inner..],
                inner,
                order: &runs.items,
            };
            rows.reduce(runs.run(target), result, &mut stack);
        }
    });
    Ok(())
}

/// An item for each index that names a target, in the order of the targets and then of the indices.
struct Runs<T> {
    items: Vec<T>,
    /// Where each target's items end.
    ends: Vec<u32>,
}

impl<T: Copy + Send + Sync> Runs<T> {
    fn new(indices: Indices, item: impl Fn(usize) -> T + Copy + Sync) -> Result<Self> {
        let mut ends = reserve::<u32>(indices.size())?;
        count(indices, &mut ends.spare_capacity_mut()[..indices.size()])?;
        // SAFETY: every target has its count.
        unsafe { ends.set_len(indices.size()) };
        let len =
            ends.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start)) as usize;
        let mut items = reserve(len)?;
        place(indices, item, 0, &mut ends, &mut items.spare_capacity_mut()[..len], tasks_for(len))?;
        // SAFETY: each run has got as many items as were counted for it.
        unsafe { items.set_len(len) };
        Ok(Self { items, ends })
    }

    fn run(&self, target: usize) -> Range<usize> {
        let start = target.checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[target] as usize
    }

    /// Calls `task(first row, their results)` on parts of the rows from `first` on. The rows go through
    /// the targets once for each outer index.
    fn divide<V: Send>(
        &self,
        first: usize,
        inner: usize,
        result: Table<'_, V>,
        task: &(dyn Fn(usize, Table<'_, V>) + Sync),
    ) {
        let (rows, size) = (result.len() / inner, self.ends.len());
        let items_before = |row: usize| row / size * self.items.len() + self.run(row % size).start;
        let work = (rows + items_before(first + rows) - items_before(first)) * inner;
        if rows == 1 || tasks_for(work) == 1 {
            return task(first, result);
        }
        let (low, high) = result.split_at_mut(rows / 2 * inner);
        threads::join(
            || self.divide(first, inner, low, task),
            || self.divide(first + rows / 2, inner, high, task),
        );
    }
}

/// Writes the `items` of the targets from `first` on. Their `cursors` go from each run's start to its end.
fn place<T: Send>(
    indices: Indices,
    item: impl Fn(usize) -> T + Copy + Sync,
    first: usize,
    cursors: &mut [u32],
    items: Table<'_, T>,
    tasks: usize,
) -> Result<()> {
    let base = cursors[0] as usize;
    let cut = cursors
        .partition_point(|&start| start as usize - base <= items.len() / tasks * (tasks / 2));
    if tasks == 1 || cut == cursors.len() {
        return indices.for_each(
            0..indices.len,
            first..first + cursors.len(),
            move |at, target| {
                let cursor = &mut cursors[target - first];
                items[*cursor as usize - base].write(item(at));
                *cursor += 1;
            },
        );
    }
    let (low_items, high_items) = items.split_at_mut(cursors[cut] as usize - base);
    let (low, high) = cursors.split_at_mut(cut);
    let (low, high) = threads::join(
        || place(indices, item, first, low, low_items, tasks / 2),
        || place(indices, item, first + cut, high, high_items, tasks.div_ceil(2)),
    );
    low.and(high)
}

/// The length of the left half of a tree over `len` values.
fn left_len(len: usize) -> usize {
    1 << (len - 1).ilog2()
}

fn finished<R: Rule, T: Copy>(run: &[T], value: impl Fn(T) -> R::Value + Copy) -> R::Value {
    match run.len() {
        0 => R::of_nothing(),
        len => R::finish(state_of::<R, T>(run, value), len as u32),
    }
}

fn state_of<R: Rule, T: Copy>(run: &[T], value: impl Fn(T) -> R::Value + Copy) -> R::State {
    let state = |item: &T| R::start(value(*item));
    match run.len() {
        1 => state(&run[0]),
        ..=8 => tree::<R, 8>(from_fn(|at| run.get(at).map_or(R::IDENTITY, state))),
        32 => tree::<R, 32>(from_fn(|at| state(&run[at]))),
        len => {
            let (left, right) = run.split_at(left_len(len));
            R::merge(state_of::<R, T>(left, value), state_of::<R, T>(right, value))
        }
    }
}

/// Rows of `inner` values, and the row at each place of the sorted order.
struct Rows<'a, R: Rule> {
    values: &'a [R::Value],
    inner: usize,
    order: &'a [u32],
}

impl<R: Rule> Rows<'_, R> {
    fn reduce(&self, run: Range<usize>, result: Table<'_, R::Value>, stack: &mut Vec<R::State>) {
        if run.is_empty() {
            filled(result, R::of_nothing());
        } else if self.inner < SHORT_ROW {
            run.clone()
                .take(ROWS_AHEAD * 4)
                .for_each(|place| self.fetch(place + ROWS_AHEAD * 2, 0, 1));
            for (column, slot) in result.iter_mut().enumerate() {
                let value = |row: u32| self.values[row as usize * self.inner + column];
                slot.write(finished::<R, u32>(&self.order[run.clone()], value));
            }
        } else {
            for (column, result) in (0..).step_by(TILE).zip(result.chunks_mut(TILE)) {
                grow::<R>(stack, run.len(), result.len());
                let (states, stack) = stack.split_at_mut(result.len());
                self.merge(run.clone(), column, states, stack);
                widely(|| {
                    for (slot, &state) in result.iter_mut().zip(&*states) {
                        slot.write(R::finish(state, run.len() as u32));
                    }
                });
            }
        }
    }

    fn fetch(&self, place: usize, column: usize, width: usize) {
        if let Some(&row) = self.order.get(place) {
            let start =
                self.values.as_ptr().wrapping_add(row as usize * self.inner + column).cast::<u8>();
            prefetch(start..start.wrapping_add(BYTES_AHEAD.min(width * size_of::<R::Value>())));
        }
    }

    /// Sets `states` to those of the run's columns from `column` on.
    fn merge(
        &self,
        run: Range<usize>,
        column: usize,
        states: &mut [R::State],
        stack: &mut [R::State],
    ) {
        let width = states.len();
        let row = |offset: usize| {
            self.fetch(run.start + offset + ROWS_AHEAD, column, width);
            &self.values[self.order[run.start + offset] as usize * self.inner + column..][..width]
        };
        match run.len() {
            1 => return leaf::<R, 1>(from_fn(row), states),
            2 => return leaf::<R, 2>(from_fn(row), states),
            4 => return leaf::<R, 4>(from_fn(row), states),
            8 => return leaf::<R, 8>(from_fn(row), states),
            _ => {}
        }
        let cut = run.start + left_len(run.len());
        let (others, stack) = stack.split_at_mut(width);
        if run.len() * width > 4 * TASK_WORK && threads::count() > 1 {
            let mut own = Vec::new();
            grow::<R>(&mut own, run.len(), width);
            threads::join(
                || self.merge(run.start..cut, column, states, stack),
                || self.merge(cut..run.end, column, others, &mut own),
            );
        } else {
            self.merge(run.start..cut, column, states, stack);
            self.merge(cut..run.end, column, others, stack);
        }
        widely(|| states.iter_mut().zip(others).for_each(|(a, b)| *a = R::merge(*a, *b)));
    }
}

/// Makes room for `width` states at each level of the tree over `len` rows.
fn grow<R: Rule>(stack: &mut Vec<R::State>, len: usize, width: usize) {
    stack.resize(stack.len().max((len.ilog2() as usize + 2) * width), R::IDENTITY);
}

fn leaf<R: Rule, const N: usize>(rows: [&[R::Value]; N], states: &mut [R::State]) {
    widely(|| {
        let rows = rows.map(|row| &row[..states.len()]);
        for (column, state) in states.iter_mut().enumerate() {
            *state = tree::<R, N>(from_fn(|at| R::start(rows[at][column])));
        }
    });
}
