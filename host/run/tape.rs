//! How a job's scalars follow from a program's slots, so that a later run need not lower it again.

use smallvec::SmallVec;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};

use crate::base::element::Scalar;

/// Each use of a slot converts it again. Looking further back for an equal would take quadratic time.
const RECENT: usize = 16;

/// A scalar, and the tape's entry for it if it depends on a slot.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    pub value: Scalar,
    entry: Option<usize>,
}

impl From<Scalar> for Number {
    fn from(value: Scalar) -> Self {
        Self { value, entry: None }
    }
}

impl Number {
    fn word(self, words: &[u64]) -> u64 {
        self.entry.map_or(self.value.word, |entry| words[entry])
    }
}

#[derive(Clone, PartialEq)]
enum Entry {
    Scalar(usize),
    Integer(usize),
    Call(&'static Function, SmallVec<[Number; 1]>),
}

#[derive(Clone, Default)]
pub(super) struct Tape {
    entries: Vec<Entry>,
    /// The job's scalars that depend on a slot, by their place.
    uses: Vec<(usize, Number)>,
    /// Integers that the lowering relied on to fit a dtype.
    fitting: Vec<(Number, DType)>,
    /// Whether the lowering relied on more than that, and so holds for no other values.
    pub is_particular: bool,
}

impl Tape {
    fn push(&mut self, value: Scalar, entry: Entry) -> Number {
        let mut recent = (0..self.entries.len()).rev().take(RECENT);
        let place = recent.find(|&place| self.entries[place] == entry).unwrap_or_else(|| {
            self.entries.push(entry);
            self.entries.len() - 1
        });
        Number { value, entry: Some(place) }
    }

    pub fn scalar(&mut self, slot: usize, value: f64) -> Number {
        self.push(Scalar::new(value), Entry::Scalar(slot))
    }

    pub fn integer(&mut self, slot: usize, value: i64) -> Number {
        self.push(Scalar::new(value), Entry::Integer(slot))
    }

    pub fn call(&mut self, function: &'static Function, args: &[Number]) -> Number {
        let words = words_of(args, |arg| arg.value.word);
        let value = Scalar { dtype: function.result, word: function.call(&words) };
        if args.iter().all(|arg| arg.entry.is_none()) {
            return value.into();
        }
        self.push(value, Entry::Call(function, args.into()))
    }

    pub fn cast(&mut self, number: Number, to: DType) -> Number {
        let from = number.value.dtype;
        if from == to { number } else { self.call(cast(from, to), &[number]) }
    }

    pub fn fits(&mut self, number: Number, dtype: DType) -> bool {
        let fits = number.value.fits(dtype);
        if number.entry.is_some() && number.value.dtype.is_integer() && dtype.is_integer() {
            self.fitting.push((number, dtype));
            self.is_particular |= !fits;
        }
        fits
    }

    /// The value by which integers are ordered.
    pub fn rank(&mut self, number: Number) -> Option<i128> {
        number.value.integer().inspect(|_| self.is_particular |= number.entry.is_some())
    }

    /// The place among the job's scalars for `number`: that of a recent use of its entry, or else `next`.
    pub fn place(&mut self, number: Number, next: usize) -> usize {
        let Some(entry) = number.entry else { return next };
        let known = self.uses.iter().rev().take(RECENT).find(|used| used.1.entry == Some(entry));
        known.map(|used| used.0).unwrap_or_else(|| {
            self.uses.push((next, number));
            next
        })
    }

    /// Makes a job's `scalars` those for these values of the slots. None if the job is not theirs.
    pub fn replay(&self, floats: &[f64], integers: &[i64], scalars: &mut [u64]) -> Option<()> {
        let mut words = SmallVec::<[u64; 32]>::new();
        for entry in &self.entries {
            words.push(match *entry {
                Entry::Scalar(slot) => floats[slot].to_bits(),
                Entry::Integer(slot) => integers[slot].cast_unsigned(),
                Entry::Call(function, ref args) => {
                    function.call(&words_of(args, |arg| arg.word(&words)))
                }
            });
        }
        self.uses.iter().for_each(|&(place, number)| scalars[place] = number.word(&words));
        let fits = |&(number, dtype): &(Number, DType)| {
            Scalar { word: number.word(&words), ..number.value }.fits(dtype)
        };
        self.fitting.iter().all(fits).then_some(())
    }
}

fn words_of(args: &[Number], word: impl Fn(Number) -> u64) -> [u64; MAX_ARITY] {
    std::array::from_fn(|place| args.get(place).map_or(0, |&arg| word(arg)))
}
