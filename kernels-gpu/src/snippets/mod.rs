//! The snippets that are not arithmetic: loops, index computations and memory accesses.

mod access;
mod groups;
pub mod index;
mod loops;
pub(crate) mod words;

use crate::thread::{Thread, export_snippet, receive, send};

/// What a snippet does besides computing its outputs. That decides how the host may move its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. Equal calls are merged, and a call whose outputs are not used may be dropped.
    Pure,
    /// It reads memory. Equal calls are merged unless a write or a wait comes between them.
    Read,
    /// It changes memory, as a store or an atomic does. Every call is made, in order.
    Write,
    /// It waits for other threads, whose writes can then be seen. Every call is made, in order.
    Sync,
}

/// Declares [`Snippet`] from groups of `Name = function, (inputs)`, each under its ABI and its
/// [`Effect`]. A function whose inputs start with `thread` also takes the thread.
macro_rules! snippets {
    (@call $thread:ident, $function:path, (thread $(, $input:ident)*)) => {{
        $(let $input = receive($thread);)*
        $function($thread $(, $input)*)
    }};
    (@call $thread:ident, $function:path, ($($input:ident),*)) => {{
        $(let $input = receive($thread);)*
        $function($($input),*)
    }};
    ($($abi:tt $effect:ident { $($name:ident = $function:path, $inputs:tt;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Snippet {
            $($($name,)*)*
        }

        impl Snippet {
            /// The name of the PTX snippet.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$name => stringify!($name),)*)*
                }
            }

            pub fn effect(self) -> Effect {
                match self {
                    $($(Self::$name)|* => Effect::$effect,)*
                }
            }

            #[inline(always)]
            pub fn run(self, thread: &mut impl Thread) {
                match self {
                    $($(Self::$name => {
                        let results = snippets!(@call thread, $function, $inputs);
                        send(thread, results);
                    })*)*
                }
            }
        }

        $($(export_snippet!(stringify!($name), (|thread| Snippet::$name.run(thread)), $abi);)*)*
    };
}

snippets! {
    "ptx-kernel" Sync {
        MapLoop = loops::map, (thread, threads, vector_len, unroll, head, whole_blocks, len);
        TransposeLoop = loops::transpose, (thread, copy_step, copy_shares, compute_step, compute_shares);
        ReduceLoop = loops::reduce, (thread, first_count, multiplier, shift, is_along, whole_chunks);
        ScanLoop = loops::scan, (thread, first_count, multiplier, shift, is_along, whole_chunks, turns);
    }
    "C" Pure {
        Tile = index::tile, (thread, first_count, multiplier, shift, is_x_first);
        TileRun = index::tile_run, (share, threads_shift);
        TileStart = index::tile_start, (thread, threads_shift, vector_len);
        TileIndex = index::tile_index, (tile, side, offset, len);
        TileOffset = index::tile_offset, (x, y, pitch, bytes, skew_shift);
        And = index::and, (a, b);
        Or = index::or, (a, b);
        DivMod = index::div_mod, (index, size, multiplier, shift);
        Plus = index::plus, (index, step);
        Advance = index::advance, (address, count, stride);
        AdvanceFar = index::advance_far, (address, count, stride);
        Seek = index::seek, (address, index, stride);
        AlignedVector = index::aligned_vector, (address, number, run_len, vector_len, width_shift);
        Displace = index::displace, (address, offset);
        Straddle = index::straddle, (first, last, coordinate, size, element);

        ThreadBits = groups::thread_bits, (thread, shift, mask);
        MulAdd = groups::mul_add, (count, step, start);
        Bounded = groups::bounded, (index, end, inside);
        Overlapped = groups::overlapped, (start, more, last, vector_len);
        Leftover = groups::leftover, (start, step, span, end, vector_len);
        MaskedXor = groups::masked_xor, (a, b, mask);
        ChunkInChannel = groups::chunk_in_channel, (channel, number, channel_len, chunk_shift);
        ChunkOfCarry = groups::chunk_of_carry, (number, bit);
        // A whole warp runs a body in step, so a shuffle depends only on its lanes' inputs.
        Shuffle = groups::shuffle, (thread, word, lane_mask);

        Draw = crate::source::draw, (seed, position, address);
        SplitBytes = words::split_bytes, (word);
        JoinBytes = words::join_bytes, (a, b, c, d);
        SplitHalves = words::split_halves, (word);
        JoinHalves = words::join_halves, (low, high);
        SplitDouble = crate::word::split_double, (double);
        JoinDouble = crate::word::join_double, (low, high);
        Opaque2 = words::opaque::<u16>, (value);
        Opaque4 = words::opaque::<u32>, (value);
        Opaque8 = words::opaque::<u64>, (value);
        Misalignment = words::misalignment, (address);
        FunnelShift = words::funnel_shift, (skipped, a, b, c, d, e, f);
        PickWord = words::pick_word, (a, b, c, d, address);
    }
    "C" Read {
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
        Prefetch = access::prefetch, (thread, address);
        PrefetchEnds = access::prefetch_ends, (thread, start, end, index, last_index);
        LoadShared1 = access::load_shared::<1>, (thread, offset, more);
        LoadShared2 = access::load_shared::<2>, (thread, offset, more);
        LoadShared4 = access::load_shared::<4>, (thread, offset, more);
        LoadSharedIf = access::load_shared_if, (thread, wanted, offset, more);
    }
    "C" Write {
        Store1 = access::store::<1>, (thread, wanted, address, a, b, c, d);
        Store2 = access::store::<2>, (thread, wanted, address, a, b, c, d);
        Store4 = access::store::<4>, (thread, wanted, address, a, b, c, d);
        Store8 = access::store::<8>, (thread, wanted, address, a, b, c, d);
        Store16 = access::store::<16>, (thread, wanted, address, a, b, c, d);
        StoreWithin4 = access::store_within::<4>, (thread, past, address, a, b, c, d);
        StoreWithin8 = access::store_within::<8>, (thread, past, address, a, b, c, d);
        StoreWithin16 = access::store_within::<16>, (thread, past, address, a, b, c, d);
        StoreShared1 = access::store_shared::<1>, (thread, offset, more, word);
        StoreShared2 = access::store_shared::<2>, (thread, offset, more, word);
        StoreShared4 = access::store_shared::<4>, (thread, offset, more, word);
        StoreSharedIf = access::store_shared_if, (thread, wanted, offset, more, word);
    }
    "C" Sync {
        Barrier = groups::barrier, (thread);
        Fence = groups::fence, (thread);
        ExitIf = groups::exit_if, (thread, condition);
        AwaitLaunch = groups::await_launch, ();
    }
}
