//! Drawn rows, and their order by the elements' own comparison.

use std::cmp::Ordering;
use std::fmt::Debug;

use fastrand::Rng;
use stridewise::{DType, Device, Element, Expr, Tensor, eval_all};

use crate::support::Outcome;

pub trait Sample: Element + PartialOrd + Debug {
    fn from_word(word: u64) -> Self {
        let word = if Self::DTYPE == DType::Bool { word & 1 } else { word };
        // SAFETY: all bits are a value of any element but a bool, and the low bytes come first.
        unsafe { std::mem::transmute_copy(&word.to_le_bytes()) }
    }

    fn word(self) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: an element has at most 8 bytes, and no padding.
        unsafe { bytes.as_mut_ptr().cast::<Self>().write_unaligned(self) };
        u64::from_le_bytes(bytes)
    }

    /// NaNs are equal, and greater than all else.
    fn compare(&self, other: &Self) -> Ordering {
        let is_nan = |value: &Self| value.partial_cmp(value).is_none();
        self.partial_cmp(other).unwrap_or_else(|| is_nan(self).cmp(&is_nan(other)))
    }
}

impl<T: Element + PartialOrd + Debug> Sample for T {}

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Any bits.
    Random,
    /// The zeros, the ends of each sign's range, and their neighbours: NaNs, infinities and the like.
    Edges,
    /// Three values.
    Few,
    /// Values that differ only in their low bits, so that every digit must be looked at.
    Close,
    Equal,
    Ascending,
    Descending,
}

impl Keys {
    pub const ALL: [Self; 7] = {
        use Keys::*;
        [Random, Edges, Few, Close, Equal, Ascending, Descending]
    };

    pub fn any(rng: &mut Rng) -> Self {
        Self::ALL[rng.usize(..Self::ALL.len())]
    }

    pub fn draw<T: Sample>(self, rng: &mut Rng, len: usize) -> Vec<T> {
        let (bits, few) = (8 * size_of::<T>() as u32, [(); 3].map(|()| rng.u64(..)));
        let mut word = || match self {
            Self::Random | Self::Ascending | Self::Descending => rng.u64(..),
            Self::Edges => {
                // Some leading ones after the sign, as in the infinity of any float.
                let ones = [0, 4, 5, 8, 11, 63][rng.usize(..6)].min(bits - 1);
                let edge = ((1u64 << ones) - 1) << (bits - 1 - ones) | rng.u64(..2) << (bits - 1);
                edge.wrapping_add_signed(rng.i64(-1..=1))
            }
            Self::Few => few[rng.usize(..3)],
            Self::Close => few[0] ^ rng.u64(..200),
            Self::Equal => few[0],
        };
        let mut values = Vec::from_iter((0..len).map(|_| T::from_word(word())));
        match self {
            Self::Ascending => values.sort_by(T::compare),
            Self::Descending => values.sort_by(|a, b| b.compare(a)),
            _ => {}
        }
        values
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub len: usize,
    /// None for a whole sort.
    pub k: Option<usize>,
    pub is_descending: bool,
}

impl Case {
    pub fn of<'a>(self, x: &Expr<'a>, axis: isize) -> [Expr<'a>; 2] {
        match (self.k, self.is_descending) {
            (None, false) => [x.sort(axis), x.argsort(axis)],
            (None, true) => [x.sort_descending(axis), x.argsort_descending(axis)],
            (Some(k), false) => x.bottom_k(axis, k),
            (Some(k), true) => x.top_k(axis, k),
        }
    }

    /// The bits of the values, and the indices, for consecutive rows.
    pub fn expected<T: Sample>(self, rows: &[T]) -> (Vec<u64>, Vec<i64>) {
        let first_of = |row: &[T]| {
            let mut pairs = Vec::from_iter(row.iter().copied().zip(0..));
            pairs.sort_by(
                |(a, _), (b, _)| if self.is_descending { b.compare(a) } else { a.compare(b) },
            );
            pairs.into_iter().take(self.k.unwrap_or(self.len))
        };
        rows.chunks(self.len).flat_map(first_of).map(|(value, index)| (value.word(), index)).unzip()
    }

    /// Draws rows, each of its own kind of keys, and holds one result or both to the reference.
    pub fn check<T: Sample>(self, rng: &mut Rng, rows: usize, device: &Device) -> Outcome {
        let keys = Vec::from_iter((0..rows).map(|_| Keys::any(rng)));
        self.check_with::<T>(rng, &keys, device)
    }

    pub fn check_with<T: Sample>(self, rng: &mut Rng, keys: &[Keys], device: &Device) -> Outcome {
        let data = Vec::from_iter(keys.iter().flat_map(|keys| keys.draw::<T>(rng, self.len)));
        let x = Tensor::from_slice(&data, [keys.len(), self.len], device)?;
        let ([values, indices], expected) = (self.of(&Expr::from(&x), 1), self.expected(&data));
        let [values, indices] = match rng.u8(..4) {
            0 => [Some(values.eval()?), None],
            1 => [None, Some(indices.eval()?)],
            _ => eval_all([values, indices])?.map(Some),
        };
        let what = format!("{} rows of {}, {self:?}", keys.len(), T::DTYPE);
        if let Some(indices) = indices {
            assert_equal(&indices.to_vec::<i64>()?, &expected.1, &what);
        }
        if let Some(values) = values {
            assert_equal(&words::<T>(&values)?, &expected.0, &what);
        }
        Ok(())
    }
}

pub fn words<T: Sample>(tensor: &Tensor) -> Outcome<Vec<u64>> {
    Ok(tensor.to_vec::<T>()?.into_iter().map(T::word).collect())
}

#[track_caller]
pub fn assert_equal<T: PartialEq + Debug>(found: &[T], expected: &[T], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
        panic!("{what}: element {at} is {:x?}, not {:x?}", found[at], expected[at]);
    }
}
