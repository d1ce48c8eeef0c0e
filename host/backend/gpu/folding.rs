//! Fills the holes of the loop that folds. A thread holds its elements in registers from the first
//! load to the last store, and the graph runs stage by stage, each ending in its folds.

use stridewise_kernels::parts::Part;

use super::access::{Accessor, Index};
use super::arithmetic::{self, operands};
use super::exchange::Team;
use super::kernel::{Arg, Builder, Call, Count, Kernel, Param};
use super::lifetimes::due_stages;
use super::order::depth_first;
use super::recipe::{Ending, Folding, KernelKey, LEAN_THREADS, Spacing, Span, Sweep, Teams};
use super::seat::{Place, Seat};
use super::shifting::Shifter;
use super::tree::{constant, is_zero};
use crate::job::graph::{Input, Value, Work};
use crate::job::reduce::op::{Reducer, State};

pub(super) fn compose(key: &KernelKey, folding: &Folding) -> Kernel {
    let (mut code, teams) = (Builder::default(), folding.teams);
    let holes = [false, true].map(|is_checked| match folding.holes[usize::from(is_checked)] {
        true => Hole::new(&mut code, key, folding, is_checked).compose(),
        false => Vec::new(),
    });
    let [count, multiplier, shift] = code.divisor(Count::FirstTiles);
    let whole_chunks = match folding.holes {
        [true, true] => code.count(Count::WholeBlocks),
        [has_whole, _] => Arg::Constant(if has_whole { u32::MAX.into() } else { 0 }),
    };
    let args = [count, multiplier, shift, usize::from(teams.is_along).into(), whole_chunks];
    let (shared_bytes, threads) = (teams.shared_bytes(&key.graph), teams.threads());
    let is_plain = teams.lanes > 1
        && folding.ending == Ending::Whole
        && folding.sweep.accesses.iter().all(|access| access.is_linear == [true; 2]);
    Kernel {
        resident_blocks: (folding.is_lean && is_plain).then(|| (LEAN_THREADS / threads).max(1)),
        ..code.finish(Part::FoldLoop, &args, holes, shared_bytes, threads)
    }
}

impl Seat {
    fn index(&self, teams: Teams, row: Place, place: Arg) -> Index {
        let (minor, major) = if teams.is_along { (place, row.index) } else { (row.index, place) };
        Index { lines: self.lines, ..Index::new(minor, major) }
    }
}

struct Hole<'a> {
    code: &'a mut Builder,
    key: &'a KernelKey,
    folding: &'a Folding,
    /// That of the kernel key, or by element where a row may end inside a vector.
    sweep: Sweep,
    seat: Seat,
    ending: Option<Ending>,
    /// By value number, a register for each row, place and lane, in that order.
    values: Vec<Vec<Arg>>,
    /// How much shared memory earlier folds have taken.
    shared_bytes: usize,
}

impl<'a> Hole<'a> {
    fn new(
        code: &'a mut Builder,
        key: &'a KernelKey,
        folding: &'a Folding,
        is_checked: bool,
    ) -> Self {
        let [] = code.parts(Part::AwaitLaunch, &[]);
        let ending = is_checked.then_some(folding.ending);
        let sweep = match ending {
            Some(Ending::ByElement) => folding.sweep.by_element(),
            Some(Ending::Overlapped) => folding.sweep.clone().unaligned(),
            Some(Ending::Whole | Ending::Spread) | None => folding.sweep.clone(),
        };
        let values = vec![Vec::new(); key.graph.value_count()];
        Self {
            seat: Seat::new(code, folding, ending, 0),
            ending,
            code,
            key,
            folding,
            sweep,
            values,
            shared_bytes: 0,
        }
    }

    fn compose(mut self) -> Vec<Call> {
        let graph = &self.key.graph;
        let stages = graph.stages();
        let due = due_stages(graph);
        for scalar in 0..graph.scalars.len() {
            self.values[graph.number(Value::Scalar(scalar))] =
                vec![self.code.param(Param::Scalar(scalar)); self.len()];
        }
        for stage in 0..=stages.iter().copied().max().unwrap_or(0) {
            self.folds(
                graph
                    .reductions()
                    .filter(|&(step, _)| stages[graph.number(Value::Step(step))] == stage),
            );
            self.seat = Seat::new(self.code, self.folding, self.ending, 2 * stage);
            if stage == 1 && self.folding.rows_ahead > 0 {
                self.prefetch();
            }
            for input in 0..graph.inputs.len() {
                // What all rows share is in the cache, and would only take up registers until used.
                let is_shared =
                    !self.moves(graph.outputs.len() + input, false) && self.folding.teams.is_along;
                let number = graph.number(Value::Input(input));
                let due = if is_shared && !self.may_be_written(input) { due[number] } else { 0 };
                if stage == due && self.values[number].is_empty() {
                    self.values[number] = self.load(graph.outputs.len() + input);
                }
            }
            for (place, step) in graph.steps.iter().enumerate() {
                let number = graph.number(Value::Step(place));
                if due[number] == stage && !matches!(step.work, Work::Reduce(..)) {
                    self.values[number] =
                        arithmetic::step(self.code, self.key, &self.sweep, step, &self.values);
                }
            }
            for (output, &value) in graph.outputs.iter().enumerate() {
                if stages[graph.number(value)] == stage {
                    self.store(output, graph.number(value));
                }
            }
            self.seat = Seat::new(self.code, self.folding, self.ending, 2 * stage + 1);
        }
        let calls = self.code.take_hole();
        if self.folding.is_crowded { depth_first(&calls) } else { calls }
    }

    /// The number of elements that a thread holds.
    fn len(&self) -> usize {
        self.seat.rows.len() * self.seat.places.len() * self.sweep.lanes
    }

    /// Whether the operand's address changes along a row, or else from row to row.
    fn moves(&self, operand: usize, along: bool) -> bool {
        let axes = if along == self.folding.teams.is_along {
            &self.sweep.minor
        } else {
            &self.sweep.major
        };
        axes.iter().any(|&axis| self.sweep.accesses[operand].moving_axes >> axis & 1 == 1)
    }

    /// An input can be an output only if the two move alike.
    fn may_be_written(&self, input: usize) -> bool {
        let (outputs, inputs) = self.sweep.accesses.split_at(self.key.graph.outputs.len());
        outputs.iter().any(|output| output.moving_axes == inputs[input].moving_axes)
    }

    fn is_shifted(&self, operand: usize) -> bool {
        let (access, input) = (self.sweep.accesses[operand], self.key.input(operand));
        self.folding.is_shifted
            && (access.span, access.spacing) == (Span::OneRun, Spacing::Forward)
            && matches!(input, Input::Memory(dtype) if dtype.size() == 2)
    }

    /// The places of whole vectors, and that of a lone element which fills all lanes of one more.
    fn places(&self) -> (Vec<Place>, Option<Place>) {
        let mut places = self.seat.places.clone();
        let lone = places.pop_if(|_| self.ending == Some(Ending::Spread));
        (places, lone)
    }

    fn load(&mut self, operand: usize) -> Vec<Arg> {
        let (by_element, (places, lone)) = (self.sweep.by_element(), self.places());
        let [accessor, single] =
            [&self.sweep, &by_element].map(|sweep| Accessor::new(self.key, sweep, operand));
        for &row in &self.seat.rows {
            for place in &places {
                accessor
                    .draw_early(self.code, self.seat.index(self.folding.teams, row, place.index));
            }
        }
        let mut registers = Vec::new();
        let (teams, is_shifted) = (self.folding.teams, self.is_shifted(operand));
        for &row in &self.seat.rows {
            for &place in &places {
                registers.extend(if is_shifted {
                    Shifter { code: self.code, accessor: &accessor, teams, row }.load(place)
                } else {
                    accessor.load(self.code, self.seat.index(teams, row, place.index))
                });
            }
            if let Some(place) = lone {
                let element =
                    single.load(self.code, self.seat.index(self.folding.teams, row, place.index));
                registers.extend(element.repeat(self.sweep.lanes));
            }
        }
        registers
    }

    fn prefetch(&mut self) {
        let (Folding { teams, rows_ahead, .. }, graph) = (self.folding, &self.key.graph);
        let (own, rows) = (self.seat.rows[0].index, self.code.count(Count::Side(1)));
        let later = self.code.plus(own, *rows_ahead);
        let [row, _] = self.code.parts(Part::Confined, &[later, rows, own]);
        for operand in (graph.outputs.len()..).take(graph.inputs.len()) {
            if self.moves(operand, false) {
                Accessor::new(self.key, &self.sweep, operand).prefetch_row(
                    self.code,
                    row,
                    teams.chunk(),
                    teams.members,
                );
            }
        }
    }

    fn store_elements(&mut self, output: usize, number: usize) {
        let (by_element, (places, lone)) = (self.sweep.by_element(), self.places());
        let [accessor, single] =
            [&self.sweep, &by_element].map(|sweep| Accessor::new(self.key, sweep, output));
        let (teams, lanes) = (self.folding.teams, self.sweep.lanes);
        let of_rows = self.values[number].chunks(self.seat.places.len() * lanes);
        for (&row, elements) in self.seat.rows.iter().zip(of_rows) {
            let store =
                |code: &mut Builder, accessor: &Accessor<'_>, place: Place, vector: &[Arg]| {
                    let wanted = code.all([row.is_inside, place.is_inside]);
                    accessor.store(
                        code,
                        self.seat.index(teams, row, place.unchecked),
                        wanted,
                        vector.to_vec(),
                    );
                };
            if self.is_shifted(output) {
                Shifter { code: self.code, accessor: &accessor, teams, row }
                    .store(&places, elements);
            } else {
                for (&place, vector) in places.iter().zip(elements.chunks(lanes)) {
                    store(self.code, &accessor, place, vector);
                }
            }
            if let Some(place) = lone {
                store(self.code, &single, place, &elements[elements.len() - 1..]);
            }
        }
    }

    fn store(&mut self, output: usize, number: usize) {
        if self.moves(output, true) {
            return self.store_elements(output, number);
        }
        let (teams, registers) = (self.folding.teams, &self.values[number]);
        // Every member has each row's value, and the first writes it.
        let sweep = if teams.is_along { self.sweep.by_element() } else { self.sweep.clone() };
        let [_, warp, member] = teams.seat(self.code);
        let number = self.code.scaled(warp, teams.members_in_warp(), member);
        let is_first = is_zero(self.code, number);
        for (row, of_row) in
            self.seat.rows.iter().zip(registers.chunks(registers.len() / self.seat.rows.len()))
        {
            let index = Index {
                chunk: self.folding.is_chunked.then_some(self.seat.chunk),
                lines: None,
                ..self.seat.index(teams, *row, 0.into())
            };
            let wanted = self.code.all([row.is_inside, Some(is_first)]);
            Accessor::new(self.key, &sweep, output).store(
                self.code,
                index,
                wanted,
                of_row[..sweep.lanes].to_vec(),
            );
        }
    }

    /// Runs the folds of one stage, which share a barrier.
    fn folds(&mut self, folds: impl Iterator<Item = (usize, Reducer)>) {
        let (teams, graph) = (self.folding.teams, &self.key.graph);
        let mut results: Vec<_> =
            folds.map(|(step, reducer)| (step, reducer, self.in_warps(step, reducer))).collect();
        if teams.warps() > 1 && !results.is_empty() {
            let mut starts = Vec::new();
            for &(_, reducer, ref states) in &results {
                for state in states {
                    starts.push(self.shared_bytes);
                    Team::new(self.code, teams, reducer).post(state, &mut self.shared_bytes);
                }
            }
            let [] = self.code.parts(Part::Barrier, &[self.shared_bytes.into()]);
            let mut starts = starts.into_iter();
            for &mut (_, reducer, ref mut states) in &mut results {
                for (state, start) in states.iter_mut().zip(&mut starts) {
                    *state = Team::new(self.code, teams, reducer).collect(start);
                }
            }
        }
        let (across, in_row) = (teams.spread()[1], self.len() / self.seat.rows.len());
        for (step, reducer, states) in results {
            let by_element: Vec<_> =
                (0..self.len()).map(|at| &states[at / in_row * across + at % across]).collect();
            let values =
                &mut self.values[graph.number(Value::Step(step))..][..reducer.components()];
            for (component, registers) in values.iter_mut().enumerate() {
                *registers = by_element.iter().map(|state| state[component]).collect();
            }
        }
    }

    /// For each of the thread's rows, the state of all that its warp holds of it.
    fn in_warps(&mut self, step: usize, reducer: Reducer) -> Vec<State<Arg>> {
        let (teams, graph) = (self.folding.teams, &self.key.graph);
        let columns = operands(self.code, graph, &graph.steps[step].args, &self.values);
        let state = |at: usize| -> State<Arg> {
            columns
                .iter()
                .map(|column| column[at])
                .chain(reducer.seeds(columns.len()).map(constant))
                .collect()
        };
        let (lanes, across) = (self.sweep.lanes, teams.spread()[1]);
        let mut team = Team::new(self.code, teams, reducer);
        let mut states = Vec::new();
        for (row, lane) in
            (0..self.seat.rows.len()).flat_map(|row| (0..across).map(move |lane| (row, lane)))
        {
            let vector = |at: usize| {
                let first = (row * self.seat.places.len() + at) * lanes + lane;
                (first..).take(lanes / across).map(state).collect()
            };
            let (mut places, mut tail) = (&self.seat.places[..], None);
            if let [whole @ .., last] = places
                && places[0].starts_inside.is_some()
            {
                let mut states: Vec<_> = vector(whole.len());
                places = whole;
                tail = Some(if self.ending == Some(Ending::Spread) {
                    let own = team.tree.masked(last.is_inside, states.remove(0));
                    team.between(lanes, own)
                } else {
                    team.tree.of_last(states)
                });
            }
            let mut pieces = Vec::new();
            for (at, place) in places.iter().enumerate() {
                let piece = team.tree.in_thread(vector(at));
                pieces.push(match (place.is_inside, tail.clone()) {
                    (Some(is_whole), Some(tail)) => {
                        let rest = team.tree.masked(place.starts_inside, tail);
                        team.tree.select(is_whole, &piece, &rest)
                    }
                    _ => team.tree.masked(place.is_inside, piece),
                });
            }
            if let Some(turn) = self.seat.turn {
                let mut state = team.tree.turned_back(pieces, turn);
                if teams.abreast == 0 {
                    let is_own = team.tree.code.all([self.seat.rows[row].is_inside, None]);
                    state = team.in_order(&state, self.seat.chunk, is_own, &mut self.shared_bytes);
                }
                pieces = vec![state];
            }
            let vectors = pieces
                .chunks(pieces.len().div_ceil(teams.depth))
                .map(|vector| team.tree.in_thread(vector.to_vec()))
                .collect();
            states.push(team.in_warp(vectors));
        }
        states
    }
}
