//! Draws scans, sorts and scatters.

use stridewise::DType::{Bool, F16, F32, I8, I16, I32, I64, U8, U64};
use stridewise::{Axes, DType, Expr, Fill, Generator, Side};

use super::{Build, Graph, Source, Step, len_of, with};

/// Of an operand, an axis and a count.
type Method = for<'a> fn(&Expr<'a>, usize, usize) -> Expr<'a>;

/// Of values, an axis, indices and the number of targets.
type Scatter = for<'a> fn(&Expr<'a>, usize, Expr<'a>, usize) -> Expr<'a>;

/// Each formula with its text.
macro_rules! named {
    ($type:ty: $($formula:expr),* $(,)?) => { [$((stringify!($formula), $formula as $type)),*] };
}

/// Indices from `-size` to `size`, of which many repeat.
fn indices<'a>(x: &Expr<'a>, size: usize) -> Expr<'a> {
    (x * 4096).cast(I64) * 7919 % (2 * size) - size
}

/// Values of the order of 1, in which a target that no index names leaves no NaN or infinity.
fn tamed<'a>(x: Expr<'a>, size: usize, dtype: DType) -> Expr<'a> {
    let x = x.cast(dtype);
    x.isfinite().select(&x / size, 0.5)
}

impl Graph {
    /// A dtype for a step to work in.
    fn inner_dtype(&mut self) -> DType {
        let other = self.rng.choice([Bool, I8, U8, I16, I32, I64, U64, F16, F32]).unwrap();
        if self.is_smooth || self.rng.bool() { self.dtype } else { other }
    }

    /// In a smooth graph, values whose order along `axis` no input can change, so that they never tie.
    fn untied(&mut self, from: usize, shape: &[usize], axis: usize) -> usize {
        if !self.is_smooth {
            return from;
        }
        let (args, size) = ([from, self.decider(shape.to_vec())], shape[axis]);
        step!(self, args, shape, [axis], |x| (x[1].argsort(axis) + x[0].tanh() * 0.4) / size)
    }

    pub(super) fn scan(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let scans = named![Method:
            |x, axis, _| x.cumsum(axis),
            |x, axis, _| x.flip(axis).cumsum(axis).flip(axis),
            |x, axis, size| (x.tanh() / size + 1).cumprod(axis),
            |x, axis, _| x.logcumsumexp(axis),
            |x, axis, _| x.cummax(axis),
            |x, axis, _| x.cummin(axis),
        ];
        let (name, scan) = self.rng.choice(scans).unwrap();
        let from = if name.contains("cumm") { self.untied(from, &shape, axis) } else { from };
        let (size, dtype, inner) = (shape[axis], self.dtype, self.inner_dtype());
        step!(self, [from], shape, [name, axis, inner], |x| {
            tamed(scan(&(&x[0] * 2).cast(inner), axis, size), size, dtype)
        })
    }

    pub(super) fn sort(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let (size, dtype, inner) = (shape[axis], self.dtype, self.inner_dtype());
        let few = self.rng.choice([size, size.min(8), size.min(300)]).unwrap();
        let k = self.rng.usize(1..=few);
        let whole = named![Method:
            |x, axis, _| x.sort(axis),
            |x, axis, _| x.sort_descending(axis),
            |x, axis, _| x.argsort_descending(axis),
            |x, axis, _| x.take_along_axis(axis, x.argsort(axis)) * x.sort(axis),
        ];
        let first = named![Method:
            |x, axis, k| x.top_k(axis, k)[0].clone(),
            |x, axis, k| x.bottom_k(axis, k)[1].clone(),
            |x, axis, k| x.top_k(axis, k).into_iter().reduce(|a, b| a * b.cast(F32)).unwrap(),
        ];
        let one = named![Method:
            |x, axis, _| x.median(Axes::keep(axis)),
            |x, axis, k| x.quantile(Axes::keep(axis), 0.9 / k as f64),
        ];
        let (sorts, len) = self.rng.choice([(&whole[..], size), (&first, k), (&one, 1)]).unwrap();
        let (name, sort) = *self.rng.choice(sorts).unwrap();
        let from = self.untied(from, &shape, axis);
        step!(self, [from], with(&shape, axis, len), [name, axis, k, inner], |x| {
            tamed(sort(&(&x[0] * 4).cast(inner), axis, k), size, dtype)
        })
    }

    pub(super) fn scatter(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let of_slices = named![Scatter:
            |x, axis, at, size| x.scatter_sum(axis, at, size),
            |x, axis, at, size| x.scatter_mean(axis, at, size),
            |x, axis, at, size| x.scatter_min(axis, at, size),
            |x, axis, at, size| x.scatter_max(axis, at, size),
        ];
        let of_elements = named![Scatter:
            |x, axis, at, size| x.scatter_sum_along_axis(axis, at, size),
            |x, axis, at, size| x.scatter_mean_along_axis(axis, at, size),
            |x, axis, at, size| x.scatter_min_along_axis(axis, at, size),
            |x, axis, at, size| x.scatter_max_along_axis(axis, at, size),
        ];
        let count = shape[axis];
        let (scatters, own) = match self.rng.bool() {
            true => (of_slices, vec![count]),
            false => (of_elements, self.partly_broadcast(&shape, axis)),
        };
        let (name, scatter) = self.rng.choice(scatters).unwrap();
        let most = self.rng.choice([count.min(4), count, count + count / 4 + 1]).unwrap();
        let (size, dtype, inner) = (self.rng.usize(1..=most), self.dtype, self.inner_dtype());
        let is_extreme = name.contains("_min") || name.contains("_max");
        let from = if is_extreme { self.untied(from, &shape, axis) } else { from };
        let args = [from, self.decider(own)];
        step!(self, args, with(&shape, axis, size), [name, axis, inner], |x| {
            let found = scatter(&(&x[0] * 2).cast(inner), axis, indices(&x[1], size), size);
            tamed(found, count.div_ceil(size), dtype)
        })
    }

    /// `shape`, perhaps with size 1 on an axis other than `kept`.
    fn partly_broadcast(&mut self, shape: &[usize], kept: usize) -> Vec<usize> {
        match self.rng.usize(..2 * shape.len()) {
            axis if axis != kept && axis < shape.len() => with(shape, axis, 1),
            _ => shape.to_vec(),
        }
    }

    /// Writes the elements of `from` into some of those of `target`.
    pub(super) fn put(&mut self, target: usize, from: usize) -> usize {
        let shape = self.steps[target].shape.clone();
        let axis = self.rng.usize(..shape.len());
        let (size, count) = (shape[axis], self.rng.usize(1..=shape[axis] + 1));
        let written = with(&shape, axis, count);
        let [own, of_values] =
            [axis, shape.len()].map(|kept| self.partly_broadcast(&written, kept));
        let values = self.fitted(from, &of_values);
        if self.rng.bool() {
            let args = [target, self.decider(vec![count]), values];
            return step!(self, args, shape, [axis], |x| x[0].put(
                axis,
                indices(&x[1], size),
                &x[2]
            ));
        }
        let args = [target, self.decider(own), values];
        step!(self, args, shape, [axis], |x| x[0].put_along_axis(axis, indices(&x[1], size), &x[2]))
    }

    /// Steps that give integers, and so have no gradient.
    pub(super) fn count(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let (len, dtype) = (len_of(&shape), self.dtype);
        let (size, key) = (self.rng.usize(1..=len), Generator::new(self.rng.u64(..)).next_key());
        match self.rng.u8(..4) {
            0 => step!(self, [from], [size], [], |x| {
                tamed((indices(&x[0], size) % size).bincount(size), len.div_ceil(size), dtype)
            }),
            1 => step!(self, [from], [size], [], |x| {
                let edges = Fill::range(-1.0, 2.0 / size as f64).expr([size + 1], dtype);
                tamed(x[0].histogram(edges), len.div_ceil(size), dtype)
            }),
            2 => step!(self, [from], with(&shape, axis, 1), [axis], |x| {
                tamed(tamed(x[0].clone(), 1, dtype).categorical(axis, key), 4, dtype)
                    .unsqueeze(axis)
            }),
            _ => {
                let side = self.rng.choice([Side::Left, Side::Right]).unwrap();
                let args = [self.partner(vec![size]), from];
                step!(self, args, shape, [side], |x| {
                    tamed(x[0].sort(0).searchsorted(&x[1], side), size, dtype)
                })
            }
        }
    }
}
