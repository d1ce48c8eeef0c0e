//! NaN, infinities, ties, and tensors without elements.

use stridewise::{Axes, DType, Device, ErrorKind, Expr, Tensor};

use super::reference::result_dtype;
use super::table::Reduction::{self, *};
use crate::operations::value::{Value, assert_same, tensor, values};
use crate::support::{Outcome, assert_refused};

on_every_device!(
    nan_and_infinities_count_wherever_they_are,
    the_first_of_a_tie_is_first_by_index_and_not_in_memory,
    an_empty_axis_gives_the_identity_or_an_error,
    no_rows_give_no_results,
    a_correction_lessens_the_divisor_down_to_zero,
);

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn nan_and_infinities_count_wherever_they_are(device: &Device) -> Outcome {
    // Each row is a filler, an element a third of the way along, and the last one.
    const ROWS: [[f64; 3]; 6] = [
        [1.0, NAN, NAN],
        [1.0, INF, NAN],
        [1.0, INF, INF],
        [1.0, INF, -INF],
        [-INF, -INF, -INF],
        [-INF, 2.0, -INF],
    ];
    let is_cpu = *device == Device::cpu();
    let dtypes = DType::ARITHMETIC
        .iter()
        .filter(|&&dtype| dtype == DType::F32 || dtype.is_float() && is_cpu);
    let forms = [(5, 1), (32_769, 1), (5, 0), (301, 1), (301, 0), (32_769, 0)];
    let forms = &forms[..if is_cpu {
        6
    } else if device.is_cuda() {
        2
    } else {
        5
    }];
    for (&dtype, &(len, axis)) in
        dtypes.flat_map(|dtype| forms.iter().map(move |form| (dtype, form)))
    {
        let element = |at: usize| {
            let (row, place) = if axis == 1 { (at / len, at % len) } else { (at % 6, at / 6) };
            Value::Float(
                ROWS[row][usize::from(place == len / 3) + 2 * usize::from(place == len - 1)],
            )
        };
        let x = tensor(&Vec::from_iter((0..6 * len).map(element)), dtype, device)?;
        let x = x.reshape(if axis == 1 { [6, len] } else { [len, 6] })?;
        let (third, last) = ((len / 3) as f64, (len - 1) as f64);
        // Of a result with the shape of `x`, this has the first element in each row.
        for (reduction, expected) in [
            (Sum, [NAN, NAN, INF, NAN, -INF, -INF]),
            (Prod, [NAN, NAN, INF, -INF, -INF, INF]),
            (Mean, [NAN, NAN, INF, NAN, -INF, -INF]),
            (Var, [NAN; 6]),
            (Min, [NAN, NAN, 1.0, -INF, -INF, -INF]),
            (Max, [NAN, NAN, INF, INF, -INF, 2.0]),
            (Argmin, [third, last, 0.0, last, 0.0, 0.0]),
            (Argmax, [third, last, third, third, 0.0, third]),
            (All, [1.0; 6]),
            (Logsumexp, [NAN, NAN, INF, INF, -INF, 2.0]),
            (Norm, [NAN, NAN, INF, INF, INF, INF]),
            (Softmax, [NAN, NAN, NAN, NAN, NAN, 0.0]),
            (LogSoftmax, [NAN, NAN, NAN, NAN, NAN, -INF]),
            (LayerNorm, [NAN; 6]),
            (RmsNorm, [NAN, NAN, 0.0, 0.0, NAN, NAN]),
        ] {
            let result =
                reduction.of(x.clone(), Axes::keep(axis)).eval()?.to_device(&Device::cpu())?;
            let firsts = result.index(axis, 0)?.cast(DType::F64).eval()?;
            assert_same(&values(&firsts)?, &expected.map(Value::Float), |row| {
                format!("{reduction:?} of {len} {dtype} like {:?} on axis {axis}", ROWS[row])
            });
        }
    }
    Ok(())
}

fn the_first_of_a_tie_is_first_by_index_and_not_in_memory(device: &Device) -> Outcome {
    for side in [4, 200] {
        let mut elements = vec![0f32; side * side];
        (elements[2], elements[side], elements[side * side - 1]) = (1.0, 1.0, 1.0);
        let x = Tensor::from_slice(&elements, [side, side], device)?;
        for (view, first) in [
            (x.view(), 2),
            (x.permute([1, 0])?, 1),
            (x.slice_step(0, .., -1)?, side - 1),
            (x.slice_step(1, .., -1)?, side - 3),
        ] {
            for index in [view.argmax(..), (-view.cast(DType::I8)).argmin([1, 0])] {
                assert_eq!(index.eval()?.to_vec::<i64>()?, [first as i64], "{:?}", view.strides());
            }
        }
    }
    let zeros = Tensor::from_slice(&[-0f32, 0.0, 0.0, -0.0], [2, 2], device)?;
    for index in [zeros.argmax(1), zeros.argmin(1)] {
        assert_eq!(index.eval()?.to_vec::<i64>()?, [0, 0]);
    }
    Ok(())
}

fn an_empty_axis_gives_the_identity_or_an_error(device: &Device) -> Outcome {
    for &dtype in DType::ARITHMETIC {
        let x = Tensor::zeros([2, 0, 3], dtype, device)?;
        for &reduction in Reduction::ALL {
            let result = reduction.of(&x, [1, 2]).eval();
            let (value, shape): (f64, &[usize]) = match reduction {
                Min | Max | Argmin | Argmax => {
                    assert_refused(result, ErrorKind::Shape, &["empty", "[2, 0, 3]"]);
                    continue;
                }
                Sum | Any | CountNonzero | Norm => (0.0, &[2]),
                Prod | All => (1.0, &[2]),
                Mean | Var | SampleVar | Std | SampleStd => (NAN, &[2]),
                Logsumexp => (-INF, &[2]),
                Softmax | LogSoftmax | LayerNorm | RmsNorm => (NAN, x.shape()),
            };
            let (result, wanted) = (result?, result_dtype(reduction, dtype));
            let expected = vec![Value::Float(value).cast(wanted); shape.iter().product()];
            let found = (result.dtype(), result.shape(), values(&result)?);
            assert_eq!(found, (wanted, shape, expected), "{reduction:?} of {dtype}");
        }
    }
    Ok(())
}

fn no_rows_give_no_results(device: &Device) -> Outcome {
    let x = Tensor::zeros([2, 0, 3], DType::F32, device)?;
    for &reduction in Reduction::ALL {
        let shape: &[usize] = if reduction.keeps_shape() { x.shape() } else { &[2, 0] };
        assert_eq!(reduction.of(&x, -1).eval()?.shape(), shape, "{reduction:?}");
    }
    assert_eq!(x.max(2).sum(1).eval()?.to_vec::<f32>()?, [0.0; 2]);
    assert_eq!(x.sum_to([1, 3]).eval()?.to_vec::<f32>()?, [0.0; 3]);
    Ok(())
}

fn a_correction_lessens_the_divisor_down_to_zero(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[1.0, 3.0, 5.0], [3], device)?;
    for (correction, expected) in [(-1.0, 2.0), (2.5, 16.0), (3.0, INF), (4.0, INF)] {
        assert_eq!(x.var_corrected(0, correction).eval()?.to_vec::<f64>()?, [expected]);
    }
    Ok(())
}

#[test]
fn a_rust_scalar_is_reduced_as_the_tensor_that_it_would_be() -> Outcome {
    let cpu = Device::cpu();
    assert_eq!(Expr::from(2.5).sum(..).eval_on(&cpu)?.to_vec::<f32>()?, [2.5]);
    assert_eq!(Expr::from(true).sum(..).eval_on(&cpu)?.to_vec::<i64>()?, [1]);
    Ok(())
}
