//! What buffers hold.

use fastrand::Rng;
use stridewise::DType;

use crate::gathers::indices;
use crate::operations::inputs::{edges, random};
use crate::operations::value::Value;

/// Primes. The first covers the edge values of any integer dtype, and the second of any float.
const TRIPLED: usize = 23;
const PAIRED: usize = 59;
pub const EDGE_ROWS: usize = TRIPLED.pow(3) + PAIRED.pow(2);

#[derive(Clone, Copy, Debug)]
pub enum Data {
    /// Edge values, small whole numbers and random ones, from this seed.
    Random(u64),
    /// For reductions, where one NaN or huge value would hide the rest of its row: values near 1
    /// in size, or a constant, with a few edge values at most.
    Tame(u64),
    /// From this seed, for an axis of this size.
    Indices(u64, usize),
    /// A column of a table with `EDGE_ROWS` rows. Any three columns hold every triple of the first
    /// `TRIPLED` edge values, and any two every pair of them all.
    Edges(usize),
}

impl Data {
    pub fn values(self, dtype: DType, len: usize) -> Vec<Value> {
        let edges = edges(dtype);
        match self {
            Self::Random(seed) => {
                let rng = &mut Rng::with_seed(seed);
                let edge_tenths = rng.choice([1, 4, 8]).unwrap();
                // Drawing each element afresh would take longer than the rest of a case.
                let pool: [Value; 256] = std::array::from_fn(|_| match rng.u8(..10) {
                    tenth if tenth < edge_tenths => *rng.choice(&edges).unwrap(),
                    9 => Value::Int(rng.i128(-9..10)).cast(dtype),
                    _ => random(rng, dtype),
                });
                (0..len).map(|_| pool[usize::from(rng.u8(..))]).collect()
            }
            Self::Tame(seed) => {
                let rng = &mut Rng::with_seed(seed);
                let constant = (rng.u8(..8) == 0).then(|| Value::from(rng.bool()));
                let mut draw = || match constant {
                    Some(value) => value,
                    None if dtype.is_float() => {
                        Value::Float((2.0 * rng.f64() - 1.0).exp2().copysign(rng.f64() - 0.3))
                    }
                    // Even factors would soon make a product 0.
                    None => Value::Int(i128::from(rng.i64(..) >> rng.u8(..64) | (seed & 1) as i64)),
                };
                let mut values = Vec::from_iter((0..len).map(|_| draw().cast(dtype)));
                for _ in 0..if constant.is_some() || rng.u8(..4) == 0 { rng.u8(1..6) } else { 0 } {
                    values[rng.usize(..len)] = *rng.choice(&edges).unwrap();
                }
                values
            }
            Self::Indices(seed, size) => indices(&mut Rng::with_seed(seed), dtype, size, len),
            Self::Edges(column) => {
                assert!(edges.len() <= if dtype.is_float() { PAIRED } else { TRIPLED });
                let edges: [Value; PAIRED] = std::array::from_fn(|i| edges[i % edges.len()]);
                (0..len).map(|row| edges[edge_number(row % EDGE_ROWS, column)]).collect()
            }
        }
    }
}

/// A row's digits are the coefficients of a polynomial, and its columns that polynomial's values.
/// Modulo a prime, exactly one parabola meets any three points, and one line any two.
fn edge_number(row: usize, column: usize) -> usize {
    match row.checked_sub(TRIPLED.pow(3)) {
        None => (row + column * (row / TRIPLED + column * (row / TRIPLED.pow(2)))) % TRIPLED,
        Some(row) => (row + column * (row / PAIRED)) % PAIRED,
    }
}

#[test]
fn columns_of_edges_hold_every_combination() {
    let combinations = |columns: &[usize]| {
        let row = |row| Vec::from_iter(columns.iter().map(|&column| edge_number(row, column)));
        std::collections::HashSet::<_>::from_iter((0..EDGE_ROWS).map(row))
    };
    assert_eq!(combinations(&[1, 4]).len(), PAIRED.pow(2));
    let is_core = |row: &&Vec<usize>| row.iter().all(|&edge| edge < TRIPLED);
    assert_eq!(combinations(&[0, 2, 3]).iter().filter(is_core).count(), TRIPLED.pow(3));
}
