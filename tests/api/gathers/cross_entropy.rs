//! Cross-entropy against a plain loop in f64.

use fastrand::Rng;
use stridewise::{DType, Device, ErrorKind, Program, Tensor};

use super::reference::{Array, index_dtypes};
use crate::operations::value::{Value, format, range};
use crate::support::{Outcome, assert_refused};

on_every_device!(
    rows_of_every_length,
    labels_of_every_dtype,
    extreme_logits,
    labels_broadcast_and_logits_are_any_expression,
    in_a_program,
    bad_arguments,
);

fn loss(row: &[Value], label: i128, ignored: Option<i64>) -> f64 {
    if ignored.map(i128::from) == Some(label) {
        return 0.0;
    }
    let picked = row[label as usize];
    let mut sorted = Vec::from_iter(row.iter().map(|x| x.float()));
    sorted.sort_by(f64::total_cmp);
    let greatest = sorted.pop().unwrap();
    // Kahan's sum, so that the reference also serves for f64.
    let (rest, _) = sorted.iter().fold((0.0, 0.0), |(sum, lost): (f64, f64), x| {
        let term = (x - greatest).exp() - lost;
        (sum + term, sum + term - sum - term)
    });
    greatest - picked.float() + rest.ln_1p()
}

/// The logits' differences are below 8, so rounding one moves its exponential by up to 2 epsilons.
/// The exponentials, the sum and the logarithm get as much again. A half type rounds once more.
#[track_caller]
fn assert_losses(found: &Tensor, logits: &Array, labels: &Array, ignored: Option<i64>) -> Outcome {
    let (&classes, shape) = logits.shape.split_last().unwrap();
    let dtype = if logits.dtype.is_float() { logits.dtype } else { DType::F32 };
    assert_eq!((found.dtype(), found.shape()), (dtype, shape));
    let epsilon = 2f64.powi(1 - format(dtype).precision);
    let bound = if dtype.size() == 2 { 0.51 * epsilon } else { 4.0 * epsilon };
    let rows = logits.values.chunks(classes).zip(labels.values.iter().cycle());
    for (found, (row, label)) in Array::of(found)?.values.into_iter().zip(rows) {
        let (found, expected) = (found.float(), loss(row, label.int(), ignored));
        assert!(
            Value::Float(found) == Value::Float(expected)
                || expected.is_finite() && (found - expected).abs() <= bound * expected,
            "{dtype} {:?}, {} {label:?}, ignoring {ignored:?}: {found}, not {expected}",
            logits.shape,
            labels.dtype,
        );
    }
    Ok(())
}

fn check(logits: &Array, labels: &Array, ignored: Option<i64>, device: &Device) -> Outcome {
    let found = logits.on(device)?.cross_entropy(labels.on(device)?, ignored).eval()?;
    assert_losses(&found, logits, labels, ignored)
}

fn random_logits(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Array {
    let logit = |_| Value::Float(8.0 * rng.f64() - 4.0).cast(dtype);
    Array { dtype, shape: shape.to_vec(), values: (0..shape.iter().product()).map(logit).collect() }
}

fn random_labels(rng: &mut Rng, dtype: DType, shape: &[usize], classes: usize) -> Array {
    let label = |_| Value::Int(rng.i128(0..classes as i128));
    Array { dtype, shape: shape.to_vec(), values: (0..shape.iter().product()).map(label).collect() }
}

fn labels(values: &[i128]) -> Array {
    let values = Vec::from_iter(values.iter().copied().map(Value::Int));
    Array { dtype: DType::I64, shape: vec![values.len()], values }
}

fn rows_of_every_length(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    let others = [DType::F16, DType::BF16, DType::F64, DType::I8].into_iter().cycle();
    for (classes, other) in [1, 2, 10, 128, 1000, 4096, 50_257].into_iter().zip(others) {
        let size = classes as i128;
        let labels = labels(&[0, size - 1, rng.i128(0..size), -100, -100, size / 2, 0]);
        for dtype in [DType::F32, other] {
            check(&random_logits(rng, dtype, &[7, classes]), &labels, Some(-100), device)?;
        }
    }
    Ok(())
}

/// The ignored label need not fit their dtype.
fn labels_of_every_dtype(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    let logits = random_logits(rng, DType::F32, &[400, 5]);
    for dtype in index_dtypes() {
        let every = [Some(-1), None, Some(2), Some(255), Some(i64::MIN), Some(i64::MAX)];
        for &ignored in &every[..if device.is_cuda() { 1 } else { every.len() }] {
            let (mut labels, (least, greatest)) =
                (random_labels(rng, dtype, &[400], 5), range(dtype));
            if let Some(ignored) =
                ignored.map(i128::from).filter(|own| (least..=greatest).contains(own))
            {
                labels.values[7] = Value::Int(ignored);
            }
            check(&logits, &labels, ignored, device)?;
        }
    }
    Ok(())
}

fn extreme_logits(device: &Device) -> Outcome {
    use std::f64::consts::LN_2;
    const INF: f32 = f32::INFINITY;
    let cases = [
        ([1e8, 1e8], 1, LN_2),
        ([-3e38, -3e38], 0, LN_2),
        ([40.0, 0.0], 0, (-40f64).exp()),
        ([1e4, 0.0], 1, 1e4),
        ([0.0, -INF], 0, 0.0),
        ([0.0, -INF], 1, f64::INFINITY),
        ([-INF, -INF], 0, f64::NAN),
        ([INF, 0.0], 1, f64::NAN),
        ([0.0, f32::NAN], 0, f64::NAN),
        ([-INF, -INF], -100, 0.0),
        ([f32::NAN, INF], -100, 0.0),
    ];
    let logits =
        Tensor::from_slice(cases.map(|case| case.0).as_flattened(), [cases.len(), 2], device)?;
    let labels = Tensor::from_slice(&cases.map(|case| case.1), [cases.len()], device)?;
    let found = logits.cross_entropy(&labels, Some(-100)).eval()?.to_vec::<f32>()?;
    for (found, (row, label, expected)) in found.into_iter().zip(cases) {
        let expected = expected as f32;
        assert!(
            found.is_nan() && expected.is_nan()
                || approx::ulps_eq!(found, expected, epsilon = 0.0, max_ulps = 2),
            "{row:?} with label {label} gives {found}, not {expected}"
        );
    }
    Ok(())
}

fn labels_broadcast_and_logits_are_any_expression(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    let logits = random_logits(rng, DType::F32, &[6, 6, 6]);
    let turned = (-logits.on(device)?.permute([2, 0, 1])?).eval_row_major()?;
    for shape in [&[][..], &[6], &[6, 6]] {
        let labels = random_labels(rng, DType::U8, shape, 6);
        let found = (-turned.permute([1, 2, 0])?).cross_entropy(labels.on(device)?, None).eval()?;
        assert_losses(&found, &logits, &labels, None)?;
    }
    let row = random_logits(rng, DType::F32, &[9]);
    assert_losses(&row.on(device)?.cross_entropy(4, None).eval()?, &row, &labels(&[4]), None)
}

fn in_a_program(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    let program = Program::new(|slots| {
        [slots.input(DType::F32).cross_entropy(slots.input(DType::I32), Some(0))]
    })?;
    for [rows, classes] in [[40, 7], [7, 7], [3, 40_000]] {
        let logits = random_logits(rng, DType::F32, &[rows, classes]);
        let labels = random_labels(rng, DType::I32, &[rows], classes);
        let (x, y) = (logits.on(device)?, labels.on(device)?);
        let mut found = Tensor::zeros([rows], DType::F32, device)?;
        program.run(&[x.view(), y.view()], &[], &mut [found.view_mut()])?;
        assert_losses(&found, &logits, &labels, Some(0))?;
    }
    Ok(())
}

fn bad_arguments(device: &Device) -> Outcome {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(shape, dtype, device);
    let x = zeros(&[3, 4], DType::F32)?;
    for (shape, dtype, kind, cause) in [
        (&[3][..], DType::F32, ErrorKind::DType, "integers, not f32"),
        (&[3], DType::Bool, ErrorKind::DType, "integers, not bool"),
        (&[4], DType::I64, ErrorKind::Shape, "[4]"),
        (&[3, 1], DType::I64, ErrorKind::Shape, "[3, 1]"),
    ] {
        let result = x.cross_entropy(zeros(shape, dtype)?, None).eval();
        assert_refused(result, kind, &["cross_entropy", cause]);
    }
    let result = zeros(&[], DType::F32)?.cross_entropy(0, None).eval();
    assert_refused(result, ErrorKind::Shape, &["cross_entropy", "no axis"]);

    assert_eq!(zeros(&[0, 4], DType::F32)?.cross_entropy(0, None).eval()?.shape(), [0]);
    let labels = labels(&[-1, -1]).on(device)?;
    let found = zeros(&[2, 0], DType::F32)?.cross_entropy(labels, Some(-1)).eval()?;
    assert_eq!(format!("{:?}", found.to_vec::<f32>()?), "[0.0, 0.0]");
    Ok(())
}
