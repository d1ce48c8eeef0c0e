//! Sources: operands whose elements are computed from their position instead of loaded.
//!
//! A source acts as read-only memory made of 16-byte blocks, so the planner gives it an address
//! and strides like any tensor, and a vector of neighbouring elements costs one block.

use core::hash::{Hash, Hasher};

use crate::dtype::DType;
use crate::thread::{Thread, receive, send};

pub const BLOCK_BYTES: usize = 16;

/// 16 bytes of elements, lowest address first.
pub type Block = [u32; 4];

/// The values that select a source's contents. They are kernel arguments.
pub type Settings = [u64; 3];

#[derive(Debug)]
pub struct Source {
    /// Also the name of its PTX part.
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

/// The body of a source's PTX part: from its settings and a byte address, the block that holds
/// that address. Export it with `export_part!`.
#[inline(always)]
pub fn part(thread: &mut impl Thread, block: impl FnOnce(Settings, u64) -> Block) {
    let settings = [receive(thread), receive(thread), receive(thread)];
    let address: u64 = receive(thread);
    send(thread, block(settings, address / BLOCK_BYTES as u64));
}
