//! Reduces the values of each target, once their indices have been sorted.
//!
//! A *run* is the places of the sorted order that have one target. It is cut into *chunks* of [`CHUNK`]
//! places from its own start, which are whole subtrees of its sum. A *window* is as many places from a
//! multiple of that, and its threads take the chunks that start in it. So every thread has about the same
//! work, however the indices are spread. With chunks of 4:
//!
//! ```text
//! target   0 0 1 1|1 1 1 1|1 1 1 3|4 4 4 4|4
//! chunk    [-] [-----] [-----] - - [-----] -
//! window   0   0       1       2 2 3       4
//! ```
//!
//! A run of one chunk gives its result at once. Those of a longer run leave partial states, which
//! `merge` joins in as many rounds as the longest possible run needs.

use super::index::Indices;
use super::rules::{Max, Mean, Min, Rule, Sum, Working, tree};
use super::threads::{divide, for_each_item, number_of};
use crate::for_each_scatter_rule;
use crate::half::{Bf16, F16};
use crate::simt::{Simt, WholeKernel, address_in, arguments, unroll, whole_kernel};
use crate::word::{Word, join_double, split_double};

const LEVELS: usize = 5;
pub const CHUNK: u32 = 1 << LEVELS;
/// The partial states that one thread merges.
pub const FAN_IN: usize = 16;
/// The rows that a thread loads before it adds any.
const BATCH: usize = 4;

pub static TARGETS: WholeKernel = whole_kernel!("scatter_targets", targets);
pub static BOUNDS: WholeKernel = whole_kernel!("scatter_bounds", bounds);

/// The kernels of one rule and dtype.
pub struct RuleKernels {
    /// As in `"sum_f32"`.
    pub name: &'static str,
    pub chunks: WholeKernel,
    pub merge: WholeKernel,
    pub state_bytes: usize,
}

macro_rules! kernels {
    ($($rule:ident<$type:ty> $name:literal,)*) => {
        pub static RULES: &[RuleKernels] = &[$(RuleKernels {
            name: $name,
            chunks: whole_kernel!(
                concat!("scatter_chunks_", $name),
                chunks::<$rule<$type>, { 16 / size_of::<$type>() }>
            ),
            merge: whole_kernel!(concat!("scatter_merge_", $name), merge::<$rule<$type>>),
            state_bytes: size_of::<<$rule<$type> as Rule>::State>(),
        }),*];
    };
}

for_each_scatter_rule!(kernels);

arguments! {
    /// A block takes a tile of indices. See `Indices` for the fields that describe those.
    pub struct Targets {
        /// A u32 for each index, which is 0 for one out of range.
        targets: Address,
        len: Number,
        indices: Address,
        format: Number,
        size: Number,
        record: Address,
        site: Address,
    }
}

#[inline(always)]
fn targets(thread: &mut dyn Simt, args: Targets) {
    let Targets { targets, len, indices: array, format, size, record, site } = args;
    let indices = Indices { array, format, size: size.into(), record, site };
    let tile = thread.block_index();
    for_each_item(
        thread,
        tile,
        len,
        #[inline(always)]
        |thread, position| indices.load(thread, position),
        #[inline(always)]
        |thread, position, index| {
            let target = indices.checked(thread, index).unwrap_or(0);
            thread.store(targets, position, target as u32);
        },
    );
}

arguments! {
    /// A thread takes a window, or the one after the last.
    pub struct Bounds {
        /// For each, the start and the end of the run that has its first place, as the halves of a u64.
        bounds: Address,
        /// The sorted targets.
        targets: Address,
        len: Number,
    }
}

#[inline(always)]
fn bounds(thread: &mut dyn Simt, Bounds { bounds, targets, len }: Bounds) {
    let window = number_of(thread) as u32;
    let place = window * CHUNK;
    let mut run = [len; 2];
    if place < len {
        let target: u32 = thread.load(targets, place);
        // Searching the whole array makes neighbouring threads load the same places. Both searches take
        // each step together, so that their loads overlap.
        let (mut start, mut end, mut step) = (0, 0, 1 << (len | 1).ilog2());
        while step > 0 {
            let (low, high) = ((start + step).min(len), (end + step).min(len));
            let [below, above]: [u32; 2] =
                [thread.load(targets, low - 1), thread.load(targets, high - 1)];
            start = if below < target { low } else { start };
            end = if above <= target { high } else { end };
            step /= 2;
        }
        run = [start, end];
    }
    if place < len + CHUNK {
        thread.store(bounds, window, join_double(run[0], run[1]));
    }
}

/// Where the first chunk that starts in a window does, and whether that is the first of its run.
#[inline(always)]
fn first_chunk(thread: &mut dyn Simt, bounds: u64, window: u32) -> (u32, bool) {
    let [start, end] = split_double(thread.load(bounds, window));
    let place = end.min(start + (window * CHUNK - start).next_multiple_of(CHUNK));
    (place, (place == start) | (place == end))
}

/// The row of partial states for a chunk of a long run. No window has the start of two such chunks that
/// are their runs' first, or of two that are not.
#[inline(always)]
fn partial_row(window: u32, is_first: bool) -> u64 {
    (2 * window + u32::from(is_first)).into()
}

/// A state in global memory.
pub trait Stored: Copy {
    fn load(thread: &mut dyn Simt, array: u64, index: u64) -> Self;
    fn store(self, thread: &mut dyn Simt, array: u64, index: u64);
}

impl<T: Working> Stored for T {
    #[inline(always)]
    fn load(thread: &mut dyn Simt, array: u64, index: u64) -> Self {
        thread.load(array, index)
    }

    #[inline(always)]
    fn store(self, thread: &mut dyn Simt, array: u64, index: u64) {
        thread.store(array, index, self);
    }
}

impl<T: Working> Stored for [T; 2] {
    #[inline(always)]
    fn load(thread: &mut dyn Simt, array: u64, index: u64) -> Self {
        [thread.load(array, 2 * index), thread.load(array, 2 * index + 1)]
    }

    #[inline(always)]
    fn store(self, thread: &mut dyn Simt, array: u64, index: u64) {
        thread.store(array, 2 * index, self[0]);
        thread.store(array, 2 * index + 1, self[1]);
    }
}

arguments! {
    /// A thread takes one vector of columns, in one window, at one outer index. Neighbouring threads take
    /// neighbouring vectors, and then neighbouring windows.
    pub struct Chunks {
        /// `[outer, size, inner]`.
        result: Address,
        /// `[outer, 2 * windows, inner]`.
        partials: Address,
        /// `[outer, len, inner]`.
        values: Address,
        /// For each place of the sorted order, its target and the position of its values.
        targets: Address,
        positions: Address,
        bounds: Address,
        outer: Number,
        len: Number,
        size: Number,
        inner: Number,
        /// Whether a vector has 16 bytes, or else one element.
        is_wide: Number,
    }
}

/// `N` values fill 16 bytes.
#[inline(always)]
fn chunks<R: Rule<State: Stored>, const N: usize>(thread: &mut dyn Simt, args: Chunks) {
    let Chunks { len, size, is_wide, .. } = args;
    let (lanes, inner) = (if is_wide != 0 { N as u64 } else { 1 }, u64::from(args.inner));
    let windows = u64::from(len.div_ceil(CHUNK));
    let (rest, column) = divide(number_of(thread) * lanes, inner);
    let (outer, window) = divide(rest, windows);
    if outer >= args.outer.into() {
        return;
    }
    let values = address_in::<R::Value>(args.values, outer * u64::from(len) * inner + column);
    let (mut place, mut is_first) = first_chunk(thread, args.bounds, window as u32);
    let (end, _) = first_chunk(thread, args.bounds, window as u32 + 1);
    let mut target: u32 = thread.load(args.targets, place.min(len - 1));
    let mut chunk = Chunk::<R, N> { subtrees: [[R::IDENTITY; N]; LEVELS], len: 0 };
    while place < end {
        let (mut positions, mut next_targets, mut vectors) =
            ([0u32; BATCH], [0u32; BATCH], [[0; 4]; BATCH]);
        unroll!(for item in 0..BATCH {
            positions[item] = thread.load(args.positions, (place + item as u32).min(end - 1));
            next_targets[item] = thread.load(args.targets, (place + item as u32 + 1).min(len - 1));
        });
        unroll!(for item in 0..BATCH {
            let address = address_in::<R::Value>(values, u64::from(positions[item]) * inner);
            vectors[item] = load_vector::<R::Value>(thread, address, is_wide);
        });
        // Shifting the batch keeps it in registers without a copy of this loop's body for each item.
        let end_of_batch = end.min(place + BATCH as u32);
        while place < end_of_batch {
            place += 1;
            let ends_run = (next_targets[0] != target) | (place == len);
            let count = chunk.len + 1;
            if let Some(states) = chunk.push(vectors[0], ends_run | (count == CHUNK)) {
                if !(is_first & ends_run) {
                    let row = outer * 2 * windows + partial_row(window as u32, is_first);
                    unroll!(for lane in 0..N {
                        if lane == 0 || is_wide != 0 {
                            states[lane].store(
                                thread,
                                args.partials,
                                row * inner + column + lane as u64,
                            );
                        }
                    });
                } else if target < size {
                    let row = outer * u64::from(size) + u64::from(target);
                    let address = address_in::<R::Value>(args.result, row * inner + column);
                    store_finished::<R, N>(thread, address, states, count, is_wide);
                }
                (is_first, target) = (ends_run, next_targets[0]);
            }
            unroll!(for item in 0..{ BATCH - 1 } {
                (vectors[item], next_targets[item]) = (vectors[item + 1], next_targets[item + 1]);
            });
        }
    }
}

/// The part of a chunk that a thread has seen.
struct Chunk<R: Rule, const N: usize> {
    /// For each set bit of `len`, the states of that many values. A rule without an order needs one.
    subtrees: [[R::State; N]; LEVELS],
    len: u32,
}

impl<R: Rule, const N: usize> Chunk<R, N> {
    /// Adds a vector of values. After the last one, this gives the chunk's states and starts anew.
    #[inline(always)]
    fn push(&mut self, vector: [u32; 4], is_last: bool) -> Option<[R::State; N]> {
        let (mut states, mut is_carried) = ([R::IDENTITY; N], true);
        unroll!(for lane in 0..N {
            let word = lane * size_of::<R::Value>() / 4;
            let bits = join_double(vector[word], vector[(word + 1) % 4]);
            states[lane] =
                R::start(Word::from_word(bits >> (lane * 8 * size_of::<R::Value>() % 32)));
        });
        unroll!(for level in 0..LEVELS {
            if is_carried && (R::IS_ORDERED || level == 0) {
                let is_taken =
                    if R::IS_ORDERED { self.len >> level & 1 == 1 } else { self.len > 0 };
                if is_taken {
                    unroll!(for lane in 0..N {
                        states[lane] = R::merge(self.subtrees[level][lane], states[lane]);
                    });
                }
                if !R::IS_ORDERED || !(is_taken | is_last) {
                    (self.subtrees[level], is_carried) = (states, false);
                }
            }
        });
        self.len = if is_last { 0 } else { self.len + 1 };
        is_last.then_some(states)
    }
}

#[inline(always)]
fn load_vector<T: Word>(thread: &mut dyn Simt, address: u64, is_wide: u32) -> [u32; 4] {
    if is_wide != 0 {
        return thread.load_vector(address);
    }
    let [low, high] = split_double(thread.load_bytes(address, size_of::<T>()));
    [low, high, 0, 0]
}

#[inline(always)]
fn store_finished<R: Rule, const N: usize>(
    thread: &mut dyn Simt,
    address: u64,
    states: [R::State; N],
    count: u32,
    is_wide: u32,
) {
    let (bytes, mut vector) = (size_of::<R::Value>(), [0; 4]);
    unroll!(for lane in 0..N {
        let bits = R::finish(states[lane], count).to_word() << (lane * 8 * bytes % 32);
        let [low, high] = split_double(bits);
        vector[lane * bytes / 4] |= low;
        vector[(lane * bytes / 4 + 1) % 4] |= high;
    });
    if is_wide != 0 {
        thread.store_vector(address, vector);
    } else {
        thread.store_bytes(address, bytes, join_double(vector[0], vector[1]));
    }
}

arguments! {
    /// One round, before which a run has a partial state for every `stride` chunks. A thread takes one
    /// column, at every `stride`th window, at one outer index. The fields are those of [`Chunks`].
    pub struct Merge {
        result: Address,
        partials: Address,
        targets: Address,
        bounds: Address,
        outer: Number,
        len: Number,
        size: Number,
        inner: Number,
        stride: Number,
    }
}

/// A run has the first place of a thread's window for each of its partial states, but perhaps the last.
/// Every `FAN_IN`th of those threads merges that many states into the first of them.
#[inline(always)]
fn merge<R: Rule<State: Stored>>(thread: &mut dyn Simt, args: Merge) {
    let Merge { len, size, stride, .. } = args;
    let (inner, windows) = (u64::from(args.inner), len.div_ceil(CHUNK));
    let (rest, column) = divide(number_of(thread), inner);
    let (outer, step) = divide(rest, (divide(windows - 1, stride).0 + 1).into());
    if outer >= args.outer.into() {
        return;
    }
    let window = step as u32 * stride;
    let [start, end] = split_double(thread.load(args.bounds, window));
    let (own, _) = divide(window * CHUNK - start, stride * CHUNK);
    let (first, chunks) = (own * stride, (end - start).div_ceil(CHUNK));
    if own % FAN_IN as u32 != 0 || first + stride >= chunks {
        return;
    }
    let index_of = |chunk: u32| {
        (outer * 2 * u64::from(windows) + partial_row(start / CHUNK + chunk, chunk == 0)) * inner
            + column
    };
    let mut states = [R::IDENTITY; FAN_IN];
    unroll!(for item in 0..FAN_IN {
        let chunk = first + item as u32 * stride;
        if chunk < chunks {
            states[item] = Stored::load(thread, args.partials, index_of(chunk));
        }
    });
    let (state, target) = (tree::<R, FAN_IN>(states), thread.load::<u32>(args.targets, start));
    if chunks > stride * FAN_IN as u32 {
        state.store(thread, args.partials, index_of(first));
    } else if target < size {
        let row = outer * u64::from(size) + u64::from(target);
        thread.store(args.result, row * inner + column, R::finish(state, end - start));
    }
}
