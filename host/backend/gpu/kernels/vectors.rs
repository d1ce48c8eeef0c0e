//! Chooses the length of the vectors in a map or a transpose.

use crate::backend::gpu::pattern::{AccessPattern, Span, len_of, power_of_two_below};
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::tuning::map::{
    LONG_RUN, MANY_REPEATS, MAX_ELEMENTS_PER_THREAD, MAX_PERIOD, MAX_STRADDLING, MAX_WEIGHT,
    MIN_VECTORS_IN_RUN,
};
use crate::job::graph::{Graph, Input};
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

pub(crate) struct Vectorizer<'a> {
    pub graph: &'a Graph,
    pub space: &'a IterSpace,
    /// The instructions in one copy of the graph's arithmetic.
    pub weight: usize,
    /// The copies of that arithmetic which a thread may hold.
    pub max_elements: usize,
}

impl<'a> Vectorizer<'a> {
    pub fn new(graph: &'a Graph, space: &'a IterSpace, weight: usize) -> Self {
        let copies = (MAX_WEIGHT / weight.max(1)).clamp(1, MAX_ELEMENTS_PER_THREAD);
        Self { graph, space, weight, max_elements: power_of_two_below(copies) }
    }

    /// Each input, with its index among the operands.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (usize, Input)> + Clone {
        (self.graph.outputs.len()..).zip(self.graph.inputs.iter().copied())
    }

    /// The length that fills 16 bytes of the widest operand, and uses all of each source's block.
    pub(super) fn full_len(&self) -> usize {
        let is_short = self.space.sizes[0] <= MAX_PERIOD && self.space.rank() > 1;
        let repeats = |strides: &[i64]| is_short && strides[1..].iter().all(|&stride| stride == 0);
        let operands = self.space.operands.iter();
        let moving =
            operands.filter(|operand| operand.strides[0] != 0 && !repeats(&operand.strides));
        // A small operand comes from the cache, so several loads of it cost little.
        let is_large = |operand: &&Operand| {
            let repeated =
                self.space.sizes.iter().zip(&operand.strides).filter(|axis| *axis.1 == 0);
            repeated.map(|axis| axis.0).product::<usize>() < MANY_REPEATS
        };
        let width = |operand: &Operand| operand.width / if is_large(&operand) { 1 } else { 2 };
        let widest = moving.map(width).max().unwrap_or(1).max(1);
        let sources = self.inputs().filter(|(_, input)| matches!(input, Input::Source(..)));
        let width = sources.map(|(_, input)| input.width()).fold(widest, usize::min);
        (VECTOR_BYTES / width).min(self.max_elements)
    }

    /// The pattern with the longest vectors that can be stored whole. Scattered stores
    /// would each write part of a sector, which is worse than one element a thread.
    pub(super) fn widest_pattern(
        &self,
        minor: &[u8],
        major: &[u8],
        mut vector_len: usize,
        head: impl Fn(usize) -> usize,
    ) -> AccessPattern {
        loop {
            let pattern =
                AccessPattern::new(self.space, minor, major, vector_len, head(vector_len));
            if vector_len == 1 || pattern.accesses[0].span == Span::Aligned {
                return pattern;
            }
            vector_len /= 2;
        }
    }

    /// If `pattern` has to store short vectors into long runs, or to choose between two runs' values of
    /// many operands: a pattern with full vectors within runs, whose stores are to be realigned.
    pub(super) fn realigned(
        &self,
        pattern: &AccessPattern,
        run: &[u8],
        others: &[u8],
    ) -> Option<AccessPattern> {
        let (space, output) = (self.space, &self.space.operands[0]);
        let vector_len = self.full_len().min(VECTOR_BYTES / output.width);
        let straddling = pattern.accesses.iter().filter(|own| own.span == Span::TwoRuns).count();
        let straddles_long_runs = straddling > MAX_STRADDLING && len_of(space, run) >= LONG_RUN;
        let is_better = self.graph.outputs.len() == 1
            && space.is_dense(output, run.iter().map(|&axis| axis.into()))
            && (pattern.vector_len < vector_len || straddles_long_runs)
            && vector_len * output.width >= 4
            && len_of(space, run) >= MIN_VECTORS_IN_RUN * vector_len;
        is_better.then(|| AccessPattern::new(space, run, others, vector_len, 0).unaligned())
    }
}
