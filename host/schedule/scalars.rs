//! How the scalars of a call's jobs follow from its own, so that other values need no new plan.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};

use crate::base::element::Scalar;

/// One of the table's words. Whatever planning learns of its value, a guard holds later runs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number {
    pub index: usize,
    pub dtype: DType,
}

/// A table of words: the call's own scalars, constants, and functions of earlier words.
#[derive(Default)]
pub(crate) struct Scalars {
    /// Those of the call that was planned.
    words: Vec<u64>,
    /// Each function that depends on the call's scalars, with the index of its result.
    calls: Vec<(usize, Application)>,
    guards: Vec<(Number, Guard)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Application {
    function: &'static Function,
    args: SmallVec<[usize; MAX_ARITY]>,
}

enum Guard {
    Fits(DType),
    IsUnchanged,
}

impl Application {
    fn result(&self, words: &[u64]) -> u64 {
        let arg = |place: usize| self.args.get(place).map_or(0, |&index| words[index]);
        self.function.call(&std::array::from_fn::<_, MAX_ARITY, _>(arg))
    }
}

impl Scalars {
    /// The table for a call with these scalars. None if that call needs another plan, or an error.
    #[inline]
    pub fn evaluate(&self, own: &[Scalar]) -> Option<SmallVec<[u64; 16]>> {
        let mut words = SmallVec::from_slice(&self.words);
        words.iter_mut().zip(own).for_each(|(word, scalar)| *word = scalar.word);
        self.calls.iter().for_each(|(index, call)| words[*index] = call.result(&words));
        let holds = |(Number { index, dtype }, guard): &(Number, Guard)| match *guard {
            Guard::Fits(other) => Scalar { dtype: *dtype, word: words[*index] }.fits(other),
            Guard::IsUnchanged => words[*index] == self.words[*index],
        };
        self.guards.iter().all(holds).then_some(words)
    }
}

pub(super) struct ScalarBuilder {
    table: Scalars,
    /// For each word: its dtype, and whether it depends on the call's scalars.
    kinds: Vec<(DType, bool)>,
    results: FxHashMap<Application, Number>,
}

impl ScalarBuilder {
    pub fn new(own: &[Scalar]) -> Self {
        let table =
            Scalars { words: own.iter().map(|one| one.word).collect(), ..Scalars::default() };
        let kinds = own.iter().map(|scalar| (scalar.dtype, true)).collect();
        Self { table, kinds, results: FxHashMap::default() }
    }

    pub fn finish(self) -> Scalars {
        self.table
    }

    /// One of the call's own scalars.
    pub fn parameter(&self, index: usize) -> Number {
        Number { index, dtype: self.kinds[index].0 }
    }

    pub fn constant(&mut self, value: Scalar) -> Number {
        self.push(value, false)
    }

    fn push(&mut self, Scalar { dtype, word }: Scalar, is_variable: bool) -> Number {
        self.table.words.push(word);
        self.kinds.push((dtype, is_variable));
        Number { index: self.kinds.len() - 1, dtype }
    }

    pub fn call(&mut self, function: &'static Function, args: &[Number]) -> Number {
        let call = Application { function, args: args.iter().map(|arg| arg.index).collect() };
        if let Some(&known) = self.results.get(&call) {
            return known;
        }
        let value = Scalar { dtype: function.result, word: call.result(&self.table.words) };
        let is_variable = call.args.iter().any(|&index| self.kinds[index].1);
        let result = self.push(value, is_variable);
        self.table.calls.extend(is_variable.then(|| (result.index, call.clone())));
        self.results.insert(call, result);
        result
    }

    pub fn cast(&mut self, number: Number, to: DType) -> Number {
        if number.dtype == to { number } else { self.call(cast(number.dtype, to), &[number]) }
    }

    /// The value, if it is an integer that the integer type `dtype` does not hold.
    pub fn misfit(&mut self, number: Number, dtype: DType) -> Option<Scalar> {
        if !number.dtype.is_integer() || !dtype.is_integer() {
            return None;
        }
        let value = Scalar { dtype: number.dtype, word: self.table.words[number.index] };
        self.guard(number, if value.fits(dtype) { Guard::Fits(dtype) } else { Guard::IsUnchanged });
        Some(value).filter(|value| !value.fits(dtype))
    }

    /// The value, if it is an integer.
    pub fn integer(&mut self, number: Number) -> Option<i128> {
        let value = Scalar { dtype: number.dtype, word: self.table.words[number.index] };
        value.integer().inspect(|_| self.guard(number, Guard::IsUnchanged))
    }

    fn guard(&mut self, number: Number, guard: Guard) {
        self.table.guards.extend(self.kinds[number.index].1.then_some((number, guard)));
    }
}
