//! The parts that are not arithmetic: loops, index computations and memory accesses.

mod access;
pub mod index;
pub(crate) mod lanes;
mod loops;
mod staging;
mod streams;
mod teams;

use crate::thread::{Thread, export_part, receive, send};

/// Declares [`Part`] from rows of `Name = function(inputs)`. A function marked `thread` also
/// takes the thread.
macro_rules! parts {
    (@call $thread:ident, $function:path, (thread $(, $input:ident)*)) => {{
        $(let $input = receive($thread);)*
        $function($thread $(, $input)*)
    }};
    (@call $thread:ident, $function:path, ($($input:ident),*)) => {{
        $(let $input = receive($thread);)*
        $function($($input),*)
    }};
    ($($abi:tt { $($name:ident = $function:path, $inputs:tt;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Part {
            $($($name,)*)*
        }

        impl Part {
            /// The name of the PTX part.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$name => stringify!($name),)*)*
                }
            }

            #[inline(always)]
            pub fn run(self, thread: &mut impl Thread) {
                match self {
                    $($(Self::$name => {
                        let results = parts!(@call thread, $function, $inputs);
                        send(thread, results);
                    })*)*
                }
            }
        }

        $($(export_part!(stringify!($name), (|thread| Part::$name.run(thread)), $abi);)*)*
    };
}

parts! {
    "ptx-kernel" {
        FlatLoop = loops::flat, (thread, threads, lanes, unroll, head, whole_blocks, len);
        TiledLoop = loops::tiled, (thread, stage_step, stage_slots, compute_step, compute_slots);
        FoldLoop = loops::folding, (thread, first_count, multiplier, shift, is_along, whole_chunks);
        StreamLoop = loops::streaming, (thread, windows, multiplier, shift, line_len, depth);
    }
    "C" {
        Tile = index::tile, (thread, first_count, multiplier, shift, is_across_first);
        TileRow = index::tile_row, (slot, across_shift);
        TileColumn = index::tile_column, (thread, across_shift, lanes);
        TilePlace = index::tile_place, (tile, side, place, len);
        TileOffset = index::tile_offset, (row, column, pitch, bytes, skew_shift);
        Both = index::both, (a, b);
        Either = index::either, (a, b);
        Split = index::split, (index, size, multiplier, shift);
        Plus = index::plus, (index, step);
        Advance = index::advance, (address, count, stride);
        AdvanceFar = index::advance_far, (address, count, stride);
        Seek = index::seek, (address, index, stride);
        AlignedSlot = index::aligned_slot, (address, slot, row_len, lanes, width_shift);
        Displace = index::displace, (address, offset);
        Straddle = index::straddle, (first, last, coordinate, size, lane);

        ThreadBits = teams::thread_bits, (thread, shift, mask);
        Scaled = teams::scaled, (count, step, start);
        Confined = teams::confined, (index, end, inside);
        Overlapped = teams::overlapped, (start, more, last, lanes);
        Leftover = teams::leftover, (start, step, span, end, lanes);
        Flipped = teams::flipped, (a, b, mask);
        ChunkInLine = teams::chunk_in_line, (line, place, line_len, chunk_shift);
        Shuffle = teams::shuffle, (thread, word, flipped);
        Barrier = teams::barrier, (thread, number);
        Fence = teams::fence, (thread);
        Post = teams::post, (thread, wanted, offset, more, word);
        AwaitLaunch = teams::await_launch, ();

        Window = streams::window, (thread, windows, multiplier, shift, line_len);
        Subtrees = streams::subtrees, (first, start, end, level, place);
        Borders = streams::borders, (first, end, row_len, chunk_shift);

        ShareOfRun = staging::share, (thread, lead, done, len, run_len);
        StageVector = staging::vector, (thread, address, offset, more, room);
        StageEnd = staging::end, (thread, address, offset, run_len, is_tail, first_thread);
        AwaitCopies = staging::await_copies, (thread);

        Draw = crate::source::draw, (seed, place, address);
        Load1 = access::load::<1, 1>, (thread, address);
        Load2 = access::load::<2, 1>, (thread, address);
        Load4 = access::load::<4, 1>, (thread, address);
        Load8 = access::load::<8, 2>, (thread, address);
        Load16 = access::load::<16, 4>, (thread, address);
        LoadUnaligned1x4 = access::load_unaligned::<1, 1>, (thread, address);
        LoadUnaligned1x8 = access::load_unaligned::<1, 2>, (thread, address);
        LoadUnaligned1x16 = access::load_unaligned::<1, 4>, (thread, address);
        LoadUnaligned2x8 = access::load_unaligned::<2, 2>, (thread, address);
        LoadUnaligned2x16 = access::load_unaligned::<2, 4>, (thread, address);
        Store1 = access::store::<1>, (thread, wanted, address, a, b, c, d);
        Store2 = access::store::<2>, (thread, wanted, address, a, b, c, d);
        Store4 = access::store::<4>, (thread, wanted, address, a, b, c, d);
        Store8 = access::store::<8>, (thread, wanted, address, a, b, c, d);
        Store16 = access::store::<16>, (thread, wanted, address, a, b, c, d);
        StoreWithin4 = access::store_within::<4>, (thread, past, address, a, b, c, d);
        StoreWithin8 = access::store_within::<8>, (thread, past, address, a, b, c, d);
        StoreWithin16 = access::store_within::<16>, (thread, past, address, a, b, c, d);
        Prefetch = access::prefetch, (thread, address);
        PrefetchEnds = access::prefetch_ends, (thread, start, end, place, last_place);
        LoadShared1 = access::load_shared::<1>, (thread, offset, more);
        LoadShared2 = access::load_shared::<2>, (thread, offset, more);
        LoadShared4 = access::load_shared::<4>, (thread, offset, more);
        StoreShared1 = access::store_shared::<1>, (thread, offset, more, word);
        StoreShared2 = access::store_shared::<2>, (thread, offset, more, word);
        StoreShared4 = access::store_shared::<4>, (thread, offset, more, word);

        SplitBytes = lanes::split_bytes, (word);
        JoinBytes = lanes::join_bytes, (a, b, c, d);
        SplitHalves = lanes::split_halves, (word);
        JoinHalves = lanes::join_halves, (low, high);
        SplitDouble = crate::word::split_double, (double);
        JoinDouble = crate::word::join_double, (low, high);
        Hide2 = lanes::hide::<u16>, (value);
        Hide4 = lanes::hide::<u32>, (value);
        Hide8 = lanes::hide::<u64>, (value);
        Skipped = lanes::skipped, (address);
        Shifted = lanes::shifted, (skipped, a, b, c, d, e, f);
        PickWord = lanes::pick_word, (a, b, c, d, address);
    }
}
