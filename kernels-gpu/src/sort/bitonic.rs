//! Sorts short rows within a block, by a bitonic network. Each key is joined with its position, so
//! no two are equal and the result is the stable one.
//!
//! Rows are padded to a power of two, and a block's *slots* hold one or more of them. A thread loads
//! and stores slots that lie a block apart, and sorts consecutive ones. With 4 threads of 2 items:
//!
//! ```text
//! slot              0 1 2 3 4 5 6 7
//! loaded by thread  0 1 2 3 0 1 2 3
//! sorted by thread  0 0 1 1 2 2 3 3
//! ```

use super::for_each_width;
use super::order::{Bits, Order};
use super::tile::{self, ITEMS};
use crate::simt::{Simt, WARP, WholeKernel, address_in, arguments, unroll};
use crate::word::{Word, join_double, split_double};

pub static SORT: [WholeKernel; 4] = for_each_width!("bitonic_sort", sort);

const ITEM_LEVELS: usize = ITEMS.ilog2() as usize;

arguments! {
    /// A block needs [`shared_words`].
    pub struct Sort {
        values: Address,
        /// A u32 for each value that stands for its position, or null.
        positions: Address,
        /// `[rows, keep]` each, or null.
        sorted_values: Address,
        sorted_positions: Address,
        /// The bytes of a sorted position: 4 or 8.
        position_bytes: Number,
        len: Number,
        keep: Number,
        /// A padded row has 2 to this power of slots, and at most 2^15.
        levels: Number,
        threads: Number,
        /// The number of the last block, and its rows.
        last_block: Number,
        last_rows: Number,
        order: Number,
    }
}

pub const fn shared_words(threads: usize) -> usize {
    padded((threads * ITEMS) as u32) as usize
}

/// A slot's shared word. The gaps keep a warp's accesses in different banks, in both arrangements.
#[inline(always)]
const fn padded(slot: u32) -> u32 {
    slot + slot / WARP
}

/// A key above a position, in as few words as hold them. The least significant word is first.
trait Entry: Copy {
    const WORDS: usize;
    fn new(key: u64, position: u32) -> Self;
    fn key_and_position(self) -> (u64, u32);
    fn from_words(words: [u32; 3]) -> Self;
    fn words(self) -> [u32; 3];
    /// The lesser of the two, or else the greater.
    fn pick(self, other: Self, is_lesser: bool) -> Self;
}

impl Entry for u32 {
    const WORDS: usize = 1;

    #[inline(always)]
    fn new(key: u64, position: u32) -> Self {
        (key as u32) << 16 | position
    }

    #[inline(always)]
    fn key_and_position(self) -> (u64, u32) {
        ((self >> 16).into(), self & 0xffff)
    }

    #[inline(always)]
    fn from_words([word, ..]: [u32; 3]) -> Self {
        word
    }

    #[inline(always)]
    fn words(self) -> [u32; 3] {
        [self, 0, 0]
    }

    #[inline(always)]
    fn pick(self, other: Self, is_lesser: bool) -> Self {
        if is_lesser { self.min(other) } else { self.max(other) }
    }
}

/// An entry whose position has a word of its own.
#[derive(Clone, Copy)]
struct Wide<const WORDS: usize>([u32; 3]);

impl<const WORDS: usize> Entry for Wide<WORDS> {
    const WORDS: usize = WORDS;

    #[inline(always)]
    fn new(key: u64, position: u32) -> Self {
        let [low, high] = split_double(key);
        Self::from_words([position, low, high])
    }

    #[inline(always)]
    fn key_and_position(self) -> (u64, u32) {
        (join_double(self.0[1], self.0[2]), self.0[0])
    }

    #[inline(always)]
    fn from_words([position, low, high]: [u32; 3]) -> Self {
        Self([position, low, if WORDS > 2 { high } else { 0 }])
    }

    #[inline(always)]
    fn words(self) -> [u32; 3] {
        self.0
    }

    #[inline(always)]
    fn pick(self, other: Self, is_lesser: bool) -> Self {
        let (Self([a, b, c]), Self([x, y, z])) = (self, other);
        let is_less = (c < z) | ((c == z) & (join_double(a, b) < join_double(x, y)));
        let choose =
            |own, theirs| core::hint::select_unpredictable(is_less == is_lesser, own, theirs);
        Self([choose(a, x), choose(b, y), choose(c, z)])
    }
}

#[inline(always)]
fn sort<V: Bits>(thread: &mut dyn Simt, args: Sort) {
    match V::BITS {
        64 => sort_entries::<V, Wide<3>>(thread, args),
        32 => sort_entries::<V, Wide<2>>(thread, args),
        _ => sort_entries::<V, u32>(thread, args),
    }
}

#[inline(always)]
fn sort_entries<V: Bits, E: Entry>(thread: &mut dyn Simt, args: Sort) {
    let Sort { len, keep, levels, threads, .. } = args;
    let (own, order) = (thread.thread_index(), Order(args.order));
    let block_rows = (threads * ITEMS as u32) >> levels;
    let rows = if thread.block_index() == args.last_block { args.last_rows } else { block_rows };
    let first_row = u64::from(thread.block_index()) * u64::from(block_rows);
    let (from, to) = (first_row * u64::from(len), first_row * u64::from(keep));
    let values = address_in::<V>(args.values, from);
    let apart = |item: usize| own + item as u32 * threads;
    let row_and_column = |item| (apart(item) >> levels, apart(item) & ((1 << levels) - 1));

    // Padding has the greatest key and a later position than any value, so it ends up last.
    let mut entries = [E::new(0, 0); ITEMS];
    unroll!(for item in 0..ITEMS {
        let (row, column) = row_and_column(item);
        let index = row.min(rows - 1) * len + column.min(len - 1);
        let key = order.key(tile::load_widened::<V>(thread, values, index)).to_word();
        entries[item] = E::new(if column < len { key } else { u64::MAX }, column);
    });
    let consecutive = |item: usize| own * ITEMS as u32 + item as u32;
    entries = exchange(thread, entries, apart, consecutive);
    run_network(thread, &mut entries, levels);
    entries = exchange(thread, entries, consecutive, apart);

    unroll!(for item in 0..ITEMS {
        let (row, column) = row_and_column(item);
        if column < keep && row < rows {
            let place = (row * keep + column, rows * keep);
            let (key, mut position) = entries[item].key_and_position();
            let (key, source) = (V::Register::from_word(key), row * len + position);
            if args.sorted_values != 0 {
                let mut value = order.value(key);
                if order.is_ambiguous::<V>(key) {
                    value = tile::load_widened::<V>(thread, values, source);
                }
                tile::store_below::<V>(
                    thread,
                    address_in::<V>(args.sorted_values, to),
                    place,
                    value,
                );
            }
            if args.sorted_positions != 0 {
                if args.positions != 0 {
                    position = thread.load(address_in::<u32>(args.positions, from), source);
                }
                let array = (args.sorted_positions, args.position_bytes, to);
                tile::store_position(thread, array, place, position);
            }
        }
    });
}

/// Puts each item in the slot `to`, and takes it anew from the slot `from`, a word at a time.
#[inline(always)]
fn exchange<E: Entry>(
    thread: &mut dyn Simt,
    mut entries: [E; ITEMS],
    to: impl Fn(usize) -> u32,
    from: impl Fn(usize) -> u32,
) -> [E; ITEMS] {
    unroll!(for word in 0..3 {
        if word < E::WORDS {
            unroll!(for item in 0..ITEMS {
                thread.store_shared(padded(to(item)), entries[item].words()[word]);
            });
            thread.barrier();
            unroll!(for item in 0..ITEMS {
                let mut words = entries[item].words();
                words[word] = thread.load_shared(padded(from(item)));
                entries[item] = E::from_words(words);
            });
            thread.barrier();
        }
    });
    entries
}

/// Each level merges pairs of sorted runs. It compares each slot with its mirror image in the pair,
/// and then with the slots at half that distance, a quarter, and so on. The lesser always goes first.
#[inline(always)]
fn run_network<E: Entry>(thread: &mut dyn Simt, entries: &mut [E; ITEMS], levels: u32) {
    unroll!(for level in 0..ITEM_LEVELS {
        if (level as u32) < levels {
            compare_items(entries, (2 << level) - 1);
            finish_merge(entries, level);
        }
    });
    let mut run_threads = 1;
    while (run_threads * ITEMS as u32) < 1 << levels {
        compare_threads::<E, { ITEMS - 1 }>(thread, entries, 2 * run_threads - 1, run_threads);
        let mut distance = run_threads / 2;
        while distance > 0 {
            compare_threads::<E, 0>(thread, entries, distance, distance);
            distance /= 2;
        }
        finish_merge(entries, ITEM_LEVELS);
        run_threads *= 2;
    }
}

/// The last `steps` of a merge, which stay within a thread.
#[inline(always)]
fn finish_merge<E: Entry>(entries: &mut [E; ITEMS], steps: usize) {
    unroll!(for step in 0..ITEM_LEVELS {
        if step < steps {
            compare_items(entries, 1 << (steps - 1 - step));
        }
    });
}

/// Orders each item with the one whose number differs in the bits of `mask`.
#[inline(always)]
fn compare_items<E: Entry>(entries: &mut [E; ITEMS], mask: usize) {
    unroll!(for item in 0..ITEMS {
        let other = (item ^ mask) % ITEMS;
        if item < other {
            let (a, b) = (entries[item], entries[other]);
            (entries[item], entries[other]) = (a.pick(b, true), a.pick(b, false));
        }
    });
}

/// Orders each item with that whose number differs by `ITEM_MASK`, in the thread whose number differs
/// by `mask`. `top` is the highest bit of `mask`.
#[inline(always)]
fn compare_threads<E: Entry, const ITEM_MASK: usize>(
    thread: &mut dyn Simt,
    entries: &mut [E; ITEMS],
    mask: u32,
    top: u32,
) {
    let (own, mut theirs) = (thread.thread_index(), *entries);
    if mask < WARP {
        unroll!(for item in 0..ITEMS {
            let mut words = entries[item ^ ITEM_MASK].words();
            unroll!(for word in 0..3 {
                if word < E::WORDS {
                    words[word] = thread.shuffle(words[word], own ^ mask);
                }
            });
            theirs[item] = E::from_words(words);
        });
    } else {
        let slot = |thread: u32, item: usize| thread * ITEMS as u32 + item as u32;
        let (to, from) = (|item| slot(own, item), |item| slot(own ^ mask, item ^ ITEM_MASK));
        theirs = exchange(thread, theirs, to, from);
    }
    unroll!(for item in 0..ITEMS {
        entries[item] = entries[item].pick(theirs[item], own & top == 0);
    });
}
