//! Ordered scatters of rows into a small table, which read their values once, in order. Each target keeps the finished subtrees of its
//! sum: one for each set bit of its count, so that adding a value is like adding 1 in binary.
//!
//! A *tier* holds three levels of every target's tree, side by side. Only every eighth value carries
//! into the next tier, and no other branch depends on the data.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use stridewise_kernels::scatter::rules::Rule;

use super::indices::Indices;
use super::tasks::{Table, share_out, tasks_for, with_wide_vectors};
use crate::base::error::Result;
use crate::base::memory::reserve;

const LEVELS: usize = 3;
/// A target's rows in a tier: one for each level, and one for the subtree that it carries out.
const ROWS: usize = LEVELS + 1;

/// `values` has the shape `[indices, inner]`.
pub(super) fn reduce<R: Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    let tasks = tasks_for(values.len() + result.len());
    share_out(0..indices.size(), result, tasks, &|targets, result| {
        with_wide_vectors(
            #[inline(always)]
            || task::<R>(indices, values, inner, targets, result),
        )
    })
}

#[inline(always)]
fn task<R: Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    targets: Range<usize>,
    result: Table<'_, R::Value>,
) -> Result<()> {
    let mut counts = reserve(targets.len())?;
    counts.resize(targets.len(), 0u32);
    let tiers = (0..=indices.len.ilog2() as usize / LEVELS).map(|_| reserve(ROWS * result.len()));
    let mut memory = tiers.collect::<Result<Vec<Vec<R::State>>>>()?;
    let starts = Vec::from_iter(memory.iter_mut().map(Vec::as_mut_ptr));
    let identity = vec![R::IDENTITY; inner];
    let tier =
        |number: usize| Tier::<R> { start: starts[number], identity: identity.as_ptr(), inner };
    let (first, lowest, slots) = (targets.start, tier(0), &mut counts[..]);
    indices.for_each(
        0..indices.len,
        targets,
        #[inline(always)]
        move |position, target| {
            let (target, row) = (target - first, &values[position * inner..][..inner]);
            let (mut count, mut below) = (slots[target], lowest);
            slots[target] += 1;
            // SAFETY: each tier has rows for the target, and gets the count of what it has been given.
            unsafe {
                let mut is_carried = lowest.push(target, count, |column| R::start(row[column]));
                let mut number = 0;
                while is_carried {
                    (number, count) = (number + 1, count >> LEVELS);
                    let carried = below.row(target, LEVELS);
                    below = tier(number);
                    is_carried = below.push(target, count, |column| carried.add(column).read());
                }
            }
        },
    )?;
    for (target, (result, &count)) in result.chunks_exact_mut(inner).zip(&counts).enumerate() {
        for (column, slot) in result.iter_mut().enumerate() {
            let state = (0..starts.len()).fold(R::IDENTITY, |state, number| {
                let subtrees = tier(number).subtrees(target, count >> (LEVELS * number));
                // SAFETY: each set bit of the count has a finished subtree.
                unsafe { merged::<R>(subtrees, column, state) }
            });
            slot.write(if count == 0 { R::of_nothing() } else { R::finish(state, count) });
        }
    }
    Ok(())
}

/// Memory of shape `[targets, ROWS, inner]`, of which only the finished subtrees are initialised.
struct Tier<R: Rule> {
    start: *mut R::State,
    /// A row of states that change no bit of another.
    identity: *const R::State,
    inner: usize,
}

impl<R: Rule> Clone for Tier<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: Rule> Copy for Tier<R> {}

impl<R: Rule> Tier<R> {
    #[inline(always)]
    fn row(self, target: usize, level: usize) -> *mut R::State {
        self.start.wrapping_add((target * ROWS + level) * self.inner)
    }

    /// For each level, the target's row if that bit of `levels` is set, or else the identity.
    #[inline(always)]
    fn subtrees(self, target: usize, levels: u32) -> [*const R::State; LEVELS] {
        from_fn(|level| {
            select_unpredictable(
                levels >> level & 1 == 1,
                self.row(target, level).cast_const(),
                self.identity,
            )
        })
    }

    /// Adds a row of states, and says whether that has filled the tier's last row.
    ///
    /// # Safety
    /// The target must be the tier's, and have been given `count` rows before.
    #[inline(always)]
    unsafe fn push(self, target: usize, count: u32, state: impl Fn(usize) -> R::State) -> bool {
        let level = (!count | 1 << LEVELS).trailing_zeros() as usize;
        let (subtrees, to) = (self.subtrees(target, count & !(count + 1)), self.row(target, level));
        for column in 0..self.inner {
            // SAFETY: the levels below `level` have finished subtrees.
            unsafe { to.add(column).write(merged::<R>(subtrees, column, state(column))) };
        }
        level == LEVELS
    }
}

/// Puts each subtree before `state`, from the smallest on.
///
/// # Safety
/// Each must have an initialised state in `column`.
#[inline(always)]
unsafe fn merged<R: Rule>(
    subtrees: [*const R::State; LEVELS],
    column: usize,
    state: R::State,
) -> R::State {
    // SAFETY: as the caller vouches.
    subtrees.iter().fold(state, |right, left| R::merge(unsafe { left.add(column).read() }, right))
}
