//! Plans the launches of a sort. The kernels, with their diagrams, are in `kernels-gpu/src/sort`.

mod block;
mod radix;
mod rows;
mod select;
#[cfg(all(test, feature = "simulator"))]
mod tests;

use stridewise_kernels::sort::order::Order;

use self::rows::{Rows, Sorted};
use super::launch::Config;
use super::tuning::sort::MAX_BLOCK_LEN;
use super::whole_launch::Array;
use crate::job::plan::PlanBuilder;
use crate::job::sort::SortJob;

pub(super) fn add(plan: &mut PlanBuilder<Config>, job: SortJob) {
    let SortJob { order, len, keep, .. } = job;
    let [values, positions] =
        [job.values, job.indices].map(|result| Some(Array::of(&result?, job.rows * keep)));
    let mut rows =
        Rows { values: Array::of(&job.input, job.rows * len), positions: None, len, order };
    if let Some(capacity) = select::capacity(len, keep) {
        rows = select::add(plan, rows, keep, capacity);
    }
    add_sort(plan, rows, Sorted { values, positions, keep });
}

/// Sorts each row of `len` u32 keys stably by their low `bits`. Gives new temporaries with the sorted
/// keys, and with the u32 position in its row that each had. A row has at most 2^31 keys.
pub(super) fn sort_by_low_bits(
    plan: &mut PlanBuilder<Config>,
    keys: Array,
    len: usize,
    bits: u32,
) -> [Array; 2] {
    let order = Order::of_low_bits(bits.max(1));
    let [values, positions] = [(); 2].map(|()| Array::temporary(plan, size_of::<u32>(), keys.len));
    let sorted = Sorted { values: Some(values), positions: Some(positions), keep: len };
    add_sort(plan, Rows { values: keys, positions: None, len, order }, sorted);
    [values, positions]
}

fn add_sort(plan: &mut PlanBuilder<Config>, rows: Rows, sorted: Sorted) {
    if rows.len <= MAX_BLOCK_LEN {
        block::add(plan, rows, sorted);
    } else {
        radix::add(plan, rows, sorted);
    }
}
