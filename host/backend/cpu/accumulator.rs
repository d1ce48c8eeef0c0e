//! Runs consecutive steps of plain arithmetic with the latest result in registers. Such steps cost
//! less than storing their results and loading them again would.

use std::mem::MaybeUninit;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::exact::float::{add, divide, multiply, square, subtract};
use stridewise_kernels::function::Function;
use stridewise_kernels::primitives::Float;
use stridewise_kernels::registry::Row;

use super::block::Lane;
use super::schedule::{Call, MAX_CHAIN};
use super::vectors::widely;

/// Half of the processor's vector registers.
const TILE_BYTES: usize = 256;

/// What is done with the accumulator and one value in memory.
#[derive(Clone, Copy)]
enum Move {
    Load,
    Store,
    Add,
    Multiply,
    Square,
    Subtract,
    SubtractFrom,
    Divide,
    DivideInto,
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

/// Whether one sequence can take both.
pub(super) fn can_join(first: &'static Function, second: &'static Function) -> bool {
    first.result == second.result && moves_for(first).is_some() && moves_for(second).is_some()
}

/// Where a move's value is.
#[derive(Clone, Copy)]
enum Place {
    /// That of the block's value with this number.
    Value(usize),
    /// A tile of the sequence's own.
    Spare(usize),
}

/// Consecutive calls that [`can_join`].
pub(super) struct Sequence {
    dtype: DType,
    moves: Vec<(Move, Place)>,
}

impl Sequence {
    /// `last_reader` gives the place in `calls`, or past them, of the last step to read a value.
    pub fn new(calls: &[Call], last_reader: impl Fn(usize) -> usize) -> Self {
        let place_of = |value| {
            let maker = calls.iter().position(|call| call.result == value);
            maker
                .filter(|_| last_reader(value) < calls.len())
                .map_or(Place::Value(value), Place::Spare)
        };
        let (mut moves, mut held) = (Vec::with_capacity(3 * calls.len()), None);
        for (at, call) in calls.iter().enumerate() {
            let (first, last) = (call.args[0], call.args[call.function.args.len() - 1]);
            let side = usize::from(held == Some(last));
            if held != Some([first, last][side]) {
                moves.push((Move::Load, place_of(first)));
            }
            let kinds = moves_for(call.function).expect("plain arithmetic");
            moves.push((kinds[side], place_of([last, first][side])));
            let is_passed_on = last_reader(call.result) == at + 1
                && calls.get(at + 1).is_some_and(|next| {
                    next.function.args.len() == 1 || next.args[0] != next.args[1]
                });
            if !is_passed_on {
                moves.push((Move::Store, place_of(call.result)));
            }
            held = Some(call.result);
        }
        Self { dtype: calls[0].function.result, moves }
    }

    /// The fewest elements that [`run`](Self::run) takes.
    pub fn least(&self) -> usize {
        TILE_BYTES / self.dtype.size()
    }

    /// # Safety
    /// The lanes must have `len` elements of each value from `start`, and `len` must reach
    /// [`least`](Self::least). Some are computed twice, so no result may share its memory with an
    /// argument that is made elsewhere.
    pub unsafe fn run(&self, lanes: &[Lane], start: usize, len: usize) {
        let mut spares = [const { MaybeUninit::<Tile>::uninit() }; MAX_CHAIN];
        let spares = spares.as_mut_ptr();
        let mut moves = [MaybeUninit::uninit(); 3 * MAX_CHAIN];
        let moves = &mut moves[..self.moves.len()];
        for (bound, &(kind, place)) in moves.iter_mut().zip(&self.moves) {
            let (first, is_fixed) = match place {
                Place::Value(value) => (lanes[value].at(start).cast_mut(), lanes[value].is_uniform),
                Place::Spare(spare) => (spares.wrapping_add(spare).cast(), true),
            };
            bound.write(Bound { kind, first, mask: if is_fixed { 0 } else { usize::MAX } });
        }
        // SAFETY: the moves were just written, and the caller vouches for the rest.
        unsafe {
            let moves = moves.assume_init_ref();
            match self.dtype {
                DType::F64 => widely(
                    #[inline(always)]
                    || tiles::<f64, { TILE_BYTES / 8 }>(moves, len),
                ),
                _ => widely(
                    #[inline(always)]
                    || tiles::<f32, { TILE_BYTES / 4 }>(moves, len),
                ),
            }
        }
    }
}

#[repr(align(64))]
struct Tile {
    _bytes: [u8; TILE_BYTES],
}

/// A move with its value's address.
#[derive(Clone, Copy)]
struct Bound {
    kind: Move,
    first: *mut u8,
    /// Of an element's index: 0 where the first tile serves for all, which spares the cache.
    mask: usize,
}

/// # Safety
/// As for [`Sequence::run`].
#[inline(always)]
unsafe fn tiles<F: Float + Default, const TILE: usize>(moves: &[Bound], len: usize) {
    let mut held = [F::default(); TILE];
    for start in (0..len).step_by(TILE).map(|start| start.min(len - TILE)) {
        for &Bound { kind, first, mask } in moves {
            // SAFETY: the tile lies within the value's elements.
            unsafe {
                let other = first.cast::<F>().add(start & mask);
                match kind {
                    Move::Load => apply(&mut held, other, |_, other| other),
                    Move::Store => (0..TILE).for_each(|at| other.add(at).write(held[at])),
                    Move::Add => apply(&mut held, other, add),
                    Move::Multiply => apply(&mut held, other, multiply),
                    Move::Square => held.iter_mut().for_each(|held| *held = square(*held)),
                    Move::Subtract => apply(&mut held, other, subtract),
                    Move::SubtractFrom => {
                        apply(&mut held, other, |held, other| subtract(other, held))
                    }
                    Move::Divide => apply(&mut held, other, divide),
                    Move::DivideInto => apply(&mut held, other, |held, other| divide(other, held)),
                }
            }
        }
    }
}

/// # Safety
/// `other` must hold as many elements as `held`.
#[inline(always)]
unsafe fn apply<F: Copy>(held: &mut [F], other: *const F, formula: impl Fn(F, F) -> F) {
    for (at, held) in held.iter_mut().enumerate() {
        // SAFETY: passed on from the caller.
        *held = formula(*held, unsafe { other.add(at).read() });
    }
}
