//! The ways to fold a row, each written once for both devices.
//!
//! Each element starts as a *state* of up to three values. Neighbouring states are merged in pairs,
//! then neighbouring pairs, and so on. That tree is a stable format: see docs/reductions.md.

use smallvec::{SmallVec, smallvec};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::fold::{EXCESS_OF_PAIR, IS_BEATEN, MERGE_EXCESS, SHARE};
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Row;

use crate::base::element::Scalar;

pub(crate) type State<V> = SmallVec<[V; 3]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reducer {
    pub rule: Rule,
    /// That of the state's first value: bool, or 32 or 64 bits wide, as threads exchange whole words.
    pub dtype: DType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Sum,
    Product,
    Maximum,
    Minimum,
    /// The first greatest value, and its index in this dtype.
    Best(DType),
    /// The maximum `m`, and the sum of `e^(x - m)` less 1.
    Exponentials,
    /// The mean, the sum of squared deviations from it, and the count, merged as Chan et al. do.
    Moments,
}

impl Reducer {
    /// The state that changes no bit of one on its left. It pads the tree.
    pub fn identity(self) -> State<Scalar> {
        let of = |value: f64| Scalar::new(value).cast(self.dtype);
        let least = if self.dtype == DType::Bool { of(0.0) } else { of(f64::NEG_INFINITY) };
        match self.rule {
            Rule::Sum => smallvec![of(-0.0)],
            Rule::Product => smallvec![of(1.0)],
            Rule::Maximum => smallvec![least],
            Rule::Minimum => smallvec![of(f64::INFINITY)],
            Rule::Best(dtype) => smallvec![least, Scalar { dtype, word: 0 }],
            Rule::Exponentials => smallvec![least, of(0.0)],
            Rule::Moments => smallvec![of(0.0); 3],
        }
    }

    /// The values of a lone element's state that follow the `given` ones.
    pub fn seeds(self, given: usize) -> impl Iterator<Item = Scalar> {
        let mut state = self.identity();
        if self.rule == Rule::Moments {
            state[2] = Scalar::new(1).cast(self.dtype);
        }
        state.into_iter().skip(given)
    }

    pub fn dtype_of(self, component: usize) -> DType {
        match (self.rule, component) {
            (Rule::Best(index), 1) => index,
            _ => self.dtype,
        }
    }

    /// The number of values in a state.
    pub fn components(self) -> usize {
        match self.rule {
            Rule::Best(_) | Rule::Exponentials => 2,
            Rule::Moments => 3,
            Rule::Sum | Rule::Product | Rule::Maximum | Rule::Minimum => 1,
        }
    }

    /// Whether another tree could give other bits.
    pub fn is_ordered(self) -> bool {
        match self.rule {
            Rule::Maximum | Rule::Minimum => false,
            Rule::Sum | Rule::Product => self.dtype.is_float(),
            Rule::Best(_) | Rule::Exponentials | Rule::Moments => true,
        }
    }

    /// Whether swapping two states changes no bit that matters.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn is_commutative(self) -> bool {
        !matches!(self.rule, Rule::Best(_) | Rule::Moments)
    }

    /// Merges two states, of which `left` has the earlier elements. `call` applies a function.
    ///
    /// Two lone exponentials may come without their seeds, which saves arithmetic and changes no bit.
    pub fn merge<V: Copy>(
        self,
        left: &[V],
        right: &[V],
        mut call: impl FnMut(&'static Function, &[V]) -> V,
    ) -> State<V> {
        let dtype = self.dtype;
        let firsts = [left[0], right[0]];
        let [add, multiply] = [Row::Add, Row::Multiply].map(|row| row.function(dtype));
        match self.rule {
            Rule::Sum => smallvec![call(add, &firsts)],
            Rule::Product => smallvec![call(multiply, &firsts)],
            Rule::Maximum => smallvec![call(Row::Maximum.function(dtype), &firsts)],
            Rule::Minimum => smallvec![call(Row::Minimum.function(dtype), &firsts)],
            Rule::Best(_) => {
                let less = if dtype.is_float() {
                    IS_BEATEN.function(dtype)
                } else {
                    Row::Less.function(dtype)
                };
                let is_beaten = call(less, &firsts);
                let select = |at| Row::Select.function(self.dtype_of(at));
                (0..2).map(|at| call(select(at), &[is_beaten, right[at], left[at]])).collect()
            }
            Rule::Exponentials => smallvec![
                call(Row::Maximum.function(dtype), &firsts),
                match (left, right) {
                    ([_], [_]) => call(EXCESS_OF_PAIR.function(dtype), &firsts),
                    _ =>
                        call(MERGE_EXCESS.function(dtype), &[left[0], right[0], left[1], right[1]]),
                },
            ],
            Rule::Moments => {
                let count = call(add, &[left[2], right[2]]);
                let share = call(SHARE.function(dtype), &[right[2], count]);
                let gap = call(Row::Subtract.function(dtype), &[right[0], left[0]]);
                let shift = call(multiply, &[gap, share]);
                let between = call(multiply, &[shift, gap]);
                let within = call(add, &[left[1], right[1]]);
                let squares = call(Row::Fma.function(dtype), &[between, left[2], within]);
                smallvec![call(add, &[left[0], shift]), squares, count]
            }
        }
    }
}
