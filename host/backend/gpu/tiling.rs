//! Chooses whether transposed operands pass through shared memory, and the shape of the tile.

use smallvec::{SmallVec, smallvec};

use super::recipe::{
    Axes, Pass, Sweep, THREADS, Tiling, VECTOR_BYTES, WARP, len_of, linear_run, slots,
};
use super::tuning::{Tuner, power_of_two_below};
use crate::job::graph::Input;

/// Shared memory for one block's tile, and where both sides of the matrix are long.
const TILE_BYTES: usize = 16 << 10;
const LONG_TILE_BYTES: usize = 32 << 10;
const LONG_SIDE: usize = 1024;
/// The most elements in a tile.
const MAX_TILE_LEN: usize = 16 << 10;
/// The same where one side moves its elements one by one.
const NARROW_TILE_LEN: usize = 8 << 10;
/// Rows that are written so are misaligned, and each end writes a part of a sector, which is slow.
/// They are made as long as leaves a warp this many bytes to read from each column.
const NARROW_COLUMN_BYTES: usize = 64;
/// The bytes of output in a tile's row.
const TILE_ROW_BYTES: usize = 256;
/// The most vectors in a row of a realigned tile.
const MAX_SLOTS_IN_ROW: usize = 16;
const MAX_TILE_WIDTH: usize = 128;
/// The most bytes of one element's operands that pass through shared memory.
const MAX_STAGED_BYTES: usize = 16;
/// The loads of each operand that a thread has in flight: of vectors, and of single elements.
const WIDE_LOADS: usize = 4;
const NARROW_LOADS: usize = 16;
const MAX_REPEATS: usize = 8;
/// A transposed operand with this few rows is read in place: a warp's loads cover whole sectors.
const MAX_GATHERED_ROWS: usize = 8;
/// So is one with a few more, if the tile would move small elements one by one.
const MAX_GATHERED_NARROW_ROWS: usize = 17;
/// One with this few columns is too, if the second-level cache holds it between its passes.
const MAX_GATHERED_COLUMNS: usize = 4;
const CACHED_BYTES: usize = 4 << 20;

impl Tuner<'_> {
    pub(super) fn tiled(&self) -> Option<Tiling> {
        let space = self.space;
        let (axis, staged) = self.staged()?;
        let widths = staged.iter().map(|&operand| space.operands[operand].width);
        let (staged_bytes, widest) = (widths.clone().sum::<usize>(), widths.max()?);
        let [row, column] = self.matrix(axis, staged[0]);
        let row_len = len_of(space, &row);
        let run_len = len_of(space, linear_run(space, &space.operands[staged[0]], &column));
        let is_cached =
            space.sizes[..=axis].iter().product::<usize>() * staged_bytes <= CACHED_BYTES;
        if row_len <= MAX_GATHERED_ROWS || run_len <= MAX_GATHERED_COLUMNS && is_cached {
            return None;
        }

        let dividing = |len: usize, lanes: usize| lanes.min(1 << len.trailing_zeros());
        let stage = Sweep::new(space, &column, &row, dividing(run_len, VECTOR_BYTES / widest), 0);
        let compute = self.widest_sweep(&row, &column, dividing(row_len, self.full_lanes()), |_| 0);
        let is_slow_in_tiles = compute.lanes == 1 && (stage.lanes == 1 || widest == 1);
        if is_slow_in_tiles && row_len <= MAX_GATHERED_NARROW_ROWS {
            return None;
        }
        if stage.lanes == 1
            && let Some(sweep) = self.realigned(&compute, &row, &column)
            && let Some([stage, compute]) =
                self.realigned_passes(&stage, sweep, staged_bytes, run_len)
        {
            return Some(self.fitted(Tiling { staged, stage, compute, is_realigned: true }));
        }
        let use_vectors = [&compute, &stage].map(|sweep| sweep.lanes > 1);
        let is_long = row_len.min(run_len) >= LONG_SIDE;
        let (bytes, most) = match use_vectors {
            [true, true] => (if is_long { LONG_TILE_BYTES } else { TILE_BYTES }, MAX_TILE_LEN),
            _ => (TILE_BYTES, NARROW_TILE_LEN),
        };
        let area = power_of_two_below(bytes / staged_bytes).min(most);
        let wide_width = (TILE_ROW_BYTES / space.operands[0].width).min(MAX_TILE_WIDTH);
        let width =
            if use_vectors[0] { wide_width } else { area / WARP.max(NARROW_COLUMN_BYTES / widest) };
        let width = width.min(row_len.next_power_of_two());
        // A short run is worth fitting the tile to, if the rows are long enough to fill it.
        let is_fitted = run_len <= WARP && run_len * row_len >= area;
        let column_len = if is_fitted { run_len } else { len_of(space, &column) };
        let height = (area / width).min(column_len.next_power_of_two()).max(stage.lanes);
        let width = area / height;

        let stage = cover(stage, height, width, column_len, usize::MAX);
        let compute = cover(compute, width, height, row_len, self.max_elements);
        Some(self.fitted(Tiling { staged, stage, compute, is_realigned: false }))
    }

    /// None if such tiles would be too low, or the rows too short to fill a few.
    fn realigned_passes(
        &self,
        stage: &Sweep,
        compute: Sweep,
        staged_bytes: usize,
        run_len: usize,
    ) -> Option<[Pass; 2]> {
        let [row_len, column_len] = [&compute, stage].map(|sweep| len_of(self.space, &sweep.minor));
        let (lanes, across) = (compute.lanes, MAX_SLOTS_IN_ROW.min(MAX_TILE_WIDTH / compute.lanes));
        // Narrow elements need long columns, over which to spread the address of each.
        let is_high = staged_bytes == 1 || staged_bytes == 2 && run_len >= LONG_SIDE;
        let bytes = if is_high { LONG_TILE_BYTES } else { TILE_BYTES };
        let height = power_of_two_below(bytes / staged_bytes / (across * lanes));
        let tiles = slots(row_len, lanes).div_ceil(across - 1);
        let is_filled = tiles > 2 && 5 * row_len >= 4 * tiles * (across - 1) * lanes;
        (height.min(column_len) >= WARP && is_filled).then(|| {
            let stage = cover(stage.clone(), height, across * lanes, column_len, usize::MAX);
            [stage, Pass { sweep: compute, across, repeats: 1 }]
        })
    }

    fn fitted(&self, mut tiling: Tiling) -> Tiling {
        let Tiling { stage, compute, .. } = &mut tiling;
        fit_lines(stage, compute);
        fit_lines(compute, stage);
        stage.sweep.unroll = unroll(stage, compute.side(), usize::MAX);
        compute.sweep.unroll = unroll(compute, stage.side(), self.max_elements);
        tiling
    }

    /// The inputs worth staging, and the axis along which their elements lie closest.
    fn staged(&self) -> Option<(usize, SmallVec<[usize; 4]>)> {
        let operands = &self.space.operands;
        let loaded = self
            .inputs()
            .filter(|&(_, input)| matches!(input, Input::Memory(_) | Input::Source(..)));
        let transposed =
            loaded.filter_map(|(operand, _)| Some((operand, operands[operand].transposed_axis()?)));
        let (_, axis) = transposed
            .clone()
            .min_by_key(|&(operand, _)| operands[operand].strides.contains(&0))?;
        let mut bytes = 0;
        let staged =
            transposed.filter(|&(_, own_axis)| own_axis == axis).take_while(|&(operand, _)| {
                bytes += operands[operand].width;
                bytes <= MAX_STAGED_BYTES
            });
        Some((axis, staged.map(|(operand, _)| operand).collect()))
    }

    /// The axes of the matrix's rows and of its columns. Rows start with the output's nearest axis
    /// and columns with the operand's. The shorter of the two takes the next axis that continues
    /// it in memory, until neither can; the columns take the rest.
    fn matrix(&self, axis: usize, operand: usize) -> [Axes; 2] {
        let space = self.space;
        let mut sides: [Axes; 2] = [smallvec![0], smallvec![axis as u8]];
        let mut free: Axes =
            (1..space.rank() as u8).filter(|&other| usize::from(other) != axis).collect();
        loop {
            let extension = |way: usize| {
                let strides = &space.operands[[0, operand][way]].strides;
                let next = strides[usize::from(sides[way][0])] * len_of(space, &sides[way]) as i64;
                Some((way, free.iter().position(|&axis| strides[usize::from(axis)] == next)?))
            };
            let shortest =
                (0..2).filter_map(extension).min_by_key(|&(way, _)| len_of(space, &sides[way]));
            let Some((way, place)) = shortest else { break };
            sides[way].push(free.remove(place));
        }
        sides[1].extend(free);
        sides
    }
}

/// Whether a vector is long enough that a thread needs only a few of them in flight.
fn is_wide(sweep: &Sweep) -> bool {
    sweep.lanes > 2
}

/// Lays threads along lines of at most `side` elements, in a tile of at most `lines` lines, so as
/// to leave few idle at the end of a matrix side of `len`.
fn cover(sweep: Sweep, side: usize, lines: usize, len: usize, max_elements: usize) -> Pass {
    let slots = (side / sweep.lanes).max(1);
    let most_repeats =
        if is_wide(&sweep) { WIDE_LOADS } else { MAX_REPEATS }.min(max_elements / sweep.lanes);
    let across = WARP.max(THREADS / lines).max(slots / most_repeats).min(slots).min(THREADS);
    let most = (slots / across).min(most_repeats);
    let covered = |repeats: &usize| len.next_multiple_of(across * sweep.lanes * repeats);
    // A narrower tile has to save a tenth of the work to be worth its shorter runs.
    let least = (most.div_ceil(2)..=most)
        .rev()
        .min_by_key(covered)
        .filter(|least| 11 * covered(least) < 10 * covered(&most));
    let whole = len.div_ceil(across * sweep.lanes);
    Pass { sweep, across, repeats: if whole <= most { whole } else { least.unwrap_or(most) } }
}

/// Lengthens `pass`'s side until the other pass's threads cover it in whole rounds.
fn fit_lines(pass: &mut Pass, other: &Pass) {
    while !pass.side().is_multiple_of(other.lines()) {
        pass.repeats += 1;
    }
}

/// The lines that a thread takes at once, which must divide those it takes in all.
fn unroll(pass: &Pass, tile_lines: usize, max_elements: usize) -> usize {
    let loads = if is_wide(&pass.sweep) { WIDE_LOADS } else { NARROW_LOADS };
    let most = loads.min(max_elements / pass.sweep.lanes) / pass.repeats;
    (1..=most).rfind(|&lines| (tile_lines / pass.lines()).is_multiple_of(lines)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use crate::backend::gpu::recipe::Form;
    use crate::backend::gpu::{compose, tuning};
    use crate::base::layout::Layout;
    use crate::job::graph::{Graph, Input, Value};
    use crate::job::iter_space::IterSpace;
    use crate::job::operand::{Buffer, Operand};
    use stridewise_kernels::dtype::DType;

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
                (0..rng.usize(1..6)).map(|_| *rng.choice(DType::ALL).unwrap()).collect();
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

            let key = tuning::choose(graph, &space, 1 << rng.u32(0..12));
            let Form::Tiled(tiling) = &key.form else { continue };
            tiled += 1;
            assert!(compose(&key).shared_bytes <= 48 << 10, "{shape:?} {tiling:?}");
            for (pass, other) in
                [(&tiling.stage, &tiling.compute), (&tiling.compute, &tiling.stage)]
            {
                assert_eq!(
                    other.side() % (pass.lines() * pass.sweep.unroll),
                    0,
                    "{shape:?} {tiling:?}"
                );
            }
        }
        assert!(tiled > 1000);
    }
}
