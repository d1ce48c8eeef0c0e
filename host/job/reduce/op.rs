//! The ways to reduce a row, each written once for both devices.
//!
//! Each element starts as a *state* of a few values. Neighbouring states are merged in pairs,
//! then neighbouring pairs, and so on. That tree is a stable format: see docs/reductions.md.

use smallvec::{SmallVec, smallvec};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::exponent::{EXPONENT, SIGNIFICAND};
use stridewise_kernels::function::{ForFloats, Function};
use stridewise_kernels::reduce::{
    ADD_HUGE_SQUARE, ADD_RAISED_SQUARE, ADD_SQUARE, ADD_TINY_SQUARE, EXCESS_OF_PAIR, GAP,
    IS_BEATEN, LEFT_OUT, MERGE_EXCESS, MERGE_WEIGHTS, SHARE,
};
use stridewise_kernels::registry::OpCode;

use super::wide::WideArithmetic;
use crate::base::element::Scalar;

/// The most values in a state.
pub(crate) const MAX_COMPONENTS: usize = 6;

pub(crate) type State<V> = SmallVec<[V; MAX_COMPONENTS]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reducer {
    pub rule: Rule,
    /// The dtype of the state's first value: bool, or 32 or 64 bits wide, as threads exchange whole
    /// words.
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
    Moments(Moments),
    /// The product as a significand and an i64 exponent, which keep it in range.
    WideProduct,
    /// The first term of the greatest magnitude, and the sum of the others.
    SplitSum,
    /// Of exponents `x` and weights `w`: the maximum `m`, and the sum of `w e^(x - m)`.
    WeightedExponentials,
    /// Of keys and terms of this dtype: the greatest key, and the sum of the terms that have it.
    SumOfTies(DType),
    /// The map `h -> a h + b` that applies each element's own in turn. `a` and `b` are
    /// [wide](super::wide).
    Recurrence,
}

/// The mean, the count, and the sum of squared deviations from the mean at each scale. They are merged
/// as Chan et al. do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Moments {
    pub scales: Scales,
    /// Whether the state ends with what rounding has left out of the mean. That keeps the digits of
    /// deviations that are small beside it.
    pub is_compensated: bool,
}

/// The sums of squares that follow the plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scales {
    One,
    /// The same sum times `2^RAISE`.
    Raised,
    /// That of the deviations times `2^HUGE_SCALE`.
    Huge,
    /// That of the deviations times `2^HUGE_SCALE`, and that of them times `2^TINY_SCALE`.
    HugeAndTiny,
}

impl Moments {
    /// The function that adds to each sum of squares.
    fn additions(self) -> SmallVec<[&'static ForFloats; 3]> {
        match self.scales {
            Scales::One => smallvec![&ADD_SQUARE],
            Scales::Raised => smallvec![&ADD_SQUARE, &ADD_RAISED_SQUARE],
            Scales::Huge => smallvec![&ADD_SQUARE, &ADD_HUGE_SQUARE],
            Scales::HugeAndTiny => smallvec![&ADD_SQUARE, &ADD_HUGE_SQUARE, &ADD_TINY_SQUARE],
        }
    }

    /// A state's mean, count and sums of squares, and what the mean leaves out.
    pub fn split<V>(self, state: &[V]) -> (&V, &V, &[V], Option<&V>) {
        let (sums, rest) = state[2..].split_at(self.additions().len());
        (&state[0], &state[1], sums, rest.first().filter(|_| self.is_compensated))
    }

    fn merge<V: Copy>(
        self,
        dtype: DType,
        [left, right]: [&[V]; 2],
        mut call: impl FnMut(&'static Function, &[V]) -> V,
    ) -> State<V> {
        let (&mean, &left_count, left_sums, left_low) = self.split(left);
        let (&right_mean, &right_count, right_sums, right_low) = self.split(right);
        let count = call(OpCode::Add.function(dtype), &[left_count, right_count]);
        let share = call(SHARE.function(dtype), &[right_count, count]);
        let weight = call(OpCode::Multiply.function(dtype), &[left_count, share]);
        let gap = match left_low.zip(right_low) {
            Some((&a, &b)) => call(GAP.function(dtype), &[mean, right_mean, a, b]),
            None => call(OpCode::Subtract.function(dtype), &[right_mean, mean]),
        };
        let mut state: State<V> =
            smallvec![call(OpCode::Fma.function(dtype), &[gap, share, mean]), count];
        for (at, add) in self.additions().into_iter().enumerate() {
            state.push(call(add.function(dtype), &[gap, weight, left_sums[at], right_sums[at]]));
        }
        state.extend(left_low.map(|&low| call(LEFT_OUT.function(dtype), &[gap, share, mean, low])));
        state
    }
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
            Rule::Moments(_) => smallvec![of(0.0); self.components()],
            Rule::WideProduct => smallvec![of(1.0), Scalar::new(0i64)],
            Rule::SplitSum => smallvec![of(-0.0); 2],
            Rule::WeightedExponentials => smallvec![least, of(0.0)],
            Rule::SumOfTies(dtype) => smallvec![least, Scalar { dtype, word: 0 }],
            Rule::Recurrence => smallvec![of(1.0), Scalar::new(0i64), of(0.0), Scalar::new(0i64)],
        }
    }

    /// The values of a lone element's state that follow the `given` ones.
    pub fn seeds(self, given: usize) -> impl Iterator<Item = Scalar> {
        let mut state = self.identity();
        if let Rule::Moments(_) = self.rule {
            state[1] = Scalar::new(1).cast(self.dtype);
        }
        state.into_iter().skip(given)
    }

    pub fn dtype_of(self, component: usize) -> DType {
        match (self.rule, component) {
            (Rule::Best(dtype) | Rule::SumOfTies(dtype), 1) => dtype,
            (Rule::WideProduct | Rule::Recurrence, 1 | 3) => DType::I64,
            _ => self.dtype,
        }
    }

    /// The number of values in a state.
    pub fn components(self) -> usize {
        match self.rule {
            Rule::Best(_) | Rule::Exponentials | Rule::WideProduct | Rule::SplitSum => 2,
            Rule::WeightedExponentials | Rule::SumOfTies(_) => 2,
            Rule::Recurrence => 4,
            Rule::Moments(moments) => {
                2 + moments.additions().len() + usize::from(moments.is_compensated)
            }
            Rule::Sum | Rule::Product | Rule::Maximum | Rule::Minimum => 1,
        }
    }

    /// How many values a [merge](Self::merge) touches: those of both states, and each call's result.
    pub fn values_in_a_merge(self) -> usize {
        let (state, mut calls) = (&[(); MAX_COMPONENTS][..self.components()], 0);
        self.merge(state, state, |_, _| calls += 1);
        2 * state.len() + calls
    }

    /// Whether another tree could give other bits.
    pub fn is_ordered(self) -> bool {
        match self.rule {
            Rule::Maximum | Rule::Minimum => false,
            Rule::Sum | Rule::Product => self.dtype.is_float(),
            _ => true,
        }
    }

    /// Whether the [identity](Self::identity) changes no bit of a state on its right either.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn has_left_identity(self) -> bool {
        self.components() == 1 || self.rule == Rule::Exponentials
    }

    /// Whether swapping two states changes no bit that matters.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn is_commutative(self) -> bool {
        (0..self.components()).all(|component| self.commutes_in(component))
    }

    /// Whether two states may swap this value, if they swap all others of which that is true.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn commutes_in(self, component: usize) -> bool {
        match self.rule {
            Rule::Moments(moments) => (2..2 + moments.additions().len()).contains(&component),
            Rule::Best(_) | Rule::SplitSum | Rule::Recurrence => false,
            _ => true,
        }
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
        let [add, multiply] = [OpCode::Add, OpCode::Multiply].map(|row| row.function(dtype));
        match self.rule {
            Rule::Sum => smallvec![call(add, &firsts)],
            Rule::Product => smallvec![call(multiply, &firsts)],
            Rule::Maximum => smallvec![call(OpCode::Maximum.function(dtype), &firsts)],
            Rule::Minimum => smallvec![call(OpCode::Minimum.function(dtype), &firsts)],
            Rule::Best(_) => {
                let less = if dtype.is_float() {
                    IS_BEATEN.function(dtype)
                } else {
                    OpCode::Less.function(dtype)
                };
                let is_beaten = call(less, &firsts);
                let select = |at| OpCode::Select.function(self.dtype_of(at));
                (0..2).map(|at| call(select(at), &[is_beaten, right[at], left[at]])).collect()
            }
            Rule::Exponentials => smallvec![
                call(OpCode::Maximum.function(dtype), &firsts),
                match (left, right) {
                    ([_], [_]) => call(EXCESS_OF_PAIR.function(dtype), &firsts),
                    _ =>
                        call(MERGE_EXCESS.function(dtype), &[left[0], right[0], left[1], right[1]]),
                },
            ],
            Rule::Moments(moments) => moments.merge(dtype, [left, right], call),
            Rule::WideProduct => {
                let (product, add) = (call(multiply, &firsts), OpCode::Add.function(DType::I64));
                let exponents =
                    [call(add, &[left[1], right[1]]), call(EXPONENT.function(dtype), &[product])];
                smallvec![call(SIGNIFICAND.function(dtype), &[product]), call(add, &exponents)]
            }
            Rule::SplitSum => {
                let sizes = firsts.map(|term| call(OpCode::Abs.function(dtype), &[term]));
                let is_beaten = call(IS_BEATEN.function(dtype), &sizes);
                let [greater, lesser] = [[right[0], left[0]], firsts]
                    .map(|[a, b]| call(OpCode::Select.function(dtype), &[is_beaten, a, b]));
                let others = call(add, &[left[1], right[1]]);
                smallvec![greater, call(add, &[others, lesser])]
            }
            Rule::WeightedExponentials => smallvec![
                call(OpCode::Maximum.function(dtype), &firsts),
                call(MERGE_WEIGHTS.function(dtype), &[left[0], right[0], left[1], right[1]]),
            ],
            Rule::SumOfTies(terms) => {
                let mut sum = call(OpCode::Add.function(terms), &[left[1], right[1]]);
                for (loser, winner) in [(left, right), (right, left)] {
                    let is_beaten = call(OpCode::Less.function(dtype), &[loser[0], winner[0]]);
                    sum = call(OpCode::Select.function(terms), &[is_beaten, winner[1], sum]);
                }
                smallvec![call(OpCode::Maximum.function(dtype), &firsts), sum]
            }
            Rule::Recurrence => {
                let mut wide = WideArithmetic { dtype, call: &mut call };
                let [a, carried] =
                    [0, 2].map(|at| wide.product([right[0], right[1]], [left[at], left[at + 1]]));
                a.into_iter().chain(wide.sum(carried, [right[2], right[3]])).collect()
            }
        }
    }
}
