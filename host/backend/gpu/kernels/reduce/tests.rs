//! Which strategy each shape takes.

use stridewise_kernels::dtype::DType::{self, BF16, F32};

use super::choose::{for_chunks, for_rows};
use super::layout::Strategy::{Columns, InterleavedChunks, InterleavedRow, Rows};
use super::plan::Checks::{self, AllBlocks, LastBlocks};
use super::plan::{ReducePlan, Tail};
use crate::backend::gpu::samples::{row_sums, times_row_sums};
use crate::job::Job;
use crate::job::reduce::rows::RowMatrix;

fn plan_of(job: Job) -> ReducePlan {
    let (graph, matrix) = (&job.graph, &RowMatrix::new(&job));
    let layout = for_rows(graph, matrix).or_else(|| for_chunks(graph, matrix, usize::MAX, true));
    ReducePlan::new(layout.unwrap(), graph, matrix, 50 << 20)
}

#[test]
fn each_shape_takes_its_strategy() {
    // The shape, the strides, the reduced axes, the strategy, and whether it takes chunks.
    let cases = [
        ([4096, 1024], [1024, 1], 0b10, Rows, false),
        ([2, 1 << 22], [1 << 22, 1], 0b10, Rows, true),
        ([4096, 3], [3, 1], 0b10, Columns, false),
        ([16, 4096], [4096, 1], 0b01, Columns, false),
        ([8192, 1024], [1024, 1], 0b01, Columns, true),
        ([100, 49], [1, 100], 0b11, InterleavedRow { rank: 1 }, false),
        ([33, 5001], [1, 33], 0b11, InterleavedChunks { rank: 1, channels: 32 }, true),
        ([1001, 1001], [1, 1001], 0b11, InterleavedChunks { rank: 1, channels: 64 }, true),
    ];
    for (shape, strides, axes, strategy, is_chunked) in cases {
        let plan = plan_of(row_sums(F32, shape, strides, axes));
        assert_eq!((plan.layout.strategy, plan.is_chunked), (strategy, is_chunked), "{shape:?}");
    }
}

#[test]
fn each_length_of_row_takes_its_tail() {
    let cases: [(DType, usize, Tail, Checks); 4] = [
        (F32, 1024, Tail::Whole, Checks::None),
        (F32, 1000, Tail::Whole, AllBlocks),
        (F32, 1_000_001, Tail::Overlapped, LastBlocks),
        (BF16, 1001, Tail::Overlapped, AllBlocks),
    ];
    for (dtype, len, tail, checks) in cases {
        let plan = plan_of(row_sums(dtype, [256, len], [len as isize, 1], 0b10));
        assert_eq!((plan.tail, plan.checks), (tail, checks), "{len} of {dtype}");
    }
    let interleaved = plan_of(row_sums(F32, [1001, 1001], [1, 1001], 0b11));
    assert_eq!((interleaved.tail, interleaved.checks), (Tail::ByElement, LastBlocks));
}

#[test]
fn long_misaligned_rows_that_are_written_are_shifted_and_prefetched() {
    let plan = plan_of(times_row_sums([512, 50_257]));
    assert_eq!((plan.layout.strategy, plan.tail), (Rows, Tail::Spread));
    assert!(plan.is_shifted && plan.is_register_bound && plan.rows_ahead.is_some(), "{plan:?}");
    let plan = plan_of(times_row_sums([512, 1024]));
    assert!(
        plan.tail == Tail::Whole && !plan.is_register_bound && plan.rows_ahead.is_none(),
        "{plan:?}"
    );
}
