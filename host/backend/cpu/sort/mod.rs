//! Sorts each row's keys with the standard library's sorts.

mod keys;
mod values;

use std::mem::MaybeUninit;
use std::slice;

use smallvec::smallvec;
use stridewise_kernels::sort::order::{Bits, Order};

use self::keys::{key_of, value_of};
use super::simd::with_width;
use super::threads::{self, TASK_WORK, TASKS_PER_THREAD};
use crate::base::error::Result;
use crate::base::memory::{pointer_to, reserve};
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::sort::SortJob;

/// Sorting an element takes about as long as 16 steps of a map.
const TASK_LEN: usize = TASK_WORK / 16;
/// The least room for keys beyond those that are kept.
const SPARE_KEYS: usize = 16;

/// Its launch has one axis. The operands are the results that are wanted, and then the input.
pub(crate) struct SortPass {
    pub graph: Graph,
    order: Order,
    len: usize,
    keep: usize,
    has_values: bool,
    has_indices: bool,
}

pub(super) fn plan(job: SortJob) -> (SortPass, IterSpace) {
    let SortJob { order, rows, len, keep, input, values, indices } = job;
    let (has_values, has_indices) = (values.is_some(), indices.is_some());
    let operands = Vec::from_iter([values, indices, Some(input)].into_iter().flatten());
    let graph = Graph::without_steps(operands.len() - 1, 1);
    let pass = SortPass { graph, order, len, keep, has_values, has_indices };
    (pass, IterSpace { sizes: smallvec![rows * len], operands })
}

/// # Safety
/// The operands must be live row-major arrays, and no result may share memory with another operand.
pub(super) unsafe fn run(pass: &SortPass, space: &IterSpace) -> Result<()> {
    let width = space.operands[space.operands.len() - 1].width;
    // SAFETY: passed on from the caller.
    with_width!(width, V => unsafe { run_as::<V>(pass, space) })
}

/// # Safety
/// As for [`run`], with an input whose elements are as wide as `V`.
unsafe fn run_as<V: Bits>(pass: &SortPass, space: &IterSpace) -> Result<()> {
    let start = |operand: usize| pointer_to(space.operands[operand].address);
    let (kept, last) = (space.len() / pass.len * pass.keep, space.operands.len() - 1);
    let mut rows = Rows { input: &[], values: &mut [], indices: &mut [] };
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        rows.input = slice::from_raw_parts(start(last).cast::<V>(), space.len());
        if pass.has_values {
            rows.values = slice::from_raw_parts_mut(start(0).cast(), kept);
        }
        if pass.has_indices {
            rows.indices = slice::from_raw_parts_mut(start(last - 1).cast(), kept);
        }
    }
    let threads = if space.len() > TASK_LEN { threads::count() } else { 1 };
    Sorter { pass, threads, len: space.len() }.divide(rows)
}

/// Some rows, and their results. One that is not wanted is empty.
struct Rows<'a, V> {
    input: &'a [V],
    values: &'a mut [MaybeUninit<V>],
    indices: &'a mut [MaybeUninit<i64>],
}

/// A key and its position.
type Entry<V> = (V, u32);

struct Sorter<'a> {
    pass: &'a SortPass,
    threads: usize,
    /// Elements in the whole job.
    len: usize,
}

impl Sorter<'_> {
    fn divide<V: Bits>(&self, rows: Rows<'_, V>) -> Result<()> {
        let (Rows { input, values, indices }, &SortPass { order, len, keep, .. }) =
            (rows, self.pass);
        let count = input.len() / len;
        let task_len = TASK_LEN.max(self.len / (TASKS_PER_THREAD * self.threads));
        if count > 1 && self.threads > 1 && input.len() > task_len {
            let (input, later_input) = input.split_at(count / 2 * len);
            let (values, later_values) = values.split_at_mut(values.len().min(count / 2 * keep));
            let (indices, later_indices) =
                indices.split_at_mut(indices.len().min(count / 2 * keep));
            let later = Rows { input: later_input, values: later_values, indices: later_indices };
            let (low, high) = threads::join(
                || self.divide(Rows { input, values, indices }),
                || self.divide(later),
            );
            return low.and(high);
        }
        if indices.is_empty() && keep == len {
            values::sort(input, values, len, order, self.is_shared(len));
            return Ok(());
        }
        let mut entries = reserve(self.room(len))?;
        let (mut values, mut indices) = (values.chunks_mut(keep), indices.chunks_mut(keep));
        for row in input.chunks(len) {
            self.find_first(row, 0, &mut entries)?;
            for (value, entry) in values.next().unwrap_or_default().iter_mut().zip(&entries) {
                let is_ambiguous = order.is_ambiguous::<V>(entry.0.widen());
                value.write(if is_ambiguous {
                    row[entry.1 as usize]
                } else {
                    value_of(order, entry.0)
                });
            }
            for (index, entry) in indices.next().unwrap_or_default().iter_mut().zip(&entries) {
                index.write(entry.1.into());
            }
        }
        Ok(())
    }

    /// Whether `len` values of one row are too many for one thread.
    fn is_shared(&self, len: usize) -> bool {
        len > TASK_LEN && len > self.len.div_ceil(self.threads)
    }

    /// The entries that are held at once for `len` values.
    fn room(&self, len: usize) -> usize {
        len.min(2 * self.pass.keep + SPARE_KEYS)
    }

    /// Sets `entries` to the first of `part` in sorted order. It starts at `start` in its row.
    fn find_first<V: Bits>(
        &self,
        part: &[V],
        start: u32,
        entries: &mut Vec<Entry<V>>,
    ) -> Result<()> {
        let sort = |entries: &mut Vec<Entry<V>>| {
            entries.sort_by_key(|entry| entry.0);
            entries.truncate(self.pass.keep);
        };
        if self.is_shared(part.len()) {
            let (low, high) = part.split_at(part.len() / 2);
            let mut later = reserve(self.room(high.len()))?;
            let (low, high) = threads::join(
                || self.find_first(low, start, entries),
                || self.find_first(high, start + low.len() as u32, &mut later),
            );
            low.and(high)?;
            // The stable sort finds the two runs, and only merges them.
            entries.append(&mut later);
            sort(entries);
            return Ok(());
        }
        let (order, room) = (self.pass.order, self.room(part.len()));
        let (first, rest) = part.split_at(room);
        let entry = move |at: usize, value| (key_of(order, value), start + at as u32);
        entries.clear();
        entries.extend(first.iter().enumerate().map(move |(at, &value)| entry(at, value)));
        sort(entries);
        if !rest.is_empty() {
            // A later value is wanted only if its key is below the last of those that are kept.
            let mut bound = entries[entries.len() - 1].0;
            for (at, &value) in rest.iter().enumerate() {
                if key_of(order, value) < bound {
                    entries.push(entry(room + at, value));
                    if entries.len() == room {
                        sort(entries);
                        bound = entries[entries.len() - 1].0;
                    }
                }
            }
            sort(entries);
        }
        Ok(())
    }
}
