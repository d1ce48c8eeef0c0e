//! Chooses whether transposed operands pass through shared memory, and the shape of the tile.

use smallvec::{SmallVec, smallvec};

use super::plan::{Phase, TransposePlan};
use crate::backend::gpu::emit::realigned::aligned_vectors;
use crate::backend::gpu::kernels::vectors::Vectorizer;
use crate::backend::gpu::pattern::{
    AccessPattern, Axes, len_of, linear_prefix, power_of_two_below,
};
use crate::backend::gpu::properties::{VECTOR_BYTES, WARP};
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::transpose::*;
use crate::job::graph::Input;
use crate::job::iter_space::IterSpace;

/// None if a map serves as well.
pub(crate) fn choose(vectorizer: &Vectorizer<'_>) -> Option<TransposePlan> {
    let (space, (axis, tiled)) = (vectorizer.space, transposed_inputs(vectorizer)?);
    let widths = tiled.iter().map(|&operand| space.operands[operand].width);
    let (bytes, widest) = (widths.clone().sum::<usize>(), widths.max()?);
    let [x, y] = matrix_axes(space, axis, tiled[0]);
    let width = len_of(space, &x);
    let run_len = len_of(space, linear_prefix(space, &space.operands[tiled[0]], &y));
    let is_cached = space.sizes[..=axis].iter().product::<usize>() * bytes <= CACHED_BYTES;
    if width <= MAX_UNTILED_WIDTH || run_len <= MAX_UNTILED_HEIGHT && is_cached {
        return None;
    }

    let dividing = |len: usize, vector_len: usize| vector_len.min(1 << len.trailing_zeros());
    let copy = AccessPattern::new(space, &y, &x, dividing(run_len, VECTOR_BYTES / widest), 0);
    let compute = vectorizer.widest_pattern(&x, &y, dividing(width, vectorizer.full_len()), |_| 0);
    let is_slow_in_tiles = compute.vector_len == 1 && (copy.vector_len == 1 || widest == 1);
    if is_slow_in_tiles && width <= MAX_UNTILED_NARROW_WIDTH {
        return None;
    }

    let matrix = Matrix { width, height: len_of(space, &y), run_len, bytes, widest };
    let realigned = vectorizer.realigned(&compute, &x, &y).filter(|_| copy.vector_len == 1);
    let realigned = realigned.and_then(|compute| matrix.realigned_phases(&copy, compute));
    let is_realigned = realigned.is_some();
    let [mut copy, mut compute] =
        realigned.unwrap_or_else(|| matrix.phases(vectorizer, copy, compute));
    fit_runs(&mut copy, &compute);
    fit_runs(&mut compute, &copy);
    copy.pattern.unroll = unroll(&copy, compute.side(), usize::MAX);
    compute.pattern.unroll = unroll(&compute, copy.side(), vectorizer.max_elements);
    Some(TransposePlan { tiled, copy, compute, is_realigned })
}

/// What the shape of a tile depends on.
struct Matrix {
    width: usize,
    height: usize,
    /// How far along y the first tiled operand's elements are evenly spaced.
    run_len: usize,
    /// The bytes of an element: of all tiled operands together, and of the widest.
    bytes: usize,
    widest: usize,
}

impl Matrix {
    fn phases(
        &self,
        vectorizer: &Vectorizer<'_>,
        copy: AccessPattern,
        compute: AccessPattern,
    ) -> [Phase; 2] {
        let is_long = self.width.min(self.run_len) >= LONG_SIDE;
        let (tile_bytes, most) = match compute.vector_len > 1 && copy.vector_len > 1 {
            true => (if is_long { LONG_TILE_BYTES } else { TILE_BYTES }, MAX_TILE_LEN),
            false => (TILE_BYTES, NARROW_TILE_LEN),
        };
        let area = power_of_two_below(tile_bytes / self.bytes).min(most);
        let width = match compute.vector_len {
            1 => area / WARP.max(NARROW_HEIGHT_BYTES / self.widest),
            _ => (TILE_WIDTH_BYTES / vectorizer.space.operands[0].width).min(MAX_TILE_WIDTH),
        };
        let width = width.min(self.width.next_power_of_two());
        // A short run is worth fitting the tile to, if the matrix is wide enough to fill it.
        let is_fitted = self.run_len <= WARP && self.run_len * self.width >= area;
        let y_len = if is_fitted { self.run_len } else { self.height };
        let height = (area / width).min(y_len.next_power_of_two()).max(copy.vector_len);
        let width = area / height;
        [
            cover(copy, height, width, y_len, usize::MAX),
            cover(compute, width, height, self.width, vectorizer.max_elements),
        ]
    }

    /// None if realigned tiles would be too low, or the matrix too narrow to fill a few.
    fn realigned_phases(&self, copy: &AccessPattern, compute: AccessPattern) -> Option<[Phase; 2]> {
        let vector_len = compute.vector_len;
        let threads = MAX_REALIGNED_VECTORS.min(MAX_TILE_WIDTH / vector_len);
        // Narrow elements need a high tile, over which to spread the cost of each run's address.
        let is_high = self.bytes == 1 || self.bytes == 2 && self.run_len >= LONG_SIDE;
        let tile_bytes = if is_high { LONG_TILE_BYTES } else { TILE_BYTES };
        let height = power_of_two_below(tile_bytes / self.bytes / (threads * vector_len));
        let tiles = aligned_vectors(self.width, vector_len).div_ceil(threads - 1);
        let is_filled =
            100 * self.width >= MIN_REALIGNED_PERCENT * tiles * (threads - 1) * vector_len;
        (height.min(self.height) >= WARP && tiles >= MIN_REALIGNED_TILES && is_filled).then(|| {
            let copy = cover(copy.clone(), height, threads * vector_len, self.height, usize::MAX);
            [copy, Phase { pattern: compute, threads, repeats: 1 }]
        })
    }
}

/// The axis along which transposed inputs lie closest, and those of them that are worth tiling.
fn transposed_inputs(vectorizer: &Vectorizer<'_>) -> Option<(usize, SmallVec<[usize; 4]>)> {
    let (operands, inputs) = (&vectorizer.space.operands, vectorizer.inputs());
    let loaded = inputs.filter(|&(_, input)| matches!(input, Input::Memory(_) | Input::Source(..)));
    let transposed =
        loaded.filter_map(|(operand, _)| Some((operand, operands[operand].transposed_axis()?)));
    let (_, axis) =
        transposed.clone().min_by_key(|&(operand, _)| operands[operand].strides.contains(&0))?;
    let mut bytes = 0;
    let tiled = transposed.filter(|&(_, own_axis)| own_axis == axis).take_while(|&(operand, _)| {
        bytes += operands[operand].width;
        bytes <= MAX_TILED_BYTES
    });
    Some((axis, tiled.map(|(operand, _)| operand).collect()))
}

/// The axes that make up x, from the output's nearest, and those that make up y, from the operand's.
/// The shorter side takes the next axis that continues it in memory, until neither can. The rest go
/// to y.
fn matrix_axes(space: &IterSpace, axis: usize, operand: usize) -> [Axes; 2] {
    let mut sides: [Axes; 2] = [smallvec![0], smallvec![axis as u8]];
    let mut free: Axes =
        (1..space.rank() as u8).filter(|&other| usize::from(other) != axis).collect();
    loop {
        let extension = |side: usize| {
            let strides = &space.operands[[0, operand][side]].strides;
            let next = strides[usize::from(sides[side][0])] * len_of(space, &sides[side]) as i64;
            Some((side, free.iter().position(|&axis| strides[usize::from(axis)] == next)?))
        };
        let shortest =
            (0..2).filter_map(extension).min_by_key(|&(side, _)| len_of(space, &sides[side]));
        let Some((side, index)) = shortest else { break };
        sides[side].push(free.remove(index));
    }
    sides[1].extend(free);
    sides
}

/// Lays threads along runs of at most `side` elements, in a tile of at most `runs` runs, so as
/// to leave few idle at the end of a matrix side of `len`.
fn cover(
    pattern: AccessPattern,
    side: usize,
    runs: usize,
    len: usize,
    max_elements: usize,
) -> Phase {
    let vectors = (side / pattern.vector_len).max(1);
    let most_repeats = if pattern.vector_len >= WIDE_VECTOR { WIDE_LOADS } else { MAX_REPEATS }
        .min(max_elements / pattern.vector_len);
    let threads = WARP.max(THREADS / runs).max(vectors / most_repeats).min(vectors).min(THREADS);
    let most = (vectors / threads).min(most_repeats);
    let covered = |repeats: &usize| len.next_multiple_of(threads * pattern.vector_len * repeats);
    let least = (most.div_ceil(2)..=most)
        .rev()
        .min_by_key(covered)
        .filter(|least| (100 + NARROWER_SAVING_PERCENT) * covered(least) < 100 * covered(&most));
    let whole = len.div_ceil(threads * pattern.vector_len);
    Phase { pattern, threads, repeats: if whole <= most { whole } else { least.unwrap_or(most) } }
}

/// Lengthens `phase`'s side until the other phase's threads cover it in whole rounds.
fn fit_runs(phase: &mut Phase, other: &Phase) {
    while !phase.side().is_multiple_of(other.runs()) {
        phase.repeats += 1;
    }
}

/// The runs that a thread takes at once, which must divide those it takes in all.
fn unroll(phase: &Phase, tile_runs: usize, max_elements: usize) -> usize {
    let loads = if phase.pattern.vector_len >= WIDE_VECTOR { WIDE_LOADS } else { NARROW_LOADS };
    let most = loads.min(max_elements / phase.pattern.vector_len) / phase.repeats;
    (1..=most).rfind(|&runs| (tile_runs / phase.runs()).is_multiple_of(runs)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use stridewise_kernels::dtype::DType;

    use super::{IterSpace, Vectorizer, choose};
    use crate::backend::gpu::kernels::transpose::emit;
    use crate::base::layout::Layout;
    use crate::job::graph::{Graph, Input, Value};
    use crate::job::operand::{Buffer, Operand};

    /// The simulator's tensors are too small to reach every tile shape.
    #[test]
    fn every_tile_fits_shared_memory_and_is_covered_in_whole_rounds() {
        let (mut rng, mut tiled) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let size = |rng: &mut fastrand::Rng| {
                let limit = 1 << rng.u32(2..10);
                rng.usize(1..limit) << rng.u32(0..3)
            };
            let shape: Vec<_> = (0..rng.usize(2..5)).map(|_| size(&mut rng)).collect();
            let mut order: Vec<_> = (0..shape.len()).collect();
            rng.shuffle(&mut order);
            let layouts = [Layout::row_major(&shape), Layout::dense(&shape, order.into_iter())]
                .map(Result::unwrap);
            let dtypes: Vec<_> =
                (0..rng.usize(1..6)).map(|_| *rng.choice(DType::ARITHMETIC).unwrap()).collect();
            let inputs = dtypes.iter().copied().map(Input::Memory).collect();
            let graph =
                Graph { inputs, outputs: smallvec::smallvec![Value::Input(0)], ..Graph::default() };
            let operand = |dtype: &DType, layout| {
                Operand::new(Buffer::None, dtype.size(), layout, shape.len())
            };
            let inputs = dtypes.iter().map(|dtype| operand(dtype, &layouts[1]));
            let space = IterSpace::new(
                &shape,
                [operand(&dtypes[0], &layouts[0])].into_iter().chain(inputs).collect(),
            );

            let vectorizer = Vectorizer::new(&graph, &space, 1 << rng.u32(0..12));
            let Some(plan) = choose(&vectorizer) else { continue };
            tiled += 1;
            assert!(emit(&graph, &plan).shared_bytes <= 48 << 10, "{shape:?} {plan:?}");
            for (phase, other) in [(&plan.copy, &plan.compute), (&plan.compute, &plan.copy)] {
                assert_eq!(
                    other.side() % (phase.runs() * phase.pattern.unroll),
                    0,
                    "{shape:?} {plan:?}"
                );
            }
        }
        assert!(tiled > 1000);
    }
}
