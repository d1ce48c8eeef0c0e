//! Runs kernels on the host, one thread after another, from the same parts that the PTX holds.
//!
//! It panics where a GPU would fault or misbehave: on an access that is misaligned or outside the
//! operands, a read of unwritten shared memory, or registers of different widths being joined.

use std::ops::Range;

use stridewise_kernels::source::{BLOCK_BYTES, Block};
use stridewise_kernels::thread::Thread;

use super::kernel::{Arg, Call, Callee, Kernel};
use super::{Launch, Launcher, Recipe, compose};
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::Action;
use crate::job::graph::Input;

pub(crate) struct Simulator;

impl Launcher for Simulator {
    type Scratch = HostBuffer;

    fn scratch(&self, bytes: usize) -> Result<(HostBuffer, u64)> {
        let buffer = HostBuffer::new(bytes)?;
        let address = buffer.address();
        Ok((buffer, address))
    }

    unsafe fn launch(&self, recipe: Recipe, launch: Launch<'_>, action: Action) -> Result<()> {
        let kernel = compose(&recipe);
        assert!(kernel.params.len() <= 512 && kernel.shared_bytes <= 48 << 10, "{recipe:?}");
        if action == Action::CompileOnly {
            return Ok(());
        }
        let extent = |operand: usize| {
            let operand = &launch.walk.operands[operand];
            let reaches = launch
                .walk
                .sizes
                .iter()
                .zip(&operand.strides)
                .map(|(&size, stride)| (size as i64 - 1) * stride);
            let (below, above) = reaches
                .fold((0, 0), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
            operand.address.wrapping_add_signed(below)
                ..operand.address.wrapping_add_signed(above) + operand.width as u64
        };
        let outputs = recipe.graph.outputs.len();
        let inputs = (outputs..launch.walk.operands.len())
            .filter(|&operand| matches!(recipe.input(operand), Input::Memory(_)));
        let mut machine = Machine {
            kernel: &kernel,
            params: kernel.params.iter().map(|&param| launch.argument(param)).collect(),
            readable: inputs.map(extent).collect(),
            writable: (0..outputs).map(extent).collect(),
            shared: Vec::new(),
            results: Vec::new(),
            block: 0,
            thread: 0,
            phase: 0,
            barriers: 0,
            hole_argument: 0,
            args: &[],
            outputs: 0,
        };
        for block in 0..launch.blocks as u32 {
            machine.run_block(block);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Register {
    word: u64,
    bytes: usize,
}

struct Machine<'a> {
    kernel: &'a Kernel,
    params: Vec<u64>,
    readable: Vec<Range<u64>>,
    writable: Vec<Range<u64>>,
    shared: Vec<Option<u8>>,
    /// The outputs of the current hole's calls so far.
    results: Vec<[Register; 4]>,
    block: u32,
    thread: u32,
    /// Each thread is run once for each stretch between barriers. Only that stretch's holes act.
    phase: usize,
    barriers: usize,
    hole_argument: u32,
    /// The current call's unread arguments, and how many outputs it has set.
    args: &'a [Arg],
    outputs: usize,
}

/// One-byte values travel in 32-bit registers.
fn register_bytes(bytes: usize) -> usize {
    if bytes == 1 { 4 } else { bytes }
}

fn check(ranges: &[Range<u64>], address: u64, bytes: usize) {
    assert!(address.is_multiple_of(bytes as u64), "{bytes} bytes at {address:#x} are misaligned");
    let is_inside =
        ranges.iter().any(|range| range.start <= address && address + bytes as u64 <= range.end);
    assert!(is_inside, "{bytes} bytes at {address:#x} are outside {ranges:x?}");
}

impl<'a> Machine<'a> {
    fn run_block(&mut self, block: u32) {
        (self.block, self.phase) = (block, 0);
        self.shared = vec![None; self.kernel.shared_bytes];
        while self.phase <= self.barriers {
            for thread in 0..Launch::THREADS as u32 {
                (self.thread, self.barriers) = (thread, 0);
                self.call(&self.kernel.entry);
            }
            self.phase += 1;
        }
    }

    fn call(&mut self, call: &'a Call) {
        (self.args, self.outputs) = (&call.args, 0);
        match call.callee {
            Callee::Part(part) => part.run(self),
            Callee::Function(function) => {
                let args: smallvec::SmallVec<[_; 4]> =
                    function.args.iter().map(|dtype| self.input(dtype.size())).collect();
                self.output(function.result.size(), function.call(&args));
                self.output(4, 0);
            }
            // The CPU's form of the function has already mended its result.
            Callee::Patch(function) => {
                function.args.iter().for_each(|dtype| _ = self.input(dtype.size()));
                let [value, _] = [function.result.size(), 4].map(|bytes| self.input(bytes));
                self.output(function.result.size(), value);
            }
            Callee::Source(source) => {
                let [a, b, c, address] = [8; 4].map(|bytes| self.input(bytes));
                // The CPU's form of the source draws its own bits.
                (0..4).for_each(|_| _ = self.input(4));
                let mut block = [Block::default()];
                (source.fill)([a, b, c], address / BLOCK_BYTES as u64, &mut block);
                block[0].into_iter().for_each(|word| self.output(4, word.into()));
            }
        }
        assert!(self.args.is_empty(), "a part was given too many arguments");
    }
}

impl Thread for Machine<'_> {
    fn input(&mut self, bytes: usize) -> u64 {
        match *self.args.split_off_first().expect("a part was given too few arguments") {
            Arg::Constant(value) => value.cast_unsigned(),
            Arg::Param(slot) => self.params[slot],
            Arg::Hole => self.hole_argument.into(),
            Arg::Result { call, output } => {
                let register = self.results[call][output];
                assert_eq!(register.bytes, register_bytes(bytes), "the registers' widths differ");
                register.word
            }
        }
    }

    fn output(&mut self, bytes: usize, word: u64) {
        let registers = self.results.last_mut().expect("only calls in holes have outputs");
        registers[self.outputs] = Register { word, bytes: register_bytes(bytes) };
        self.outputs += 1;
    }

    fn block_index(&self) -> u32 {
        self.block
    }

    fn thread_index(&self) -> u32 {
        self.thread
    }

    fn barrier(&mut self) {
        self.barriers += 1;
    }

    fn hole(&mut self, hole: usize, argument: u32) -> u32 {
        if self.barriers == self.phase {
            self.hole_argument = argument;
            self.results.clear();
            for call in &self.kernel.holes[hole] {
                self.results.push(Default::default());
                self.call(call);
            }
        }
        argument
    }

    fn load(&mut self, address: u64, bytes: usize) -> [u32; 4] {
        check(&self.readable, address, bytes);
        let mut words = [0; 4];
        // SAFETY: the bytes lie within an input.
        unsafe {
            std::ptr::copy_nonoverlapping(pointer_to(address), words.as_mut_ptr().cast(), bytes)
        };
        words
    }

    fn store(&mut self, address: u64, bytes: usize, words: [u32; 4]) {
        check(&self.writable, address, bytes);
        // SAFETY: the bytes lie within an output.
        unsafe { std::ptr::copy_nonoverlapping(words.as_ptr().cast(), pointer_to(address), bytes) };
    }

    fn load_shared(&mut self, offset: u32, bytes: usize) -> u32 {
        assert!(offset.is_multiple_of(bytes as u32), "a shared load is misaligned");
        let bytes = self.shared[offset as usize..][..bytes].iter().rev();
        bytes.fold(0, |word, byte| {
            word << 8 | u32::from(byte.expect("shared memory was not written"))
        })
    }

    fn store_shared(&mut self, offset: u32, bytes: usize, word: u32) {
        assert!(offset.is_multiple_of(bytes as u32), "a shared store is misaligned");
        for (slot, byte) in
            self.shared[offset as usize..][..bytes].iter_mut().zip(word.to_le_bytes())
        {
            assert!(slot.replace(byte).is_none(), "shared memory was written twice");
        }
    }
}
