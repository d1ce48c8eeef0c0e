//! Moves vectors of 16-bit elements in a misaligned row.
//!
//! The order of a reduction decides which elements a thread holds. So to store an aligned vector, it
//! takes the end of the vector before its own from its neighbour, by shuffles. At each end of a warp's
//! elements there is no neighbour, and eight lanes store one element each of that vector.
//!
//! ```text
//! aligned vectors   |       |       |       |       |
//! held by lane          0000000011111111222222223333...
//! stored by lane        eeee11111111222222223333...       e: one element for each lane
//! ```

use stridewise_kernels::snippets::Snippet;

use super::layout::ThreadLayout;
use super::mapping::Position;
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::emit::words::{offset, pack, select_for, unpack};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;
use crate::backend::gpu::properties::VECTOR_BYTES;

const WIDTH: usize = 2;

pub(super) struct Shifter<'a> {
    pub code: &'a mut Builder,
    pub accessor: &'a Accessor<'a>,
    pub layout: ThreadLayout,
    pub row: Position,
}

impl Shifter<'_> {
    /// Reads the vector at `position`: three aligned words, and the two elements outside them.
    /// Unlike the snippet for any address, it works out the misalignment once for the whole row.
    pub fn load(&mut self, position: Position) -> Vec<Arg> {
        let row = self.address(0.into());
        let skipped = self.code.snippet(Snippet::Misalignment, &[row]);
        let skipped = self.code.snippet(Snippet::And, &[skipped, WIDTH.into()]);
        // The stray element is the last, at 14, or else the first.
        let [aligned, stray] = [1, -7].map(|times| {
            let start = self.code.snippet(Snippet::Advance, &[row, skipped, Arg::Constant(times)]);
            self.code.snippet(Snippet::Advance, &[start, position.index, WIDTH.into()])
        });
        let loads = [
            (Snippet::Load4, aligned, 0),
            (Snippet::Load4, aligned, 4),
            (Snippet::Load4, aligned, 8),
            (Snippet::Load2, aligned, 12),
            (Snippet::Load2, stray, 14),
        ];
        let [a, b, c, low, high] = loads.map(|(load, start, bytes)| {
            let address = offset(self.code, start, bytes);
            self.code.snippet(load, &[address])
        });
        let ends = [low, high].map(|word| unpack(self.code, &[word], WIDTH, 1)[0]);
        let ends = pack(self.code, &ends, WIDTH)[0];
        let words: [_; 4] =
            self.code.outputs(Snippet::FunnelShift, &[skipped, ends, ends, a, b, c, ends]);
        unpack(self.code, &words, WIDTH, self.layout.vector_len)
    }

    /// Writes those of the thread's vectors that lie wholly in the row.
    pub fn store(&mut self, positions: &[Position], elements: &[Arg]) {
        let (vector_len, lanes) = (self.layout.vector_len, self.layout.lanes_of_group());
        let first = self.address(positions[0].unchecked);
        let skipped = self.code.snippet(Snippet::Misalignment, &[first]);
        let aligned = self.code.snippet(Snippet::Advance, &[first, skipped, Arg::Constant(-1)]);

        let [.., lane] = self.layout.group_warp_lane(self.code);
        let [to_before, to_last] = [self.code.plus(lane, lanes - 1), (lanes - 1).into()]
            .map(|other| self.code.snippet(Snippet::MaskedXor, &[lane, other, (lanes - 1).into()]));
        let is_last = self.code.is_zero(to_last);

        let vectors: Vec<_> =
            elements.chunks(vector_len).map(|vector| pack(self.code, vector, WIDTH)).collect();
        for (at, (position, own)) in positions.iter().zip(&vectors).enumerate() {
            let mut wanted = self.code.all([self.row.is_inside, position.is_inside]);
            let sent = if at == 0 {
                // No vector comes before the warp's first.
                self.store_together(lane, wanted, *position, own);
                wanted = self.select(lane, &[wanted], &[0.into()])[0];
                own.clone()
            } else {
                self.select(is_last, &vectors[at - 1], own)
            };
            let earlier = self.shuffled(&sent, to_before);
            let [a, b, c, d] = self.shifted(skipped, &earlier, own);
            let address = offset(self.code, aligned, (at * lanes * VECTOR_BYTES) as i64);
            let [] = self.code.outputs(Snippet::Store16, &[wanted, address, a, b, c, d]);
        }
        // Nor does any follow its last. Past the row's end, that is a copy of the last whole one.
        let (is_begun, last) =
            (self.code.all([self.row.is_inside, positions[0].is_inside]), positions.len() - 1);
        self.store_together(to_last, is_begun, positions[last], &vectors[last]);
    }

    /// Stores one lane's vector, `words` at `position`, by having each of the group's first lanes
    /// store one element. `lane_mask` leads each of them to that lane. The group's lane 0 says if
    /// it is `wanted`.
    fn store_together(&mut self, lane_mask: Arg, wanted: Arg, position: Position, words: &[Arg]) {
        let [.., lane] = self.layout.group_warp_lane(self.code);
        let is_near = self.code.is_less(lane, self.layout.vector_len.into());
        let wanted = self.shuffled(&[wanted], lane)[0];
        let wanted = self.code.all([Some(wanted), Some(is_near)]);
        let start = self.shuffled(&[position.index], lane_mask)[0];
        let index = self.code.mul_add(lane, 1, start);
        let (address, mut args) = (self.address(index), self.shuffled(words, lane_mask));
        args.push(self.code.snippet(Snippet::Advance, &[0.into(), lane, WIDTH.into()]));
        let (word, zero) = (self.code.snippet(Snippet::PickWord, &args), 0.into());
        let [] = self.code.outputs(Snippet::Store2, &[wanted, address, word, zero, zero, zero]);
    }

    /// The last `skipped` bytes of one vector, and then the first of the next.
    fn shifted(&mut self, skipped: Arg, earlier: &[Arg], own: &[Arg]) -> [Arg; 4] {
        let (words, is_far) =
            ([earlier, own].concat(), self.code.snippet(Snippet::And, &[skipped, 8.into()]));
        let words = self.select(is_far, &words[..6], &words[2..]);
        self.code.outputs(Snippet::FunnelShift, &[&[skipped], &words[..]].concat())
    }

    fn address(&mut self, index: Arg) -> Arg {
        self.accessor.address(self.code, Index::new(index, self.row.index))
    }

    fn shuffled(&mut self, words: &[Arg], lane_mask: Arg) -> Vec<Arg> {
        words.iter().map(|&word| self.code.snippet(Snippet::Shuffle, &[word, lane_mask])).collect()
    }

    /// `a` if `number`, which is below 256, is not 0. Else `b`.
    fn select(&mut self, number: Arg, a: &[Arg], b: &[Arg]) -> Vec<Arg> {
        let select = |(&a, &b)| self.code.call::<1>(select_for(4), &[number, a, b])[0];
        a.iter().zip(b).map(select).collect()
    }
}
