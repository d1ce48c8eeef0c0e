//! The CPU back end. It runs each step over a block that stays in a core's own caches, and spreads
//! pieces of the work over `rayon`'s threads.

mod accumulator;
mod block;
mod copy;
mod folding;
mod lookup;
mod mapping;
mod rows;
mod schedule;
mod streaming;
mod threads;
mod tree;
mod vectors;

use crate::base::error::Result;
use crate::base::memory::HostBuffer;
use crate::job::Job;
use crate::job::graph::Graph;
use crate::job::grid::Grid;
use crate::job::passes::Backend;

/// Elements times steps below which a piece is not worth another thread's waking.
const PIECE_WORK: usize = 1 << 18;
/// Enough pieces to even out the threads' loads. More would only cost their setting up.
const PIECES_PER_THREAD: usize = 16;

pub(crate) struct Cpu;

impl Backend for Cpu {
    type Scratch = HostBuffer;
    /// The length of a chunk.
    type Plan = usize;

    fn scratch(&self, bytes: usize) -> Result<(HostBuffer, u64)> {
        let buffer = HostBuffer::new(bytes)?;
        let address = buffer.address();
        Ok((buffer, address))
    }

    unsafe fn map(&self, job: Job) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { if lookup::is_worthwhile(&job) { lookup::run(job) } else { mapping::run(job) } }
    }

    fn plan_rows(&self, graph: &Graph, grid: &Grid) -> Option<usize> {
        folding::takes_whole_rows(graph, grid).then(|| grid.row_len())
    }

    fn plan_chunks(&self, graph: &Graph, grid: &Grid, limit: usize) -> Option<(usize, usize)> {
        let chunk = folding::chunk(graph, grid).min(limit);
        Some((chunk, chunk))
    }

    unsafe fn fold(&self, chunk: usize, graph: Graph, scalars: &[u64], grid: Grid) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { folding::run(&graph, scalars, &grid, chunk) }
    }
}
