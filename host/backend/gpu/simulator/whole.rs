//! Runs a whole kernel. Each thread of a block is a coroutine, which runs until it must wait for others.
//! The blocks run from the last to the first, since a GPU promises no order.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use stridewise_kernels::simt::{Simt, WholeKernel};

use super::memory::check;
use super::races::{Access, SharedWord};
use crate::backend::gpu::ir::kernel::{Arg, Kernel};
use crate::backend::gpu::properties::{VECTOR_BYTES, WARP};
use crate::base::memory::pointer_to;

/// Enough to print a panic's backtrace.
const STACK_BYTES: usize = 256 << 10;

thread_local! {
    /// Kept between launches, since mapping them takes longer than most kernels do.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wait {
    /// The other lanes' words.
    Shuffle,
    Ballot,
    Match,
    WarpBarrier,
    Barrier,
    /// The next block, since it has finished this one.
    End,
}

/// What the threads have in common.
struct Block {
    args: Vec<u64>,
    readable: Vec<Range<u64>>,
    writable: Vec<Range<u64>>,
    /// None once all blocks have run.
    index: Cell<Option<u32>>,
    shared: RefCell<Vec<SharedWord>>,
    /// The word of each lane of the running warp. Waits use the two sets in turn, so that a lane
    /// can offer its next word before the others have read its last.
    offers: [[Cell<u32>; WARP]; 2],
}

type Thread = Coroutine<(), Wait, (), DefaultStack>;

/// # Safety
/// The ranges must be live host memory that nothing else uses meanwhile.
pub(super) unsafe fn run(
    whole: &'static WholeKernel,
    kernel: &Kernel,
    blocks: usize,
    params: &[u64],
    [readable, writable]: [Vec<Range<u64>>; 2],
) {
    let value = |arg: &Arg| match *arg {
        Arg::Constant(value) => value.cast_unsigned(),
        Arg::Param(index) => params[index],
        _ => unreachable!("a whole kernel takes constants and parameters"),
    };
    let block = Rc::new(Block {
        args: kernel.entry.args.iter().map(value).collect(),
        readable: [readable, writable.clone()].concat(),
        writable,
        index: Cell::new(None),
        shared: RefCell::default(),
        offers: Default::default(),
    });
    let mut threads = Vec::from_iter((0..kernel.threads).map(|index| start(whole, &block, index)));
    for index in (0..blocks as u32).rev() {
        block.index.set(Some(index));
        block.shared.replace(vec![SharedWord::default(); kernel.shared_bytes / size_of::<u32>()]);
        while together(threads.chunks_mut(WARP).map(run_warp)) == Wait::Barrier {}
    }
    block.index.set(None);
    for mut thread in threads {
        thread.resume(());
        STACKS.with_borrow_mut(|stacks| stacks.push(thread.into_stack()));
    }
}

fn start(whole: &'static WholeKernel, block: &Rc<Block>, index: usize) -> Thread {
    let stack = STACKS.with_borrow_mut(Vec::pop);
    let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack is mapped"));
    let (block, warp, lane) = (block.clone(), (index / WARP) as u8, (index % WARP) as u8);
    Coroutine::with_stack(stack, move |yielder, ()| {
        while let Some(block_index) = block.index.get() {
            let now = Access { epoch: 1, warp_epoch: 0, warp, lane };
            (whole.run)(&mut Lane { block: &block, block_index, yielder, now, turn: 0 });
            yielder.suspend(Wait::End);
        }
    })
}

/// Runs a warp until it waits for the rest of its block.
fn run_warp(lanes: &mut [Thread]) -> Wait {
    let resume = |lane: &mut Thread| match lane.resume(()) {
        CoroutineResult::Yield(wait) => wait,
        CoroutineResult::Return(()) => unreachable!("a thread lasts for all blocks"),
    };
    loop {
        if let wait @ (Wait::Barrier | Wait::End) = together(lanes.iter_mut().map(resume)) {
            return wait;
        }
    }
}

/// What all of some threads wait for.
fn together(mut waits: impl Iterator<Item = Wait>) -> Wait {
    let first = waits.next().expect("there is a thread");
    waits.for_each(|wait| assert_eq!(wait, first, "threads that must meet have parted"));
    first
}

struct Lane<'a> {
    block: &'a Block,
    block_index: u32,
    yielder: &'a Yielder<(), Wait>,
    now: Access,
    /// The set of offers that it used last.
    turn: usize,
}

impl Lane<'_> {
    /// Gives every lane's `word`.
    #[inline(always)]
    fn exchange(&mut self, wait: Wait, word: u32) -> &[Cell<u32>; WARP] {
        self.turn ^= 1;
        let offers = &self.block.offers[self.turn];
        offers[usize::from(self.now.lane)].set(word);
        self.yielder.suspend(wait);
        offers
    }

    fn lanes_with(&mut self, wait: Wait, word: u32, wanted: u32) -> u32 {
        let offers = self.exchange(wait, word).iter().rev();
        offers.fold(0, |lanes, offer| lanes << 1 | u32::from(offer.get() == wanted))
    }
}

impl Simt for Lane<'_> {
    fn argument(&self, number: usize, _: usize) -> u64 {
        self.block.args[number]
    }

    fn block_index(&self) -> u32 {
        self.block_index
    }

    fn thread_index(&self) -> u32 {
        u32::from(self.now.warp) * WARP as u32 + u32::from(self.now.lane)
    }

    fn barrier(&mut self) {
        self.yielder.suspend(Wait::Barrier);
        self.now.epoch += 1;
    }

    fn warp_barrier(&mut self) {
        self.yielder.suspend(Wait::WarpBarrier);
        self.now.warp_epoch += 1;
    }

    fn shuffle(&mut self, word: u32, lane: u32) -> u32 {
        self.exchange(Wait::Shuffle, word)[lane as usize % WARP].get()
    }

    fn ballot(&mut self, vote: bool) -> u32 {
        self.lanes_with(Wait::Ballot, vote.into(), 1)
    }

    fn matching_lanes(&mut self, byte: u32) -> u32 {
        assert!(byte < 256, "only a byte is matched");
        self.lanes_with(Wait::Match, byte, byte)
    }

    fn load_bytes(&mut self, address: u64, bytes: usize) -> u64 {
        check(&self.block.readable, address, bytes);
        let mut word = [0; 8];
        // SAFETY: the bytes lie within an operand.
        unsafe { copy_nonoverlapping(pointer_to(address), word.as_mut_ptr(), bytes) };
        u64::from_le_bytes(word)
    }

    fn store_bytes(&mut self, address: u64, bytes: usize, word: u64) {
        check(&self.block.writable, address, bytes);
        // SAFETY: the bytes lie within an output.
        unsafe { copy_nonoverlapping(word.to_le_bytes().as_ptr(), pointer_to(address), bytes) };
    }

    fn load_vector(&mut self, address: u64) -> [u32; 4] {
        check(&self.block.readable, address, VECTOR_BYTES);
        // SAFETY: the bytes are aligned, and lie within an operand.
        unsafe { pointer_to(address).cast::<[u32; 4]>().read() }
    }

    fn store_vector(&mut self, address: u64, words: [u32; 4]) {
        check(&self.block.writable, address, VECTOR_BYTES);
        // SAFETY: the bytes are aligned, and lie within an output.
        unsafe { pointer_to(address).cast::<[u32; 4]>().write(words) }
    }

    fn atomic_max(&mut self, address: u64, value: u32) {
        let earlier = self.load_bytes(address, 4);
        self.store_bytes(address, 4, earlier.max(value.into()));
    }

    fn atomic_add(&mut self, address: u64, term: u32) -> u32 {
        let earlier = self.load_bytes(address, 4) as u32;
        self.store_bytes(address, 4, earlier.wrapping_add(term).into());
        earlier
    }

    fn load_shared(&mut self, index: u32) -> u32 {
        self.block.shared.borrow_mut()[index as usize].load(self.now)
    }

    fn store_shared(&mut self, index: u32, word: u32) {
        self.block.shared.borrow_mut()[index as usize].store(self.now, word);
    }

    fn atomic_add_shared(&mut self, index: u32, term: u32) -> u32 {
        self.block.shared.borrow_mut()[index as usize].add(self.now, term)
    }
}
