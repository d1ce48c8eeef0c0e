//! Sources: random operands, whose elements are computed from their position instead of loaded.
//!
//! A source acts as read-only memory made of 16-byte blocks, so the planner gives it an address
//! and strides like any tensor, and a vector of neighbouring elements costs one block.

use core::hash::{Hash, Hasher};

use crate::dtype::DType;
use crate::thread::{Thread, receive, send};

pub const BLOCK_BYTES: usize = 16;

/// 16 bytes of elements, lowest address first.
pub type Block = [u32; 4];

/// The seed, the key's place and one parameter of the distribution. They are kernel arguments.
pub type Settings = [u64; 3];

#[derive(Debug)]
pub struct Source {
    /// Also the name of its PTX snippet.
    pub name: &'static str,
    pub dtype: DType,
    /// Computes consecutive blocks on the CPU, from block number `first`.
    pub fill: fn(settings: Settings, first: u64, out: &mut [Block]),
}

// Sources live in statics, so an address identifies one.
impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self, other)
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        core::ptr::hash(self, state);
    }
}

/// The first PTX snippet of every source: Philox's output for the block that holds `address`.
///
/// It has no branch, so when a thread runs it for all its vectors first, they share the round keys.
#[inline(always)]
pub fn draw(seed: u64, place: u64, address: u64) -> Block {
    crate::fill::philox::philox(seed, place, address / BLOCK_BYTES as u64)
}

/// The body of a source's own PTX snippet: from its settings, a byte address and what [`draw`] gave,
/// the block that holds that address.
#[inline(always)]
pub fn snippet(thread: &mut impl Thread, shape: impl FnOnce(Block, Settings, u64) -> Block) {
    let [seed, place, parameter, address] =
        [receive(thread), receive(thread), receive(thread), receive(thread)];
    let bits = [receive(thread), receive(thread), receive(thread), receive(thread)];
    send(thread, shape(bits, [seed, place, parameter], address / BLOCK_BYTES as u64));
}
