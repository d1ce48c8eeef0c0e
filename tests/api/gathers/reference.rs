//! Gathers as plain index arithmetic, and indices to try them on.

use fastrand::Rng;
use stridewise::{DType, Device, Expr, Result, Tensor};

use crate::operations::value::{Value, range, tensor, values};

/// A row-major array.
#[derive(Clone)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub values: Vec<Value>,
}

impl Array {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        Ok(Self { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), values: values(tensor)? })
    }

    pub fn on(&self, device: &Device) -> Result<Tensor> {
        tensor(&self.values, self.dtype, &Device::cpu())?.reshape(&self.shape)?.to_device(device)
    }

    /// An axis of size 1 is broadcast.
    fn at(&self, place: &[usize]) -> Value {
        let axes = self.shape.iter().zip(place);
        self.values[axes.fold(0, |at, (&size, &own)| at * size + if size == 1 { 0 } else { own })]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Gather {
    pub axis: isize,
    /// Whether it is `take_along_axis` rather than `take`.
    pub is_along: bool,
}

impl Gather {
    pub fn of<'a>(self, table: Expr<'a>, indices: Expr<'a>) -> Expr<'a> {
        match self.is_along {
            true => table.take_along_axis(self.axis, indices),
            false => table.take(self.axis, indices),
        }
    }

    pub fn expected(self, table: &Array, indices: &Array) -> Array {
        let (from, own) = (&table.shape, &indices.shape);
        let axis = self.axis.rem_euclid(from.len() as isize) as usize;
        let shape = if self.is_along {
            let size = |at: usize| if at == axis || from[at] == 1 { own[at] } else { from[at] };
            (0..from.len()).map(size).collect()
        } else {
            [&from[..axis], own, &from[axis + 1..]].concat()
        };
        let (size, end) = (from[axis] as i128, axis + if self.is_along { 1 } else { own.len() });
        let mut place = vec![0; shape.len()];
        let element = |mut rest: usize| {
            for (own, size) in place.iter_mut().zip(&shape).rev() {
                (*own, rest) = (rest % size, rest / size);
            }
            let index = indices.at(if self.is_along { &place } else { &place[axis..end] }).int();
            assert!((-size..size).contains(&index));
            table.at(&[&place[..axis], &[index.rem_euclid(size) as usize], &place[end..]].concat())
        };
        let values = (0..shape.iter().product()).map(element).collect();
        Array { dtype: table.dtype, shape, values }
    }
}

pub fn index_dtypes() -> Vec<DType> {
    DType::ARITHMETIC.iter().copied().filter(|dtype| dtype.is_integer()).collect()
}

/// All lie on an axis of `size`.
pub fn indices(rng: &mut Rng, dtype: DType, size: usize, len: usize) -> Vec<Value> {
    let ((least, greatest), size) = (range(dtype), size as i128);
    let (first, last) = (least.max(-size), greatest.min(size - 1));
    let index = |_| match rng.u8(..16) {
        0 => rng.choice([first, last]).unwrap(),
        1..4 => rng.i128(first..=0),
        _ => rng.i128(0..=last),
    };
    (0..len).map(index).map(Value::Int).collect()
}
