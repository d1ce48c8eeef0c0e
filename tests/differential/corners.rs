//! Scans, sorts and scatters of every dtype on empty and tiny shapes, which the graphs never draw. Each way
//! to run one gives what the CPU's `eval` does: the same values, or the same kind of error.

use stridewise::DType::{self, F32, F64, I64};
use stridewise::{Device, ErrorKind, Expr, Fill, Generator, Program, Result, Side, Tensor};

use crate::operations::value::{Value, values};
use crate::support::Outcome;

/// Of values, an axis, an index for each slice along it, and an index for each element.
type Formula = for<'a> fn(&Expr<'a>, isize, &Expr<'a>, &Expr<'a>) -> Expr<'a>;

macro_rules! formulas {
    (|$x:ident, $axis:ident, $slices:ident, $elements:ident| $($formula:expr;)*) => {
        &[$((stringify!($formula), #[allow(unused_variables)] |$x, $axis, $slices, $elements| $formula)),*]
    };
}

const FORMULAS: &[(&str, Formula)] = formulas! { |x, axis, slices, elements|
    x.cumsum(axis);
    x.cumprod(axis);
    x.cummax(axis);
    x.cummin(axis);
    x.logcumsumexp(axis);
    x.categorical(axis, Generator::new(1).next_key());
    x.sort(axis);
    x.argsort_descending(axis);
    x.top_k(axis, 0)[0].clone();
    x.top_k(axis, 1)[0].clone();
    x.bottom_k(axis, 2)[1].clone();
    x.median(axis);
    x.quantile(.., 0.3);
    x.sort(-1).searchsorted(x, Side::Right);
    x.take(axis, slices);
    x.take_along_axis(axis, elements);
    (x.take(axis, slices) + Fill::range(0, 1).expr([3], F32)).take_along_axis(axis, elements);
    x.scatter_sum(axis, slices, 0);
    x.scatter_sum(axis, slices, 2);
    x.scatter_mean(axis, slices, 2);
    x.scatter_max(axis, slices, 2);
    x.scatter_sum_along_axis(axis, elements, 2);
    x.scatter_mean_along_axis(axis, elements, 1);
    x.scatter_min_along_axis(axis, elements, 2);
    x.put(axis, slices, x.flip(axis));
    x.put(axis, -1, true);
    x.put_along_axis(axis, elements, x);
    x.bincount(4);
    x.histogram(Fill::range(0, 1).expr([3], F32));
};

const SHAPES: [&[usize]; 9] =
    [&[], &[0], &[1], &[3], &[0, 3], &[3, 0], &[1, 1], &[2, 1, 3], &[2, 0, 1]];

type Found = Result<(Vec<usize>, DType, Vec<Value>), ErrorKind>;

fn found(result: Result<Tensor>) -> Found {
    let read = |tensor: Tensor| Ok((tensor.shape().to_vec(), tensor.dtype(), values(&tensor)?));
    result.and_then(read).map_err(|error| error.kind())
}

/// The formula, or its derivative of this order.
fn derived<'a>(formula: Formula, order: usize, axis: isize, [x, a, b]: [Expr<'a>; 3]) -> Expr<'a> {
    (0..order).fold(formula(&x, axis, &a, &b), |value, _| {
        let [gradient] = (value.square().sum(..) + x.sum(..)).gradients([&x]);
        gradient
    })
}

fn operands(shape: &[usize], axis: isize, dtype: DType, device: &Device) -> Result<[Tensor; 3]> {
    let count = |shape: &[usize]| Fill::range(1, 1).expr(shape, I64);
    let len = shape.get(axis.rem_euclid(shape.len().max(1) as isize) as usize).unwrap_or(&1);
    Ok([
        (count(shape) * 3 % 4).cast(dtype).eval_on(device)?,
        (count(&[*len]) % 2 - 1).eval_on(device)?,
        (count(shape) % 2 - 1).eval_on(device)?,
    ])
}

pub fn check(number: u64, device: &Device) -> Outcome {
    let (name, formula) = FORMULAS[number as usize % FORMULAS.len()];
    let rng = &mut fastrand::Rng::with_seed(number);
    let (shape, axis) = (rng.choice(SHAPES).unwrap(), rng.isize(-1..=0));
    let order = rng.usize(..5).saturating_sub(2);
    let dtype = *rng.choice(if order == 0 { DType::ALL } else { &[DType::BF16, F64] }).unwrap();
    let case = format!("case {number}: {name} of {dtype} {shape:?}, axis {axis}, order {order}");
    let on_cpu = operands(shape, axis, dtype, &Device::cpu())?;
    let value = derived(formula, order, axis, on_cpu.each_ref().map(Expr::from));
    let expected = found(value.eval());
    if let Ok((shape, dtype, _)) = &expected {
        assert_eq!((value.shape()?, value.dtype()?), (&shape[..], *dtype), "{case}");
    }

    let mut own = operands(shape, axis, dtype, device)?;
    let eager = derived(formula, order, axis, own.each_ref().map(Expr::from)).eval();
    assert_eq!(found(eager), expected, "{case}");
    let Ok((result_shape, result_dtype, _)) = &expected else { return Ok(()) };

    let mut output = Tensor::zeros(result_shape, *result_dtype, device)?;
    let program = Program::new(|slots| {
        [derived(formula, order, axis, [dtype, I64, I64].map(|dtype| slots.input(dtype)))]
    });
    let inputs = own.each_ref().map(Tensor::view);
    let run = program.and_then(|program| program.run(&inputs, &[], &mut [output.view_mut()]));
    assert_eq!(found(run.map(|()| output)), expected, "{case}, in a program");

    if (&result_shape[..], *result_dtype) == (shape, dtype) {
        let [x, slices, elements] = &mut own;
        let run = x
            .update(|x| derived(formula, order, axis, [x, (&*slices).into(), (&*elements).into()]));
        assert_eq!(found(run.and_then(|()| x.try_clone())), expected, "{case}, in an update");
    }
    Ok(())
}
