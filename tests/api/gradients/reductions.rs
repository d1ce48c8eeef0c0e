//! Each reduction's and composition's rule, against differences of its values in f64.

use fastrand::Rng;
use stridewise::{Axes, DType, Device, Expr, Result, Tensor};

use super::{FLOATS, assert_near, differences, gradient, numbers, shaped};
use crate::operations::value::format;
use crate::reductions::table::Reduction;
use crate::support::Outcome;

const SHAPE: [usize; 3] = [2, 3, 4];

/// Distinct numbers that every float type holds.
fn samples(len: usize, seed: u64) -> Vec<f64> {
    let mut all = Vec::from_iter((-40..40).map(|i| f64::from(2 * i + 1) / 32.0));
    Rng::with_seed(seed).shuffle(&mut all);
    all[..len].to_vec()
}

/// Checks the first derivatives in every float type and the second in f64, under random weights.
fn check(name: &str, shape: &[usize], formula: impl Fn(&Tensor) -> Expr<'_>) -> Outcome {
    let (cpu, at) = (Device::cpu(), samples(shape.iter().product(), 1));
    let tensor = |at: &[f64]| shaped(at, shape, DType::F64, &cpu);
    let weighted = |value: Expr<'_>| -> Result<f64> {
        let value = numbers(value.eval_row_major()?.into())?;
        Ok(value.iter().zip(samples(value.len(), 2)).map(|(x, weight)| x * weight).sum())
    };
    fn derived<'a>(value: Expr<'a>, x: &'a Tensor) -> Result<Expr<'a>> {
        let shape = value.shape()?;
        let weights = shaped(&samples(shape.iter().product(), 2), shape, x.dtype(), x.device())?;
        let [gradient] = value.gradients_from(weights, [x]);
        Ok(gradient)
    }

    let expected = differences(|at| weighted(formula(&tensor(at)?)), &at)?;
    for dtype in FLOATS {
        let x = shaped(&at, shape, dtype, &cpu)?;
        let found = derived(formula(&x), &x)?;
        assert_eq!((found.dtype()?, found.shape()?), (dtype, shape), "{name}");
        let ulps = if dtype == DType::F32 { 16.0 } else { 1.0 };
        let tolerance = (ulps * 2f64.powi(1 - format(dtype).precision)).max(1e-9);
        assert_near(&numbers(found)?, &expected, tolerance, (name, dtype));
    }

    let slopes = |at: &[f64]| tensor(at).and_then(|x| weighted(derived(formula(&x), &x)?));
    let (x, expected) = (tensor(&at)?, differences(slopes, &at)?);
    let found = numbers(derived(derived(formula(&x), &x)?, &x)?)?;
    // Beside this 1, a second derivative of zero has a tolerance too.
    let [found, expected] = [found, expected].map(|slopes| [&slopes[..], &[1.0]].concat());
    assert_near(&found, &expected, 1e-8, (name, "second"));
    Ok(())
}

#[test]
fn every_reduction_over_every_kind_of_axes() -> Outcome {
    let probe = Tensor::zeros(SHAPE, DType::F64, &Device::cpu())?;
    for &reduction in Reduction::ALL {
        for axes in [Axes::from(-1), Axes::keep(1), [2, 0].into(), (..).into()] {
            let name = format!("{reduction:?} over {axes:?}");
            if reduction.of(&probe, 0).dtype()?.is_float() {
                check(&name, &SHAPE, |x| reduction.of(x, axes.clone()))?;
            } else {
                let step = reduction.of(&probe, axes).cast(DType::F64);
                assert_eq!(numbers(gradient(step, &probe))?, [0.0; 24], "{name}");
            }
        }
    }
    Ok(())
}

#[test]
fn compositions_by_each_operand() -> Outcome {
    let other = |shape: &[usize]| {
        let numbers = samples(shape.iter().product(), 3);
        shaped(&numbers, shape, DType::F64, &Device::cpu()).map(Expr::from).unwrap()
    };
    let labels = || Tensor::from_vec(vec![3u8, 9, 0], [3]).unwrap();
    check("cross_entropy", &SHAPE, |x| x.cross_entropy(labels(), Some(9)))?;
    check("sum_to", &SHAPE, |x| x.sum_to([3, 1]))?;
    check("rms_norm's weight", &[4], |weight| other(&SHAPE).rms_norm(2, weight, 1e-5))?;
    check("layer_norm's weight", &[3, 4], |x| other(&SHAPE).layer_norm([1, 2], x, 0, 1e-5))?;
    check("layer_norm's bias", &[4], |bias| other(&SHAPE).layer_norm(2, 2, bias, 1e-5))?;
    for shape in [&[][..], &[1], &[4], &[3, 1], &[2, 1, 4], &[1, 1, 3, 1]] {
        check("a broadcast", shape, |x| (other(&SHAPE) * x).sin() + x)?;
    }
    Ok(())
}

#[test]
fn rows_of_one_element_or_none() -> Outcome {
    let one = shaped(&[2.0, -3.0], &[2, 1], DType::F32, &Device::cpu())?;
    for value in [one.sum(1), one.prod(1), one.mean(1), one.max(1), one.logsumexp(1)] {
        assert_eq!(numbers(gradient(value, &one))?, [1.0; 2]);
    }
    for value in [one.var(1), one.std(1), one.softmax(1), one.log_softmax(1)] {
        assert_eq!(numbers(gradient(value, &one))?, [0.0; 2]);
    }
    let none = Tensor::zeros([2, 0], DType::F32, &Device::cpu())?;
    let [by_none, by_one] = (&none * &one).sum(..).gradients([&none, &one]);
    assert_eq!(by_none.eval()?.shape(), [2, 0]);
    assert_eq!(numbers(by_one)?, [0.0; 2]);
    Ok(())
}
