//! The ways to reduce the values that name one target.

use core::marker::PhantomData;

use num_traits::float::FloatCore;

use crate::cast::Cast;
use crate::half::{Bf16, F16};
use crate::word::Word;

/// Hands every rule that has kernels to the macro `$callback`, as `Rule<Value>` and a name.
#[macro_export]
macro_rules! for_each_scatter_rule {
    ($callback:ident) => {
        $callback! {
            Sum<F16> "sum_f16", Sum<Bf16> "sum_bf16", Sum<f32> "sum_f32", Sum<f64> "sum_f64",
            Sum<i64> "sum_i64",
            Mean<F16> "mean_f16", Mean<Bf16> "mean_bf16", Mean<f32> "mean_f32", Mean<f64> "mean_f64",
            Min<F16> "min_f16", Min<Bf16> "min_bf16", Min<f32> "min_f32", Min<f64> "min_f64",
            Min<i32> "min_i32", Min<i64> "min_i64",
            Max<F16> "max_f16", Max<Bf16> "max_bf16", Max<f32> "max_f32", Max<f64> "max_f64",
            Max<i32> "max_i32", Max<i64> "max_i64",
        }
    };
}

/// Each value starts as a state. States are merged in the tree of a sum, and the last one is finished.
pub trait Rule {
    type Value: Word + Send + Sync;
    type State: Copy + Send + Sync;

    /// Whether another tree could give other bits. If not, finished values may be merged again.
    const IS_ORDERED: bool;
    /// The state that changes no bit of another.
    const IDENTITY: Self::State;

    fn start(value: Self::Value) -> Self::State;
    fn merge(left: Self::State, right: Self::State) -> Self::State;
    /// The result for a target that `count` values name.
    fn finish(state: Self::State, count: u32) -> Self::Value;

    /// The result for a target that no value names.
    #[inline(always)]
    fn of_nothing() -> Self::Value {
        Self::finish(Self::IDENTITY, 0)
    }
}

/// Merges neighbours in pairs, then neighbouring pairs, and so on. `N` is a power of two.
#[inline(always)]
pub fn tree<R: Rule, const N: usize>(mut states: [R::State; N]) -> R::State {
    for level in 0..N.ilog2() {
        for pair in 0..N >> (level + 1) {
            states[pair] = R::merge(states[2 * pair], states[2 * pair + 1]);
        }
    }
    states[0]
}

/// A type that rules take.
pub trait Value: Word + Cast + Send + Sync {
    type Working: Working;
}

/// A type that rules compute in.
pub trait Working: Word + Cast + Send + Sync {
    const IS_FLOAT: bool = Self::DTYPE.is_float();
    /// The identities of the three methods.
    const ZERO: Self;
    const GREATEST: Self;
    const LEAST: Self;

    fn plus(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

macro_rules! impl_working {
    ($($type:ident: [$zero:expr, $greatest:ident, $least:ident] $plus:path, $min:path, $max:path;)*) => {$(
        impl Value for $type {
            type Working = Self;
        }

        impl Working for $type {
            const ZERO: Self = $zero;
            const GREATEST: Self = Self::$greatest;
            const LEAST: Self = Self::$least;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                $min(self, other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                $max(self, other)
            }
        }
    )*};
}

/// IEEE 754's `minimum`, in a form that a CPU's scalar code takes without a branch. The two choices differ
/// only for zeros and NaNs, and their union is then the negative zero or a NaN.
#[inline(always)]
fn lesser<F: FloatCore + Word>(x: F, y: F) -> F {
    let [first, second] = [if x < y { x } else { y }, if y < x { y } else { x }];
    F::from_word(first.to_word() | second.to_word())
}

#[inline(always)]
fn greater<F: FloatCore + Word>(x: F, y: F) -> F {
    -lesser(-x, -y)
}

impl_working! {
    f32: [-0.0, INFINITY, NEG_INFINITY] core::ops::Add::add, lesser, greater;
    f64: [-0.0, INFINITY, NEG_INFINITY] core::ops::Add::add, lesser, greater;
    i32: [0, MAX, MIN] i32::wrapping_add, Ord::min, Ord::max;
    i64: [0, MAX, MIN] i64::wrapping_add, Ord::min, Ord::max;
}

impl Value for F16 {
    type Working = f32;
}

impl Value for Bf16 {
    type Working = f32;
}

macro_rules! simple_rules {
    ($($rule:ident: $merge:ident, $identity:ident, $is_ordered:expr $(, $nothing:expr)?;)*) => {$(
        pub struct $rule<T>(PhantomData<T>);

        impl<T: Value> Rule for $rule<T> {
            type Value = T;
            type State = T::Working;

            const IS_ORDERED: bool = $is_ordered;
            const IDENTITY: T::Working = T::Working::$identity;

            #[inline(always)]
            fn start(value: T) -> T::Working {
                value.cast()
            }

            #[inline(always)]
            fn merge(left: T::Working, right: T::Working) -> T::Working {
                left.$merge(right)
            }

            #[inline(always)]
            fn finish(state: T::Working, _: u32) -> T {
                state.cast()
            }

            $(
                #[inline(always)]
                fn of_nothing() -> T {
                    $nothing
                }
            )?
        }
    )*};
}

simple_rules! {
    Sum: plus, ZERO, T::Working::IS_FLOAT, T::from_word(0);
    Min: lesser, GREATEST, false;
    Max: greater, LEAST, false;
}

/// The state is the sum, and the same at a scale at which it cannot overflow.
pub struct Mean<T>(PhantomData<T>);

/// One over a bound on the values of a target.
const LOWERED: f32 = 1.0 / (1u64 << 32) as f32;

impl<T: Value<Working: FloatCore>> Rule for Mean<T> {
    type Value = T;
    type State = [T::Working; 2];

    const IS_ORDERED: bool = true;
    const IDENTITY: Self::State = [T::Working::ZERO; 2];

    #[inline(always)]
    fn start(value: T) -> Self::State {
        let value: T::Working = value.cast();
        [value, value * LOWERED.cast()]
    }

    #[inline(always)]
    fn merge(left: Self::State, right: Self::State) -> Self::State {
        [left[0] + right[0], left[1] + right[1]]
    }

    #[inline(always)]
    fn finish([plain, lowered]: Self::State, count: u32) -> T {
        let count: T::Working = count.cast_signed().cast();
        let (sum, divisor) =
            if plain.is_finite() { (plain, count) } else { (lowered, count * LOWERED.cast()) };
        (sum / divisor).cast()
    }
}
