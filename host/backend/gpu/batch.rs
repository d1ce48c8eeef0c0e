//! Launches of one kernel that need not wait for one another become one launch, a *batch*.
//!
//! The batch's argument has a record for each launch: its number of blocks, and then its own
//! arguments. Each record gets one row of the grid, so a block finds its record without a search.
//!
//! ```text
//!             block index x
//! record 0    # # # # # #      # works as in a launch of its own
//! record 1    # # # # . .      . ends at once
//! record 2    # # # . . .
//! ```

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::launch::Config;
use super::tuning::FREE_IDLE_BLOCKS;
use crate::base::error::Result;
use crate::job::plan::{Arguments, Describe, Launch, Plan};

/// One launch of a plan, in one run of it.
pub(crate) type Record<'plan, 'run> = (&'plan Launch<Config>, &'run Arguments);

/// Gives `run` each batch, in an order in which they may run. The first record has the most blocks.
///
/// Each plan comes with the arguments of each of its runs. No run may touch what another writes.
pub(crate) fn for_each_batch<'plan>(
    plans: &[(&'plan Plan<Config>, &[Arguments])],
    mut run: impl FnMut(&[Record<'plan, '_>]) -> Result<()>,
) -> Result<()> {
    if let [(plan, [arguments])] = plans
        && plan.waves.last().is_none_or(|last| last + 1 == plan.waves.len())
    {
        return plan.launches.iter().try_for_each(|launch| run(&[(launch, arguments)]));
    }
    // By wave, and then by the kernel's first use.
    let (mut kernels, mut sets) = (FxHashMap::default(), BTreeMap::<_, Vec<_>>::new());
    for &(plan, runs) in plans {
        for (launch, &wave) in plan.launches.iter().zip(&plan.waves) {
            let count = kernels.len();
            let kernel = *kernels.entry(&launch.config.key).or_insert(count);
            sets.entry((wave, kernel)).or_default().extend(runs.iter().map(|own| (launch, own)));
        }
    }
    let blocks = |record: &Record<'_, '_>| record.0.config.grid.blocks;
    for mut records in sets.into_values() {
        records.sort_by_key(|record| Reverse(blocks(record)));
        let mut rest = &records[..];
        while let [widest, ..] = rest {
            let is_busy = |record: &_| blocks(widest) <= 2 * blocks(record) + FREE_IDLE_BLOCKS;
            let len =
                if widest.0.config.can_be_batched() { rest.partition_point(is_busy) } else { 1 };
            run(rest.split_off(..len).expect("the batch is part of the rest"))?;
        }
    }
    Ok(())
}
