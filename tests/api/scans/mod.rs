//! Scans, and draws from logits.

mod categorical;
mod edges;
mod fusion;
mod gradients;
mod large;
mod order;

use stridewise::{Device, Element, Expr, Result, Tensor};

/// Scans a row in the documented order, written apart from the library's.
fn scan_row<T: Copy>(row: &mut [T], join: fn(T, T) -> T) {
    if row.len() > 1 {
        let (left, right) = row.split_at_mut(row.len().next_power_of_two() / 2);
        scan_row(left, join);
        scan_row(right, join);
        let total = left[left.len() - 1];
        right.iter_mut().for_each(|x| *x = join(total, *x));
    }
}

/// Row-major `values` of `shape`, scanned along `axis`.
fn scanned<T: Copy>(values: &[T], shape: &[usize], axis: usize, join: fn(T, T) -> T) -> Vec<T> {
    let (mut values, stride) = (values.to_vec(), shape[axis + 1..].iter().product());
    for plane in values.chunks_mut(shape[axis] * stride) {
        for first in 0..stride {
            let mut row = Vec::from_iter(plane[first..].iter().step_by(stride).copied());
            scan_row(&mut row, join);
            plane[first..].iter_mut().step_by(stride).zip(row).for_each(|(to, x)| *to = x);
        }
    }
    values
}

/// Values of many sizes, so that any other order rounds differently.
fn draw(rng: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| (rng.f32() - 0.5) * (1 << rng.u32(..6)) as f32).collect()
}

fn vector<T: Element>(values: &[T], device: &Device) -> Result<Tensor> {
    Tensor::from_slice(values, [values.len()], device)
}

fn read<T: Element>(expr: Expr<'_>) -> Result<Vec<T>> {
    expr.eval()?.to_vec()
}
