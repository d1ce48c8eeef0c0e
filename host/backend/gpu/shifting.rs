//! Moves a team's vectors of 16-bit elements in a misaligned row. The fixed order of a reduction decides
//! which a thread holds, so to fill an aligned slot it takes the end of the vector before its own.

use stridewise_kernels::parts::Part;

use super::access::{Accessor, Index, offset, pack, select_for, unpack};
use super::kernel::{Arg, Builder};
use super::recipe::{Teams, VECTOR_BYTES};
use super::seat::Place;
use super::tree::is_zero;

const WIDTH: usize = 2;

pub(super) struct Shifter<'a> {
    pub code: &'a mut Builder,
    pub accessor: &'a Accessor<'a>,
    pub teams: Teams,
    pub row: Place,
}

impl Shifter<'_> {
    /// Reads the vector at `place`: three aligned words, and the two elements outside them. Unlike the
    /// part for any address, it works out the misalignment once for the whole row.
    pub fn load(&mut self, place: Place) -> Vec<Arg> {
        let row = self.address(0.into());
        let skipped = self.code.part(Part::Skipped, &[row]);
        let skipped = self.code.part(Part::Both, &[skipped, WIDTH.into()]);
        // The stray element is the last, at 14, or else the first.
        let [aligned, stray] = [1, -7].map(|times| {
            let start = self.code.part(Part::Advance, &[row, skipped, Arg::Constant(times)]);
            self.code.part(Part::Advance, &[start, place.index, WIDTH.into()])
        });
        let loads = [
            (Part::Load4, aligned, 0),
            (Part::Load4, aligned, 4),
            (Part::Load4, aligned, 8),
            (Part::Load2, aligned, 12),
            (Part::Load2, stray, 14),
        ];
        let [a, b, c, low, high] = loads.map(|(part, start, bytes)| {
            let address = offset(self.code, start, bytes);
            self.code.part(part, &[address])
        });
        let ends = [low, high].map(|word| unpack(self.code, &[word], WIDTH, 1)[0]);
        let ends = pack(self.code, &ends, WIDTH)[0];
        let words: [_; 4] = self.code.parts(Part::Shifted, &[skipped, ends, ends, a, b, c, ends]);
        unpack(self.code, &words, WIDTH, self.teams.lanes)
    }

    /// Writes those of the thread's vectors that lie in the row in whole.
    pub fn store(&mut self, places: &[Place], elements: &[Arg]) {
        let (lanes, members) = (self.teams.lanes, self.teams.members_in_warp());
        let first = self.address(places[0].unchecked);
        let skipped = self.code.part(Part::Skipped, &[first]);
        let slot = self.code.part(Part::Advance, &[first, skipped, Arg::Constant(-1)]);

        let [.., member] = self.teams.seat(self.code);
        let [to_before, to_last] = [self.code.plus(member, members - 1), (members - 1).into()]
            .map(|other| self.code.part(Part::Flipped, &[member, other, (members - 1).into()]));
        let is_last = is_zero(self.code, to_last);

        let vectors: Vec<_> =
            elements.chunks(lanes).map(|vector| pack(self.code, vector, WIDTH)).collect();
        for (at, (place, own)) in places.iter().zip(&vectors).enumerate() {
            let mut wanted = self.code.all([self.row.is_inside, place.is_inside]);
            let sent = if at == 0 {
                // No vector comes before the warp's first.
                self.store_together(member, wanted, *place, own);
                wanted = self.select(member, &[wanted], &[0.into()])[0];
                own.clone()
            } else {
                self.select(is_last, &vectors[at - 1], own)
            };
            let earlier = self.shuffled(&sent, to_before);
            let [a, b, c, d] = self.shifted(skipped, &earlier, own);
            let address = offset(self.code, slot, (at * members * VECTOR_BYTES) as i64);
            let [] = self.code.parts(Part::Store16, &[wanted, address, a, b, c, d]);
        }
        // Nor does any follow its last. Past the row's end, that is a copy of the last whole one.
        let (is_begun, last) =
            (self.code.all([self.row.is_inside, places[0].is_inside]), places.len() - 1);
        self.store_together(to_last, is_begun, places[last], &vectors[last]);
    }

    /// The first members write an element each of the vector of the thread that `flipped` leads to,
    /// if the very first has `wanted`.
    fn store_together(&mut self, flipped: Arg, wanted: Arg, place: Place, words: &[Arg]) {
        let [.., member] = self.teams.seat(self.code);
        let [_, is_near] =
            self.code.parts(Part::Confined, &[member, self.teams.lanes.into(), 0.into()]);
        let wanted = self.shuffled(&[wanted], member)[0];
        let wanted = self.code.all([Some(wanted), Some(is_near)]);
        let start = self.shuffled(&[place.index], flipped)[0];
        let index = self.code.scaled(member, 1, start);
        let (address, mut args) = (self.address(index), self.shuffled(words, flipped));
        args.push(self.code.part(Part::Advance, &[0.into(), member, WIDTH.into()]));
        let (word, zero) = (self.code.part(Part::PickWord, &args), 0.into());
        let [] = self.code.parts(Part::Store2, &[wanted, address, word, zero, zero, zero]);
    }

    /// The last `skipped` bytes of one vector, and then the first of the next.
    fn shifted(&mut self, skipped: Arg, earlier: &[Arg], own: &[Arg]) -> [Arg; 4] {
        let (words, is_far) =
            ([earlier, own].concat(), self.code.part(Part::Both, &[skipped, 8.into()]));
        let words = self.select(is_far, &words[..6], &words[2..]);
        self.code.parts(Part::Shifted, &[&[skipped], &words[..]].concat())
    }

    fn address(&mut self, place: Arg) -> Arg {
        self.accessor.address(self.code, Index::new(place, self.row.index))
    }

    fn shuffled(&mut self, words: &[Arg], flipped: Arg) -> Vec<Arg> {
        words.iter().map(|&word| self.code.part(Part::Shuffle, &[word, flipped])).collect()
    }

    /// `a` if `number`, which is below 256, is not 0. Else `b`.
    fn select(&mut self, number: Arg, a: &[Arg], b: &[Arg]) -> Vec<Arg> {
        let select = |(&a, &b)| self.code.call::<1>(select_for(4), &[number, a, b])[0];
        a.iter().zip(b).map(select).collect()
    }
}
