//! Runs consecutive steps of plain arithmetic with the latest result in registers. Such steps cost
//! less than storing their results and loading them again would.

use std::mem::MaybeUninit;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::exact::float::{add, divide, multiply, square, subtract};
use stridewise_kernels::function::Function;
use stridewise_kernels::primitives::Float;
use stridewise_kernels::registry::OpCode;

use super::strip::{Call, Contents, Cursor, MAX_CHAIN, Strip};
use crate::backend::cpu::simd::{self, GROUP, sum_each_group, widely};

const VECTOR_BYTES: usize = 32;
/// Half of the processor's vector registers.
const VECTORS: usize = 8;
/// A *batch* is the elements that those registers hold.
const BATCH_BYTES: usize = VECTORS * VECTOR_BYTES;

/// What is done with the accumulator and one value in memory.
#[derive(Clone, Copy, PartialEq)]
enum Move {
    Load,
    Store,
    /// Stores the sum of each group.
    Sum,
    Add,
    Multiply,
    Square,
    Subtract,
    SubtractFrom,
    Divide,
    DivideInto,
    /// The uniform moves read one element, which serves for all.
    AddUniform,
    MultiplyUniform,
    SubtractUniform,
    /// The scaled moves first multiply the value by a scalar.
    AddScaled,
    SubtractScaled,
    SubtractFromScaled,
}

impl Move {
    fn for_uniform(self) -> Self {
        match self {
            Self::Add => Self::AddUniform,
            Self::Multiply => Self::MultiplyUniform,
            Self::Subtract => Self::SubtractUniform,
            _ => self,
        }
    }

    fn for_scaled(self) -> Option<Self> {
        match self {
            Self::Add => Some(Self::AddScaled),
            Self::Subtract => Some(Self::SubtractScaled),
            Self::SubtractFrom => Some(Self::SubtractFromScaled),
            _ => None,
        }
    }
}

/// The moves for an operation, with the accumulator as its first argument and as its second.
const MOVES: [(OpCode, [Move; 2]); 5] = [
    (OpCode::Add, [Move::Add; 2]),
    (OpCode::Multiply, [Move::Multiply; 2]),
    (OpCode::Square, [Move::Square; 2]),
    (OpCode::Subtract, [Move::Subtract, Move::SubtractFrom]),
    (OpCode::Divide, [Move::Divide, Move::DivideInto]),
];

fn moves_for(function: &'static Function) -> Option<[Move; 2]> {
    let is_float = matches!(function.result, DType::F32 | DType::F64);
    let is_it = |op: OpCode| is_float && op.function(function.result) == function;
    MOVES.into_iter().find_map(|(op, moves)| is_it(op).then_some(moves))
}

/// Whether a sequence can take the function.
pub(crate) fn is_plain(function: &'static Function) -> bool {
    moves_for(function).is_some()
}

/// Whether one sequence can take both.
pub(crate) fn can_join(first: &'static Function, second: &'static Function) -> bool {
    first.result == second.result && is_plain(first) && is_plain(second)
}

/// Where a move's value is.
#[derive(Clone, Copy, PartialEq)]
enum Location {
    /// In the block's value with this number.
    Value(usize),
    /// In a batch of the sequence's own.
    Spare(usize),
}

/// A move's value, times the scalar with the number `factor` if there is one.
#[derive(Clone, Copy)]
struct Term {
    location: Location,
    factor: Option<usize>,
}

/// Consecutive calls that [`can_join`], as moves of an accumulator.
pub(crate) struct Sequence {
    dtype: DType,
    moves: Vec<(Move, Term)>,
}

impl Sequence {
    /// `last_reader` gives the index in `calls`, or past them, of the last step to read a value.
    pub fn new(
        calls: &[Call],
        last_reader: impl Fn(usize) -> usize,
        is_scalar: impl Fn(usize) -> bool,
    ) -> Self {
        let maker_of = |value| calls.iter().position(|call| call.result == value);
        // Whether the call at `at` is the last to read the value, and does so in one argument.
        let takes = |at: usize, value| {
            last_reader(value) == at
                && calls.get(at).is_some_and(|call| {
                    call.function.args.len() == 1 || call.args[0] != call.args[1]
                })
        };
        // The `s * x` of `y + s * x` is made as the sum reads it, so that `y` can stay in registers.
        let scaled_by = |at: usize| {
            let [before, product, sum] = calls.get(at.checked_sub(1)?..)?.first_chunk()?;
            let [x, y, ..] = product.args;
            let (factor, value) = if is_scalar(x) { (x, y) } else { (y, x) };
            let is_scaling = matches!(moves_for(product.function)?, [Move::Multiply, _])
                && is_scalar(factor)
                && value != before.result;
            let is_added = moves_for(sum.function)?[0].for_scaled().is_some()
                && sum.args[..2].contains(&before.result)
                && takes(at + 1, product.result);
            (is_scaling && is_added).then_some((factor, value))
        };
        let location_of = |value| {
            let maker = maker_of(value).filter(|_| last_reader(value) < calls.len());
            maker.map_or(Location::Value(value), Location::Spare)
        };
        let term_of = |value| match maker_of(value).and_then(scaled_by) {
            Some((factor, value)) => Term { location: location_of(value), factor: Some(factor) },
            None => Term { location: location_of(value), factor: None },
        };
        let (mut moves, mut held) = (Vec::with_capacity(3 * calls.len()), None);
        let mut made = (0..calls.len()).filter(|&at| scaled_by(at).is_none()).peekable();
        while let Some(at) = made.next() {
            let call = &calls[at];
            let (first, last) = (call.args[0], call.args[call.function.args.len() - 1]);
            let side = usize::from(held == Some(last));
            if held != Some([first, last][side]) {
                moves.push((Move::Load, term_of(first)));
            }
            let kinds = moves_for(call.function).expect("plain arithmetic");
            let term = term_of([last, first][side]);
            moves.push((term.factor.and(kinds[side].for_scaled()).unwrap_or(kinds[side]), term));
            if !made.peek().is_some_and(|&next| takes(next, call.result)) {
                moves.push((Move::Store, term_of(call.result)));
            }
            held = Some(call.result);
        }
        Self { dtype: calls[0].function.result, moves }
    }

    /// The fewest elements that [`run`](Self::run) takes.
    pub fn least(&self) -> usize {
        BATCH_BYTES / self.dtype.size()
    }

    /// How many elements of a uniform value are read.
    pub fn reach(&self, value: usize) -> usize {
        let mut readers =
            self.moves.iter().filter(|(_, term)| term.location == Location::Value(value));
        if readers.all(|&(kind, _)| kind.for_uniform() != kind) { 1 } else { self.least() }
    }

    /// # Safety
    /// The cursors must have each value for the strip, whose length must reach [`least`](Self::least).
    /// Some elements are computed twice, so no result may share its memory with an argument that is
    /// made elsewhere.
    pub unsafe fn run(&self, cursors: &[Cursor], strip: Strip) {
        let mut spares = [const { MaybeUninit::<Batch>::uninit() }; MAX_CHAIN];
        let spares = spares.as_mut_ptr();
        let mut moves = [MaybeUninit::uninit(); 3 * MAX_CHAIN];
        let moves = &mut moves[..self.moves.len()];
        let run_bytes = (strip.len * self.dtype.size()) as isize;
        for (bound, &(kind, Term { location, factor })) in moves.iter_mut().zip(&self.moves) {
            let (kind, first, down, mask) = match location {
                Location::Value(value) => {
                    let cursor = cursors[value];
                    let (first, down) = (cursor.at(strip.run, strip.start), cursor.down);
                    match cursor.contents {
                        Contents::Plain if cursor.pace == 0 => (kind, first, run_bytes, usize::MAX),
                        Contents::Plain => (kind, first, down, usize::MAX),
                        Contents::Uniform => (kind.for_uniform(), first, down, 0),
                        Contents::Summed => {
                            (Move::Sum, cursor.at(strip.run, strip.start / GROUP), down, 0)
                        }
                    }
                }
                Location::Spare(spare) => {
                    (kind, spares.wrapping_add(spare).cast_const().cast(), 0, 0)
                }
            };
            let factor = factor.map_or(std::ptr::null(), |factor| cursors[factor].start);
            bound.write(Bound { kind, first: first.cast_mut(), down, mask, factor });
        }
        // SAFETY: the moves were just written, and the caller vouches for the rest.
        unsafe {
            let moves = moves.assume_init_mut();
            match self.dtype {
                DType::F64 => widely(
                    #[inline(always)]
                    || batches::<f64, { VECTOR_BYTES / 8 }>(moves, strip),
                ),
                _ => widely(
                    #[inline(always)]
                    || batches::<f32, { VECTOR_BYTES / 4 }>(moves, strip),
                ),
            }
        }
    }
}

#[repr(align(64))]
struct Batch {
    _bytes: [u8; BATCH_BYTES],
}

/// A move with its addresses.
#[derive(Clone, Copy)]
struct Bound {
    kind: Move,
    /// Where the strip starts in the current run.
    first: *mut u8,
    down: isize,
    /// A mask for an element's index: 0 where the first batch serves for all, which spares the cache.
    mask: usize,
    factor: *const u8,
}

impl Bound {
    /// # Safety
    /// The value must have the batch that begins at the strip's element `start`.
    #[inline(always)]
    unsafe fn make<F: Float + simd::Float + Default, const LEN: usize>(
        &self,
        kind: Move,
        held: &mut Held<F, LEN>,
        start: usize,
    ) {
        let subtract_from = |held, other| subtract(other, held);
        // SAFETY: the value has this batch, and a factor is a scalar's buffer.
        unsafe {
            let location = self.first.cast::<F>().add(start & self.mask).cast::<[F; LEN]>();
            let each = |at: usize| location.add(at).read();
            let uniform = |_| [self.first.cast::<F>().read(); LEN];
            let scaled = |at| {
                let (mut vector, factor) = (each(at), self.factor.cast::<F>().read());
                vector.iter_mut().for_each(|value| *value = multiply(factor, *value));
                vector
            };
            match kind {
                Move::Load => apply(held, each, |_, other| other),
                Move::Store => (0..VECTORS).for_each(|at| location.add(at).write(held[at])),
                Move::Sum => sum(*held, start, self.first.cast()),
                Move::Add => apply(held, each, add),
                Move::Multiply => apply(held, each, multiply),
                Move::Square => apply(held, |_| [F::default(); LEN], |held, _| square(held)),
                Move::Subtract => apply(held, each, subtract),
                Move::SubtractFrom => apply(held, each, subtract_from),
                Move::Divide => apply(held, each, divide),
                Move::DivideInto => apply(held, each, |held, other| divide(other, held)),
                Move::AddUniform => apply(held, uniform, add),
                Move::MultiplyUniform => apply(held, uniform, multiply),
                Move::SubtractUniform => apply(held, uniform, subtract),
                Move::AddScaled => apply(held, scaled, add),
                Move::SubtractScaled => apply(held, scaled, subtract),
                Move::SubtractFromScaled => apply(held, scaled, subtract_from),
            }
        }
    }
}

/// Loops over one flat array would be too long to unroll, and it would leave the registers.
type Held<F, const LEN: usize> = [[F; LEN]; VECTORS];

/// # Safety
/// As for [`Sequence::run`].
#[inline(always)]
unsafe fn batches<F: Float + simd::Float + Default, const LEN: usize>(
    moves: &mut [Bound],
    strip: Strip,
) {
    let (held, batch) = (&mut [[F::default(); LEN]; VECTORS], LEN * VECTORS);
    let (last, mut start, mut runs) = (strip.len - batch, 0, strip.runs);
    while runs > 0 {
        let [load, between @ .., store] = &*moves else { unreachable!("a result is stored") };
        // SAFETY: the batch lies within each value's elements.
        unsafe {
            // Choosing a move costs about as much as making it, and the ends leave little choice.
            load.make(Move::Load, held, start);
            for bound in between {
                bound.make(bound.kind, held, start);
            }
            match store.kind {
                Move::Sum => store.make(Move::Sum, held, start),
                _ => store.make(Move::Store, held, start),
            }
        }
        if start < last {
            start = last.min(start + batch);
        } else {
            (start, runs) = (0, runs - 1);
            moves
                .iter_mut()
                .for_each(|bound| bound.first = bound.first.wrapping_offset(bound.down));
        }
    }
}

/// Sums each group that starts in the batch at `start`. Only a run's last batch starts inside one.
///
/// # Safety
/// `sums` must have room for those of the strip.
#[inline(always)]
unsafe fn sum<F: simd::Float, const LEN: usize>(held: Held<F, LEN>, start: usize, sums: *mut F) {
    // SAFETY: `sums` has room for each group of the strip, and so for those that start here.
    unsafe {
        let (to, skipped) = (sums.add(start.div_ceil(GROUP)), start.wrapping_neg() % GROUP);
        if skipped == 0 {
            return sum_each_group(held.as_flattened(), to, None);
        }
        let padded = [held, [[F::from(-0.0); LEN]; VECTORS]];
        sum_each_group(&padded.as_flattened().as_flattened()[skipped..][..LEN * VECTORS], to, None);
    }
}

#[inline(always)]
fn apply<F: Copy, const LEN: usize>(
    held: &mut Held<F, LEN>,
    other: impl Fn(usize) -> [F; LEN],
    formula: impl Fn(F, F) -> F,
) {
    for (at, vector) in held.iter_mut().enumerate() {
        let other = other(at);
        (0..LEN).for_each(|element| vector[element] = formula(vector[element], other[element]));
    }
}
