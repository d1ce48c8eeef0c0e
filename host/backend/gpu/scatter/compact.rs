//! The positions of a mask's true elements.

use stridewise_kernels::scatter::THREADS;
use stridewise_kernels::scatter::compact::{COUNT, Compact, SHARED_WORDS, TILE, WRITE};

use super::launch::of_threads;
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::tuning::scatter::MAX_SPANS;
use crate::backend::gpu::whole_launch::Address::{Null, Read, Written};
use crate::backend::gpu::whole_launch::Array;
use crate::backend::gpu::whole_launch::Number::Given;
use crate::job::plan::PlanBuilder;

pub(super) fn add(plan: &mut PlanBuilder<Config>, positions: Array, mask: Array) {
    assert!(mask.address.is_multiple_of(VECTOR_BYTES as u64), "the mask is a new tensor");
    let span_len = mask.len.div_ceil(MAX_SPANS).next_multiple_of(TILE as usize);
    let spans = mask.len.div_ceil(span_len);
    let counts = Array::temporary(plan, size_of::<u32>(), spans);
    for (kernel, positions, counts) in
        [(&COUNT, Null, Written(counts)), (&WRITE, Written(positions), Read(counts))]
    {
        let mut launch = of_threads("compaction", kernel, spans * THREADS as usize, mask.len);
        launch.block.shared_words = SHARED_WORDS;
        let (mask, len, span_len) = (Read(mask), Given(mask.len), Given(span_len));
        launch.add(plan, Compact { positions, counts, mask, len, span_len });
    }
}
