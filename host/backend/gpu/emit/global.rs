//! Emits the addresses, loads and stores of one operand's vector in global memory.

use stridewise_kernels::snippets::Snippet;
use stridewise_kernels::source::{BLOCK_BYTES, Source};

use super::words::{offset, pack, padded, select_for, sized, unpack};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Callee, Count, Param};
use crate::backend::gpu::pattern::{Access, AccessPattern, Spacing, Span};
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::job::graph::{Graph, Input, KeyIn};

/// Where a vector starts, as an index over a pattern's minor axes and one over its major axes.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    pub minor: Arg,
    pub major: Arg,
    /// For an output that takes a value for each chunk of a row, which chunk.
    pub chunk: Option<Arg>,
    pub runs: Option<RunStarts>,
}

/// The start of the run along the first minor axis that holds a thread's elements, and of the next
/// run, if some may lie there. Knowing them saves a division for each element.
#[derive(Clone, Copy)]
pub(crate) struct RunStarts {
    pub first: Arg,
    pub next: Option<Arg>,
}

impl Index {
    pub fn new(minor: Arg, major: Arg) -> Self {
        Self { minor, major, chunk: None, runs: None }
    }

    fn plus(self, code: &mut Builder, elements: usize) -> Self {
        Self { minor: code.plus(self.minor, elements), ..self }
    }
}

/// One operand, as a pattern sees it.
pub(crate) struct Accessor<'a> {
    operand: usize,
    input: Input,
    pub width: usize,
    access: Access,
    pattern: &'a AccessPattern,
    first_axis: usize,
    pub vector_len: usize,
}

impl<'a> Accessor<'a> {
    pub fn new(graph: &Graph, pattern: &'a AccessPattern, operand: usize) -> Self {
        let (input, access) = (graph.operand(operand), pattern.accesses[operand]);
        let (first_axis, vector_len) = (pattern.minor[0].into(), pattern.vector_len);
        Self { operand, input, width: input.width(), access, pattern, first_axis, vector_len }
    }

    /// `address`, moved `count` steps along `axis`.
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
        code.snippet(
            if self.access.is_far { Snippet::AdvanceFar } else { Snippet::Advance },
            &[address, count, stride],
        )
    }

    fn along_run(&self, code: &mut Builder, address: Arg, count: i64) -> Arg {
        self.advance(code, address, Arg::Constant(count), self.first_axis)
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
        for (number, &axis) in axes.iter().enumerate().take(moving.map_or(0, |last| last + 1)) {
            let mut coordinate = index;
            if number + 1 < axes.len() {
                [index, coordinate] = code.div_mod(index, Count::AxisSize(axis.into()));
            }
            // A constant term of the coordinate goes into the instruction that loads or stores.
            let (start, step) = code.summands(coordinate);
            address = self.advance(code, address, start, axis.into());
            address = self.advance(code, address, step.into(), axis.into());
        }
        address
    }

    /// `address`, moved to `index` over the minor axes, which lies in one of `runs`.
    fn locate_in(&self, code: &mut Builder, address: Arg, index: Arg, runs: RunStarts) -> Arg {
        // Where index 0 would be, if the run went back so far.
        let origin = |code: &mut Builder, run: Arg| {
            let start = self.locate(code, address, run, &self.pattern.minor, false);
            let back = code.sub(0.into(), run);
            self.advance(code, start, back, self.first_axis)
        };
        let mut start = origin(code, runs.first);
        if let Some(next) = runs.next {
            let later = origin(code, next);
            start = code.snippet(Snippet::Straddle, &[start, later, 0.into(), next, index]);
        }
        self.advance(code, start, index, self.first_axis)
    }

    pub fn address(&self, code: &mut Builder, index: Index) -> Arg {
        let (AccessPattern { minor, major, .. }, [is_minor_linear, is_major_linear]) =
            (self.pattern, self.access.is_linear);
        let mut start = code.param(Param::Address { operand: self.operand });
        if let Some(chunk) = index.chunk {
            let stride = code.param(Param::ExtraStride { operand: self.operand });
            start = code.snippet(Snippet::AdvanceFar, &[start, chunk, stride]);
        }
        let run = self.locate(code, start, index.major, major, is_major_linear);
        if let Some(runs) = index.runs.filter(|_| !is_minor_linear) {
            return self.locate_in(code, run, index.minor, runs);
        }
        if is_minor_linear || run == start {
            return self.locate(code, run, index.minor, minor, is_minor_linear);
        }
        // Kept apart from the run's address, the offset is worked out once for all runs.
        let offset = self.locate(code, 0.into(), index.minor, minor, false);
        code.snippet(Snippet::Displace, &[run, offset])
    }

    fn element_addresses(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let first = self.address(code, index);
        let address_of = |at: usize| match self.access.span {
            Span::Aligned | Span::Even | Span::TwoRuns if at == 0 => first,
            Span::Aligned | Span::Even => self.along_run(code, first, at as i64),
            Span::TwoRuns => {
                let last_index = index.plus(code, self.vector_len - 1);
                let last = self.address(code, last_index);
                let next_run = self.along_run(code, last, 1 - self.vector_len as i64);
                let [_, coordinate] = code.div_mod(index.minor, Count::AxisSize(self.first_axis));
                let size = code.count(Count::AxisSize(self.first_axis));
                let start = code
                    .snippet(Snippet::Straddle, &[first, next_run, coordinate, size, at.into()]);
                self.along_run(code, start, at as i64)
            }
            Span::Periodic(period) if self.access.spacing != Spacing::Zero => {
                // All of a thread's vectors then share one period's loads.
                let (start, step) = code.summands(index.minor);
                let minor = code.plus(start, (step + at) % usize::from(period));
                self.address(code, Index { minor, ..index })
            }
            Span::Scattered | Span::Periodic(_) => {
                let index = index.plus(code, at);
                self.address(code, index)
            }
        };
        (0..self.vector_len).map(address_of).collect()
    }

    /// The bytes of one access, when the vector is moved in as few as possible.
    fn access_bytes(&self) -> usize {
        (self.vector_len * self.width).min(VECTOR_BYTES)
    }

    /// The addresses of a consecutive vector's accesses, lowest first.
    fn wide_addresses(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let first = self.address(code, index);
        self.wide_addresses_from(code, first)
    }

    /// The addresses of a consecutive vector's accesses, given that of the vector's first element.
    fn wide_addresses_from(&self, code: &mut Builder, mut lowest: Arg) -> Vec<Arg> {
        if self.access.spacing == Spacing::Backward {
            lowest = self.along_run(code, lowest, self.vector_len as i64 - 1);
        }
        let starts = (0..self.vector_len * self.width).step_by(VECTOR_BYTES);
        starts.map(|start| offset(code, lowest, start as i64)).collect()
    }

    /// Turns the vector's order into memory order, or back.
    fn reordered(&self, mut elements: Vec<Arg>) -> Vec<Arg> {
        if self.access.spacing == Spacing::Backward {
            elements.reverse();
        }
        elements
    }

    fn load_of(bytes: usize) -> Snippet {
        sized(
            [Snippet::Load1, Snippet::Load2, Snippet::Load4, Snippet::Load8, Snippet::Load16],
            bytes,
        )
    }

    /// The snippet that loads up to 16 bytes of the vector at once, if its elements allow that.
    fn wide_load(&self) -> Option<Snippet> {
        let is_consecutive = matches!(self.access.spacing, Spacing::Forward | Spacing::Backward);
        match (self.access.span, is_consecutive, self.width, self.access_bytes()) {
            (Span::Aligned, _, _, bytes) => Some(Self::load_of(bytes)),
            (Span::Even, true, 1, 4) => Some(Snippet::LoadUnaligned1x4),
            (Span::Even, true, 1, 8) => Some(Snippet::LoadUnaligned1x8),
            (Span::Even, true, 1, 16) => Some(Snippet::LoadUnaligned1x16),
            (Span::Even, true, 2, 8) => Some(Snippet::LoadUnaligned2x8),
            (Span::Even, true, 2, 16) => Some(Snippet::LoadUnaligned2x16),
            _ => None,
        }
    }

    /// The arguments of a source's snippet for the block that holds `address`.
    fn draw(&self, code: &mut Builder, address: Arg) -> [Arg; 8] {
        let [mut seed, mut position, parameter] =
            [0, 1, 2].map(|index| code.param(Param::Setting { operand: self.operand, index }));
        if let Input::Source(_, KeyIn::Memory) = self.input {
            let words: [Arg; 4] = code.outputs(Snippet::Load16, &[seed]);
            [seed, position] =
                [0, 2].map(|low| code.snippet(Snippet::JoinDouble, &words[low..low + 2]));
        }
        let [a, b, c, d] = code.outputs(Snippet::Draw, &[seed, position, address]);
        [seed, position, parameter, address, a, b, c, d]
    }

    fn block(&self, code: &mut Builder, source: &'static Source, address: Arg) -> [Arg; 4] {
        let args = self.draw(code, address);
        code.call(Callee::Source(source), &args)
    }

    fn is_whole_blocks(&self) -> bool {
        matches!(self.input, Input::Source(..))
            && self.access.span == Span::Aligned
            && self.access_bytes() == BLOCK_BYTES
    }

    /// Draws a source's bits for the vector at `index` now, ahead of its [`load`](Self::load).
    pub fn draw_early(&self, code: &mut Builder, index: Index) {
        if self.is_whole_blocks() {
            for address in self.wide_addresses(code, index) {
                self.draw(code, address);
            }
        }
    }

    /// The words of the vector at `index` in memory order, if wide loads can fetch it.
    fn load_wide(&self, code: &mut Builder, index: Index) -> Option<Vec<Arg>> {
        match (self.input, self.wide_load()) {
            (Input::Memory(_), Some(snippet)) => {
                let first = self.address(code, index);
                Some(self.read_words(code, snippet, first))
            }
            (Input::Source(source, _), _) if self.is_whole_blocks() => {
                let addresses = self.wide_addresses(code, index).into_iter();
                Some(addresses.flat_map(|address| self.block(code, source, address)).collect())
            }
            _ => None,
        }
    }

    /// The words of a consecutive vector in memory, given the address of its first element.
    fn read_words(&self, code: &mut Builder, snippet: Snippet, first: Arg) -> Vec<Arg> {
        let addresses = self.wide_addresses_from(code, first).into_iter();
        let count = self.access_bytes().div_ceil(4);
        let read = |address| code.outputs::<4>(snippet, &[address]).into_iter().take(count);
        addresses.flat_map(read).collect()
    }

    fn read_element(&self, code: &mut Builder, address: Arg) -> Arg {
        let words = code.outputs::<2>(Self::load_of(self.width), &[address]);
        unpack(code, &words[..self.width.div_ceil(4)], self.width, 1)[0]
    }

    fn load_element(&self, code: &mut Builder, address: Arg) -> Arg {
        let [a, b, c, d] = match self.input {
            Input::Index | Input::Table(_) => return address,
            Input::Memory(_) => return self.read_element(code, address),
            Input::Source(source, _) => self.block(code, source, address),
        };
        let pick = |word: usize| {
            let address = offset(code, address, 4 * word as i64);
            code.snippet(Snippet::PickWord, &[a, b, c, d, address])
        };
        let words = Vec::from_iter((0..self.width.div_ceil(4)).map(pick));
        unpack(code, &words, self.width, 1)[0]
    }

    /// The elements of the vector at `index`.
    pub fn load(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        if let Some(words) = self.load_wide(code, index) {
            return self.reordered(unpack(code, &words, self.width, self.vector_len));
        }
        match (self.access.span, self.access.spacing) {
            (Span::TwoRuns, Spacing::Zero) if self.vector_len > 1 => {
                return self.load_by_run(code, index, self.vector_len);
            }
            (Span::Periodic(run_len), Spacing::Zero) => {
                return self.load_by_run(code, index, run_len.into());
            }
            _ => {}
        }
        let addresses = self.element_addresses(code, index);
        addresses.into_iter().map(|address| self.load_element(code, address)).collect()
    }

    /// Loads a vector from an operand that has one value for each run. Any `period` elements lie in at
    /// most two runs, and the runs are that long unless the vector is.
    fn load_by_run(&self, code: &mut Builder, index: Index, period: usize) -> Vec<Arg> {
        let [_, coordinate] = code.div_mod(index.minor, Count::AxisSize(self.first_axis));
        let size = code.count(Count::AxisSize(self.first_axis));
        let (select, last) = (select_for(self.input.dtype().size()), self.vector_len - 1);
        let loaded = |code: &mut Builder, at: usize| {
            let index = index.plus(code, at.min(last));
            let address = self.address(code, index);
            self.load_element(code, address)
        };
        let element = |at: usize| {
            let start = at - at % period;
            if at == start || at == last {
                return loaded(code, at);
            }
            let (own, next) = (loaded(code, start), loaded(code, start + period));
            let coordinate = code.plus(coordinate, at - start);
            let is_in_run = code.is_less(coordinate, size);
            code.call::<1>(select, &[is_in_run, own, next])[0]
        };
        (0..self.vector_len).map(element).collect()
    }

    /// Runs a gather from this table on one vector of each of its arguments. Where all elements have
    /// one index, as in an embedding, they are loaded together.
    pub fn gather(&self, code: &mut Builder, [indices, starts]: [&[Arg]; 2]) -> Vec<Arg> {
        let stride = code.param(Param::ExtraStride { operand: self.operand });
        let address = |code: &mut Builder, at: usize| {
            code.snippet(Snippet::Seek, &[starts[at], indices[at], stride])
        };
        if let Some(snippet) = self.wide_load()
            && indices.iter().all(|&index| index == indices[0])
        {
            let first = address(code, 0);
            let words = self.read_words(code, snippet, first);
            return self.reordered(unpack(code, &words, self.width, self.vector_len));
        }
        let element = |at| {
            let address = address(code, at);
            self.read_element(code, address)
        };
        (0..self.vector_len).map(element).collect()
    }

    /// The elements of the vector at `index`, packed into words.
    pub fn load_words(&self, code: &mut Builder, index: Index) -> Vec<Arg> {
        let direct = (self.access.spacing == Spacing::Forward).then(|| self.load_wide(code, index));
        direct.flatten().unwrap_or_else(|| {
            let elements = self.load(code, index);
            pack(code, &elements, self.width)
        })
    }

    /// Writes the vector at `index`, if `wanted` is not 0.
    pub fn store(&self, code: &mut Builder, index: Index, wanted: Arg, elements: Vec<Arg>) {
        let (addresses, elements, bytes) = match self.access.span {
            Span::Aligned => {
                (self.wide_addresses(code, index), self.reordered(elements), self.access_bytes())
            }
            _ => (self.element_addresses(code, index), elements, self.width),
        };
        let snippet = sized(
            [Snippet::Store1, Snippet::Store2, Snippet::Store4, Snippet::Store8, Snippet::Store16],
            bytes,
        );
        for (address, elements) in addresses.into_iter().zip(elements.chunks(bytes / self.width)) {
            let [a, b, c, d] = padded(&pack(code, elements, self.width));
            let [] = code.outputs(snippet, &[wanted, address, a, b, c, d]);
        }
    }
}
