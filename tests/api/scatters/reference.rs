//! Scatters and puts as plain loops.

use stridewise::{DType, Expr};

use crate::operations::value::{Value, range};

/// A row-major array.
#[derive(Clone)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub values: Vec<Value>,
}

/// The row-major position of `place` in `shape`, which broadcasts.
fn position(shape: &[usize], place: &[usize]) -> usize {
    let axes = shape.iter().zip(&place[place.len() - shape.len()..]);
    axes.fold(0, |at, (&size, &own)| at * size + if size == 1 { 0 } else { own })
}

/// How indices meet an axis of the targets' shape.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub axis: isize,
    /// Whether they name elements rather than slices.
    pub is_along: bool,
}

impl Form {
    fn axis_in(self, targets: &[usize]) -> usize {
        self.axis.rem_euclid(targets.len() as isize) as usize
    }

    /// The shape of what `indices` take from `targets`.
    pub fn shape_of_values(self, targets: &[usize], indices: &[usize]) -> Vec<usize> {
        let axis = self.axis_in(targets);
        let own = if self.is_along { &indices[axis..=axis] } else { indices };
        [&targets[..axis], own, &targets[axis + 1..]].concat()
    }

    /// Each value in order, with the row-major position of its target.
    fn writes(self, targets: &[usize], indices: &Array, values: &Array) -> Vec<(usize, Value)> {
        let (axis, shape) = (self.axis_in(targets), self.shape_of_values(targets, &indices.shape));
        let (end, mut place) = (axis + shape.len() + 1 - targets.len(), vec![0; shape.len()]);
        let write = |mut rest: usize| {
            for (own, size) in place.iter_mut().zip(&shape).rev() {
                (*own, rest) = (rest % size, rest / size);
            }
            let own = if self.is_along { &place } else { &place[axis..end] };
            let index = indices.values[position(&indices.shape, own)].int();
            let target = [
                &place[..axis],
                &[index.rem_euclid(targets[axis] as i128) as usize],
                &place[end..],
            ];
            (position(targets, &target.concat()), values.values[position(&values.shape, &place)])
        };
        (0..shape.iter().product()).map(write).collect()
    }

    pub fn put<'a>(self, target: Expr<'a>, indices: Expr<'a>, values: Expr<'a>) -> Expr<'a> {
        match self.is_along {
            true => target.put_along_axis(self.axis, indices, values),
            false => target.put(self.axis, indices, values),
        }
    }

    pub fn after_put(self, target: &Array, indices: &Array, values: &Array) -> Array {
        let mut result = target.clone();
        for (at, value) in self.writes(&target.shape, indices, values) {
            result.values[at] = value;
        }
        result
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Sum,
    Mean,
    Min,
    Max,
}

impl Rule {
    pub const ALL: [Self; 4] = [Self::Sum, Self::Mean, Self::Min, Self::Max];

    pub fn of<'a>(
        self,
        form: Form,
        values: Expr<'a>,
        indices: Expr<'a>,
        targets: &[usize],
    ) -> Expr<'a> {
        let (axis, size) = (form.axis, targets[form.axis_in(targets)]);
        match (self, form.is_along) {
            (Self::Sum, false) => values.scatter_sum(axis, indices, size),
            (Self::Mean, false) => values.scatter_mean(axis, indices, size),
            (Self::Min, false) => values.scatter_min(axis, indices, size),
            (Self::Max, false) => values.scatter_max(axis, indices, size),
            (Self::Sum, true) => values.scatter_sum_along_axis(axis, indices, size),
            (Self::Mean, true) => values.scatter_mean_along_axis(axis, indices, size),
            (Self::Min, true) => values.scatter_min_along_axis(axis, indices, size),
            (Self::Max, true) => values.scatter_max_along_axis(axis, indices, size),
        }
    }

    pub fn expected(self, form: Form, values: &Array, indices: &Array, targets: &[usize]) -> Array {
        let mut runs = vec![Vec::new(); targets.iter().product()];
        for (at, value) in form.writes(targets, indices, values) {
            runs[at].push(value);
        }
        let dtype = match (self, values.dtype) {
            (Self::Min | Self::Max, dtype) => dtype,
            (_, dtype) if dtype.is_float() => dtype,
            (Self::Mean, _) => DType::F32,
            (_, dtype) if dtype.is_signed() || dtype == DType::Bool => DType::I64,
            _ => DType::U64,
        };
        let values = runs.iter().map(|run| self.of_run(run, values.dtype).cast(dtype)).collect();
        Array { dtype, shape: targets.to_vec(), values }
    }

    fn of_run(self, run: &[Value], dtype: DType) -> Value {
        let is_wide = dtype == DType::F64 || dtype.is_integer() && dtype.size() >= 4;
        let rounded = |x: f64| if is_wide { x } else { x as f32 as f64 };
        let sum_at = |scale: f64| {
            let mut terms = Vec::from_iter(run.iter().map(|x| rounded(x.float() * scale)));
            while terms.len() > 1 {
                terms = terms.chunks(2).map(|pair| rounded(pair.iter().sum())).collect();
            }
            terms.first().copied().unwrap_or(0.0)
        };
        let (integers, floats) = (run.iter().map(|x| x.int()), run.iter().map(|x| x.float()));
        match (self, dtype.is_float()) {
            (Self::Sum, true) => Value::Float(sum_at(1.0)),
            (Self::Sum, false) => Value::Int(integers.sum()),
            (Self::Mean, _) => {
                let scale = if sum_at(1.0).is_finite() { 1.0 } else { 0.5f64.powi(32) };
                Value::Float(rounded(sum_at(scale) / (run.len() as f64 * scale)))
            }
            (_, true) if floats.clone().any(f64::is_nan) => Value::Float(f64::NAN),
            (Self::Min, true) => {
                Value::Float(floats.min_by(f64::total_cmp).unwrap_or(f64::INFINITY))
            }
            (Self::Max, true) => {
                Value::Float(floats.max_by(f64::total_cmp).unwrap_or(-f64::INFINITY))
            }
            (Self::Min, false) => Value::Int(integers.min().unwrap_or(range(dtype).1)),
            (Self::Max, false) => Value::Int(integers.max().unwrap_or(range(dtype).0)),
        }
    }
}
