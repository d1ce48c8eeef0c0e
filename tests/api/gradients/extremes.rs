//! Gradients that are in range although a product or a probability on the way is not.

use fastrand::Rng;
use libm::scalbn;
use stridewise::DType::{self, F16, F32, F64};
use stridewise::{Device, Expr, Op, Result, Tensor};

use super::{FLOATS, gradient, numbers, shaped};
use crate::operations::value::format;
use crate::support::Outcome;

on_every_device!(
    a_product_need_not_be_in_range,
    softmax_keeps_the_winners_term,
    infinite_logits_share_as_in_a_tie,
    a_probability_may_underflow,
    the_logarithm_of_a_probability_keeps_its_gradient,
    a_power_need_not_be_in_range,
    a_slope_keeps_its_digits_beside_a_subnormal_value,
);

const INF: f64 = f64::INFINITY;

fn row(numbers: &[f64], dtype: DType, device: &Device) -> Result<Tensor> {
    shaped(numbers, &[numbers.len()], dtype, device)
}

/// Each element must be within `tolerance`, relative to itself.
#[track_caller]
fn assert_each_near(found: Expr<'_>, expected: &[f64], tolerance: f64) -> Result<()> {
    let found = numbers(found)?;
    let is_near = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance * b.abs();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} is not {expected:?}"
    );
    Ok(())
}

fn a_product_need_not_be_in_range(device: &Device) -> Outcome {
    let cases: [(&[f64], &[f64]); 6] = [
        (&[1e-25, 1e-25], &[1e-25, 1e-25]),
        (&[1e20, 1e20], &[1e20, 1e20]),
        (&[1e-30, 1e-30, 1e30], &[1.0, 1.0, 0.0]),
        (&[1e30, 1e30, 0.0], &[0.0, 0.0, INF]),
        (&[2.0, -INF, 3.0], &[-INF, 6.0, -INF]),
        (&[scalbn(3.0, -149), 1e30, -1.0], &[-1e30, scalbn(-3.0, -149), scalbn(3e30, -149)]),
    ];
    for (factors, expected) in cases {
        let x = row(factors, F32, device)?;
        assert_each_near(gradient(x.prod(0), &x), expected, 3e-7)?;
    }
    let x = row(&[1e-10, 1.0], F32, device)?;
    Ok(assert_each_near(gradient(gradient(x.prod(0), &x), &x), &[1.0, 1.0], 3e-7)?)
}

/// Each factor has its inverse in the row's other half, so the others' product is that inverse.
#[test]
fn long_products_over_the_whole_range() -> Outcome {
    let rng = &mut Rng::with_seed(0);
    for (dtype, len) in
        FLOATS.into_iter().flat_map(|dtype| [3, 500, 40_000].map(|len| (dtype, len)))
    {
        let top = format(dtype).max_exponent;
        let mut factors = Vec::from_iter((0..len).map(|_| scalbn(-1.0, rng.i32(-top..=top))));
        factors.sort_by(f64::total_cmp);
        factors.extend(factors.clone().into_iter().map(f64::recip));
        let x = row(&factors, dtype, &Device::cpu())?;
        let expected = Vec::from_iter(factors.iter().map(|x| x.recip()));
        assert!(numbers(gradient(x.prod(0), &x))? == expected, "{len} {dtype}");
    }
    Ok(())
}

fn softmax_keeps_the_winners_term(device: &Device) -> Outcome {
    let (x, small) = (row(&[20.0, 0.0], F32, device)?, 2.061_153_7e-9);
    let [found] = x.softmax(0).gradients_from(row(&[1.0, 0.0], F32, device)?, [&x]);
    assert_each_near(found, &[small, -small], 3e-7)?;
    assert_each_near(
        gradient(gradient(x.logsumexp(0), &x) * row(&[1.0, 0.0], F32, device)?, &x),
        &[small, -small],
        3e-7,
    )?;
    // A long row takes another formula.
    let [mut logits, mut incoming] = [-INF, 0.0].map(|rest| vec![rest; 70_000]);
    (logits[5], logits[6], incoming[5]) = (20.0, 0.0, 1.0);
    let long = row(&logits, F32, device)?;
    let [found] = long.softmax(0).gradients_from(row(&incoming, F32, device)?, [&long]);
    (incoming[5], incoming[6]) = (small, -small);
    assert_each_near(found, &incoming, 3e-7)?;
    // Soft labels, whose own sum rounds to the winner's.
    let [found] = x.log_softmax(0).gradients_from(row(&[1.0, 1e-8], F32, device)?, [&x]);
    Ok(assert_each_near(found, &[small - 1e-8, 1e-8 - small], 1e-6)?)
}

fn infinite_logits_share_as_in_a_tie(device: &Device) -> Outcome {
    let least = f64::from(f32::MIN);
    let x = shaped(&[-INF, -INF, INF, INF, 1.0, INF, -INF, least], &[4, 2], F32, device)?;
    let first = gradient(x.logsumexp(1), &x);
    assert_eq!(numbers(first.clone())?, [0.5, 0.5, 0.5, 0.5, 0.0, 1.0, 0.0, 1.0]);
    assert_eq!(numbers(gradient(first.square(), &x))?, [0.0; 8]);
    Ok(())
}

fn a_probability_may_underflow(device: &Device) -> Outcome {
    // The probabilities are 0, `low` and `1 - low`.
    let low = 1.0 / (1.0 + 1f64.exp());
    let (high, slope) = (1.0 - low, low * (1.0 - low));
    for (dtype, logit, tolerance) in [(F32, -200.0, 1e-6), (F16, -30.0, 4e-3), (F64, -INF, 1e-14)] {
        let x = row(&[logit, 0.0, 1.0], dtype, device)?;
        let (p, q) = (x.softmax(0), row(&[0.5, 0.25, 0.25], dtype, device)?);
        assert_each_near(gradient(p.xlogy(&p).sum(0), &x), &[0.0, -slope, slope], tolerance)?;
        if dtype == F16 {
            continue;
        }
        let (logarithm, doubled) = (x.log_softmax(0), &p * 2);
        for entropy in [
            &p * p.log(),
            p.xlogy(&p / &q),
            &p * (p.log() - q.log()),
            p.xlogy(&p) - p.xlogy(&q),
            logarithm.exp() * &logarithm,
            doubled.xlogy(&doubled) / 2,
        ] {
            assert_each_near(gradient(entropy, &x), &[0.0, -slope, slope], 4.0 * tolerance)?;
        }
        let of_roots = slope / 2.0 * (low.sqrt().recip() - high.sqrt().recip());
        for roots in [p.sqrt(), p.pow(0.5)] {
            assert_each_near(gradient(roots, &x), &[0.0, of_roots, -of_roots], 4.0 * tolerance)?;
        }
    }
    // A sigmoid rounds to 0 at one end, and to 1 at the other.
    let x = row(&[-200.0, 1.0, 200.0], F32, device)?;
    let (p, rest) = (x.sigmoid(), 1 - x.sigmoid());
    assert_each_near(gradient(p.xlogy(&p) + rest.xlogy(&rest), &x), &[0.0, slope, 0.0], 1e-6)?;
    let x = row(&[20.0], F32, device)?;
    let rest = 1 - x.sigmoid();
    assert_eq!(numbers(gradient(rest.xlogy(&rest), &x))?, [0.0]);
    // A zero that is no underflow has no finite slope.
    let x = row(&[0.0], F32, device)?;
    for zero in [x.exp() - 1, &x * x.sigmoid()] {
        assert!(!numbers(gradient(zero.sqrt(), &x))?[0].is_finite());
    }
    Ok(())
}

fn the_logarithm_of_a_probability_keeps_its_gradient(device: &Device) -> Outcome {
    // The first probability is subnormal, and then 0.
    for logit in [-95.0, -200.0] {
        let (x, q) = (row(&[logit, 0.0, 0.0], F32, device)?, row(&[0.5, 0.25, 0.25], F32, device)?);
        let p = x.softmax(0);
        for likelihood in [q.xlogy(&p), &q * p.log(), &q * p.cast(F64).log2() * 2f64.ln()] {
            assert_each_near(gradient(likelihood, &x), &[0.5, -0.25, -0.25], 3e-7)?;
        }
        assert_each_near(gradient(x.sigmoid().log(), &x), &[1.0, 0.5, 0.5], 3e-7)?;
        assert_each_near(gradient(x.exp().log10(), &x), &[1f64.exp().log10(); 3], 3e-7)?;
    }
    // A probability that is asked for has a gradient too.
    let x = row(&[0.0, 0.0], F32, device)?;
    let p = x.softmax(0);
    let [by_p, by_x] =
        p.log().gradients_from(row(&[1.0, 0.0], F32, device)?, [p.clone(), (&x).into()]);
    assert_eq!([numbers(by_p)?, numbers(by_x)?], [[2.0, 0.0], [0.5, -0.5]]);
    Ok(())
}

fn a_power_need_not_be_in_range(device: &Device) -> Outcome {
    let tiny = scalbn(1.0, -135);
    let bases = [tiny, -1.0, 1.5, 0.5];
    let exponents = [scalbn(1.0, -10), scalbn(1.0, 25), 220.0, 131.0];
    let (x, y) = (row(&bases, F32, device)?, row(&exponents, F32, device)?);
    let by_base = [0, 1, 2, 3].map(|at| exponents[at] * bases[at].powf(exponents[at] - 1.0));
    assert_each_near(gradient(x.pow(&y), &x), &by_base.map(|x| format(F32).round(x)), 1e-6)?;
    // These powers overflow, or are subnormal.
    for (dtype, bases, exponents) in [
        (F32, [1.5, 0.75, 2.0, scalbn(1.0, -70)], [220.0, -310.0, 128.25, 1.875]),
        (F64, [1.5, 0.75, 2.0, scalbn(3.0, -700)], [1751.0, -2468.0, 1024.25, 1.46875]),
    ] {
        let (x, y) = (row(&bases, dtype, device)?, row(&exponents, dtype, device)?);
        let roots = [0, 1, 2, 3].map(|at| bases[at].powf(exponents[at] / 2.0));
        let slopes = [0, 1, 2, 3].map(|at| roots[at] * bases[at].ln() * roots[at]);
        let tolerance = scalbn(8.0, -format(dtype).precision);
        assert_each_near(gradient(x.pow(&y), &y), &slopes, tolerance)?;
        assert_each_near(gradient(y.exp2(), &y).slice(0, 2..3), &slopes[2..3], tolerance)?;
    }
    let (x, y) = (row(&[scalbn(1.0, -149)], F32, device)?, row(&[scalbn(3.0, -20)], F32, device)?);
    Ok(assert_each_near(gradient(&x / &y, &y), &[scalbn(-1.0 / 9.0, -109)], 3e-7)?)
}

fn a_slope_keeps_its_digits_beside_a_subnormal_value(device: &Device) -> Outcome {
    let tail = Vec::from_iter((0..200).map(|step| -9.9 - f64::from(step) / 200.0));
    let (x, q) = ([1e3, 1e5, 8.8e8, 40.0], [1.1, 1.001, 1.000_000_1, 9.5]);
    for (op, columns) in [(Op::GeluTanh, &[&tail[..]][..]), (Op::Zeta, &[&x, &q])] {
        let [found, expected] = [F32, F64].map(|dtype| {
            let operands =
                columns.iter().map(|column| row(column, F32, device)?.cast(dtype).eval());
            let operands = operands.collect::<Result<Vec<_>>>()?;
            numbers(gradient(op.apply(&operands), &operands[op.arity() - 1]))
        });
        for (found, expected) in found?.into_iter().zip(expected?) {
            let bound = scalbn(expected.abs().max(f32::MIN_POSITIVE.into()), -21);
            assert!((found - expected).abs() <= bound, "{found:e} is not {expected:e}");
        }
    }
    Ok(())
}
