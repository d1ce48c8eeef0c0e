//! Runs consecutive steps of plain arithmetic with the latest result in registers. Such steps cost
//! less than storing their results and loading them again would.

use std::mem::MaybeUninit;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::exact::float::{add, divide, multiply, square, subtract};
use stridewise_kernels::function::Function;
use stridewise_kernels::primitives::Float;
use stridewise_kernels::registry::Row;

use super::block::{Form, Lane, Strip};
use super::schedule::{Call, MAX_CHAIN};
use super::vectors::{self, GROUP, sum_line, widely};

const VECTOR_BYTES: usize = 32;
/// Half of the processor's vector registers.
const VECTORS: usize = 8;
const TILE_BYTES: usize = VECTORS * VECTOR_BYTES;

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
    /// These read one element, which serves for all.
    AddUniform,
    MultiplyUniform,
    SubtractUniform,
    /// These first multiply the value by a scalar.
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

/// The moves for a row, with the accumulator as its first argument and as its second.
const MOVES: [(Row, [Move; 2]); 5] = [
    (Row::Add, [Move::Add; 2]),
    (Row::Multiply, [Move::Multiply; 2]),
    (Row::Square, [Move::Square; 2]),
    (Row::Subtract, [Move::Subtract, Move::SubtractFrom]),
    (Row::Divide, [Move::Divide, Move::DivideInto]),
];

fn moves_for(function: &'static Function) -> Option<[Move; 2]> {
    let is_float = matches!(function.result, DType::F32 | DType::F64);
    let is_it = |row: Row| is_float && row.function(function.result) == function;
    MOVES.into_iter().find_map(|(row, moves)| is_it(row).then_some(moves))
}

/// Whether a sequence can take it.
pub(super) fn is_plain(function: &'static Function) -> bool {
    moves_for(function).is_some()
}

/// Whether one sequence can take both.
pub(super) fn can_join(first: &'static Function, second: &'static Function) -> bool {
    first.result == second.result && is_plain(first) && is_plain(second)
}

/// Where a move's value is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// That of the block's value with this number.
    Value(usize),
    /// A tile of the sequence's own.
    Spare(usize),
}

/// A move's value, times the scalar with the number `factor` if there is one.
#[derive(Clone, Copy)]
struct Term {
    place: Place,
    factor: Option<usize>,
}

/// Consecutive calls that [`can_join`].
pub(super) struct Sequence {
    dtype: DType,
    moves: Vec<(Move, Term)>,
}

impl Sequence {
    /// `last_reader` gives the place in `calls`, or past them, of the last step to read a value.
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
        let place_of = |value| {
            let maker = maker_of(value).filter(|_| last_reader(value) < calls.len());
            maker.map_or(Place::Value(value), Place::Spare)
        };
        let term_of = |value| match maker_of(value).and_then(scaled_by) {
            Some((factor, value)) => Term { place: place_of(value), factor: Some(factor) },
            None => Term { place: place_of(value), factor: None },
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
        TILE_BYTES / self.dtype.size()
    }

    /// How many elements of a uniform value are read.
    pub fn reach(&self, value: usize) -> usize {
        let mut readers = self.moves.iter().filter(|(_, term)| term.place == Place::Value(value));
        if readers.all(|&(kind, _)| kind.for_uniform() != kind) { 1 } else { self.least() }
    }

    /// # Safety
    /// The lanes must have each value for the strip, whose length must reach [`least`](Self::least).
    /// Some elements are computed twice, so no result may share its memory with an argument that is
    /// made elsewhere.
    pub unsafe fn run(&self, lanes: &[Lane], strip: Strip) {
        let mut spares = [const { MaybeUninit::<Tile>::uninit() }; MAX_CHAIN];
        let spares = spares.as_mut_ptr();
        let mut moves = [MaybeUninit::uninit(); 3 * MAX_CHAIN];
        let moves = &mut moves[..self.moves.len()];
        let row_bytes = (strip.len * self.dtype.size()) as isize;
        for (bound, &(kind, Term { place, factor })) in moves.iter_mut().zip(&self.moves) {
            let (kind, first, down, mask) = match place {
                Place::Value(value) => {
                    let lane = lanes[value];
                    let (first, down) = (lane.at(strip.row, strip.start), lane.down);
                    match lane.form {
                        Form::Plain if lane.pace == 0 => (kind, first, row_bytes, usize::MAX),
                        Form::Plain => (kind, first, down, usize::MAX),
                        Form::Uniform => (kind.for_uniform(), first, down, 0),
                        Form::Summed => {
                            (Move::Sum, lane.at(strip.row, strip.start / GROUP), down, 0)
                        }
                    }
                }
                Place::Spare(spare) => (kind, spares.wrapping_add(spare).cast_const().cast(), 0, 0),
            };
            let factor = factor.map_or(std::ptr::null(), |factor| lanes[factor].start);
            bound.write(Bound { kind, first: first.cast_mut(), down, mask, factor });
        }
        // SAFETY: the moves were just written, and the caller vouches for the rest.
        unsafe {
            let moves = moves.assume_init_mut();
            match self.dtype {
                DType::F64 => widely(
                    #[inline(always)]
                    || tiles::<f64, { VECTOR_BYTES / 8 }>(moves, strip),
                ),
                _ => widely(
                    #[inline(always)]
                    || tiles::<f32, { VECTOR_BYTES / 4 }>(moves, strip),
                ),
            }
        }
    }
}

#[repr(align(64))]
struct Tile {
    _bytes: [u8; TILE_BYTES],
}

/// A move with its addresses.
#[derive(Clone, Copy)]
struct Bound {
    kind: Move,
    /// Where the strip starts in the current row.
    first: *mut u8,
    down: isize,
    /// Of an element's index: 0 where the first tile serves for all, which spares the cache.
    mask: usize,
    factor: *const u8,
}

impl Bound {
    /// # Safety
    /// The value must have the tile that begins at the strip's place `start`.
    #[inline(always)]
    unsafe fn make<F: Float + vectors::Float + Default, const LANES: usize>(
        &self,
        kind: Move,
        held: &mut Held<F, LANES>,
        start: usize,
    ) {
        let subtract_from = |held, other| subtract(other, held);
        // SAFETY: passed on from the caller.
        unsafe {
            let place = self.first.cast::<F>().add(start & self.mask).cast::<[F; LANES]>();
            let each = |at: usize| place.add(at).read();
            let uniform = |_| [self.first.cast::<F>().read(); LANES];
            let scaled = |at| {
                let (mut vector, factor) = (each(at), self.factor.cast::<F>().read());
                vector.iter_mut().for_each(|value| *value = multiply(factor, *value));
                vector
            };
            match kind {
                Move::Load => apply(held, each, |_, other| other),
                Move::Store => (0..VECTORS).for_each(|at| place.add(at).write(held[at])),
                Move::Sum => sum(*held, start, self.first.cast()),
                Move::Add => apply(held, each, add),
                Move::Multiply => apply(held, each, multiply),
                Move::Square => apply(held, |_| [F::default(); LANES], |held, _| square(held)),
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
type Held<F, const LANES: usize> = [[F; LANES]; VECTORS];

/// # Safety
/// As for [`Sequence::run`].
#[inline(always)]
unsafe fn tiles<F: Float + vectors::Float + Default, const LANES: usize>(
    moves: &mut [Bound],
    strip: Strip,
) {
    let (held, tile) = (&mut [[F::default(); LANES]; VECTORS], LANES * VECTORS);
    let (last, mut start, mut rows) = (strip.len - tile, 0, strip.rows);
    while rows > 0 {
        let [load, between @ .., store] = &*moves else { unreachable!("a result is stored") };
        // SAFETY: the tile lies within each value's elements.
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
            start = last.min(start + tile);
        } else {
            (start, rows) = (0, rows - 1);
            moves
                .iter_mut()
                .for_each(|bound| bound.first = bound.first.wrapping_offset(bound.down));
        }
    }
}

/// Sums each group that starts in the tile at `place`. Only a row's last tile starts inside one.
///
/// # Safety
/// `sums` must have room for those of the strip.
#[inline(always)]
unsafe fn sum<F: vectors::Float, const LANES: usize>(
    held: Held<F, LANES>,
    place: usize,
    sums: *mut F,
) {
    // SAFETY: passed on from the caller.
    unsafe {
        let (to, skipped) = (sums.add(place.div_ceil(GROUP)), place.wrapping_neg() % GROUP);
        if skipped == 0 {
            return sum_line(held.as_flattened(), to, None);
        }
        let padded = [held, [[F::from(-0.0); LANES]; VECTORS]];
        sum_line(&padded.as_flattened().as_flattened()[skipped..][..LANES * VECTORS], to, None);
    }
}

#[inline(always)]
fn apply<F: Copy, const LANES: usize>(
    held: &mut Held<F, LANES>,
    other: impl Fn(usize) -> [F; LANES],
    formula: impl Fn(F, F) -> F,
) {
    for (at, vector) in held.iter_mut().enumerate() {
        let other = other(at);
        (0..LANES).for_each(|lane| vector[lane] = formula(vector[lane], other[lane]));
    }
}
