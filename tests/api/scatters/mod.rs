//! Scatters, puts, and what is made of them.

mod counts;
mod large;
mod masks;
mod puts;
mod reducing;
mod reference;
mod refusals;
mod threads;

use fastrand::Rng;
use stridewise::{DType, Device, Expr, Result, Tensor, View, ViewMut};

use crate::operations::inputs::random;
use crate::operations::value::{Value, assert_same, range, tensor, values};
use crate::support::Outcome;
use reference::Array;

impl Array {
    fn drawn(dtype: DType, shape: &[usize], draw: impl FnMut(usize) -> Value) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
            values: (0..shape.iter().product()).map(draw).collect(),
        }
    }

    /// Any values of the dtype, with its infinities and NaNs.
    fn wild(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Self {
        Self::drawn(dtype, shape, |_| random(rng, dtype))
    }

    /// Floats of several sizes, whose sum has other bits in any other order.
    fn noise(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Self {
        Self::drawn(dtype, shape, |_| {
            Value::Float((rng.f64() - 0.5) * f64::from(1 << rng.u8(..6))).cast(dtype)
        })
    }

    /// Indices on an axis of `size`, negative ones among them.
    fn indices(rng: &mut Rng, dtype: DType, shape: &[usize], size: usize) -> Self {
        let ((least, greatest), size) = (range(dtype), size as i128);
        Self::drawn(dtype, shape, |_| {
            Value::Int(rng.i128(least.max(-size)..=greatest.min(size - 1)))
        })
    }

    fn of_targets(targets: &[usize]) -> Self {
        Self::drawn(DType::I64, &[targets.len()], |at| Value::Int(targets[at] as i128))
    }

    fn on(&self, device: &Device) -> Result<Tensor> {
        tensor(&self.values, self.dtype, &Device::cpu())?.reshape(&self.shape)?.to_device(device)
    }

    fn laid_out(&self, device: &Device, layout: usize) -> Result<LaidOut> {
        let memory = Tensor::zeros([2 * self.values.len() + 1], self.dtype, device)?;
        let mut own = LaidOut { memory, shape: self.shape.clone(), layout: layout % 4 };
        own.view_mut()?.assign(self.on(device)?)?;
        Ok(own)
    }
}

/// An array that is row-major, off a vector's boundary, with its axes in the opposite order, or backwards
/// with gaps.
struct LaidOut {
    memory: Tensor,
    shape: Vec<usize>,
    layout: usize,
}

macro_rules! view {
    ($own:ident.$view:ident) => {{
        let (flat, shape) = ($own.memory.$view(), &$own.shape);
        let (len, axes) = (shape.iter().product::<usize>(), Vec::from_iter((0..shape.len()).rev()));
        match $own.layout {
            start @ (0 | 1) => flat.slice(0, start..start + len)?.reshape(shape),
            2 => flat
                .slice(0, ..len)?
                .reshape(Vec::from_iter(shape.iter().rev().copied()))?
                .permute(axes),
            _ => flat.slice_step(0, 1.., -2)?.reshape(shape),
        }
    }};
}

impl LaidOut {
    fn view(&self) -> Result<View<'_>> {
        view!(self.view)
    }

    fn view_mut(&mut self) -> Result<ViewMut<'_>> {
        view!(self.view_mut)
    }

    fn read(&self) -> Result<Tensor> {
        self.view()?.to_device(&Device::cpu())
    }
}

#[track_caller]
fn assert_holds(found: &Tensor, expected: &Array, what: &str) -> Outcome {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype, &expected.shape[..]), "{what}");
    assert_same(&values(found)?, &expected.values, |at| format!("{what}: element {at}"));
    Ok(())
}

#[track_caller]
fn assert_gives(expr: Expr<'_>, expected: &Array, what: &str) -> Outcome {
    assert_holds(&expr.eval()?, expected, what)
}

fn index_dtypes() -> impl Iterator<Item = DType> + Clone {
    DType::ARITHMETIC.iter().copied().filter(|dtype| dtype.is_integer())
}

/// `len` of `size` targets: spread evenly, half of them one, all of them one, or ascending.
fn spread(rng: &mut Rng, how: usize, len: usize, size: usize) -> Vec<usize> {
    let frequent = rng.usize(..size);
    let target = |at| match how % 4 {
        0 => rng.usize(..size),
        1 if rng.bool() => rng.usize(..size),
        1 | 2 => frequent,
        _ => at * size / len,
    };
    (0..len).map(target).collect()
}
