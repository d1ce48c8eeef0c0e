//! Fills a loop's holes as a recipe says.

use stridewise_kernels::parts::Part;

use super::access::{Port, sized, unpack};
use super::kernel::{Arg, Builder, Call, Callee, Count, Kernel, Param};
use super::recipe::{Form, Recipe, Span, Sweep, THREADS, Tiling};
use crate::graph::Step;

pub(crate) fn compose(recipe: &Recipe) -> Kernel {
    let mut composer = Composer { recipe, code: Builder::default() };
    match &recipe.form {
        Form::Flat(sweep) => composer.flat(sweep),
        Form::Tiled(tiling) => composer.tiled(tiling),
    }
}

struct Composer<'a> {
    recipe: &'a Recipe,
    code: Builder,
}

/// Where one of a thread's vectors is.
#[derive(Clone, Copy)]
struct Position {
    index: Arg,
    /// 0 if it lies outside the walk, in which case `index` is some place inside.
    is_inside: Arg,
    /// In a tile: the place along its width, and along its height.
    in_tile: [Arg; 2],
}

impl Composer<'_> {
    fn kernel(
        &mut self,
        entry: Part,
        args: &[Arg],
        holes: [Vec<Call>; 2],
        shared_bytes: usize,
    ) -> Kernel {
        let entry = Call { callee: Callee::Part(entry), args: args.into() };
        Kernel { entry, holes, params: std::mem::take(&mut self.code.params), shared_bytes }
    }

    fn flat(&mut self, sweep: &Sweep) -> Kernel {
        let mut single = Sweep { lanes: 1, unroll: 1, ..sweep.clone() };
        single.accesses.iter_mut().for_each(|access| access.span = Span::OneRun);
        let mut hole = |sweep: &Sweep| {
            let positions: Vec<_> = (0..sweep.unroll)
                .map(|vector| Position {
                    index: self.code.plus(Arg::Hole, vector * THREADS * sweep.lanes),
                    is_inside: 1.into(),
                    in_tile: [0.into(); 2],
                })
                .collect();
            self.compute(sweep, &positions, None)
        };
        let has_vectors = sweep.lanes * sweep.unroll > 1;
        let holes = [if has_vectors { hole(sweep) } else { Vec::new() }, hole(&single)];
        let [head, whole_blocks, len] =
            [Count::Head, Count::WholeBlocks, Count::Len].map(|count| self.code.count(count));
        let args =
            [THREADS.into(), sweep.lanes.into(), sweep.unroll.into(), head, whole_blocks, len];
        self.kernel(Part::FlatLoop, &args, holes, 0)
    }

    fn tiled(&mut self, tiling: &Tiling) -> Kernel {
        let shared = Shared { recipe: self.recipe, tiling };
        let positions = self.tile_positions(tiling, true);
        let mut loaded = Vec::new();
        for &operand in &tiling.staged {
            let port = Port::new(self.recipe, &tiling.stage, operand);
            loaded.extend(
                positions
                    .iter()
                    .map(|&at| (operand, at, port.load_words(&mut self.code, at.index))),
            );
        }
        for (operand, position, words) in loaded {
            shared.store(&mut self.code, operand, position, &words);
        }
        let stage = self.code.take_hole();
        let positions = self.tile_positions(tiling, false);
        let compute = self.compute(&tiling.compute, &positions, Some(&shared));
        let passes = [&tiling.stage, &tiling.compute].map(|sweep| {
            [THREADS * sweep.unroll, tiling.width * tiling.height / sweep.lanes].map(Arg::from)
        });
        self.kernel(Part::TiledLoop, passes.as_flattened(), [stage, compute], shared.start(None))
    }

    /// Vectors lie along the tile's height while staging, and along its width while computing.
    fn tile_positions(&mut self, tiling: &Tiling, is_staging: bool) -> Vec<Position> {
        let code = &mut self.code;
        let sweep = if is_staging { &tiling.stage } else { &tiling.compute };
        let turned = |[a, b]: [Arg; 2]| if is_staging { [b, a] } else { [a, b] };
        let [across, multiplier, shift] = code.divisor(Count::TilesAcross);
        let sides = [across, multiplier, shift, tiling.width.into(), tiling.height.into()];
        let origin = turned(code.parts(Part::TileOrigin, &sides));
        let lens = turned([Count::RowLen, Count::ColumnLen].map(|count| code.count(count)));
        let row_slots = if is_staging { tiling.height } else { tiling.width } / sweep.lanes;
        let position = |vector| {
            let slot = code.plus(Arg::Hole, vector * THREADS);
            let row_shift = (row_slots.ilog2() as usize).into();
            let in_tile: [Arg; 2] =
                code.parts(Part::TileSlot, &[slot, sweep.lanes.into(), row_shift]);
            let [minor, major] =
                [0, 1].map(|side| code.part(Part::Plus, &[origin[side], in_tile[side]]));
            let [index, is_inside] = code.parts(Part::TileIndex, &[minor, major, lens[0], lens[1]]);
            Position { index, is_inside, in_tile: turned(in_tile) }
        };
        (0..sweep.unroll).map(position).collect()
    }

    /// Loads every vector before the first store, which the compiler could not move them above.
    fn compute(
        &mut self,
        sweep: &Sweep,
        positions: &[Position],
        shared: Option<&Shared<'_>>,
    ) -> Vec<Call> {
        let (recipe, graph) = (self.recipe, &self.recipe.graph);
        let mut load = |position: Position, operand| match shared {
            Some(shared) if shared.tiling.staged.contains(&operand) => {
                shared.load(&mut self.code, operand, position)
            }
            _ => Port::new(recipe, sweep, operand).load(&mut self.code, position.index),
        };
        let inputs = graph.outputs.len()..sweep.accesses.len();
        let vectors: Vec<Vec<_>> = positions
            .iter()
            .map(|&at| inputs.clone().map(|operand| load(at, operand)).collect())
            .collect();
        for (position, inputs) in positions.iter().zip(vectors) {
            for (output, elements) in self.arithmetic(sweep.lanes, &inputs).into_iter().enumerate()
            {
                Port::new(recipe, sweep, output).store(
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
    fn arithmetic(&mut self, lanes: usize, inputs: &[Vec<Arg>]) -> Vec<Vec<Arg>> {
        let (graph, code) = (&self.recipe.graph, &mut self.code);
        let mut vectors = inputs.to_vec();
        vectors.extend(
            (0..graph.scalars.len()).map(|scalar| vec![code.param(Param::Scalar(scalar)); lanes]),
        );
        for &Step { function, ref args } in &graph.steps {
            let args = |lane: usize| -> Vec<_> {
                args.iter().map(|&arg| vectors[graph.number(arg)][lane]).collect()
            };
            let common: Vec<[Arg; 2]> =
                (0..lanes).map(|lane| code.call(Callee::Function(function), &args(lane))).collect();
            let patched = common.iter().enumerate().map(|(lane, outputs)| match function.patch {
                Some(_) => code
                    .call::<1>(Callee::Patch(function), &[&args(lane), &outputs[..]].concat())[0],
                None => outputs[0],
            });
            vectors.push(patched.collect());
        }
        graph.outputs.iter().map(|&value| vectors[graph.number(value)].clone()).collect()
    }
}

/// The staged operands' tiles in shared memory, one after another. Each row of one holds a column
/// of the tile, as it came from global memory.
struct Shared<'a> {
    recipe: &'a Recipe,
    tiling: &'a Tiling,
}

impl Shared<'_> {
    fn width(&self, operand: usize) -> usize {
        self.recipe.kind(operand).width()
    }

    fn pitch(&self, operand: usize) -> usize {
        self.tiling.height * self.width(operand)
    }

    /// Where an operand's tile starts; for None, where the last one ends.
    fn start(&self, operand: Option<usize>) -> usize {
        let Tiling { width: rows, staged, compute, .. } = self.tiling;
        let before = staged.iter().take_while(|&&other| Some(other) != operand);
        before.map(|&other| rows * self.pitch(other) + 4 * rows / compute.lanes).sum()
    }

    fn offset(&self, code: &mut Builder, operand: usize, position: Position) -> Arg {
        let [row, column] = position.in_tile;
        let skew_shift = self.tiling.compute.lanes.ilog2() as usize;
        let [pitch, width, skew_shift] =
            [self.pitch(operand), self.width(operand), skew_shift].map(Arg::from);
        code.part(Part::TileOffset, &[row, column, pitch, width, skew_shift])
    }

    fn store(&self, code: &mut Builder, operand: usize, position: Position, words: &[Arg]) {
        let bytes = (self.tiling.stage.lanes * self.width(operand)).min(4);
        let part = sized([Part::StoreShared1, Part::StoreShared2, Part::StoreShared4], bytes);
        let (offset, start) = (self.offset(code, operand, position), self.start(Some(operand)));
        for (place, &word) in words.iter().enumerate() {
            let [] = code.parts(part, &[offset, (start + 4 * place).into(), word]);
        }
    }

    fn load(&self, code: &mut Builder, operand: usize, position: Position) -> Vec<Arg> {
        let width = self.width(operand);
        let part = sized([Part::LoadShared1, Part::LoadShared2, Part::LoadShared4], width.min(4));
        let (offset, start) = (self.offset(code, operand, position), self.start(Some(operand)));
        let element = |lane: usize| {
            let places =
                (0..width).step_by(4).map(|byte| start + lane * self.pitch(operand) + byte);
            let words: Vec<_> =
                places.map(|place| code.part(part, &[offset, place.into()])).collect();
            unpack(code, &words, width, 1)[0]
        };
        (0..self.tiling.compute.lanes).map(element).collect()
    }
}
