//! Runs kernels on the host, from the same snippets that the PTX holds. The threads of a block go
//! through each body together, call by call.
//!
//! It panics where a GPU would fault or misbehave: on an access that is misaligned or outside the
//! operands, shared memory that is unwritten or raced for, a barrier or shuffle that some threads
//! miss, or registers of different widths being joined.

mod memory;
mod races;
mod shared;
mod whole;

use std::ops::Range;

use stridewise_kernels::snippets::Snippet;
use stridewise_kernels::source::{BLOCK_BYTES, Block};
use stridewise_kernels::thread::Thread;

use self::memory::check;
use self::shared::SharedMemory;
use super::ir::kernel::{Arg, Call, Callee, Kernel};
use super::kernels::Grid;
use super::launch::Config;
use super::properties::{DeviceProperties, MAX_PARAMS, MAX_SHARED_BYTES, MAX_THREADS, WARP};
use crate::base::error::Result;
use crate::base::memory::{address_of, pointer_to};
use crate::job::Action;
use crate::job::bad_index::BadIndex;
use crate::job::graph::{Input, KeyIn};
use crate::job::plan::{Arguments, Launch};

/// The simulator's limits and costs are small enough for tests to pass them.
pub(crate) const PROPERTIES: DeviceProperties = DeviceProperties {
    cache_bytes: 2 << 20,
    has_free_scratch: true,
    window: 1 << 17,
    cost_of_a_launch: 1 << 19,
    slab_bytes: 1 << 13,
    bytes_in_flight: 32,
};

/// # Safety
/// The arguments must make the launch's job [sound](crate::job::Job) for the host's memory.
pub(crate) unsafe fn run(
    launch: &Launch<Config>,
    arguments: &Arguments,
    action: Action,
) -> Result<()> {
    let Launch { config: Config { key, grid: Grid { blocks, threads, .. } }, space, .. } = launch;
    let kernel = key.emit();
    assert!(
        kernel.params.len() <= MAX_PARAMS && kernel.shared_bytes <= MAX_SHARED_BYTES,
        "{key:?}"
    );
    if action == Action::CompileOnly {
        return Ok(());
    }
    assert!(kernel.threads == *threads && threads.is_multiple_of(WARP) && *threads <= MAX_THREADS);
    let extent = |operand: usize| {
        let mut operand = space.operands[operand].clone();
        operand.address = arguments.address(&operand);
        operand.extent(&space.sizes)
    };
    let read_by = |operand: usize| match key.graph.operand(operand) {
        Input::Memory(_) | Input::Table(_) => Some(extent(operand)),
        Input::Source(_, KeyIn::Memory) => {
            let [key, ..] = arguments.settings(&space.operands[operand]);
            Some(key..key + size_of::<[u64; 2]>() as u64)
        }
        Input::Index | Input::Source(_, KeyIn::Arguments) => None,
    };
    let (outputs, mut bad_index) = (key.graph.outputs.len(), BadIndex::default());
    let record = address_of(&raw mut bad_index);
    let of_record = record..record + size_of::<BadIndex>() as u64;
    let params =
        Vec::from_iter(kernel.params.iter().map(|&one| launch.argument(one, arguments, record)));
    let readable = (outputs..space.operands.len()).filter_map(read_by).collect();
    let writable = (0..outputs).map(extent).chain([of_record]).collect();
    if let Callee::Whole(function) = kernel.entry.callee {
        // SAFETY: the ranges are the job's operands, and the record.
        unsafe { whole::run(function, &kernel, *blocks, &params, [readable, writable]) };
    } else {
        let mut machine = Machine {
            kernel: &kernel,
            params,
            readable,
            writable,
            shared: SharedMemory::new(kernel.shared_bytes),
            results: vec![
                Default::default();
                kernel.threads * kernel.bodies.iter().map(Vec::len).max().unwrap_or(0)
            ],
            block: 0,
            thread: 0,
            route: None,
            loop_indices: vec![0; kernel.threads],
            call: None,
            args: &[],
            outputs: 0,
            has_exited: false,
        };
        (0..*blocks as u32).for_each(|block| machine.run_block(block));
    }
    if bad_index.site == 0 { Ok(()) } else { Err(bad_index.error()) }
}

/// Packed, since every thread keeps four for each call.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
struct Register {
    word: u64,
    bytes: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Body { body: usize, argument: u32 },
    Barrier,
}

struct Machine<'a> {
    kernel: &'a Kernel,
    params: Vec<u64>,
    readable: Vec<Range<u64>>,
    writable: Vec<Range<u64>>,
    shared: SharedMemory,
    /// The outputs of the current body's calls, by call and then by thread.
    results: Vec<[Register; 4]>,
    block: u32,
    thread: usize,
    /// While a thread runs the loop itself: what it meets, to be run later for all threads at once.
    route: Option<Vec<Stop>>,
    loop_indices: Vec<u32>,
    /// The current call of a body, and its number.
    call: Option<(usize, &'a Call)>,
    /// The current call's unread arguments, and how many outputs it has set.
    args: &'a [Arg],
    outputs: usize,
    /// Whether the current call has ended its thread.
    has_exited: bool,
}

/// One-byte values travel in 32-bit registers.
fn register_bytes(bytes: usize) -> u8 {
    if bytes == 1 { 4 } else { bytes as u8 }
}

impl<'a> Machine<'a> {
    fn run_block(&mut self, block: u32) {
        self.block = block;
        self.shared.clear();
        let threads = 0..self.kernel.threads;
        let route_of = |thread| {
            (self.thread, self.route) = (thread, Some(Vec::new()));
            self.call(&self.kernel.entry);
            self.route.take().unwrap_or_default()
        };
        let routes: Vec<_> = threads.map(route_of).collect();
        for turn in 0..routes.iter().map(Vec::len).max().unwrap_or(0) {
            let mut visitors = vec![Vec::new(); self.kernel.bodies.len()];
            for (thread, route) in routes.iter().enumerate() {
                if let Some(&Stop::Body { body, argument }) = route.get(turn) {
                    visitors[body].push(thread);
                    self.loop_indices[thread] = argument;
                }
            }
            let waiting =
                routes.iter().filter(|route| route.get(turn) == Some(&Stop::Barrier)).count();
            assert!([0, routes.len()].contains(&waiting), "some threads miss a barrier");
            if waiting > 0 {
                self.shared.pass_barrier();
            }
            for (body, threads) in visitors.iter().enumerate().filter(|body| !body.1.is_empty()) {
                self.run_body(body, threads);
            }
        }
    }

    fn run_body(&mut self, body: usize, threads: &[usize]) {
        let mut threads = threads.to_vec();
        for (number, call) in self.kernel.bodies[body].iter().enumerate() {
            if call.callee == Callee::Snippet(Snippet::Shuffle) {
                let mut warps = threads.chunk_by(|a, b| a / WARP == b / WARP);
                assert!(warps.all(|lanes| lanes.len() == WARP), "some lanes miss a shuffle");
            }
            if call.callee == Callee::Snippet(Snippet::Barrier) {
                assert_eq!(threads.len(), self.kernel.threads, "some threads miss a barrier");
                self.shared.pass_barrier();
            }
            self.call = Some((number, call));
            threads.retain(|&thread| {
                self.thread = thread;
                self.results[number * self.kernel.threads + thread] = Default::default();
                self.call(call);
                !std::mem::take(&mut self.has_exited)
            });
        }
    }

    fn read(&self, arg: Arg, thread: usize, bytes: usize) -> u64 {
        match arg {
            Arg::Constant(value) => value.cast_unsigned(),
            Arg::Param(index) => self.params[index],
            Arg::LoopIndex => self.loop_indices[thread].into(),
            Arg::Result { call, output } => {
                let register = self.results[call * self.kernel.threads + thread][output];
                assert_eq!(register.bytes, register_bytes(bytes), "the registers' widths differ");
                register.word
            }
        }
    }

    fn call(&mut self, call: &'a Call) {
        (self.args, self.outputs) = (&call.args, 0);
        match call.callee {
            Callee::Snippet(snippet) => snippet.run(self),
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
            Callee::Whole(_) => unreachable!("a whole kernel has its own runner"),
            Callee::Source(source) => {
                let [a, b, c, address] = [8; 4].map(|bytes| self.input(bytes));
                // The CPU's form of the source draws its own bits.
                (0..4).for_each(|_| _ = self.input(4));
                let mut block = [Block::default()];
                (source.fill)([a, b, c], address / BLOCK_BYTES as u64, &mut block);
                block[0].into_iter().for_each(|word| self.output(4, word.into()));
            }
        }
        assert!(self.args.is_empty(), "a snippet was given too many arguments");
    }
}

impl Thread for Machine<'_> {
    fn input(&mut self, bytes: usize) -> u64 {
        let arg = *self.args.split_off_first().expect("a snippet was given too few arguments");
        self.read(arg, self.thread, bytes)
    }

    fn output(&mut self, bytes: usize, word: u64) {
        let (number, _) = self.call.expect("only calls in bodies have outputs");
        self.results[number * self.kernel.threads + self.thread][self.outputs] =
            Register { word, bytes: register_bytes(bytes) };
        self.outputs += 1;
    }

    fn block_index(&self) -> u32 {
        self.block
    }

    fn thread_index(&self) -> u32 {
        self.thread as u32
    }

    fn exit(&mut self) {
        self.has_exited = true;
    }

    fn barrier(&mut self) {
        self.route.iter_mut().for_each(|route| route.push(Stop::Barrier));
    }

    fn shuffle(&mut self, _: u32, lane_mask: u32) -> u32 {
        assert!((lane_mask as usize) < WARP, "a shuffle leaves its warp");
        let (_, call) = self.call.expect("only calls in bodies shuffle");
        self.read(call.args[0], self.thread ^ lane_mask as usize, 4) as u32
    }

    fn body(&mut self, body: usize, argument: u32) -> u32 {
        self.route.as_mut().expect("only loops have bodies").push(Stop::Body { body, argument });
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

    fn prefetch(&mut self, address: u64) {
        check(&[&self.readable[..], &self.writable].concat(), address, 1);
    }

    fn load_shared(&mut self, offset: u32, bytes: usize) -> u32 {
        let mut word = [0; 4];
        self.shared.read(self.thread, offset, &mut word[..bytes]);
        u32::from_le_bytes(word)
    }

    fn store_shared(&mut self, offset: u32, bytes: usize, word: u32) {
        self.shared.write(self.thread, offset, &word.to_le_bytes()[..bytes]);
    }
}
