//! Fills a loop's holes as a recipe says.

use stridewise_kernels::parts::Part;

use super::access::{Accessor, Index};
use super::arithmetic;
use super::kernel::{Arg, Builder, Call, Count, Kernel, Param};
use super::recipe::{Form, Pass, Recipe, Sweep, THREADS, Tiling};
use super::shared::{Shared, Spot};
use crate::job::graph::Work;

pub(crate) fn compose(recipe: &Recipe) -> Kernel {
    let composer = Composer { recipe, code: Builder::default() };
    match &recipe.form {
        Form::Flat(sweep) => composer.flat(sweep),
        Form::Tiled(tiling) => composer.tiled(tiling),
        Form::Folding(folding) => super::folding::compose(recipe, folding),
    }
}

struct Composer<'a> {
    recipe: &'a Recipe,
    code: Builder,
}

/// Where one of a thread's vectors is.
#[derive(Clone, Copy)]
struct Position {
    index: Index,
    /// 0 if it lies outside the walk, in which case `index` is some place inside.
    is_inside: Arg,
    spot: Spot,
}

impl Composer<'_> {
    fn flat(mut self, sweep: &Sweep) -> Kernel {
        let single = sweep.by_element();
        let mut hole = |sweep: &Sweep| {
            let position = |vector| {
                let minor = self.code.plus(Arg::Hole, vector * THREADS * sweep.lanes);
                let spot = Spot { line: 0.into(), start: 0.into(), more: 0 };
                Position { index: Index::new(minor, 0.into()), is_inside: 1.into(), spot }
            };
            let positions: Vec<_> = (0..sweep.unroll).map(position).collect();
            self.compute(sweep, &positions, None)
        };
        let has_vectors = sweep.lanes * sweep.unroll > 1;
        let holes = [if has_vectors { hole(sweep) } else { Vec::new() }, hole(&single)];
        let [head, whole_blocks, len] =
            [Count::Head, Count::WholeBlocks, Count::Len].map(|count| self.code.count(count));
        let args =
            [THREADS.into(), sweep.lanes.into(), sweep.unroll.into(), head, whole_blocks, len];
        self.code.finish(Part::FlatLoop, &args, holes, 0, THREADS)
    }

    fn tiled(mut self, tiling: &Tiling) -> Kernel {
        let (shared, Tiling { stage, compute, .. }) =
            (Shared { recipe: self.recipe, tiling }, tiling);
        let positions = self.tile_positions(stage, compute, 1);
        let mut loaded = Vec::new();
        for &operand in &tiling.staged {
            let accessor = Accessor::new(self.recipe, &stage.sweep, operand);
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
        let positions = self.tile_positions(compute, stage, 0);
        let holes = [first_hole, self.compute(&compute.sweep, &positions, Some(&shared))];
        let slots = [(stage, compute), (compute, stage)].map(|(pass, other)| {
            [THREADS * pass.sweep.unroll, pass.across * other.side()].map(Arg::from)
        });
        self.code.finish(Part::TiledLoop, slots.as_flattened(), holes, shared.bytes(), THREADS)
    }

    /// A thread's vectors in one round of `pass`, whose lines run along the matrix's side `way`.
    fn tile_positions(&mut self, pass: &Pass, other: &Pass, way: usize) -> Vec<Position> {
        let (code, lanes) = (&mut self.code, pass.sweep.lanes);
        let [first_tiles, multiplier, shift] = code.divisor(Count::FirstTiles);
        let is_across_first = code.count(Count::IsAcrossFirst);
        let tile: [Arg; 2] =
            code.parts(Part::Tile, &[first_tiles, multiplier, shift, is_across_first]);
        let place = |code: &mut Builder, way: usize, side: usize, place| -> [Arg; 2] {
            let len = code.count(Count::Side(way));
            code.parts(Part::TilePlace, &[tile[way], side.into(), place, len])
        };
        let across_shift = (pass.across.ilog2() as usize).into();
        let first_line = code.part(Part::TileRow, &[Arg::Hole, across_shift]);
        let start = code.part(Part::TileColumn, &[across_shift, lanes.into()]);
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
                    is_inside,
                    spot: Spot { line, start, more },
                });
            }
        }
        positions
    }

    /// Loads every vector before the first store, which the compiler could not move them above.
    fn compute(
        &mut self,
        sweep: &Sweep,
        positions: &[Position],
        shared: Option<&Shared<'_>>,
    ) -> Vec<Call> {
        let (recipe, graph) = (self.recipe, &self.recipe.graph);
        let inputs = graph.outputs.len()..sweep.accesses.len();
        let staged = |operand| shared.filter(|shared| shared.tiling.staged.contains(&operand));
        for operand in inputs.clone().filter(|&operand| staged(operand).is_none()) {
            let accessor = Accessor::new(recipe, sweep, operand);
            positions
                .iter()
                .for_each(|position| accessor.draw_early(&mut self.code, position.index));
        }
        let mut load = |position: Position, operand| match staged(operand) {
            Some(shared) => shared.load(&mut self.code, operand, position.spot),
            None => Accessor::new(recipe, sweep, operand).load(&mut self.code, position.index),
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
                Accessor::new(recipe, sweep, output).store(
                    &mut self.code,
                    position.index,
                    position.is_inside,
                    elements,
                );
            }
        }
        self.code.take_hole()
    }

    /// The graph's outputs for one vector of each input.
    fn arithmetic(&mut self, sweep: &Sweep, inputs: &[Vec<Arg>]) -> Vec<Vec<Arg>> {
        let (graph, code) = (&self.recipe.graph, &mut self.code);
        let mut vectors = inputs.to_vec();
        vectors.extend(
            (0..graph.scalars.len())
                .map(|scalar| vec![code.param(Param::Scalar(scalar)); sweep.lanes]),
        );
        for step in &graph.steps {
            vectors.push(arithmetic::step(code, self.recipe, sweep, step, &vectors));
        }
        graph.outputs.iter().map(|&value| vectors[graph.number(value)].clone()).collect()
    }
}
