//! Composes the addresses, loads and stores of one operand's vector.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::parts::Part;
use stridewise_kernels::registry::Row;
use stridewise_kernels::source::{BLOCK_BYTES, Source};

use super::kernel::{Arg, Builder, Callee, Count, Param};
use super::recipe::{Access, KernelKey, LINE_BYTES, Spacing, Span, Sweep, VECTOR_BYTES};
use crate::job::graph::{Input, KeyIn};

/// Where a vector starts, as an index over a sweep's minor axes and one over its major axes.
#[derive(Clone, Copy)]
pub(super) struct Index {
    pub minor: Arg,
    pub major: Arg,
    /// For an output that takes a value for each chunk of a row, which chunk.
    pub chunk: Option<Arg>,
    pub lines: Option<Lines>,
}

/// The start of the run along the first minor axis that holds a thread's elements, and of the next
/// run, if some may lie there. Knowing them saves a division for each element.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub first: Arg,
    pub next: Option<Arg>,
}

impl Index {
    pub fn new(minor: Arg, major: Arg) -> Self {
        Self { minor, major, chunk: None, lines: None }
    }

    fn plus(self, code: &mut Builder, lanes: usize) -> Self {
        Self { minor: code.plus(self.minor, lanes), ..self }
    }
}

/// One operand, as a sweep sees it.
pub(super) struct Accessor<'a> {
    operand: usize,
    input: Input,
    width: usize,
    access: Access,
    sweep: &'a Sweep,
    first_axis: usize,
    lanes: usize,
}

/// Takes `lanes` elements of `width` bytes out of `words`.
pub(super) fn unpack(code: &mut Builder, words: &[Arg], width: usize, lanes: usize) -> Vec<Arg> {
    let mut elements = Vec::new();
    for group in words.chunks(width.div_ceil(4)) {
        match width {
            1 if lanes > 1 => elements.extend(code.parts::<4>(Part::SplitBytes, group)),
            2 => elements.extend(code.parts::<2>(Part::SplitHalves, group)),
            8 => elements.push(code.part(Part::JoinDouble, group)),
            _ => elements.push(group[0]),
        }
    }
    elements.truncate(lanes);
    elements
}

/// Puts elements of `width` bytes into words.
pub(super) fn pack(code: &mut Builder, elements: &[Arg], width: usize) -> Vec<Arg> {
    let mut words = Vec::new();
    for group in elements.chunks((4 / width).max(1)) {
        match width {
            1 if group.len() > 1 => words.push(code.part(Part::JoinBytes, &padded::<4>(group))),
            2 => words.push(code.part(Part::JoinHalves, &padded::<2>(group))),
            8 => words.extend(code.parts::<2>(Part::SplitDouble, group)),
            _ => words.push(group[0]),
        }
    }
    words
}

fn padded<const N: usize>(args: &[Arg]) -> [Arg; N] {
    std::array::from_fn(|place| args.get(place).copied().unwrap_or(Arg::Constant(0)))
}

/// The one of `parts` that moves `bytes` bytes, where the first moves 1 and each next twice as many.
pub(super) fn sized<const N: usize>(parts: [Part; N], bytes: usize) -> Part {
    parts[bytes.ilog2() as usize]
}

/// The `select` for any dtype of `width` bytes.
pub(super) fn select_for(width: usize) -> Callee {
    let bits = [DType::U8, DType::U16, DType::U32, DType::U64][width.ilog2() as usize];
    Callee::Function(Row::Select.function(bits))
}

/// The element of `width` bytes that is `more` bytes after `offset` in shared memory.
pub(super) fn load_shared(code: &mut Builder, offset: Arg, more: usize, width: usize) -> Arg {
    let part = sized([Part::LoadShared1, Part::LoadShared2, Part::LoadShared4], width.min(4));
    let places = (more..more + width).step_by(4);
    let words: Vec<_> = places.map(|more| code.part(part, &[offset, more.into()])).collect();
    unpack(code, &words, width, 1)[0]
}

pub(super) fn offset(code: &mut Builder, address: Arg, bytes: i64) -> Arg {
    if bytes == 0 {
        address
    } else {
        code.part(Part::Advance, &[address, Arg::Constant(bytes), 1.into()])
    }
}

impl<'a> Accessor<'a> {
    pub fn new(key: &KernelKey, sweep: &'a Sweep, operand: usize) -> Self {
        let (input, access) = (key.input(operand), sweep.accesses[operand]);
        let (first_axis, lanes) = (sweep.minor[0].into(), sweep.lanes);
        Self { operand, input, width: input.width(), access, sweep, first_axis, lanes }
    }

    /// `address`, moved `count` places along `axis`.
    fn advance(&self, code: &mut Builder, address: Arg, count: Arg, axis: usize) -> Arg {
        let width = self.width as i64;
        let stride = match self.access.spacing {
            _ if self.access.moving_axes >> axis & 1 == 0 || count == Arg::Constant(0) => {
                return address;
            }
            Spacing::Forward if axis == self.first_axis => Arg::Constant(width),
            Spacing::Backward if axis == self.first_axis => Arg::Constant(-width),
            _ => code.param(Param::Stride { operand: self.operand, axis }),
        };
        code.part(
            if self.access.is_far { Part::AdvanceFar } else { Part::Advance },
            &[address, count, stride],
        )
    }

    fn along_row(&self, code: &mut Builder, address: Arg, count: i64) -> Arg {
        self.advance(code, address, Arg::Constant(count), self.first_axis)
    }

    /// The index of the row that holds `index`, and the place in that row.
    fn split(code: &mut Builder, index: Arg, axis: usize) -> [Arg; 2] {
        let [size, multiplier, shift] = code.divisor(Count::Size { axis });
        code.parts(Part::Split, &[index, size, multiplier, shift])
    }

    /// `address`, moved to `index` over `axes`.
    fn locate(
        &self,
        code: &mut Builder,
        mut address: Arg,
        mut index: Arg,
        axes: &[u8],
        is_linear: bool,
    ) -> Arg {
        let axes = if is_linear { &axes[..axes.len().min(1)] } else { axes };
        let moving = axes.iter().rposition(|&axis| self.access.moving_axes >> axis & 1 == 1);
        for (place, &axis) in axes.iter().enumerate().take(moving.map_or(0, |last| last + 1)) {
            let mut coordinate = index;
            if place + 1 < axes.len() {
                [index, coordinate] = Self::split(code, index, axis.into());
            }
            // A constant part of it then goes into the instruction that loads or stores.
            let (start, step) = code.summands(coordinate);
            address = self.advance(code, address, start, axis.into());
            address = self.advance(code, address, step.into(), axis.into());
        }
        address
    }

    /// `address`, moved to `index` over the minor axes, which lies in one of `lines`.
    fn locate_in(&self, code: &mut Builder, address: Arg, index: Arg, lines: Lines) -> Arg {
        // Where index 0 would be, if the line went back so far.
        let origin = |code: &mut Builder, line: Arg| {
            let start = self.locate(code, address, line, &self.sweep.minor, false);
            let back = code.scaled(line, usize::MAX, 0.into());
            self.advance(code, start, back, self.first_axis)
        };
        let mut start = origin(code, lines.first);
        if let Some(next) = lines.next {
            let later = origin(code, next);
            start = code.part(Part::Straddle, &[start, later, 0.into(), next, index]);
        }
        self.advance(code, start, index, self.first_axis)
    }

    pub fn address(&self, code: &mut Builder, index: Index) -> Arg {
        let (Sweep { minor, major, .. }, [is_minor_linear, is_major_linear]) =
            (self.sweep, self.access.is_linear);
        let mut start = code.param(Param::Address { operand: self.operand });
        if let Some(chunk) = index.chunk {
            let stride = code.param(Param::ExtraStride { operand: self.operand });
            start = code.part(Part::AdvanceFar, &[start, chunk, stride]);
        }
        let line = self.locate(code, start, index.major, major, is_major_linear);
        if let Some(lines) = index.lines.filter(|_| !is_minor_linear) {
            return self.locate_in(code, line, index.minor, lines);
        }
        if is_minor_linear || line == start {
            return self.locate(code, line, index.minor, minor, is_minor_linear);
        }
        // Kept apart from the line's address, the offset is worked out once for all lines.
        let offset = self.locate(code, 0.into(), index.minor, minor, false);
        code.part(Part::Displace, &[line, offset])
    }

    fn lane_addresses(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let first = self.address(code, index);
        let lane_address = |lane: usize| match self.access.span {
            Span::Aligned | Span::OneRun | Span::TwoRows if lane == 0 => first,
            Span::Aligned | Span::OneRun => self.along_row(code, first, lane as i64),
            Span::TwoRows => {
                let last_index = index.plus(code, self.lanes - 1);
                let last = self.address(code, last_index);
                let next_row = self.along_row(code, last, 1 - self.lanes as i64);
                let [_, coordinate] = Self::split(code, index.minor, self.first_axis);
                let size = code.count(Count::Size { axis: self.first_axis });
                let start =
                    code.part(Part::Straddle, &[first, next_row, coordinate, size, lane.into()]);
                self.along_row(code, start, lane as i64)
            }
            Span::Periodic(period) if self.access.spacing != Spacing::Zero => {
                // All of a thread's vectors then share one period's loads.
                let (start, step) = code.summands(index.minor);
                let minor = code.plus(start, (step + lane) % usize::from(period));
                self.address(code, Index { minor, ..index })
            }
            Span::Scattered | Span::Periodic(_) => {
                let index = index.plus(code, lane);
                self.address(code, index)
            }
        };
        (0..self.lanes).map(lane_address).collect()
    }

    /// The bytes of one access, when the vector is moved in as few as possible.
    fn chunk_bytes(&self) -> usize {
        (self.lanes * self.width).min(VECTOR_BYTES)
    }

    /// The addresses of a consecutive vector's chunks, lowest first.
    fn chunk_addresses(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let first = self.address(code, index);
        self.chunks_from(code, first)
    }

    /// The same, given the address of the vector's first lane.
    fn chunks_from(&self, code: &mut Builder, mut lowest: Arg) -> Vec<Arg> {
        if self.access.spacing == Spacing::Backward {
            lowest = self.along_row(code, lowest, self.lanes as i64 - 1);
        }
        let starts = (0..self.lanes * self.width).step_by(VECTOR_BYTES);
        starts.map(|start| offset(code, lowest, start as i64)).collect()
    }

    /// Turns lane order into memory order, or back.
    fn reordered(&self, mut elements: Vec<Arg>) -> Vec<Arg> {
        if self.access.spacing == Spacing::Backward {
            elements.reverse();
        }
        elements
    }

    fn load_part(bytes: usize) -> Part {
        sized([Part::Load1, Part::Load2, Part::Load4, Part::Load8, Part::Load16], bytes)
    }

    /// The part that loads a whole chunk, if there is one for this access.
    fn chunk_load(&self) -> Option<Part> {
        let is_consecutive = matches!(self.access.spacing, Spacing::Forward | Spacing::Backward);
        match (self.access.span, is_consecutive, self.width, self.chunk_bytes()) {
            (Span::Aligned, _, _, bytes) => Some(Self::load_part(bytes)),
            (Span::OneRun, true, 1, 4) => Some(Part::LoadUnaligned1x4),
            (Span::OneRun, true, 1, 8) => Some(Part::LoadUnaligned1x8),
            (Span::OneRun, true, 1, 16) => Some(Part::LoadUnaligned1x16),
            (Span::OneRun, true, 2, 8) => Some(Part::LoadUnaligned2x8),
            (Span::OneRun, true, 2, 16) => Some(Part::LoadUnaligned2x16),
            _ => None,
        }
    }

    /// The arguments of a source's part for the block that holds `address`.
    fn draw(&self, code: &mut Builder, address: Arg) -> [Arg; 8] {
        let [mut seed, mut place, parameter] =
            [0, 1, 2].map(|place| code.param(Param::Setting { operand: self.operand, place }));
        if let Input::Source(_, KeyIn::Memory) = self.input {
            let words: [Arg; 4] = code.parts(Part::Load16, &[seed]);
            [seed, place] = [0, 2].map(|low| code.part(Part::JoinDouble, &words[low..low + 2]));
        }
        let [a, b, c, d] = code.parts(Part::Draw, &[seed, place, address]);
        [seed, place, parameter, address, a, b, c, d]
    }

    fn block(&self, code: &mut Builder, source: &'static Source, address: Arg) -> [Arg; 4] {
        let args = self.draw(code, address);
        code.call(Callee::Source(source), &args)
    }

    fn is_whole_blocks(&self) -> bool {
        matches!(self.input, Input::Source(..))
            && self.access.span == Span::Aligned
            && self.chunk_bytes() == BLOCK_BYTES
    }

    /// Draws a source's bits for the vector at `index` now, ahead of its [`load`](Self::load).
    pub fn draw_early(&self, code: &mut Builder, index: Index) {
        if self.is_whole_blocks() {
            for address in self.chunk_addresses(code, index) {
                self.draw(code, address);
            }
        }
    }

    /// The words of the vector at `index` in memory order, if whole chunks can fetch it.
    fn load_chunks(&self, code: &mut Builder, index: Index) -> Option<Vec<Arg>> {
        let bytes = self.chunk_bytes();
        let fetch: &dyn Fn(&mut Builder, Arg) -> [Arg; 4] = match (self.input, self.chunk_load()) {
            (Input::Memory(_), Some(part)) => &move |code, address| code.parts(part, &[address]),
            (Input::Source(source, _), _) if self.is_whole_blocks() => {
                &move |code, address| self.block(code, source, address)
            }
            _ => return None,
        };
        let addresses = self.chunk_addresses(code, index);
        Some(
            addresses
                .into_iter()
                .flat_map(|address| fetch(code, address).into_iter().take(bytes.div_ceil(4)))
                .collect(),
        )
    }

    fn load_element(&self, code: &mut Builder, address: Arg) -> Arg {
        let word_count = self.width.div_ceil(4);
        let words = match self.input {
            Input::Index | Input::Table(_) => return address,
            Input::Memory(_) => {
                code.parts::<2>(Self::load_part(self.width), &[address])[..word_count].to_vec()
            }
            Input::Source(source, _) => {
                let [a, b, c, d] = self.block(code, source, address);
                let pick = |word: usize| {
                    let address = offset(code, address, 4 * word as i64);
                    code.part(Part::PickWord, &[a, b, c, d, address])
                };
                (0..word_count).map(pick).collect()
            }
        };
        unpack(code, &words, self.width, 1)[0]
    }

    /// The elements of the vector at `index`.
    pub fn load(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        if let Some(words) = self.load_chunks(code, index) {
            return self.reordered(unpack(code, &words, self.width, self.lanes));
        }
        match (self.access.span, self.access.spacing) {
            (Span::TwoRows, Spacing::Zero) if self.lanes > 1 => {
                return self.load_by_row(code, index, self.lanes);
            }
            (Span::Periodic(row_len), Spacing::Zero) => {
                return self.load_by_row(code, index, row_len.into());
            }
            _ => {}
        }
        let addresses = self.lane_addresses(code, index);
        addresses.into_iter().map(|address| self.load_element(code, address)).collect()
    }

    /// A vector that has one element for each row. Any `period` lanes lie in at most two rows, and the
    /// rows are that long unless the vector is.
    fn load_by_row(&self, code: &mut Builder, index: Index, period: usize) -> Vec<Arg> {
        let [_, coordinate] = Self::split(code, index.minor, self.first_axis);
        let size = code.count(Count::Size { axis: self.first_axis });
        let (select, last) = (select_for(self.input.dtype().size()), self.lanes - 1);
        let loaded = |code: &mut Builder, lane: usize| {
            let index = index.plus(code, lane.min(last));
            let address = self.address(code, index);
            self.load_element(code, address)
        };
        let element = |lane: usize| {
            let start = lane - lane % period;
            if lane == start || lane == last {
                return loaded(code, lane);
            }
            let (own, next) = (loaded(code, start), loaded(code, start + period));
            let place = code.plus(coordinate, lane - start);
            let [_, is_in_row] = code.parts(Part::Confined, &[place, size, 0.into()]);
            code.call::<1>(select, &[is_in_row, own, next])[0]
        };
        (0..self.lanes).map(element).collect()
    }

    /// Runs a gather from this table on one vector of each of its arguments. Where all lanes have
    /// one index, as in an embedding, they are loaded together.
    pub fn gather(&self, code: &mut Builder, [indices, starts]: [&[Arg]; 2]) -> Vec<Arg> {
        let stride = code.param(Param::ExtraStride { operand: self.operand });
        let address = |code: &mut Builder, lane: usize| {
            code.part(Part::Seek, &[starts[lane], indices[lane], stride])
        };
        let words = |code: &mut Builder, part, bytes: usize, address| {
            code.parts::<4>(part, &[address]).into_iter().take(bytes.div_ceil(4))
        };
        match self.chunk_load().filter(|_| indices.iter().all(|&index| index == indices[0])) {
            Some(part) => {
                let first = address(code, 0);
                let chunks = self.chunks_from(code, first).into_iter();
                let words: Vec<_> =
                    chunks.flat_map(|chunk| words(code, part, self.chunk_bytes(), chunk)).collect();
                self.reordered(unpack(code, &words, self.width, self.lanes))
            }
            None => {
                let element = |lane| {
                    let address = address(code, lane);
                    let words: Vec<_> =
                        words(code, Self::load_part(self.width), self.width, address).collect();
                    unpack(code, &words, self.width, 1)[0]
                };
                (0..self.lanes).map(element).collect()
            }
        }
    }

    /// The elements of the vector at `index`, packed into words.
    pub fn load_words(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let direct =
            (self.access.spacing == Spacing::Forward).then(|| self.load_chunks(code, index));
        direct.flatten().unwrap_or_else(|| {
            let elements = self.load(code, index);
            pack(code, &elements, self.width)
        })
    }

    /// Where in `row` the vector for one of its aligned slots starts, and how far past the slot.
    pub fn aligned_slot(&self, code: &mut Builder, row: Arg, slot: Arg) -> [Arg; 2] {
        let address = self.address(code, Index::new(0.into(), row));
        let row_len = code.count(Count::Side(0));
        let width_shift = (self.width.ilog2() as usize).into();
        code.parts(Part::AlignedSlot, &[address, slot, row_len, self.lanes.into(), width_shift])
    }

    /// Fetches `row`, of up to `len` elements, into the cache, if they are consecutive in memory.
    pub fn prefetch_row(&self, code: &mut Builder, row: Arg, len: usize, threads: usize) {
        if !self.input.is_memory() || self.access.spacing != Spacing::Forward {
            return;
        }
        let (step, end) = (LINE_BYTES / self.width, code.count(Count::Side(0)));
        let thread = code.thread(threads);
        let start = code.scaled(thread, step, 0.into());
        for more in (0..len).step_by(threads * step) {
            let place = code.plus(start, more);
            let [place, _] = code.parts(Part::Confined, &[place, end, 0.into()]);
            let address = self.address(code, Index::new(place, row));
            let [] = code.parts(Part::Prefetch, &[address]);
        }
    }

    /// Prepares for the store of the vector at `place` in `row`, if that is at an end.
    pub fn prefetch_ends(&self, code: &mut Builder, row: Arg, place: Arg) {
        let row_len = code.count(Count::Side(0));
        let [start, end] =
            [0.into(), row_len].map(|place| self.address(code, Index::new(place, row)));
        let last_place = code.plus(row_len, self.lanes.wrapping_neg());
        let [] = code.parts(Part::PrefetchEnds, &[start, end, place, last_place]);
    }

    /// Writes as much of the vector at `index` as lies in its [slot](Self::aligned_slot).
    pub fn store_within(&self, code: &mut Builder, index: Index, past: Arg, elements: &[Arg]) {
        let part = sized(
            [Part::StoreWithin4, Part::StoreWithin8, Part::StoreWithin16],
            self.chunk_bytes() / 4,
        );
        let (address, [a, b, c, d]) =
            (self.address(code, index), padded(&pack(code, elements, self.width)));
        let [] = code.parts(part, &[past, address, a, b, c, d]);
    }

    /// Writes the vector at `index`, if `wanted` is not 0.
    pub fn store(&self, code: &mut Builder, index: Index, wanted: Arg, elements: Vec<Arg>) {
        let (addresses, elements, bytes) = match self.access.span {
            Span::Aligned => {
                (self.chunk_addresses(code, index), self.reordered(elements), self.chunk_bytes())
            }
            _ => (self.lane_addresses(code, index), elements, self.width),
        };
        let part =
            sized([Part::Store1, Part::Store2, Part::Store4, Part::Store8, Part::Store16], bytes);
        for (address, chunk) in addresses.into_iter().zip(elements.chunks(bytes / self.width)) {
            let [a, b, c, d] = padded(&pack(code, chunk, self.width));
            let [] = code.parts(part, &[wanted, address, a, b, c, d]);
        }
    }
}
