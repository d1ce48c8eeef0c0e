//! A reduction's tree over blocks, which arrive in the order of the row.

use smallvec::{SmallVec, smallvec};
use stridewise_kernels::dtype::DType;

use crate::backend::cpu::interp::block::{columns_of, pitch_for};
use crate::backend::cpu::memory::nontemporal::Ahead;
use crate::backend::cpu::simd::{GROUP, deal, fill, sum_across, sum_groups};
use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::reduce::op::{Reducer, Rule, State};

/// Elements in a run that is worth a call of its own.
const WIDE: usize = 256;

/// How a block's elements lie: `rows` rows with `len` elements each.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub rows: usize,
    pub len: usize,
    /// Whether a row's elements are consecutive, or else those at one index of all rows.
    pub is_along: bool,
}

/// One value of the states of a block.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub start: *const u8,
    pub lifetime: Lifetime,
}

/// How long a column's memory holds its values. This takes a whole word, since copying a column's
/// padding piecemeal stalls the processor.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
pub(super) enum Lifetime {
    /// The next block overwrites it.
    Block,
    /// It stays as it is for the whole job.
    Lasting,
    /// It lasts, and all its elements are equal.
    Constant,
    /// It is lent by the pool until it is released.
    Pooled,
}

/// Buffers that each hold a block.
pub(super) struct Pool {
    /// The bytes from one buffer to the next.
    pitch: usize,
    /// Many small allocations would make the allocator give its pages back after every task.
    allocations: Vec<HostBuffer>,
    free: Vec<*mut u8>,
}

impl Pool {
    pub fn new(bytes: usize) -> Self {
        Self { pitch: pitch_for(bytes), allocations: Vec::new(), free: Vec::new() }
    }

    /// Makes sure that [`take`](Self::take) can be called `needed` times.
    fn stock(&mut self, needed: usize) -> Result<()> {
        const SPARE: usize = 16;
        if self.free.len() < needed {
            let count = needed + SPARE - self.free.len();
            let memory = HostBuffer::new(count * self.pitch)?;
            let buffer = |at| pointer_to(memory.address()).wrapping_add(at * self.pitch);
            self.free.splice(..0, (0..count).rev().map(buffer));
            self.allocations.push(memory);
        }
        Ok(())
    }

    fn take(&mut self) -> Column {
        Column { start: self.free.pop().expect("the pool was stocked"), lifetime: Lifetime::Pooled }
    }

    pub fn lend(&mut self) -> Result<Column> {
        self.stock(1).map(|()| self.take())
    }

    pub fn release(&mut self, columns: &[Column]) {
        let pooled = columns.iter().filter(|column| column.lifetime == Lifetime::Pooled);
        self.free.extend(pooled.map(|column| column.start.cast_mut()));
    }
}

/// # Safety
/// Each method needs its columns to hold valid values for the tile, which must fit the pool's
/// buffers.
pub(super) struct Tree {
    reducer: Reducer,
    identity: State<Scalar>,
    /// How many buffers one level of the tree takes.
    buffers: usize,
    /// The states of whole subtrees, each with its height. They get lower towards the end.
    stack: Vec<(u32, State<Column>)>,
    /// The terms of a sum that come after those, until they make a group.
    waiting: SmallVec<[Column; GROUP]>,
    /// Whether a sum of a tensor asks for the memory that it will take next.
    reads_ahead: bool,
}

impl Tree {
    pub fn new(reducer: Reducer, reads_ahead: bool) -> Self {
        Self {
            reducer,
            identity: reducer.identity(),
            buffers: reducer.values_in_a_merge(),
            stack: Vec::new(),
            waiting: SmallVec::new(),
            reads_ahead,
        }
    }

    /// Adds the rows' next elements. All but a chunk's last tile must have one length, which is a
    /// power of two.
    pub unsafe fn push(
        &mut self,
        mut states: State<Column>,
        mut tile: Tile,
        pool: &mut Pool,
    ) -> Result<()> {
        // SAFETY: each column holds the tile, so it has every row's element at each index.
        unsafe {
            if !tile.is_along && tile.rows >= WIDE {
                return (0..tile.len).try_for_each(|index| {
                    let at = |(component, column): (usize, &Column)| {
                        let bytes = index * tile.rows * self.reducer.dtype_of(component).size();
                        Column { start: column.start.add(bytes), ..*column }
                    };
                    self.push_across(states.iter().enumerate().map(at).collect(), tile.rows, pool)
                });
            }
            while tile.len > 1 {
                pool.stock(self.buffers)?;
                let (shorter, len) = self
                    .sum_of_groups(&states, tile, pool)
                    .unwrap_or_else(|| self.halve(&states, tile, pool));
                pool.release(&std::mem::replace(&mut states, shorter));
                tile.len = len;
            }
            self.stack_up(0, states, tile.rows, pool)
        }
    }

    /// The state of all that was pushed, which the caller releases.
    pub unsafe fn finish(&mut self, rows: usize, pool: &mut Pool) -> Result<State<Column>> {
        // SAFETY: the waiting terms each hold `rows` elements.
        unsafe { self.stop_waiting(rows, pool)? };
        let (_, mut state) = self.stack.pop().expect("a row has elements");
        while let Some((_, earlier)) = self.stack.pop() {
            pool.stock(self.buffers)?;
            // SAFETY: every state on the stack holds `rows` elements.
            state = unsafe { self.merge(&earlier, &state, rows, pool) };
        }
        Ok(state)
    }

    /// Adds one element of each of many rows. A sum takes a group of them in one pass, if they last.
    unsafe fn push_across(
        &mut self,
        state: State<Column>,
        rows: usize,
        pool: &mut Pool,
    ) -> Result<()> {
        let height = GROUP.ilog2();
        let starts_group = self.stack.last().is_none_or(|top| top.0 >= height);
        // SAFETY: the sums' buffer is free, and the caller vouches for the rest.
        unsafe {
            if !(self.is_sum_of_floats() && state[0].lifetime == Lifetime::Lasting && starts_group)
            {
                self.stop_waiting(rows, pool)?;
                return self.stack_up(0, state, rows, pool);
            }
            self.waiting.push(state[0]);
            if self.waiting.len() < GROUP {
                return Ok(());
            }
            let (terms, sums) = (std::array::from_fn(|at| self.waiting[at].start), pool.lend()?);
            let stride = terms[1].addr().wrapping_sub(terms[0].addr()) as isize;
            let ahead = self.reads_ahead.then_some(stride.wrapping_mul(GROUP as isize));
            self.sum_across(terms, sums.start.cast_mut(), rows, 1, ahead);
            self.waiting.clear();
            self.stack_up(height, smallvec![sums], rows, pool)
        }
    }

    unsafe fn stop_waiting(&mut self, rows: usize, pool: &mut Pool) -> Result<()> {
        // SAFETY: each waiting term holds `rows` elements, and lasts.
        std::mem::take(&mut self.waiting)
            .into_iter()
            .try_for_each(|term| unsafe { self.stack_up(0, smallvec![term], rows, pool) })
    }

    fn is_sum_of_floats(&self) -> bool {
        self.reducer.rule == Rule::Sum && self.reducer.dtype.is_float()
    }

    unsafe fn stack_up(
        &mut self,
        mut height: u32,
        mut state: State<Column>,
        rows: usize,
        pool: &mut Pool,
    ) -> Result<()> {
        while let Some((_, earlier)) = self.stack.pop_if(|top| top.0 == height) {
            pool.stock(self.buffers)?;
            // SAFETY: both states hold `rows` elements, and the pool was just stocked.
            state = unsafe { self.merge(&earlier, &state, rows, pool) };
            height += 1;
        }
        for (component, column) in state.iter_mut().enumerate() {
            if column.lifetime == Lifetime::Block {
                let (copy, bytes) = (pool.lend()?, rows * self.reducer.dtype_of(component).size());
                // SAFETY: the copy's buffer is free.
                unsafe { column.start.copy_to_nonoverlapping(copy.start.cast_mut(), bytes) };
                *column = copy;
            }
        }
        self.stack.push((height, state));
        Ok(())
    }

    /// Merges `len` pairs of states, and releases them.
    unsafe fn merge(
        &self,
        left: &[Column],
        right: &[Column],
        len: usize,
        pool: &mut Pool,
    ) -> State<Column> {
        let mut made = SmallVec::<[Column; 8]>::new();
        let state = self.reducer.merge(left, right, |function, args| {
            let (result, columns) = (pool.take(), columns_of(args, |arg| arg.start));
            // SAFETY: the result's buffer is free, and the caller vouches for the rest.
            unsafe { (function.run)(columns, result.start.cast_mut(), len) };
            made.push(result);
            result
        });
        made.retain(|column| state.iter().all(|kept| kept.start != column.start));
        [&made[..], left, right].into_iter().for_each(|columns| pool.release(columns));
        state
    }

    /// One level of the tree, and the rows' length after it. The identity pads an odd row.
    unsafe fn halve(
        &self,
        states: &[Column],
        tile: Tile,
        pool: &mut Pool,
    ) -> (State<Column>, usize) {
        let (pairs, len) = (tile.len / 2, tile.len.div_ceil(2));
        // Each run is a series of units, among which neighbours are paired.
        let (runs, unit) = if tile.is_along { (tile.rows, 1) } else { (1, tile.rows) };
        if !self.reducer.is_ordered() && pairs == len && (runs == 1 || len >= WIDE) {
            // In any order, the halves of a run can be paired where they lie.
            let (merged, bytes) = (pool.take(), len * unit * self.reducer.dtype.size());
            for run in 0..runs {
                let [left, right] =
                    [0, 1].map(|half| [states[0].start.wrapping_add((2 * run + half) * bytes)]);
                let to = merged.start.wrapping_add(run * bytes);
                self.reducer.merge(&left, &right, |function, args| {
                    // SAFETY: the result's buffer is free, and the caller vouches for the rest.
                    unsafe {
                        (function.run)(columns_of(args, |arg| arg), to.cast_mut(), len * unit)
                    };
                    to
                });
            }
            return (smallvec![merged], len);
        }
        let (mut left, mut right) = (State::new(), State::new());
        for (column, identity) in states.iter().zip(&self.identity) {
            if column.lifetime == Lifetime::Constant && pairs == len {
                left.push(*column);
                right.push(*column);
                continue;
            }
            let (sides, bytes) = ([pool.take(), pool.take()], unit * identity.dtype.size());
            let [to_left, to_right] = sides.map(|side| side.start.cast_mut());
            // SAFETY: each side takes half of the column, rounded up.
            unsafe {
                if pairs == len {
                    deal(column.start, [to_left, to_right], bytes, runs * pairs);
                } else {
                    for run in 0..runs {
                        let from = column.start.add(run * tile.len * bytes);
                        let sides = [to_left, to_right].map(|side| side.add(run * len * bytes));
                        deal(from, sides, bytes, pairs);
                        let [last, padding] = sides.map(|side| side.add(pairs * bytes));
                        from.add(2 * pairs * bytes).copy_to_nonoverlapping(last, bytes);
                        fill(padding, identity.dtype.size(), identity.word, unit);
                    }
                }
            }
            left.push(sides[0]);
            right.push(sides[1]);
        }
        // SAFETY: both sides were just filled.
        (unsafe { self.merge(&left, &right, tile.rows * len, pool) }, len)
    }

    /// Several levels at once, for the sums of floats that must keep up with memory.
    unsafe fn sum_of_groups(
        &self,
        states: &[Column],
        tile: Tile,
        pool: &mut Pool,
    ) -> Option<(State<Column>, usize)> {
        let Tile { rows, len, is_along } = tile;
        let suits =
            if is_along { !GROUP.is_multiple_of(2 * len) } else { len.is_multiple_of(GROUP) };
        if !self.is_sum_of_floats() || !suits {
            return None;
        }
        let (Column { start: from, lifetime }, sums) = (states[0], pool.take());
        let (to, index_bytes) = (sums.start.cast_mut(), rows * self.reducer.dtype.size());
        let ahead = (self.reads_ahead && lifetime == Lifetime::Lasting)
            .then_some((len * index_bytes) as isize);
        // SAFETY: the sums' buffer is free, and the caller vouches for the rest.
        let len = unsafe {
            match self.reducer.dtype {
                _ if !is_along => {
                    let terms = std::array::from_fn(|at| from.add(at * index_bytes));
                    self.sum_across(terms, to, rows, len / GROUP, ahead);
                    len / GROUP
                }
                DType::F64 => sum_groups::<f64>(from.cast(), to.cast(), rows, len, ahead),
                _ => sum_groups::<f32>(from.cast(), to.cast(), rows, len, ahead),
            }
        };
        Some((smallvec![sums], len))
    }

    unsafe fn sum_across(
        &self,
        terms: [*const u8; GROUP],
        to: *mut u8,
        rows: usize,
        groups: usize,
        ahead: Ahead,
    ) {
        // SAFETY: the terms and `to` hold elements of the reducer's dtype, which picks the type here.
        unsafe {
            match self.reducer.dtype {
                DType::F64 => sum_across::<f64>(terms, to.cast(), rows, groups, ahead),
                _ => sum_across::<f32>(terms, to.cast(), rows, groups, ahead),
            }
        }
    }
}
