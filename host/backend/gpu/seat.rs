//! Which elements a thread of the folding loop holds.

use stridewise_kernels::parts::Part;

use super::kernel::{Arg, Builder, Count};
use super::recipe::{Ending, Folding, Teams, WARP};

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
        // This is new to the compiler at each visit. Else it keeps every check's result in a register.
        let (end, zero) = (code.count(Count::Side(0)), code.part(Part::Hide4, &[0.into()]));
        let last = code.plus(end, lanes.wrapping_neg());
        let last = code.scaled(zero, visit + 1, last);
        let [index, is_whole, starts_inside] =
            code.parts(Part::Overlapped, &[start, more.into(), last, lanes.into()]);
        let unchecked = code.plus(start, more);
        Self { index, unchecked, is_inside: Some(is_whole), starts_inside: Some(starts_inside) }
    }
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
            return Self::by_lines(code, teams, group);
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
        let [member_step, step] = if is_along { [along, in_warp * along] } else { [depth, 1] };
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
        Self { chunk: Arg::Hole, rows, places, turn: None }
    }

    /// See [`Teams::line_rank`]. Chunks start at another place in each line. So each thread goes round
    /// its chunk from the place at which all are in step, and a warp's load lies in two runs of memory.
    fn by_lines(code: &mut Builder, teams: Teams, row: Arg) -> Self {
        let [groups, multiplier, shift] = code.divisor(Count::LineGroups);
        let [stretch, group] = code.parts(Part::Split, &[Arg::Hole, groups, multiplier, shift]);
        let (warps, len) = (teams.threads() / WARP, teams.chunk());
        let [lane, warp] =
            [(1, WARP), (WARP, warps)].map(|(step, count)| Teams::field(code, step, count));
        let (line, number) = (code.scaled(group, WARP, lane), code.scaled(stretch, warps, warp));
        let (line_len, chunk_shift) = (code.count(Count::Line), (len.ilog2() as usize).into());
        let [chunk, is_own, turn] =
            code.parts(Part::ChunkInLine, &[line, number, line_len, chunk_shift]);
        let (start, end) = (code.scaled(chunk, len, 0.into()), code.count(Count::Side(0)));
        let [_, is_inside] = code.parts(Part::Confined, &[start, end, 0.into()]);
        let is_inside = Some(code.part(Part::Both, &[is_own, is_inside]));
        let place = |more| {
            let onward = code.plus(turn, more);
            let within = code.part(Part::Both, &[onward, (len - 1).into()]);
            let index = code.part(Part::Plus, &[start, within]);
            Place::confined(code, index, 0, 0.into())
        };
        let (rows, places) =
            (vec![Place { is_inside, ..Place::inside(row) }], (0..len).map(place).collect());
        Self { chunk, rows, places, turn: Some(turn) }
    }
}
