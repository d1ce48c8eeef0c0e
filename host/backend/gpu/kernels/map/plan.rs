//! Chooses a map's vectors, and how many of them a thread takes.

use stridewise_kernels::dtype::DType;

use crate::backend::gpu::kernels::vectors::Vectorizer;
use crate::backend::gpu::pattern::{Access, AccessPattern, Axes, Spacing, Span};
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::map::{
    BUSY_BYTES_IN_FLIGHT, BUSY_WEIGHT, BUSY_WEIGHT_OF_A_BYTE, BYTES_WRITTEN, MAX_STRADDLING,
    MAX_STRIDED, MAX_UNROLL,
};
use crate::job::graph::Input;
use crate::job::iter_space::IterSpace;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MapPlan {
    Flat(AccessPattern),
    /// Each thread takes one of the aligned vectors that a run of the one output touches.
    Realigned(AccessPattern),
}

pub(crate) fn choose(vectorizer: &Vectorizer<'_>, bytes_in_flight: usize) -> MapPlan {
    let (space, full_len) = (vectorizer.space, vectorizer.full_len());
    let axes: Axes = (0..space.rank() as u8).collect();
    let widest = |len| vectorizer.widest_pattern(&axes, &[], len, |len| head(space, len));
    let mut pattern = widest(full_len);
    let inputs = &pattern.accesses[vectorizer.graph.outputs.len()..];
    let is_strided =
        inputs.iter().filter(|own| own.spacing == Spacing::Other).count() > MAX_STRIDED;
    if is_strided {
        pattern = widest((4 / space.operands[0].width).clamp(1, full_len));
    }
    let straddles = straddling(&pattern) > MAX_STRADDLING && pattern.vector_len > 2;
    let halved = straddles.then(|| widest(pattern.vector_len / 2));
    if let Some(halved) = halved.filter(|halved| straddling(halved) == 0) {
        pattern = halved;
    } else if !is_strided
        && let Some(pattern) = vectorizer.realigned(&pattern, &axes[..1], &axes[1..])
    {
        return MapPlan::Realigned(pattern);
    }
    for (access, operand) in pattern.accesses.iter_mut().zip(&space.operands) {
        let moving = operand.strides.iter().rposition(|&stride| stride != 0);
        let period = moving.map_or(0, |last| space.sizes[..=last].iter().product());
        access.is_same_in_a_thread =
            period < space.len() && (THREADS * pattern.vector_len).is_multiple_of(period);
    }
    let unroll = unroll(vectorizer, pattern.vector_len, bytes_in_flight);
    MapPlan::Flat(AccessPattern { unroll, ..pattern })
}

/// How many operands have vectors that may go on into the next run.
fn straddling(pattern: &AccessPattern) -> usize {
    let straddles = |own: &&Access| own.span == Span::TwoRuns && own.spacing != Spacing::Zero;
    pattern.accesses.iter().filter(straddles).count()
}

/// The elements that come before the first output's first aligned vector.
pub(super) fn head(space: &IterSpace, vector_len: usize) -> usize {
    let output = &space.operands[0];
    if !space.is_dense(output, 0..space.rank()) {
        return 0;
    }
    let alignment = (vector_len * output.width).min(VECTOR_BYTES) as u64;
    ((output.address.wrapping_neg() % alignment) as usize / output.width).min(space.len())
}

/// Whether the arithmetic takes about as long as loading `bytes` does. In f64 it counts twice.
fn is_busy(&Vectorizer { graph, weight, .. }: &Vectorizer<'_>, bytes: usize) -> bool {
    let is_double = graph.outputs.iter().any(|&value| graph.dtype(value) == DType::F64);
    weight >= BUSY_WEIGHT && weight << u8::from(is_double) >= BUSY_WEIGHT_OF_A_BYTE * bytes
}

fn unroll(vectorizer: &Vectorizer<'_>, vector_len: usize, bytes_in_flight: usize) -> usize {
    let (space, mut loaded, mut requested) = (vectorizer.space, 0.0, 0);
    for (operand, input) in vectorizer.inputs() {
        let operand = &space.operands[operand];
        if matches!(input, Input::Memory(_)) && !operand.strides.contains(&0) {
            // Runs that overlap come from the cache, but for what is new in them.
            let extent = operand.extent(&space.sizes);
            let share = extent.end.wrapping_sub(extent.start) as f64 / space.len() as f64;
            loaded += share.min(input.width() as f64);
            requested += input.width();
        }
    }
    let loaded = loaded.round() as usize;
    let (bytes, width) = if loaded == 0 {
        (BYTES_WRITTEN, space.operands[0].width)
    } else if is_busy(vectorizer, loaded) || requested >= 2 * loaded {
        // A longer block also finds more of its overlapping runs in the nearest cache.
        (BUSY_BYTES_IN_FLIGHT, loaded)
    } else {
        (bytes_in_flight, loaded)
    };
    let wanted = bytes.div_ceil(vector_len * width).next_power_of_two();
    wanted.min(MAX_UNROLL).min(vectorizer.max_elements / vector_len)
}
