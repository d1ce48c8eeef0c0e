//! Fills a loop's holes as a kernel key says.

use stridewise_kernels::parts::Part;

use super::access::{Accessor, Index, select_for};
use super::arithmetic;
use super::kernel::{Arg, Builder, Call, Count, Kernel, Param};
use super::recipe::{Form, KernelKey, Pass, Sweep, THREADS, Tiling};
use super::shared::{Shared, Spot};
use crate::job::graph::Work;

pub(crate) fn compose(key: &KernelKey) -> Kernel {
    let composer = Composer { key, code: Builder::default() };
    match &key.form {
        Form::Flat(sweep) => composer.flat(sweep),
        Form::Realigned(sweep) => composer.realigned(sweep),
        Form::Tiled(tiling) => composer.tiled(tiling),
        Form::Folding(folding) => super::folding::compose(key, folding),
    }
}

struct Composer<'a> {
    key: &'a KernelKey,
    code: Builder,
}

/// Where one of a thread's vectors is.
#[derive(Clone, Copy)]
struct Position {
    index: Index,
    share: Share,
    spot: Spot,
}

/// What the thread writes of a vector.
#[derive(Clone, Copy)]
enum Share {
    /// All, unless this is 0. Then the vector lies outside the iteration space, and its index is some place inside.
    Whole(Arg),
    /// What lies in the aligned vector so many bytes before it.
    Within(Arg),
}

/// The block's tile: its number along the matrix's width and along its height.
fn tile(code: &mut Builder) -> [Arg; 2] {
    let [first_tiles, multiplier, shift] = code.divisor(Count::FirstTiles);
    let is_across_first = code.count(Count::IsAcrossFirst);
    code.parts(Part::Tile, &[first_tiles, multiplier, shift, is_across_first])
}

/// The column at which a realigned tile starts, which is negative for the first. That is a vector before
/// its first slot, or before the row's end, since the last slot's vector is moved back into the row.
fn realigned_origin(code: &mut Builder, compute: &Pass) -> Arg {
    let ([number, _], lanes) = (tile(code), compute.sweep.lanes);
    let (first, row_len) =
        (code.scaled(number, compute.side() - lanes, 0.into()), code.count(Count::Side(0)));
    let first = code.part(Part::Confined, &[first, row_len, row_len]);
    code.plus(first, lanes.wrapping_neg())
}

/// The thread's first line in a round of `pass`, and `step` times its number along that line.
fn seat(code: &mut Builder, pass: &Pass, step: usize) -> [Arg; 2] {
    let shift = (pass.across.ilog2() as usize).into();
    [
        code.part(Part::TileRow, &[Arg::Hole, shift]),
        code.part(Part::TileColumn, &[shift, step.into()]),
    ]
}

impl Composer<'_> {
    fn flat(mut self, sweep: &Sweep) -> Kernel {
        let single = sweep.by_element();
        let mut hole = |sweep: &Sweep| {
            let position = |vector| {
                let minor = self.code.plus(Arg::Hole, vector * THREADS * sweep.lanes);
                let share = Share::Whole(1.into());
                Position { index: Index::new(minor, 0.into()), share, spot: Spot::NONE }
            };
            let positions: Vec<_> = (0..sweep.unroll).map(position).collect();
            self.compute(sweep, &positions, None)
        };
        let has_vectors = sweep.lanes * sweep.unroll > 1;
        let holes = [if has_vectors { hole(sweep) } else { Vec::new() }, hole(&single)];
        self.flat_loop(sweep.lanes, sweep.unroll, holes)
    }

    fn realigned(mut self, sweep: &Sweep) -> Kernel {
        let [slots, multiplier, shift] = self.code.divisor(Count::Line);
        let [row, slot] = self.code.parts(Part::Split, &[Arg::Hole, slots, multiplier, shift]);
        let output = Accessor::new(self.key, sweep, 0);
        let [place, past] = output.aligned_slot(&mut self.code, row, slot);
        output.prefetch_ends(&mut self.code, row, place);
        let position = Position {
            index: Index::new(place, row),
            share: Share::Within(past),
            spot: Spot::NONE,
        };
        let holes = [Vec::new(), self.compute(sweep, &[position], None)];
        self.flat_loop(1, 1, holes)
    }

    fn flat_loop(mut self, lanes: usize, unroll: usize, holes: [Vec<Call>; 2]) -> Kernel {
        let [head, whole_blocks, len] =
            [Count::Head, Count::WholeBlocks, Count::Len].map(|count| self.code.count(count));
        let args = [THREADS.into(), lanes.into(), unroll.into(), head, whole_blocks, len];
        self.code.finish(Part::FlatLoop, &args, holes, 0, THREADS)
    }

    fn tiled(mut self, tiling: &Tiling) -> Kernel {
        let (shared, Tiling { stage, compute, .. }) = (Shared { key: self.key, tiling }, tiling);
        let positions = self.tile_positions(tiling, 1);
        let mut loaded = Vec::new();
        for &operand in &tiling.staged {
            let accessor = Accessor::new(self.key, &stage.sweep, operand);
            loaded.extend(
                positions
                    .iter()
                    .map(|at| (operand, at.spot, accessor.load_words(&mut self.code, at.index))),
            );
        }
        for (operand, spot, words) in loaded {
            shared.store(&mut self.code, operand, spot, &words);
        }
        let first_hole = self.code.take_hole();
        let positions = if tiling.is_realigned {
            self.slot_positions(tiling)
        } else {
            self.tile_positions(tiling, 0)
        };
        let holes = [first_hole, self.compute(&compute.sweep, &positions, Some(&shared))];
        let slots = [(stage, compute), (compute, stage)].map(|(pass, other)| {
            [THREADS * pass.sweep.unroll, pass.across * other.side()].map(Arg::from)
        });
        self.code.finish(Part::TiledLoop, slots.as_flattened(), holes, shared.bytes(), THREADS)
    }

    /// A thread's vectors in one round of the pass whose lines run along the matrix's side `way`.
    fn tile_positions(&mut self, tiling: &Tiling, way: usize) -> Vec<Position> {
        let passes = [&tiling.compute, &tiling.stage];
        let (code, pass, other) = (&mut self.code, passes[way], passes[1 - way]);
        let (lanes, tile, [first_line, start]) =
            (pass.sweep.lanes, tile(code), seat(code, pass, pass.sweep.lanes));
        let place = |code: &mut Builder, way: usize, side: usize, place| -> [Arg; 2] {
            let len = code.count(Count::Side(way));
            if way == 0 && tiling.is_realigned {
                let origin = realigned_origin(code, &tiling.compute);
                let index = code.part(Part::Plus, &[origin, place]);
                return code.parts(Part::Confined, &[index, len, 0.into()]);
            }
            code.parts(Part::TilePlace, &[tile[way], side.into(), place, len])
        };
        let mut positions = Vec::new();
        for round in 0..pass.sweep.unroll {
            let line = code.plus(first_line, round * pass.lines());
            let [major, has_line] = place(code, 1 - way, other.side(), line);
            for more in (0..pass.side()).step_by(pass.across * lanes) {
                let column = code.plus(start, more);
                let [minor, has_column] = place(code, way, pass.side(), column);
                let is_inside = code.part(Part::Both, &[has_line, has_column]);
                positions.push(Position {
                    index: Index::new(minor, major),
                    share: Share::Whole(is_inside),
                    spot: Spot { line, start, more },
                });
            }
        }
        positions
    }

    /// The same for the computing pass of a realigned tiling.
    fn slot_positions(&mut self, Tiling { stage, compute, .. }: &Tiling) -> Vec<Position> {
        let (code, lanes, slots) = (&mut self.code, compute.sweep.lanes, compute.across - 1);
        let (tile, [first_line, number]) = (tile(code), seat(code, compute, 1));
        let [_, has_slot] = code.parts(Part::Confined, &[number, slots.into(), 0.into()]);
        let (own, idle) = (code.scaled(tile[0], slots, number), code.count(Count::Line));
        let origin = realigned_origin(code, compute);
        let (output, height) =
            (Accessor::new(self.key, &compute.sweep, 0), code.count(Count::Side(1)));
        let position = |round| {
            let line = code.plus(first_line, round * compute.lines());
            let [row, has_row] =
                code.parts(Part::TilePlace, &[tile[1], stage.side().into(), line, height]);
            let is_busy = code.part(Part::Both, &[has_row, has_slot]);
            let [slot] = code.call(select_for(4), &[is_busy, own, idle]);
            let [place, past] = output.aligned_slot(code, row, slot);
            // Its place less the origin. An idle slot's vector may lie in another tile.
            let start = code.scaled(origin, usize::MAX, place);
            let start = code.part(Part::Confined, &[start, (slots * lanes + 1).into(), 0.into()]);
            let spot = Spot { line, start, more: 0 };
            Position { index: Index::new(place, row), share: Share::Within(past), spot }
        };
        (0..compute.sweep.unroll).map(position).collect()
    }

    /// Loads every vector before the first store, which the compiler could not move them above.
    fn compute(
        &mut self,
        sweep: &Sweep,
        positions: &[Position],
        shared: Option<&Shared<'_>>,
    ) -> Vec<Call> {
        let (key, graph) = (self.key, &self.key.graph);
        let inputs = graph.outputs.len()..sweep.accesses.len();
        let staged = |operand| shared.filter(|shared| shared.tiling.staged.contains(&operand));
        for operand in inputs.clone().filter(|&operand| staged(operand).is_none()) {
            let accessor = Accessor::new(key, sweep, operand);
            positions
                .iter()
                .for_each(|position| accessor.draw_early(&mut self.code, position.index));
        }
        let mut load = |position: Position, operand| match staged(operand) {
            Some(shared) => shared.load(&mut self.code, operand, position.spot),
            None => Accessor::new(key, sweep, operand).load(&mut self.code, position.index),
        };
        let vectors: Vec<Vec<_>> = positions
            .iter()
            .map(|&at| inputs.clone().map(|operand| load(at, operand)).collect())
            .collect();
        // Gathers are loads too. When the steps come again below, they are found to be done.
        if graph.steps.iter().any(|step| step.work == Work::Gather) {
            vectors.iter().for_each(|inputs| _ = self.arithmetic(sweep, inputs));
        }
        for (position, inputs) in positions.iter().zip(vectors) {
            for (output, elements) in self.arithmetic(sweep, &inputs).into_iter().enumerate() {
                let (accessor, code) = (Accessor::new(key, sweep, output), &mut self.code);
                match position.share {
                    Share::Whole(wanted) => accessor.store(code, position.index, wanted, elements),
                    Share::Within(past) => {
                        accessor.store_within(code, position.index, past, &elements)
                    }
                }
            }
        }
        self.code.take_hole()
    }

    /// The graph's outputs for one vector of each input.
    fn arithmetic(&mut self, sweep: &Sweep, inputs: &[Vec<Arg>]) -> Vec<Vec<Arg>> {
        let (graph, code) = (&self.key.graph, &mut self.code);
        let mut vectors = inputs.to_vec();
        vectors.extend(
            (0..graph.scalars.len())
                .map(|scalar| vec![code.param(Param::Scalar(scalar)); sweep.lanes]),
        );
        for step in &graph.steps {
            vectors.push(arithmetic::step(code, self.key, sweep, step, &vectors));
        }
        graph.outputs.iter().map(|&value| vectors[graph.number(value)].clone()).collect()
    }
}
