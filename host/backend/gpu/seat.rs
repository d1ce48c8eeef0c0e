//! Which elements a thread of the folding loop holds.

use stridewise_kernels::parts::Part;

use super::access::{Lines, select_for};
use super::kernel::{Arg, Builder, Count};
use super::recipe::{Ending, Folding, Teams};

/// An index, which is that of some real element even where the place is past the end.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub index: Arg,
    /// The same where the place is inside, and else any number. It is cheaper.
    pub unchecked: Arg,
    /// None if it is known to be.
    pub is_inside: Option<Arg>,
    /// For a vector that may overlap the row's end: whether at least its first element is inside.
    pub starts_inside: Option<Arg>,
}

impl Place {
    fn inside(index: Arg) -> Self {
        Self { index, unchecked: index, is_inside: None, starts_inside: None }
    }

    /// `index`, or `real` if it is past the end of the side `way`.
    fn confined(code: &mut Builder, index: Arg, way: usize, real: Arg) -> Self {
        let end = code.count(Count::Side(way));
        let [index, is_inside] = code.parts(Part::Confined, &[index, end, real]);
        Self { is_inside: Some(is_inside), ..Self::inside(index) }
    }

    /// `more` places after `start`, or the start of the row's last `lanes` elements.
    fn overlapped(code: &mut Builder, start: Arg, more: usize, lanes: usize, visit: usize) -> Self {
        let end = code.count(Count::Side(0));
        let last = code.plus(end, lanes.wrapping_neg());
        let last = anew(code, last, visit);
        let [index, is_whole, starts_inside] =
            code.parts(Part::Overlapped, &[start, more.into(), last, lanes.into()]);
        let unchecked = code.plus(start, more);
        Self { index, unchecked, is_inside: Some(is_whole), starts_inside: Some(starts_inside) }
    }
}

/// `number`, but new to the compiler at each visit. Else it keeps every check's result in a register.
fn anew(code: &mut Builder, number: Arg, visit: usize) -> Arg {
    let zero = code.part(Part::Hide4, &[0.into()]);
    code.scaled(zero, visit + 1, number)
}

pub(super) struct Seat {
    /// The number of the team's chunk.
    pub chunk: Arg,
    /// Where the thread's vectors start among the rows, and along each. If they may overlap the row's
    /// end, the last of `places` is one more, which does.
    pub rows: Vec<Place>,
    pub places: Vec<Place>,
    /// If the places go round the chunk, a number whose low bits say where in it they start.
    pub turn: Option<Arg>,
    pub lines: Option<Lines>,
}

impl Seat {
    /// `ending` is None in the hole that needs no checks against a row's end.
    pub fn new(
        code: &mut Builder,
        folding: &Folding,
        ending: Option<Ending>,
        visit: usize,
    ) -> Self {
        let teams @ Teams { count, depth, repeats, is_along, .. } = folding.teams;
        let [tiles, multiplier, shift] = code.divisor(Count::FirstTiles);
        let [_, group] =
            code.parts(Part::Tile, &[tiles, multiplier, shift, usize::from(is_along).into()]);
        if teams.line_rank > 0 {
            return Self::by_lines(code, teams, ending, group, visit);
        }
        let ([along, across], in_warp) = (teams.spread(), teams.members_in_warp());
        let [team, warp, member] = teams.seat(code);
        let first = code.scaled(group, teams.rows(), 0.into());
        let start = code.scaled(team, across, first);
        let row = |at| {
            let index = code.plus(start, at * count * across);
            if teams.rows() == 1 {
                Place::inside(index)
            } else {
                Place::confined(code, index, 1, first)
            }
        };
        let rows = (0..repeats).map(row).collect();

        let mut first = 0.into();
        if folding.is_chunked {
            let head = code.count(Count::Head);
            first = code.scaled(Arg::Hole, teams.chunk(), head);
        }
        let [member_step, step] =
            if teams.takes_turns() { [along, in_warp * along] } else { [depth, 1] };
        let start = code.scaled(warp, in_warp * depth * along, first);
        let start = code.scaled(member, member_step, start);
        let pieces = if ending == Some(Ending::ByElement) { along } else { 1 };
        let place = |more| match ending {
            None => Place::inside(code.plus(start, more)),
            Some(Ending::Overlapped) => Place::overlapped(code, start, more, along, visit),
            Some(Ending::Spread) => {
                let place = Place::overlapped(code, start, more, along, visit);
                // Unlike the row's last elements, its last whole vector is aligned if the others are.
                Place {
                    index: code.part(Part::Both, &[place.index, along.wrapping_neg().into()]),
                    ..place
                }
            }
            Some(_) => Place {
                starts_inside: None,
                ..Place::overlapped(code, start, more, along / pieces, visit)
            },
        };
        let offsets = (0..depth).flat_map(|at| at * step..at * step + pieces);
        let mut places: Vec<_> = offsets.map(place).collect();
        if ending == Some(Ending::Overlapped) {
            let end = code.count(Count::Side(0));
            places.push(Place::overlapped(code, end, 0, along, visit));
        } else if ending == Some(Ending::Spread) {
            let ([step, span], end) =
                (teams.strides_along().map(Arg::from), code.count(Count::Side(0)));
            let [index, is_own] =
                code.parts(Part::Leftover, &[start, step, span, end, along.into()]);
            places.push(Place { is_inside: Some(is_own), ..Place::inside(index) });
        }
        Self { chunk: Arg::Hole, rows, places, turn: None, lines: None }
    }

    /// See [`Teams::line_rank`]. Chunks start at another place in each line. So each thread goes round
    /// its chunk from the place at which all are in step, and a warp's load lies in two runs of memory.
    fn by_lines(
        code: &mut Builder,
        teams: Teams,
        ending: Option<Ending>,
        row: Arg,
        visit: usize,
    ) -> Self {
        let (line_len, end) = (code.count(Count::Line), code.count(Count::Side(0)));
        let (len, [line, number, has_line]) = (teams.depth, line_and_number(code, teams));
        let [chunk, is_own, first] =
            code.parts(Part::ChunkInLine, &[line, number, line_len, (len.ilog2() as usize).into()]);
        let own_start = code.scaled(chunk, len, 0.into());
        let [start] = code.call(select_for(4), &[is_own, own_start, first]);
        let last = code.plus(end, usize::MAX);
        let turn = anew(code, first, visit);
        let place = |more| {
            let onward = code.plus(turn, more);
            let within = code.part(Part::Both, &[onward, (len - 1).into()]);
            if ending != Some(Ending::ByElement) {
                return Place::inside(code.part(Part::Plus, &[start, within]));
            }
            let [index, is_inside] = code.parts(Part::Overlapped, &[start, within, last, 1.into()]);
            Place { is_inside: Some(is_inside), ..Place::inside(index) }
        };
        let places = (0..len).map(place).collect();
        let is_inside = Some(code.part(Part::Both, &[is_own, has_line]));
        let next = ending.map(|_| code.part(Part::Plus, &[first, line_len]));
        let lines = (teams.line_rank == 1).then_some(Lines { first, next });
        let rows = vec![Place { is_inside, ..Place::inside(row) }];
        Self { chunk, rows, places, turn: Some(turn), lines }
    }
}

/// A thread's line, the number of its chunk among those that start there, and whether that is its own
/// line. One without a line repeats a neighbour's loads.
fn line_and_number(code: &mut Builder, teams: Teams) -> [Arg; 3] {
    let [groups, multiplier, shift] = code.divisor(Count::LineGroups);
    if teams.abreast == 0 {
        let thread = code.thread(teams.members);
        let [number, line] = code.parts(Part::Split, &[thread, groups, multiplier, shift]);
        return [line, number, 1.into()];
    }
    let [stretch, group] = code.parts(Part::Split, &[Arg::Hole, groups, multiplier, shift]);
    let (abreast, behind) = (teams.abreast, teams.count / teams.abreast);
    let [place, rank] =
        [(1, abreast), (abreast, behind)].map(|(step, count)| code.thread_field(step, count));
    let [own, first] = [place, 0.into()].map(|place| code.scaled(group, abreast, place));
    let lines = code.count(Count::Lines);
    let [line, has_line] = code.parts(Part::Confined, &[own, lines, first]);
    [line, code.scaled(stretch, behind, rank), has_line]
}
