//! Loads and stores the elements that a thread holds. Their registers are in the order of rows, then
//! of vectors, and then of the elements in a vector.

use stridewise_kernels::snippets::Snippet;

use super::args::ReduceCount::{End, Rows};
use super::mapping::{Mapping, Position};
use super::plan::{ReducePlan, Tail};
use super::shifted::Shifter;
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;
use crate::backend::gpu::pattern::{AccessPattern, Spacing, Span};
use crate::backend::gpu::properties::CACHE_LINE_BYTES;
use crate::job::graph::{Graph, Input};

/// A thread's elements, as one body of the loop sees them.
pub(super) struct Elements<'a> {
    pub graph: &'a Graph,
    pub plan: &'a ReducePlan,
    /// The plan's pattern, changed to suit the tail.
    pub pattern: &'a AccessPattern,
    /// None in the body that makes no checks against a row's end.
    pub tail: Option<Tail>,
    pub mapping: Mapping,
}

impl Elements<'_> {
    pub fn len(&self) -> usize {
        self.mapping.rows.len() * self.mapping.vectors.len() * self.pattern.vector_len
    }

    fn index(&self, row: Position, along: Arg) -> Index {
        let (minor, major) =
            if self.plan.layout.is_along() { (along, row.index) } else { (row.index, along) };
        Index { runs: self.mapping.channels, ..Index::new(minor, major) }
    }

    /// Whether the operand's address changes along a row, or else from row to row.
    fn moves(&self, operand: usize, along: bool) -> bool {
        let AccessPattern { minor, major, accesses, .. } = self.pattern;
        let axes = if along == self.plan.layout.is_along() { minor } else { major };
        axes.iter().any(|&axis| accesses[operand].moving_axes >> axis & 1 == 1)
    }

    /// Whether to load an input only when it is needed. What all rows share is in the cache, and would
    /// only take up registers until then. But it must not be an output, which would move alike.
    pub fn is_loaded_late(&self, operand: usize) -> bool {
        let accesses = &self.pattern.accesses;
        let mut outputs = accesses[..self.graph.outputs.len()].iter();
        self.plan.layout.is_along()
            && !self.moves(operand, false)
            && outputs.all(|output| output.moving_axes != accesses[operand].moving_axes)
    }

    fn is_shifted(&self, operand: usize) -> bool {
        let access = self.pattern.accesses[operand];
        self.plan.is_shifted
            && (access.span, access.spacing) == (Span::Even, Spacing::Forward)
            && matches!(self.graph.operand(operand), Input::Memory(dtype) if dtype.size() == 2)
    }

    /// The whole vectors, and the one element of a spread tail, which fills all of one more.
    fn vectors(&self) -> (&[Position], Option<Position>) {
        match &self.mapping.vectors[..] {
            [whole @ .., last] if self.tail == Some(Tail::Spread) => (whole, Some(*last)),
            whole => (whole, None),
        }
    }

    pub fn load(&self, code: &mut Builder, operand: usize) -> Vec<Arg> {
        let (by_element, (vectors, lone)) = (self.pattern.by_element(), self.vectors());
        let [accessor, single] =
            [self.pattern, &by_element].map(|pattern| Accessor::new(self.graph, pattern, operand));
        for &row in &self.mapping.rows {
            vectors.iter().for_each(|at| accessor.draw_early(code, self.index(row, at.index)));
        }
        let (layout, mut registers) = (self.plan.layout, Vec::new());
        for &row in &self.mapping.rows {
            for &vector in vectors {
                registers.extend(match self.is_shifted(operand) {
                    true => Shifter { code, accessor: &accessor, layout, row }.load(vector),
                    false => accessor.load(code, self.index(row, vector.index)),
                });
            }
            if let Some(lone) = lone {
                let element = single.load(code, self.index(row, lone.index));
                registers.extend(element.repeat(self.pattern.vector_len));
            }
        }
        registers
    }

    /// Fetches the row that is `ahead` of the block's into the cache, from the inputs that hold it
    /// densely.
    pub fn prefetch(&self, code: &mut Builder, ahead: usize) {
        let (own, rows, threads) =
            (self.mapping.rows[0].index, code.count(Rows), self.plan.layout.group_size);
        let later = code.plus(own, ahead);
        let [row, _] = code.bounded(later, rows, own);
        for (operand, input) in (self.graph.outputs.len()..).zip(&self.graph.inputs) {
            let is_dense = self.pattern.accesses[operand].spacing == Spacing::Forward;
            if !(input.is_memory() && is_dense && self.moves(operand, false)) {
                continue;
            }
            let accessor = Accessor::new(self.graph, self.pattern, operand);
            let (step, end, thread) =
                (CACHE_LINE_BYTES / input.width(), code.count(End), code.thread(threads));
            let start = code.mul_add(thread, step, 0.into());
            for more in (0..self.plan.layout.chunk()).step_by(threads * step) {
                let index = code.plus(start, more);
                let [index, _] = code.bounded(index, end, 0.into());
                let address = accessor.address(code, Index::new(index, row));
                let [] = code.outputs(Snippet::Prefetch, &[address]);
            }
        }
    }

    pub fn store(&self, code: &mut Builder, output: usize, registers: &[Arg]) {
        let of_rows = registers.chunks(registers.len() / self.mapping.rows.len());
        for (&row, elements) in self.mapping.rows.iter().zip(of_rows) {
            match self.moves(output, true) {
                true => self.store_elements(code, output, row, elements),
                false => self.store_once(code, output, row, elements),
            }
        }
    }

    fn store_elements(&self, code: &mut Builder, output: usize, row: Position, elements: &[Arg]) {
        let (by_element, (vectors, lone)) = (self.pattern.by_element(), self.vectors());
        let [accessor, single] =
            [self.pattern, &by_element].map(|pattern| Accessor::new(self.graph, pattern, output));
        let store = |code: &mut Builder, accessor: &Accessor<'_>, at: Position, vector: &[Arg]| {
            let wanted = code.all([row.is_inside, at.is_inside]);
            accessor.store(code, self.index(row, at.unchecked), wanted, vector.to_vec());
        };
        if self.is_shifted(output) {
            Shifter { code, accessor: &accessor, layout: self.plan.layout, row }
                .store(vectors, elements);
        } else {
            for (&at, vector) in vectors.iter().zip(elements.chunks(self.pattern.vector_len)) {
                store(code, &accessor, at, vector);
            }
        }
        if let Some(lone) = lone {
            store(code, &single, lone, &elements[elements.len() - 1..]);
        }
    }

    /// Writes an output that has one value for each row or chunk. The group's first thread does that.
    fn store_once(&self, code: &mut Builder, output: usize, row: Position, elements: &[Arg]) {
        let layout = self.plan.layout;
        let pattern = if layout.is_along() { &self.pattern.by_element() } else { self.pattern };
        let [_, warp, lane] = layout.group_warp_lane(code);
        let thread = code.mul_add(warp, layout.lanes_of_group(), lane);
        let is_first = code.is_zero(thread);
        let chunk = self.plan.is_chunked.then_some(self.mapping.chunk);
        let index = Index { chunk, runs: None, ..self.index(row, 0.into()) };
        let wanted = code.all([row.is_inside, Some(is_first)]);
        let vector = elements[..pattern.vector_len].to_vec();
        Accessor::new(self.graph, pattern, output).store(code, index, wanted, vector);
    }
}
