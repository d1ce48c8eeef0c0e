//! Everything that is particular to the GPU target: thread indices, barriers, wide and shared
//! memory accesses, hardware conversions, and the markers by which snippets are joined.
//!
//! The host's splicer replaces the placeholders `%inN`, `%outN` and `//BODY N`. It declares
//! `shared_tile`, `opaque_zero` and `%loop`, the register in which a loop passes its body an argument.

use core::arch::{asm, nvptx};

use crate::simt::Simt;
use crate::thread::Thread;
use crate::word::{join_double, split_double};

pub struct GpuThread {
    inputs: usize,
    outputs: usize,
}

impl GpuThread {
    /// # Safety
    /// Every address that the thread is then given must be valid for the access.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self { inputs: 0, outputs: 0 }
    }
}

/// Calls `function::<N>` for the `N` equal to `number`, which inlining makes a constant.
macro_rules! numbered {
    ($number:expr, $function:ident $args:tt) => {
        numbered!($number, $function $args, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($number:expr, $function:ident $args:tt, $($case:literal)*) => {
        match $number {
            $($case => $function::<$case> $args,)*
            _ => core::intrinsics::abort(),
        }
    };
}

#[inline(always)]
fn input<const N: usize>(bytes: usize) -> u64 {
    let (half, word, double): (u16, u32, u64);
    // SAFETY: register moves.
    unsafe {
        match bytes {
            2 => {
                asm!("mov.b16 {}, %in{};", out(reg16) half, const N, options(nomem, nostack));
                u64::from(half)
            }
            8 => {
                asm!("mov.b64 {}, %in{};", out(reg64) double, const N, options(nomem, nostack));
                double
            }
            _ => {
                asm!("mov.b32 {}, %in{};", out(reg32) word, const N, options(nomem, nostack));
                u64::from(word)
            }
        }
    }
}

#[inline(always)]
fn output<const N: usize>(bytes: usize, word: u64) {
    // SAFETY: register moves.
    unsafe {
        match bytes {
            2 => asm!("mov.b16 %out{}, {};", const N, in(reg16) word as u16, options(nostack)),
            8 => asm!("mov.b64 %out{}, {};", const N, in(reg64) word, options(nostack)),
            _ => asm!("mov.b32 %out{}, {};", const N, in(reg32) word as u32, options(nostack)),
        }
    }
}

#[inline(always)]
fn body<const N: usize>(mut argument: u32) -> u32 {
    // SAFETY: the code put here declares its own registers, and may touch memory.
    unsafe { asm!("mov.b32 %loop, {};", "//BODY {}", inout(reg32) argument, const N) };
    argument
}

#[inline(always)]
fn shared_address(offset: u32) -> u32 {
    let start: u32;
    // SAFETY: only takes an address.
    unsafe { asm!("mov.u32 {}, shared_tile;", out(reg32) start, options(pure, nomem, nostack)) };
    start + offset
}

impl Thread for GpuThread {
    #[inline(always)]
    fn input(&mut self, bytes: usize) -> u64 {
        self.inputs += 1;
        numbered!(self.inputs - 1, input(bytes))
    }

    #[inline(always)]
    fn output(&mut self, bytes: usize, word: u64) {
        self.outputs += 1;
        numbered!(self.outputs - 1, output(bytes, word));
    }

    #[inline(always)]
    fn block_index(&self) -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_block_idx_x() as u32 }
    }

    #[inline(always)]
    fn thread_index(&self) -> u32 {
        // SAFETY: reads a special register.
        unsafe { nvptx::_thread_idx_x() as u32 }
    }

    #[inline(always)]
    fn barrier(&mut self) {
        // SAFETY: the loops reach their barrier with every thread.
        unsafe { asm!("bar.sync 0;") }
    }

    #[inline(always)]
    fn fence(&mut self) {
        // SAFETY: this only counts an event for profilers. `ptxas` moves arithmetic across barriers.
        unsafe { asm!("pmevent 0;") }
    }

    #[inline(always)]
    fn exit(&mut self) {
        // SAFETY: a thread owns nothing that must be dropped.
        unsafe { asm!("exit;") }
    }

    #[inline(always)]
    fn shuffle(&mut self, word: u32, lane_mask: u32) -> u32 {
        let theirs;
        // SAFETY: the loops reach a shuffle with every thread of a warp.
        unsafe {
            asm!(
                "shfl.sync.bfly.b32 {}, {}, {}, 31, -1;",
                out(reg32) theirs, in(reg32) word, in(reg32) lane_mask,
            )
        };
        theirs
    }

    #[inline(always)]
    fn body(&mut self, number: usize, argument: u32) -> u32 {
        numbered!(number, body(argument))
    }

    #[inline(always)]
    fn load(&mut self, address: u64, bytes: usize) -> [u32; 4] {
        let a;
        let [mut b, mut c, mut d] = [0; 3];
        // SAFETY: see `GpuThread::new`.
        unsafe {
            match bytes {
                1 => asm!("ld.global.u8 {}, [{}];", out(reg32) a, in(reg64) address),
                2 => asm!("ld.global.u16 {}, [{}];", out(reg32) a, in(reg64) address),
                4 => asm!("ld.global.b32 {}, [{}];", out(reg32) a, in(reg64) address),
                8 => asm!(
                    "ld.global.v2.b32 {{{}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, in(reg64) address,
                ),
                _ => asm!(
                    "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) address,
                ),
            }
        }
        [a, b, c, d]
    }

    #[inline(always)]
    fn store(&mut self, address: u64, bytes: usize, [a, b, c, d]: [u32; 4]) {
        // SAFETY: see `GpuThread::new`.
        unsafe {
            match bytes {
                1 => asm!("st.global.u8 [{}], {};", in(reg64) address, in(reg32) a),
                2 => asm!("st.global.u16 [{}], {};", in(reg64) address, in(reg16) a as u16),
                4 => asm!("st.global.b32 [{}], {};", in(reg64) address, in(reg32) a),
                8 => asm!(
                    "st.global.v2.b32 [{}], {{{}, {}}};",
                    in(reg64) address, in(reg32) a, in(reg32) b,
                ),
                _ => asm!(
                    "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
                    in(reg64) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                ),
            }
        }
    }

    #[inline(always)]
    fn prefetch(&mut self, address: u64) {
        // SAFETY: only a hint.
        unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address) }
    }

    #[inline(always)]
    fn load_shared(&mut self, offset: u32, bytes: usize) -> u32 {
        let address = shared_address(offset);
        let word;
        // SAFETY: see `GpuThread::new`.
        unsafe {
            match bytes {
                1 => asm!("ld.shared.u8 {}, [{}];", out(reg32) word, in(reg32) address),
                2 => asm!("ld.shared.u16 {}, [{}];", out(reg32) word, in(reg32) address),
                _ => asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) address),
            }
        }
        word
    }

    #[inline(always)]
    fn store_shared(&mut self, offset: u32, bytes: usize, word: u32) {
        let address = shared_address(offset);
        // SAFETY: see `GpuThread::new`.
        unsafe {
            match bytes {
                1 => asm!("st.shared.u8 [{}], {};", in(reg32) address, in(reg32) word),
                2 => asm!("st.shared.u16 [{}], {};", in(reg32) address, in(reg32) word),
                _ => asm!("st.shared.b32 [{}], {};", in(reg32) address, in(reg32) word),
            }
        }
    }
}

// LLVM knows that these are convergent, and so never copies one into the arms of a branch.
unsafe extern "C" {
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn sync_warp(lanes: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle_from(lanes: u32, word: u32, lane: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote_ballot(lanes: u32, vote: bool) -> u32;
}

impl Simt for GpuThread {
    #[inline(always)]
    fn argument(&self, number: usize, bytes: usize) -> u64 {
        numbered!(number, input(bytes))
    }

    #[inline(always)]
    fn block_index(&self) -> u32 {
        Thread::block_index(self)
    }

    #[inline(always)]
    fn thread_index(&self) -> u32 {
        Thread::thread_index(self)
    }

    #[inline(always)]
    fn barrier(&mut self) {
        // SAFETY: the simulator checks that every thread arrives, here and in the warp's calls.
        unsafe { nvptx::_syncthreads() }
    }

    #[inline(always)]
    fn warp_barrier(&mut self) {
        // SAFETY: as above.
        unsafe { sync_warp(u32::MAX) }
    }

    #[inline(always)]
    fn shuffle(&mut self, word: u32, lane: u32) -> u32 {
        // SAFETY: as above.
        unsafe { shuffle_from(u32::MAX, word, lane, 31) }
    }

    #[inline(always)]
    fn ballot(&mut self, vote: bool) -> u32 {
        // SAFETY: as above.
        unsafe { vote_ballot(u32::MAX, vote) }
    }

    /// A ballot for each bit, since `match.any` takes a turn for each distinct value. A ballot is
    /// inverted by multiplying, since the units for logic are the busier ones.
    #[inline(always)]
    fn matching_lanes(&mut self, byte: u32) -> u32 {
        let (mut alike, minus_one) = ([0u32; 8], !(opaque_zero() as u32));
        crate::simt::unroll!(for bit in 0..8 {
            // SAFETY: as above.
            unsafe {
                asm!(
                    "{{ .reg .pred set; and.b32 {0}, {1}, {2}; setp.ne.b32 set, {0}, 0; \
                     vote.sync.ballot.b32 {0}, set, -1; @!set mad.lo.s32 {0}, {0}, {3}, {3}; }}",
                    out(reg32) alike[bit], in(reg32) byte, in(reg32) 1u32 << bit,
                    in(reg32) minus_one, options(nomem, nostack),
                )
            };
        });
        let [a, b, c, d, e, f, g, h] = alike;
        and_of_three(and_of_three(a, b, c), and_of_three(d, e, f), g & h)
    }

    #[inline(always)]
    fn load_bytes(&mut self, address: u64, bytes: usize) -> u64 {
        let [low, high, ..] = Thread::load(self, address, bytes);
        join_double(low, high)
    }

    #[inline(always)]
    fn store_bytes(&mut self, address: u64, bytes: usize, word: u64) {
        let [low, high] = split_double(word);
        Thread::store(self, address, bytes, [low, high, 0, 0]);
    }

    #[inline(always)]
    fn load_vector(&mut self, address: u64) -> [u32; 4] {
        Thread::load(self, address, 16)
    }

    #[inline(always)]
    fn store_vector(&mut self, address: u64, words: [u32; 4]) {
        Thread::store(self, address, 16, words);
    }

    #[inline(always)]
    fn atomic_max(&mut self, address: u64, value: u32) {
        // SAFETY: see `GpuThread::new`.
        unsafe { asm!("red.global.max.u32 [{}], {};", in(reg64) address, in(reg32) value) };
    }

    #[inline(always)]
    fn atomic_add(&mut self, address: u64, term: u32) -> u32 {
        let earlier;
        // SAFETY: see `GpuThread::new`.
        unsafe {
            asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) earlier, in(reg64) address, in(reg32) term)
        };
        earlier
    }

    #[inline(always)]
    fn load_shared(&mut self, index: u32) -> u32 {
        Thread::load_shared(self, 4 * index, 4)
    }

    #[inline(always)]
    fn store_shared(&mut self, index: u32, word: u32) {
        Thread::store_shared(self, 4 * index, 4, word);
    }

    #[inline(always)]
    fn atomic_add_shared(&mut self, index: u32, term: u32) -> u32 {
        let address = shared_address(4 * index);
        let earlier;
        // SAFETY: see `GpuThread::new`.
        unsafe {
            asm!("atom.shared.add.u32 {}, [{}], {};", out(reg32) earlier, in(reg32) address, in(reg32) term)
        };
        earlier
    }
}

/// Waits for the earlier kernel, and lets the next start early if that was launched to wait likewise.
#[inline(always)]
pub fn await_launch_sm90() {
    // SAFETY: only waits.
    unsafe { asm!("griddepcontrol.wait;", "griddepcontrol.launch_dependents;") }
}

/// The low and high words of `a * b`. Left to itself, LLVM multiplies in 64 bits, and `ptxas` then
/// adds a zero to every high word.
#[inline(always)]
pub fn wide_product(a: u32, b: u32) -> [u32; 2] {
    let (low, high);
    // SAFETY: the instructions touch only their registers.
    unsafe {
        asm!(
            "{{ .reg .b64 wide; mul.wide.u32 wide, {2}, {3}; mov.b64 {{{0}, {1}}}, wide; }}",
            out(reg32) low, out(reg32) high, in(reg32) a, in(reg32) b,
            options(pure, nomem, nostack),
        )
    };
    [low, high]
}

/// The address, which LLVM must then compute here, and not anew in each later branch that uses it.
#[inline(always)]
pub fn pinned(mut address: u64) -> u64 {
    // SAFETY: a register move.
    unsafe { asm!("mov.b64 {0}, {0};", inout(reg64) address, options(nomem, nostack)) };
    address
}

/// A function that is one pure instruction.
macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty = $class:ident),*)
        -> $out:ty = $out_class:ident, $text:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($arg: $type),*) -> $out {
            let result;
            // SAFETY: the instruction touches only its registers.
            unsafe {
                asm!($text, out($out_class) result, $(in($class) $arg,)* options(pure, nomem, nostack))
            };
            result
        }
    )*};
}

instructions! {
    f16_to_f32(x: u16 = reg16) -> f32 = reg32, "cvt.f32.f16 {}, {};";
    f32_to_f16(x: f32 = reg32) -> u16 = reg16, "cvt.rn.f16.f32 {}, {};";
    /// The two-element form is the one that runs at full speed.
    f32_to_bf16_sm80(x: f32 = reg32) -> u16 = reg16,
        "{{ .reg .b32 pair; cvt.rn.bf16x2.f32 pair, 0f00000000, {1}; cvt.u16.u32 {0}, pair; }}";
    /// There is only a two-element form, whose low byte comes from the last operand.
    f32_to_e4m3_sm90(x: f32 = reg32) -> u32 = reg32,
        "{{ .reg .b16 pair; cvt.rn.satfinite.e4m3x2.f32 pair, 0f00000000, {1}; cvt.u32.u16 {0}, pair; }}";
    /// It saturates an infinity too.
    f32_to_finite_e5m2_sm90(x: f32 = reg32) -> u32 = reg32,
        "{{ .reg .b16 pair; cvt.rn.satfinite.e5m2x2.f32 pair, 0f00000000, {1}; cvt.u32.u16 {0}, pair; }}";
    e4m3_pair_to_f16_sm90(pair: u16 = reg16) -> u32 = reg32, "cvt.rn.f16x2.e4m3x2 {}, {};";
    /// For a narrower integer LLVM would take the 16-bit form, which is several times slower.
    i32_to_f32(x: i32 = reg32) -> f32 = reg32, "cvt.rn.f32.s32 {}, {};";
    f32_to_i8(x: f32 = reg32) -> u32 = reg32, "cvt.rzi.s8.f32 {}, {};";
    f32_to_u8(x: f32 = reg32) -> u32 = reg32, "cvt.rzi.u8.f32 {}, {};";
    maximum_sm80(x: f32 = reg32, y: f32 = reg32) -> f32 = reg32, "max.NaN.f32 {}, {}, {};";
    minimum_sm80(x: f32 = reg32, y: f32 = reg32) -> f32 = reg32, "min.NaN.f32 {}, {}, {};";
    /// Left to itself, LLVM shares the product between arrays, and so holds it in two registers.
    wide_multiply_add(a: u32 = reg32, b: u32 = reg32, c: u64 = reg64) -> u64 = reg64,
        "mad.wide.u32 {}, {}, {}, {};";
    and_of_three(a: u32 = reg32, b: u32 = reg32, c: u32 = reg32) -> u32 = reg32,
        "lop3.b32 {}, {}, {}, {}, 0x80;";
    /// Zero, which neither LLVM nor `ptxas` can know.
    opaque_zero() -> u64 = reg64, "ld.const.b64 {}, [opaque_zero];";
    /// In this form `ptxas` merges the joining with the conversions around it.
    join_halves(low: u16 = reg16, high: u16 = reg16) -> u32 = reg32, "mov.b32 {}, {{{}, {}}};";
    low_half(word: u32 = reg32) -> u16 = reg16, "{{ .reg .b16 rest; mov.b32 {{{}, rest}}, {}; }}";
    high_half(word: u32 = reg32) -> u16 = reg16, "{{ .reg .b16 rest; mov.b32 {{rest, {}}}, {}; }}";
    /// Picks four of the eight bytes of `low` and `high`, one for each hexadecimal digit of `picks`.
    pick_bytes(low: u32 = reg32, high: u32 = reg32, picks: u32 = reg32) -> u32 = reg32,
        "prmt.b32 {}, {}, {}, {};";
}

#[inline(always)]
pub fn u8_to_f32(word: u32) -> f32 {
    const BASE: f32 = (1 << 23) as f32;
    f32::from_bits(pick_bytes(word, BASE.to_bits(), 0x7650)) - BASE
}

/// An infinity's bits follow those of the largest number.
#[inline(always)]
pub fn f32_to_e5m2_sm90(x: f32) -> u32 {
    f32_to_finite_e5m2_sm90(x) + u32::from(x.is_infinite())
}

#[inline(always)]
pub fn e4m3_to_f32_sm90(word: u32) -> f32 {
    f16_to_f32(low_half(e4m3_pair_to_f16_sm90(word as u16)))
}

#[inline(always)]
pub fn e5m2_to_f32(word: u32) -> f32 {
    f16_to_f32((word as u16) << 8)
}
